//! Reads the errors that servers put in their bodies.

use std::time::Duration;

use http::StatusCode;
use serde_json::{Value, json};

use crate::evidence::shortened;

/// The error codes for spent credit or quota. Codes are matched, not messages, since some servers
/// word a temporary limit as a spent quota.
const OUT_OF_MONEY: [&str; 4] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_usage_limit_exceeded",
    "enforced_spend_limit_reached",
];

/// What a body says went wrong, in any of the shapes that servers use.
pub struct ApiError {
    pub is_stated: bool,
    /// The server's own message, or else the start of the body.
    pub message: String,
    /// The HTTP status that the error's numeric `code` gives, if it has one.
    pub status: Option<StatusCode>,
    pub is_out_of_money: bool,
    /// The wait that the body asks for, as Gemini's does.
    pub asked_wait: Option<Duration>,
}

impl ApiError {
    pub fn read(json: &Value, text: &str) -> Self {
        let top = json.get(0).unwrap_or(json);
        let error = [&top["error"], &top["choices"][0]["error"]]
            .into_iter()
            .find(|error| {
                ![json!(null), json!(false), json!(0), json!(""), json!([]), json!({})]
                    .contains(error)
            })
            // GraphQL's errors come beside `data`. A service may list errors as its answer.
            .or(top["errors"].get(0).filter(|_| top.get("data").is_some()))
            .or((top["object"] == "error"
                || top["status"] == "error"
                || top["errorType"].is_string())
            .then_some(top));
        let details = error.unwrap_or(&Value::Null);
        let message = details
            .as_str()
            .or(details["message"].as_str())
            .or(details["errorMessage"].as_str())
            .unwrap_or(text);
        let message = shortened(message, 2000).split_whitespace().collect::<Vec<_>>().join(" ");
        let codes = [&details["code"], &details["type"], &details["details"]["error_code"]];
        // Anthropic has no code of its own for spent credit.
        let is_out_of_money = message.contains("credit balance is too low")
            || (codes.into_iter().filter_map(Value::as_str)).any(|code| {
                OUT_OF_MONEY.contains(&code) || code.ends_with("_spend_limit_exceeded")
            });
        let delay = |detail: &Value| {
            Duration::try_from_secs_f64(
                detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok()?,
            )
            .ok()
        };
        Self {
            asked_wait: details["details"].as_array().into_iter().flatten().find_map(delay),
            is_stated: error.is_some(),
            is_out_of_money,
            message: if message.is_empty() {
                "an empty body".into()
            } else {
                shortened(&message, 400)
            },
            status: (details["code"].as_u64())
                .and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok()),
        }
    }
}
