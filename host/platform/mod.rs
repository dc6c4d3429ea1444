//! What the process is given: its user, the user's folders, the machine's limits, and requests to stop.

pub mod machine;
mod stop;
mod ui;
pub mod user_dirs;

pub use stop::{Stop, StopCause};

pub use ui::{Observer, RunRole, Ui};
