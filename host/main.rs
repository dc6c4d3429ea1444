//! `oloproof` tells a team whether its AI system may ship. See `docs/architecture.md`.

mod callee;
mod cli;
mod decision;
mod engine;
mod error;
mod evidence;
#[cfg(test)]
mod fuzz;
mod judges;
mod lineup;
mod machine;
mod meter;
mod net;
mod program;
mod project;
mod report;
mod sandbox;
mod stats;
mod store;
mod subjects;
mod systems;
mod toolchain;
mod user_dirs;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    cli::Command::parse().execute().into()
}
