//! The ways in which a request can end without a response.

use std::error::Error;
use std::io;
use std::time::Duration;

use super::addresses::PrivateAddress;

/// Each reads after the origin's name.
#[derive(Debug, thiserror::Error)]
pub enum TransportError {
    #[error("did not answer within {} s (`timeout_s`)", .0.as_secs_f64())]
    Timeout(Duration),
    #[error("was not contacted: {0}; if that is meant, add `private: true` beside its address")]
    Private(String),
    #[error("cannot be found: {0}")]
    Unresolved(String),
    #[error("cannot be reached: {0}")]
    Unreachable(String),
    #[error(
        "failed on TLS: {0}; if a private authority signs for it, name that in OLOPROOF_CA_FILE"
    )]
    Tls(String),
    #[error("dropped the connection: {0}")]
    Dropped(String),
    #[error("sent more than the limit of {} MB", .0 >> 20)]
    TooLarge(usize),
    #[error("asked for a wait of {:.0} s, and `retries.max_wait_s` is {}", .asked.as_secs_f64(), .longest.as_secs_f64())]
    WaitTooLong { asked: Duration, longest: Duration },
    #[error("was not contacted: {0}")]
    Unsendable(String),
}

impl From<reqwest::Error> for TransportError {
    /// Only the deepest cause is quoted. The others hold the URL, which may hold a secret.
    fn from(error: reqwest::Error) -> Self {
        let causes = || std::iter::successors(Some(&error as &dyn Error), |&cause| within(cause));
        let deepest = causes().skip(1).last().map(ToString::to_string).unwrap_or_default();
        if causes().any(|cause| cause.is::<PrivateAddress>()) {
            Self::Private(deepest)
        } else if causes().any(|cause| cause.is::<rustls::Error>()) {
            Self::Tls(deepest)
        } else if error.is_dns() {
            Self::Unresolved(deepest)
        } else if error.is_connect() {
            Self::Unreachable(deepest)
        } else if error.is_builder() {
            Self::Unsendable(deepest)
        } else {
            Self::Dropped(deepest)
        }
    }
}

/// The `source` of an `io::Error` skips the error that it wraps.
fn within<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &dyn Error),
        None => error.source(),
    }
}
