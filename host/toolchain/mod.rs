//! Building guests from source, and the Python runtime. `run` builds no project's source: it uses
//! only the staleness check, `fetch` and `python`.

mod c;
pub mod doctor;
mod embedded;
mod javascript;
mod language;
mod program;
pub mod python;
mod remote;
mod rust;
mod stamp;
pub mod template;
mod tool;
pub mod workflow;

pub use language::{Build, Language, Options};
pub use program::{Lease, Program};
pub use remote::fetch;
pub use rust::Target;
pub use stamp::refuse_stale;

/// Whether a command may install what it lacks.
#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    Allowed,
    Never,
}
