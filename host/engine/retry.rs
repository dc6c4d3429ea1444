//! Calls a system or a judge, and retries temporary failures.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::calls::{CallContext, Callee, Session};
use crate::evidence::{Attempt, Execution, Failure, FailureKind, Usage};
use crate::platform::milliseconds;

/// Calls `callee` until it answers or may not be retried, and returns the execution.
pub async fn execute(callee: &dyn Callee, context: &Arc<CallContext>) -> Result<Execution> {
    let mut session = callee.session(&context.task).await?;
    let (attempt, latency) = attempts(&mut *session, context, || true).await?;
    if attempt.answer.is_err() {
        context.end_without_answer();
    }
    let (retries, transcript) = context.take_records();
    let of_models = transcript.iter().flat_map(|entry| entry.call.usage.iter().cloned());
    let usage: Vec<Usage> = of_models.chain(attempt.usage).collect();
    if attempt.answer.is_ok() && callee.should_report_usage() {
        context.meter().note_answer(usage.iter().any(Usage::is_known));
    }
    let is_kept =
        |failure: &Failure| failure.kind != FailureKind::Transient && callee.keeps_failures();
    Ok(Execution {
        is_reusable: attempt.is_reusable && attempt.answer.as_ref().err().is_none_or(is_kept),
        usage,
        answer: attempt.answer,
        artifacts: attempt.artifacts,
        latency_ms: milliseconds(latency),
        retries,
        log: attempt.log,
        transcript,
    })
}

/// Makes attempts until one needs no retry, or none is left. Returns the last with its time, and with
/// the usage and the logs of all. It still asks for a retry only if `may_retry` has refused one.
pub async fn attempts(
    session: &mut (dyn Session + '_),
    context: &Arc<CallContext>,
    may_retry: impl Fn() -> bool,
) -> Result<(Attempt, Duration)> {
    let (mut usage, mut log) = (Vec::new(), String::new());
    loop {
        context.begin_attempt();
        let stopwatch = context.clock().stopwatch();
        let mut attempt = session.attempt(context).await?;
        let latency = stopwatch.elapsed();
        context.end_attempt(&mut attempt).await?;
        usage.append(&mut attempt.usage);
        log += &attempt.log;
        if let (Err(failure), Some(asked)) =
            (&mut attempt.answer, attempt.retry_after.take_if(|_| may_retry()))
            && context.wait_to_retry(context.attempt(), failure, asked).await
        {
            continue;
        }
        return Ok((Attempt { usage, log, ..attempt }, latency));
    }
}
