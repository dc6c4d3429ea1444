//! What the process is given: the user's folders, the machine's limits, and requests to stop.

pub mod machine;
mod stop;
pub mod user_dirs;

pub use stop::{Stop, StopCause};
