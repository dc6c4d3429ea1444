//! Python without a build step: one runtime component for each user, which imports the project's
//! modules from files.

mod bundle;
mod runtime;
mod scan;
mod server;

pub use bundle::{Bundle, refuse_other_role};
pub use runtime::{behaviour_id, compiled_runtime, is_installed, runtime_component, runtime_id};
pub use server::Server;
