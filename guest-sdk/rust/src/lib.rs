//! Write a system, or a [judge](judge!), for `oloproof` as one function.
//!
//! ```
//! use oloproof_sdk::{Call, Result};
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Deserialize)]
//! struct Ticket {
//!     text: String,
//! }
//!
//! #[derive(Serialize)]
//! struct Routing {
//!     urgent: bool,
//! }
//!
//! fn answer(ticket: Ticket, _call: &Call) -> Result<Routing> {
//!     Ok(Routing { urgent: ticket.text.contains("outage") })
//! }
//!
//! oloproof_sdk::system!(answer);
//!
//! // Outside WebAssembly it is a plain function, so unit tests just call it.
//! let ticket = Ticket { text: "An outage in Leeds".into() };
//! assert!(answer(ticket, &Call::default()).unwrap().urgent);
//! ```
//!
//! On `wasm32-unknown-unknown` the standard library has no files, clock or output. [`fs`],
//! [`time`], [`env_var`] and [`log!`] work there, on `wasm32-wasip2` and natively.

mod call;
#[cfg(feature = "environment")]
pub mod environment;
mod error;
mod finite;
pub mod fs;
pub mod http;
mod judge;
pub mod model;
#[doc(hidden)]
pub mod register;
pub mod time;
mod tools;

#[cfg_attr(target_family = "wasm", path = "platform/wasm/mod.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "platform/native.rs")]
mod platform;

#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod export;

pub use call::{Artifact, Call, Usage};
pub use error::{Error, Result, TransientError};
pub use judge::{Applicability, Case, Judgment, Scenario, Verdict};
pub use tools::{ToolOutput, call_tool, tools};

/// The value of a variable from the project's `env`; natively, from the process.
pub fn env_var(name: &str) -> Option<String> {
    platform::env_var(name)
}

#[doc(hidden)]
pub fn write_log(line: std::fmt::Arguments) {
    platform::write_log(&format!("{line}\n"));
}

/// Writes a line to the case's log, which `oloproof inspect --case` shows. Takes the arguments of
/// `println!`.
#[macro_export]
macro_rules! log {
    ($($argument:tt)*) => {
        $crate::write_log(::core::format_args!($($argument)*))
    };
}
