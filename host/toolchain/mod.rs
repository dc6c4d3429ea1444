//! Building guests from source, and the Python runtime. `run` builds no project's source: it uses
//! only the staleness check, `fetch` and `python`.

pub mod adoption;
mod c;
pub mod doctor;
mod embedded;
mod environment;
mod go;
pub mod javascript;
mod language;
mod loader;
mod program;
pub mod python;
mod remote;
mod rust;
mod stamp;
pub mod template;
mod tool;
pub mod workflow;

use std::sync::Arc;

use crate::platform::Ui;

pub use environment::Environment;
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
