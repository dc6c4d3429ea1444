//! The calls that the host makes itself, to HTTP systems and models: the budget, the one policy on
//! what is retried, and the end of a run whose endpoint is hopeless.

use std::sync::PoisonError;
use std::time::Duration;

use http::{StatusCode, header};
use serde_json::Value;

use super::retry_after::asked_wait;
use super::{Incoming, Outgoing, Route, TransportError, Turn};
use crate::evidence::{Attempt, Failure, FailureKind, Halt, parse_json, shortened};

const HOPELESS_AFTER: u32 = 20;
/// Matched on codes, since some servers word a passing limit as a spent quota.
const OUT_OF_MONEY: [&str; 4] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_usage_limit_exceeded",
    "enforced_spend_limit_reached",
];

/// Why a call has no reply.
pub struct CallError {
    pub failure: Failure,
    /// Set if it may be retried: the least time to wait first.
    pub retry_after: Option<Duration>,
}

impl CallError {
    pub fn lasting(kind: FailureKind, message: String) -> Self {
        Self { failure: Failure::new(kind, message), retry_after: None }
    }
}

impl Turn {
    pub fn attempt_of(&self, answer: Result<Value, CallError>) -> Attempt {
        let retry_after = answer.as_ref().err().and_then(|error| error.retry_after);
        Attempt {
            retry_after,
            queued: self.waited(),
            ..Attempt::of(answer.map_err(|error| error.failure))
        }
    }
}

/// A failure, before the policy is applied to it.
struct RequestError {
    /// Reads after the origin's name.
    words: String,
    retry_after: Option<Duration>,
    /// Set if every call is likely to meet it.
    lasting_cause: Option<String>,
}

impl Route {
    /// The JSON of a successful reply. One that states an `error` is a failure whatever its status,
    /// unless `has_answer` finds an answer beside it.
    pub async fn call(
        &self,
        request: Outgoing,
        turn: &Turn,
        has_answer: impl Fn(&Value) -> bool,
    ) -> Result<Result<Value, CallError>, Halt> {
        let origin = &self.target.origin;
        let hopeless = |words: &dyn std::fmt::Display| Halt::Hopeless(format!("{origin} {words}"));
        self.network.meter.check()?;
        let in_flight = self.admit(turn).await.map_err(|fault| hopeless(&fault))?;
        self.network.meter.count_call()?;
        let sent = self.send(request).await;
        drop(in_flight);

        let trouble = match sent {
            Err(fault) => self.of_fault(fault),
            Ok(reply) => {
                let text = String::from_utf8_lossy(&reply.body);
                let json = parse_json(text.trim_start_matches('\u{feff}'));
                let api_error = ApiError::read(json.as_ref().unwrap_or(&Value::Null), &text);
                if !reply.status.is_success()
                    || (api_error.is_stated && !json.as_ref().is_ok_and(has_answer))
                {
                    self.of_api_error(&reply, &api_error).map_err(|words| hopeless(&words))?
                } else {
                    self.note(None);
                    return Ok(json.map_err(|_| {
                        let message =
                            format!("{origin} did not answer with JSON: {}", api_error.message);
                        CallError::lasting(FailureKind::Malformed, message)
                    }));
                }
            }
        };

        let RequestError { words, retry_after, lasting_cause } = trouble;
        // A call that will be tried again has not failed yet: a server may only be restarting.
        let has_failed = retry_after.is_none() || turn.attempt >= self.network.attempts;
        if has_failed && self.note(lasting_cause) >= HOPELESS_AFTER {
            return Err(Halt::Hopeless(format!(
                "{HOPELESS_AFTER} calls in a row failed alike: {origin} {words}"
            )));
        }
        let kind = if retry_after.is_some() { FailureKind::Transient } else { FailureKind::Failed };
        Ok(Err(CallError { failure: Failure::new(kind, format!("{origin} {words}")), retry_after }))
    }

