//! HTTP requests and responses as plain data, and the ways in which a request can end without one.

use std::time::Duration;

use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use serde_json::Value;
use url::Url;

/// Why a request got no response. Each message is worded to follow the origin's name.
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
        "failed on TLS: {0}; if you trust it, put its authority's certificate, or its own if it is self-signed, in a file named by OLOPROOF_CA_FILE"
    )]
    Tls(String),
    #[error("dropped the connection: {0}")]
    Dropped(String),
    #[error("sent more than the limit of {} MB", .0 >> 20)]
    TooLarge(usize),
    #[error("sent a secret in pieces, so its reply cannot be stored or judged")]
    SecretInPieces,
    #[error("asked for a wait of {:.0} s, and `retries.max_wait_s` is {}", .asked.as_secs_f64(), .longest.as_secs_f64())]
    WaitTooLong { asked: Duration, longest: Duration },
    #[error("was not contacted: {0}")]
    Unsendable(String),
}

pub struct HttpRequest {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// The value that fills the placeholders in the target's `params`.
    pub input: Value,
    /// The time limit for the whole exchange, not counting the wait for a rate-limit permit.
    pub timeout: Duration,
    pub most_bytes: usize,
    /// Whether a guest gets the response's bytes. Otherwise the host reads them, as UTF-8.
    pub is_for_guest: bool,
}

/// A response, with any secret redacted.
pub struct HttpResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Whether the body held a secret.
    pub is_redacted: bool,
}

impl HttpRequest {
    pub fn json(
        method: Method,
        url: Url,
        body: Option<&Value>,
        timeout: Duration,
        most_mb: u32,
    ) -> Self {
        let json = HeaderValue::from_static("application/json");
        Self {
            headers: body.map(|_| (header::CONTENT_TYPE, json)).into_iter().collect(),
            body: body.map(|body| body.to_string().into()).unwrap_or_default(),
            input: Value::Null,
            is_for_guest: false,
            most_bytes: (most_mb as usize) << 20,
            method,
            url,
            timeout,
        }
    }
}

impl HttpResponse {
    /// Whether its `Content-Type` is `kind`, with any parameters.
    pub fn is_of_type(&self, kind: &str) -> bool {
        let stated = self.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        stated.is_some_and(|stated| {
            stated.split(';').next().unwrap_or_default().trim().eq_ignore_ascii_case(kind)
        })
    }
}
