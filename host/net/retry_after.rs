//! Reads how long a server asks a client to wait (RFC 9110, section 10.2.3).

use std::time::{Duration, SystemTime};

use http::HeaderMap;

/// The cap on a wait. A year is as good as for ever, and adding it to a time cannot overflow.
const YEAR_S: f64 = 365.0 * 86_400.0;

/// Returns the wait that the headers ask for, or `None` unless it is readable and above zero.
pub fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name| header(name)?.parse::<f64>().ok();
    let date = |name| httpdate::parse_http_date(header(name)?).ok();
    // The server's clock may be ahead of ours or behind it, so the longer reading counts.
    let until_date = || {
        let then = date("retry-after")?;
        let now = date("date").map_or(SystemTime::now(), |theirs| theirs.min(SystemTime::now()));
        Some(then.duration_since(now).ok()?.as_secs_f64())
    };
    let readings =
        [number("retry-after-ms").map(|ms| ms / 1000.0), number("retry-after"), until_date()];
    let seconds = readings.into_iter().flatten().find(|seconds| *seconds > 0.0)?;
    Some(Duration::from_secs_f64(seconds.min(YEAR_S)))
}
