//! The calls that the host makes itself, to HTTP systems and models. This applies the budget,
//! decides which failures are retried, and halts a run whose endpoint keeps failing.

use std::sync::Mutex;
use std::time::Duration;

use http::{StatusCode, header};
use serde_json::Value;

use super::CallContext;
use super::api_error::ApiError;
use crate::evidence::{
    Attempt, Digest, Failure, FailureKind, Halt, HttpRequest, HttpResponse, TransportError,
    parse_json, shortened,
};
use crate::net::retry_after::asked_wait;
use crate::net::{Redactor, Route};
use crate::platform::locked;

/// A run halts after this many calls in a row fail with the same cause.
const HOPELESS_AFTER: u32 = 20;

/// A successful reply.
pub struct ApiReply {
    pub json: Value,
    /// Whether a secret was taken out of it.
    pub is_redacted: bool,
}

/// Why a call has no reply.
pub struct CallError {
    pub failure: Failure,
    /// The least time to wait before a retry. `None` if the call may not be retried.
    pub retry_after: Option<Duration>,
    /// Whether this one request failed for what is in it, such as too long a prompt, or for a secret in
    /// its reply.
    pub is_rejection: bool,
}

impl CallError {
    pub fn permanent(kind: FailureKind, message: String) -> Self {
        Self { failure: Failure::new(kind, message), retry_after: None, is_rejection: false }
    }

    /// A failure that is neither the system's own nor worth a retry.
    pub fn outage(message: String) -> Self {
        let failure = Failure { is_outage: true, ..Failure::new(FailureKind::Failed, message) };
        Self { failure, retry_after: None, is_rejection: false }
    }
}

impl From<CallError> for Attempt {
    fn from(CallError { failure, retry_after, .. }: CallError) -> Self {
        // A reply that is too large or is not JSON is the service's own doing, and not trouble in transport.
        let is_reusable = matches!(failure.kind, FailureKind::Malformed | FailureKind::OutputLimit);
        Self { retry_after, is_reusable, ..Self::of(Err(failure)) }
    }
}

/// One failed request, classified.
struct RequestError {
    /// The message, worded to follow the origin's name.
    words: String,
    /// Its kind, if it is not to be retried.
    kind: FailureKind,
    retry_after: Option<Duration>,
    /// The cause, if every call is likely to fail in the same way.
    common_cause: Option<String>,
    is_rejection: bool,
}

/// How the replies of one API are read.
pub trait ReplyReader: Sync {
    /// Reads a successful reply that is a stream of events, whose lines end in `\n`.
    fn read_stream(&self, body: &str) -> Result<Value, String>;

    /// Whether plain text is an answer.
    fn takes_text(&self) -> bool {
        false
    }

    /// Whether a reply holds an answer, although its status or its body says that it is an error.
    fn has_answer(&self, status: StatusCode, reply: &Value) -> bool;
}

/// A client for a JSON API that is paid for by the request.
pub struct ApiClient {
    route: Route,
    /// The cause that the latest failed calls share, and how many there are in a row.
    streak: Mutex<(String, u32)>,
}

impl ApiClient {
    pub fn new(route: Route) -> Self {
        Self { route, streak: Mutex::default() }
    }

    /// See [`Route::with_settings`].
    pub fn with_settings(&self, digest: Digest) -> Digest {
        self.route.with_settings(digest)
    }

    pub fn redactor(&self) -> &Redactor {
        self.route.redactor()
    }

    /// Sends one request, and returns the JSON of a successful reply. A reply with a status
    /// other than 2xx, or that states an `error`, is a failure unless `reader` finds an answer
    /// in it.
    pub async fn call(
        &self,
        request: HttpRequest,
        attempt: u32,
        context: &CallContext,
        reader: &dyn ReplyReader,
    ) -> Result<Result<ApiReply, CallError>, Halt> {
        let origin = &self.route.target.origin;
        let hopeless = |words: &dyn std::fmt::Display| Halt::Hopeless(format!("{origin} {words}"));
        context.meter().check()?;
        let permit =
            self.route.permit(attempt, context.clock()).await.map_err(|error| hopeless(&error))?;
        context.meter().count_call()?;
        let sent = self.route.send(request).await;
        drop(permit);

        let error = match sent {
            Err(error) => self.of_transport_error(error),
            Ok(reply) => {
                let text = String::from_utf8_lossy(&reply.body);
                let is_success = reply.status.is_success();
                let json = match parse_json(&text) {
                    Ok(json) => Ok(json),
                    _ if is_success && reply.is_of_type("text/event-stream") => {
                        self.read_stream(&text, reader).map_err(Some)
                    }
                    _ if is_success
                        && reader.takes_text()
                        && ["text/plain", "text/markdown"]
                            .iter()
                            .any(|kind| reply.is_of_type(kind)) =>
                    {
                        Ok(text.as_ref().into())
                    }
                    Err(_) => Err(None),
                };
                let mut api_error = ApiError::read(json.as_ref().unwrap_or(&Value::Null), &text);
                api_error.message = self.redactor().text(&api_error.message);
                if (!reply.status.is_success() || api_error.is_stated)
                    && !json.as_ref().is_ok_and(|json| reader.has_answer(reply.status, json))
                {
                    self.of_api_error(&reply, &api_error, context.longest_wait())
                        .map_err(|words| hopeless(&words))?
                } else {
                    self.count_failure(None);
                    let is_redacted = reply.is_redacted;
                    return Ok(json.map(|json| ApiReply { json, is_redacted }).map_err(
                        |problem| {
                            let problem = problem.unwrap_or(format!(
                                "did not answer with JSON: {}",
                                api_error.message
                            ));
                            let message = format!("{origin} {problem}");
                            CallError::permanent(FailureKind::Malformed, message)
                        },
                    ));
                }
            }
        };

        let RequestError { words, kind, retry_after, common_cause, is_rejection } = error;
        let is_outage = common_cause == Some(StatusCode::UNAUTHORIZED.to_string());
        // A call that will be tried again has not failed yet: a server may only be restarting.
        let has_failed = retry_after.is_none() || attempt >= context.retries().attempts;
        if has_failed && self.count_failure(common_cause) >= HOPELESS_AFTER {
            return Err(Halt::Hopeless(format!(
                "{HOPELESS_AFTER} calls in a row failed alike: {origin} {words}"
            )));
        }
        let kind = if retry_after.is_some() { FailureKind::Transient } else { kind };
        Ok(Err(CallError {
            failure: Failure { is_outage, ..Failure::new(kind, format!("{origin} {words}")) },
            retry_after,
            is_rejection,
        }))
    }

