//! `oloproof` tells a team whether its AI system may ship.
//!
//! The modules are layers, and each imports only from those below it. `docs/architecture.md` has
//! the order, and `tests/layers.rs` checks it.

mod app;
mod calls;
mod cli;
mod datasets;
mod decision;
mod engine;
mod evaluators;
mod evidence;
mod files;
#[cfg(test)]
mod fuzz;
mod net;
mod platform;
mod project;
mod report;
mod sandbox;
mod stats;
mod store;
mod systems;
mod toolchain;
mod view;

pub use cli::main;
