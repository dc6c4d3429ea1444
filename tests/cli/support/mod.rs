mod output;
mod project;
pub mod server;
mod terminal;
pub mod wat;

use std::path::PathBuf;

pub use output::Output;
pub use project::{Project, answering, passing};
pub use server::{Reply, Server};
pub use terminal::Terminal;

pub const CANARY: &str = "sk-canary/7f3a+91bc";
pub const BINARY: &str = env!("CARGO_BIN_EXE_oloproof");

/// A path in the checkout or, where CI has rebuilt the guests, in its copy.
pub fn checkout(path: &str) -> PathBuf {
    let root = std::env::var_os("REBUILT_GUESTS").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    PathBuf::from(root).join(path)
}
