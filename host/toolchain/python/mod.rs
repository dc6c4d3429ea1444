//! Python without a build step: one runtime component for each user, which imports the project's
//! modules from files.

mod bundle;
mod pool;
mod runtime;
mod scan;
mod sources;
mod worker;

pub use bundle::{Bundle, refuse_other_role};
pub use pool::Pool;
pub use runtime::{behaviour_id, compiled_runtime, is_installed, runtime_component, runtime_id};
pub use sources::own_sources;
pub use worker::Launcher;
