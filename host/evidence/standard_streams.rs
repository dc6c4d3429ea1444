//! The standard-stream protocol: a program reads its input, prints its answer and exits.

use std::time::Duration;

use serde_json::Value;

use super::{Attempt, Failure, FailureKind, parse_json, shortened};

/// The exit code of a temporary failure, `EX_TEMPFAIL` of sysexits.h.
const TRY_AGAIN: i32 = 75;

/// The attempt of a program that did not exit with 0. `status` says how it ended, in words.
pub fn failed_exit<T>(code: Option<i32>, status: &str, log: &str) -> Attempt<T> {
    let last_line = log.lines().rfind(|line| !line.trim().is_empty());
    let cause = last_line.map(|line| format!(": {}", shortened(line.trim(), 400)));
    let message = format!("it ended with {status}{}", cause.unwrap_or_default());
    let is_temporary = code == Some(TRY_AGAIN);
    let kind = if is_temporary { FailureKind::Transient } else { FailureKind::Exit };
    Attempt {
        retry_after: is_temporary.then_some(Duration::ZERO),
        ..Attempt::of(Err(Failure::new(kind, message)))
    }
}

/// Reads what a program printed: JSON, or else plain text without its last line end.
pub fn printed_answer(output: Vec<u8>) -> Result<Value, String> {
    let text = String::from_utf8(output).map_err(|_| "what it printed is not UTF-8")?;
    if text.is_empty() {
        return Err("it printed no answer".into());
    }
    Ok(parse_json(&text).unwrap_or_else(|_| text.trim_end_matches(['\r', '\n']).into()))
}
