//! Calls a system or a judge, and retries temporary failures.

use std::sync::Arc;

use anyhow::Result;

use crate::calls::{CallContext, Callee};
use crate::evidence::{Execution, Failure, FailureKind, Usage};
use crate::platform::milliseconds;

/// Calls `callee` until it answers or may not be retried, and returns the execution.
pub async fn execute(callee: &dyn Callee, context: &Arc<CallContext>) -> Result<Execution> {
    let mut session = callee.session(&context.task).await?;
    let (mut own_usage, mut log) = (Vec::new(), String::new());
    loop {
        context.begin_attempt();
        let stopwatch = context.clock().stopwatch();
        let mut attempt = session.attempt(context).await?;
        let latency_ms = milliseconds(stopwatch.elapsed());
        context.end_attempt(&mut attempt).await?;
        own_usage.append(&mut attempt.usage);
        log += &attempt.log;

        if let (Err(failure), Some(asked)) = (&mut attempt.answer, attempt.retry_after)
            && context.wait_to_retry(context.attempt(), failure, asked).await
        {
            continue;
        }
        if attempt.answer.is_err() {
            context.end_without_answer();
        }
        let (retries, transcript) = context.take_records();
        let of_models = transcript.iter().flat_map(|entry| entry.call.usage.iter().cloned());
        let usage: Vec<Usage> = of_models.chain(own_usage).collect();
        if attempt.answer.is_ok() && callee.should_report_usage() {
            context.meter().note_answer(usage.iter().any(Usage::is_known));
        }
        let is_kept =
            |failure: &Failure| failure.kind != FailureKind::Transient && callee.keeps_failures();
        return Ok(Execution {
            is_reusable: attempt.is_reusable && attempt.answer.as_ref().err().is_none_or(is_kept),
            usage,
            answer: attempt.answer,
            artifacts: attempt.artifacts,

            latency_ms,
            retries,
            log,
            transcript,
        });
    }
}
