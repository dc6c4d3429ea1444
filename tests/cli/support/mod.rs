mod output;
mod project;
mod terminal;
pub mod wat;

use std::path::PathBuf;

pub use output::Output;
pub use project::{Project, answering, passing};
pub use terminal::Terminal;

pub const BINARY: &str = env!("CARGO_BIN_EXE_oloproof");

/// A path in the checkout or, where CI has rebuilt the guests, in its copy.
pub fn checkout(path: &str) -> PathBuf {
    let root = std::env::var_os("REBUILT_GUESTS").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    PathBuf::from(root).join(path)
}
