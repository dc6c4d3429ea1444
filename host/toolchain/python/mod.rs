//! Python without a build step: one runtime component for each user, which imports the project's
//! modules from files.

mod bundle;
mod extensions;
mod imports;
mod packages;
mod pool;
mod runtime;
mod scan;
mod snapshots;
mod sources;
mod venv;
mod worker;

pub use bundle::{Bundle, ENTRY, refuse_other_role};
#[cfg(test)]
pub use extensions::convert;
pub use imports::written_imports;
pub use packages::Packages;
pub use pool::Pool;
pub use runtime::{Runtime, behaviour_id};
pub use snapshots::{Prepared, prepare};
pub use sources::own_sources;
pub use venv::SitePackages;
pub use worker::{Launcher, Worker};