    fn of_fault(&self, fault: TransportError) -> RequestError {
        let words = self.network.redactor.text(&fault.to_string());
        let (may_pass, may_last) = match fault {
            TransportError::Timeout(_) | TransportError::Dropped(_) => (true, false),
            TransportError::Unresolved(_) | TransportError::Unreachable(_) => (true, true),
            TransportError::Private(_) | TransportError::Tls(_) | TransportError::Unsendable(_) => {
                (false, true)
            }
            TransportError::TooLarge(_) | TransportError::WaitTooLong { .. } => (false, false),
        };
        RequestError {
            lasting_cause: may_last.then(|| format!("{:?}", std::mem::discriminant(&fault))),
            retry_after: may_pass.then_some(Duration::ZERO),
            words,
        }
    }

    /// An `Err` means that no further call should be made.
    fn of_api_error(&self, reply: &Incoming, api_error: &ApiError) -> Result<RequestError, String> {
        let status = match reply.status.is_success() {
            true => api_error.status.unwrap_or(StatusCode::BAD_REQUEST),
            false => reply.status,
        };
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
            _ => format!("answered {}: {}", status.as_u16(), api_error.message),
        };
        let (asked, longest) = (asked_wait(&reply.headers), self.network.longest_wait);
        if api_error.is_out_of_money || (status == StatusCode::PAYMENT_REQUIRED && asked.is_none())
        {
            return Err(format!("has no credit or quota left: it {words}"));
        }
        if let Some(asked) = asked.filter(|asked| *asked > longest) {
            return Err(TransportError::WaitTooLong { asked, longest }.to_string());
        }
        if reply.status.is_success() && status == StatusCode::TOO_MANY_REQUESTS {
            self.slow_down();
        }
        let may_pass = match header("x-should-retry") {
            Some("true") => true,
            Some("false") => false,
            _ => matches!(status.as_u16(), 402 | 408 | 409 | 429 | 500 | 502..),
        };
        let may_last = status.is_redirection() || matches!(status.as_u16(), 401 | 404 | 405 | 407);
        Ok(RequestError {
            words,
            retry_after: may_pass.then(|| asked.unwrap_or_default()),
            lasting_cause: may_last.then(|| status.to_string()),
        })
    }

    /// Returns how many calls in a row have now failed of this cause.
    fn note(&self, cause: Option<String>) -> u32 {
        let mut streak = self.streak.lock().unwrap_or_else(PoisonError::into_inner);
        *streak = match cause {
            Some(cause) if cause == streak.0 => (cause, streak.1 + 1),
            Some(cause) => (cause, 1),
            None => (String::new(), 0),
        };
        streak.1
    }
}

/// What a body says went wrong, in any of the shapes that servers use.
struct ApiError {
    is_stated: bool,
    /// The server's own words or, failing those, the start of the body.
    message: String,
    /// From a numeric code.
    status: Option<StatusCode>,
    is_out_of_money: bool,
}

impl ApiError {
    fn read(json: &Value, text: &str) -> Self {
        let top = json.get(0).unwrap_or(json);
        let error = [&top["error"], &top["choices"][0]["error"]]
            .into_iter()
            .find(|error| !error.is_null() && **error != false && **error != "")
            .or((top["object"] == "error").then_some(top));
        let details = error.unwrap_or(&Value::Null);
        let message = details.as_str().or(details["message"].as_str()).unwrap_or(text);
        let message = shortened(message, 2000).split_whitespace().collect::<Vec<_>>().join(" ");
        let codes = [&details["code"], &details["type"], &details["details"]["error_code"]];
        Self {
            is_stated: error.is_some(),
            message: if message.is_empty() {
                "an empty body".into()
            } else {
                shortened(&message, 400)
            },
            status: (details["code"].as_u64())
                .and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok()),
            is_out_of_money: (codes.into_iter().filter_map(Value::as_str)).any(|code| {
                OUT_OF_MONEY.contains(&code) || code.ends_with("_spend_limit_exceeded")
            }),
        }
    }
}
