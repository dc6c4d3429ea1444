//! Systems under test, which answer cases. Each kind has its keys, its schema and its logic in one
//! file, and a row in [`KINDS`].

mod command;
mod config;
mod guest;
mod http;
pub(crate) mod messages;
mod model;
mod native;
mod recorded;
pub(crate) mod streams;
mod surroundings;
mod user;

pub use config::{LoadContext, SystemConfig};
pub use recorded::RecordedSystem;
pub use user::{STOP, load_user};

use config::Kind;

/// Every kind of system.
const KINDS: &[Kind] =
    &[guest::CALLABLE, guest::COMPONENT, command::KIND, http::KIND, model::KIND, recorded::KIND];
