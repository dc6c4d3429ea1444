//! Calling until there is an answer, or no reason to call again.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::executor::Call;
use crate::evidence::{Execution, Failure, FailureKind, Retry};
use crate::project::Retries;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);

/// `on_retry` hears of each attempt that will be repeated, before the wait.
pub async fn execute(
    call: &Call,
    policy: Retries,
    on_retry: impl Fn(u32, &Retry),
) -> Result<Execution> {
    let mut session = call.callee.session(call.replicate).await?;
    let longest_wait = Duration::from_secs_f64(policy.max_wait_s);
    let (mut retries, mut usage, mut log) = (Vec::new(), Vec::new(), String::new());
    loop {
        let number = retries.len() as u32 + 1;
        let started = Instant::now();
        let mut attempt = session.attempt(&call.input, number).await?;
        let latency_ms = milliseconds(started.elapsed().saturating_sub(attempt.queued));
        usage.append(&mut attempt.usage);
        log += &attempt.log;

        if let (Err(failure), Some(asked)) = (&mut attempt.answer, attempt.retry_after) {
            if number == policy.attempts {
                failure.message += &format!(" (attempt {number} of {number})");
            } else if asked > longest_wait {
                failure.message += &format!(
                    " (it asked for a wait of {} s, and `retries.max_wait_s` is {})",
                    asked.as_secs_f64(),
                    policy.max_wait_s
                );
            } else {
                let wait = backoff(number).min(longest_wait).max(asked);
                let retry = Retry { message: failure.message.clone(), wait_ms: milliseconds(wait) };
                on_retry(number, &retry);
                retries.push(retry);
                tokio::time::sleep(wait).await;
                continue;
            }
        }
        let is_kept = |failure: &Failure| {
            failure.kind != FailureKind::Transient && call.callee.keeps_failures()
        };
        return Ok(Execution {
            is_reusable: attempt.is_reusable && attempt.answer.as_ref().err().is_none_or(is_kept),
            answer: attempt.answer,
            artifacts: attempt.artifacts,
            latency_ms,
            retries,
            usage,
            log,
            files_read: attempt.files_read,
        });
    }
}

/// Anywhere up to a ceiling that doubles, so that calls which failed together come back apart.
fn backoff(failed_attempts: u32) -> Duration {
    let ceiling = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(failed_attempts - 1));
    ceiling.min(LONGEST_BACKOFF).mul_f64(fastrand::f64())
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}
