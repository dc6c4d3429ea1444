//! Python without a build step: one runtime component for each user, which imports the project's
//! modules from files.

mod bundle;
mod runtime;
mod scan;

pub use bundle::Bundle;
pub use runtime::{compiled_runtime, is_installed, runtime_component, runtime_id};
