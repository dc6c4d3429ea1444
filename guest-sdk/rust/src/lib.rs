//! Write a system for `oloproof` as one function.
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
mod error;
pub mod fs;
pub mod time;

#[cfg_attr(target_family = "wasm", path = "platform/wasm.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "platform/native.rs")]
mod platform;

#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod export;

pub use call::{Artifact, Call, Usage};
pub use error::{Error, Result, TransientError};

/// The value of a variable from the project's `system.env`; natively, from the process.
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

/// Makes a function the component's system, under the crate's name and version.
///
/// The function has the form `fn(Input, &Call) -> Result<Output>`, where `Input` is
/// `Deserialize` and `Output` is `Serialize`.
#[cfg(target_family = "wasm")]
#[macro_export]
macro_rules! system {
    ($answer:path) => {
        const _: () = {
            use $crate::export as __export;

            struct __System;

            impl __export::Guest for __System {
                fn describe() -> ::core::option::Option<__export::Identity> {
                    __export::identity(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
                }

                fn answer(request: __export::Request) -> __export::Reply {
                    __export::serve(request, $answer)
                }
            }

    __export::bindings::export!(__System with_types_in $crate::export::bindings);
        };
    };
}

/// Makes a function the component's system, under the crate's name and version.
///
/// The function has the form `fn(Input, &Call) -> Result<Output>`, where `Input` is
/// `Deserialize` and `Output` is `Serialize`. Outside WebAssembly this only checks that form.
#[cfg(not(target_family = "wasm"))]
#[macro_export]
macro_rules! system {
    ($answer:path) => {
        const _: () = $crate::check_signature($answer);
    };
}

#[doc(hidden)]
pub const fn check_signature<I, O>(_answer: fn(I, &Call) -> Result<O>)
where
    I: serde::de::DeserializeOwned,
    O: serde::Serialize,
{
}
