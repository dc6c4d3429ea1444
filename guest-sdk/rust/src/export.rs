//! What `system!` expands to: the bridge from the WIT export to the author's function.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Call, Error, Result};

pub mod bindings {
    wit_bindgen::generate!({ path: "../../wit", world: "system", pub_export_macro: true });
}

pub use bindings::exports::oloproof::eval::answerer::{Guest, Identity, Request};
use bindings::oloproof::eval::{recorder, types};

pub type Reply = Result<String, types::CallError>;

pub fn identity(name: &str, version: &str) -> Option<Identity> {
    Some(Identity { name: name.into(), version: Some(version.into()) })
}

pub fn serve<I, O>(request: Request, answer: fn(I, &Call) -> Result<O>) -> Reply
where
    I: DeserializeOwned,
    O: Serialize,
{
    std::panic::set_hook(Box::new(report_panic));
    let mut call = Call::default();
    call.attempt = request.attempt;
    call.replicate = request.replicate;
    call.config = request.config;

    let input = serde_json::from_str(&request.input)
        .map_err(|error| Error::failed(format!("cannot read the case's input: {error}")))?;
    let output = answer(input, &call)?;
    serde_json::to_string(&output)
        .map_err(|error| Error::failed(format!("cannot write the answer as JSON: {error}")).into())
}

fn report_panic(panic: &std::panic::PanicHookInfo) {
    let message = panic.payload_as_str().unwrap_or("no message");
    recorder::record_panic(&match panic.location() {
        Some(location) => format!("{message} (at {location})"),
        None => message.into(),
    });
}

impl From<Error> for types::CallError {
    fn from(error: Error) -> Self {
        match error {
            Error::Failed(message) => Self::Failed(message),
            Error::Transient(error) => Self::Transient(types::TransientError {
                message: error.message,
                retryable: error.retryable,
                // Rounded up, so that the retry is never early.
                retry_after_ms: error.retry_after.map(|wait| {
                    u64::try_from(wait.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX)
                }),
            }),
        }
    }
}
