//! Classifies the errors of reqwest, to say why a request got no response.

use std::error::Error;
use std::io;

use super::addresses::PrivateAddress;
use crate::evidence::TransportError;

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

/// Returns an error's cause. An `io::Error` is special: its `source` skips the error that it wraps.
fn within<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &dyn Error),
        None => error.source(),
    }
}
