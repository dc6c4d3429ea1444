//! What `system!` and `judge!` expand to: the bridge from a WIT export to the author's function.

#[cfg(feature = "environment")]
pub mod environment;
pub mod judge;
pub mod system;

use serde::de::DeserializeOwned;

use crate::{Call, Error, Result};
use system::bindings::oloproof::eval::{recorder, types};

pub type Reply<T> = Result<T, types::CallError>;

fn begin(config: String) -> Call {
    std::panic::set_hook(Box::new(report_panic));
    let mut call = Call::default();
    call.config = config;
    call
}

fn read<T: DeserializeOwned>(json: &str, what: &str) -> Result<T> {
    serde_json::from_str(json)
        .map_err(|error| Error::failed(format!("cannot read {what}: {error}")))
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
