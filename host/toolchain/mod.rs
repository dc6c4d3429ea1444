//! Building guests from source, and the interpreters that run Python and JavaScript with no build.

pub mod adoption;
mod c;
pub mod doctor;
mod embedded;
mod environment;
pub mod example;
mod go;
mod interpreter;
pub mod javascript;
mod language;
mod loader;
mod program;
pub mod python;
mod remote;
mod rust;
mod stamp;
mod tool;
pub mod workflow;

use std::sync::Arc;

use crate::platform::Ui;

pub use environment::Environment;
#[cfg(test)]
pub use environment::checked_arguments;
pub use interpreter::Interpreter;
pub use language::{Build, Language, Options};
pub use loader::Loader;
pub use program::{Lease, Program};
pub use remote::fetch;
pub use rust::Target;
pub use stamp::refuse_stale;

/// Whether a command may install what it lacks, such as a runtime, and where it shows progress.
#[derive(Clone)]
pub struct Setup {
    /// Whether it may install or download anything.
    pub may_install: bool,
    pub ui: Arc<dyn Ui>,
}