    /// Joins the pieces of a stream. The route can only guess how they join, so this looks for a secret again.
    fn read_stream(&self, body: &str, reader: &dyn ReplyReader) -> Result<Value, String> {
        let joined = reader.read_stream(&body.replace("\r\n", "\n"))?;
        match self.redactor().finds_secret_in(&joined) {
            true => Err(TransportError::SecretInPieces.to_string()),
            false => Ok(joined),
        }
    }

    fn of_transport_error(&self, error: TransportError) -> RequestError {
        let words = self.redactor().text(&error.to_string());
        let (is_temporary, meets_every_call) = match error {
            TransportError::Timeout(_) | TransportError::Dropped(_) => (true, false),
            TransportError::Unresolved(_) | TransportError::Unreachable(_) => (true, true),
            TransportError::Private(_) | TransportError::Tls(_) | TransportError::Unsendable(_) => {
                (false, true)
            }
            TransportError::TooLarge(_)
            | TransportError::SecretInPieces
            | TransportError::WaitTooLong { .. } => (false, false),
        };
        let kind = match error {
            TransportError::TooLarge(_) => FailureKind::OutputLimit,
            TransportError::SecretInPieces => FailureKind::Malformed,
            _ => FailureKind::Failed,
        };
        RequestError {
            kind,
            common_cause: meets_every_call.then(|| format!("{:?}", std::mem::discriminant(&error))),
            retry_after: is_temporary.then_some(Duration::ZERO),
            is_rejection: matches!(error, TransportError::SecretInPieces),
            words,
        }
    }

    /// Classifies an error reply. An `Err` means that no further call should be made.
    fn of_api_error(
        &self,
        reply: &HttpResponse,
        api_error: &ApiError,
        longest: Duration,
    ) -> Result<RequestError, String> {
        let status = match reply.status.is_success() {
            true => api_error.status.unwrap_or(StatusCode::BAD_REQUEST),
            false => reply.status,
        };
        let stated_status =
            api_error.status.filter(|_| reply.status.is_success()).unwrap_or(reply.status);
        let header = |name| reply.headers.get(name).and_then(|value| value.to_str().ok());
        let words = match header(header::LOCATION.as_str()) {
            Some(place) if status.is_redirection() => {
                format!(
                    "redirects to {}, and no redirect is followed; write that address",
                    shortened(place, 200)
                )
            }
            _ if reply.status.is_success() => {
                format!("answered with an error: {}", api_error.message)
            }
            _ if status == StatusCode::NOT_FOUND => format!(
                "answered 404: {}; check the whole address, such as its `/v1`, and any model's name",
                api_error.message
            ),
            _ => format!("answered {}: {}", status.as_u16(), api_error.message),
        };
        let asked = asked_wait(&reply.headers).or(api_error.asked_wait);
        if api_error.is_out_of_money || (status == StatusCode::PAYMENT_REQUIRED && asked.is_none())
        {
            return Err(format!("has no credit or quota left: it {words}"));
        }
        if let Some(asked) = asked.filter(|asked| *asked > longest) {
            return Err(TransportError::WaitTooLong { asked, longest }.to_string());
        }
        if status == StatusCode::TOO_MANY_REQUESTS
            && (reply.status.is_success() || api_error.asked_wait.is_some())
        {
            self.route.slow_down(asked);
        }
        let is_temporary = match header("x-should-retry") {
            Some("true") => true,
            Some("false") => false,
            _ => matches!(status.as_u16(), 402 | 408 | 409 | 429 | 500 | 502..),
        };
        let meets_every_call =
            status.is_redirection() || matches!(status.as_u16(), 401 | 404 | 405 | 407);
        Ok(RequestError {
            words,
            kind: FailureKind::Failed,
            retry_after: is_temporary.then(|| asked.unwrap_or_default()),
            common_cause: meets_every_call.then(|| status.to_string()),
            is_rejection: !is_temporary && matches!(stated_status.as_u16(), 400 | 413 | 422),
        })
    }

    /// Returns how many calls in a row have now failed with this cause. `None` resets the count.
    fn count_failure(&self, cause: Option<String>) -> u32 {
        let mut streak = locked(&self.streak);
        *streak = match cause {
            Some(cause) if cause == streak.0 => (cause, streak.1 + 1),
            Some(cause) => (cause, 1),
            None => (String::new(), 0),
        };
        streak.1
    }
}
