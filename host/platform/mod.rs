//! What the process is given: its user, the user's folders, the machine's limits, time, and requests to stop.

mod clock;
pub mod machine;
mod stop;
mod ui;
pub mod user_dirs;

pub use stop::{Stop, StopCause};

pub use ui::{Observer, RunRole, Ui};

pub use clock::{CallClock, Stopwatch, milliseconds};
