mod output;
mod project;
pub mod server;
mod terminal;
pub mod wat;

use std::fmt::Debug;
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

/// Asserts that a scenario which rests on the wall clock gives `expected`. A busy machine can spoil
/// its timing, so it is run again with all its times multiplied by a larger `slowdown`. What must
/// hold under any load is for the scenario itself to assert.
#[track_caller]
pub fn assert_at_some_pace<T: PartialEq + Debug>(expected: T, scenario: impl Fn(u32) -> T) {
    if [1, 4].into_iter().all(|slowdown| scenario(slowdown) != expected) {
        assert_eq!(scenario(16), expected);
    }
}
