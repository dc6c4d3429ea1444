//! The process's environment: its user, the user's folders, system limits, time and stop requests.

mod clock;
pub mod input_files;
mod lock;
pub mod machine;
pub mod processes;
mod read_ahead;
mod stop;
mod ui;
pub mod user_dirs;

pub use clock::{CallClock, milliseconds};
pub use lock::locked;
pub use read_ahead::{STACK_BYTES, read_ahead};
pub use stop::{Stop, StopCause};
pub use ui::{Observer, RunRole, Standing, Standings, Ui};
