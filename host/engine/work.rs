//! The two kinds of task. They touch neither the store nor the observer.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::{Semaphore, mpsc};

use super::{Stop, StopCause, retry};
use crate::evidence::{Case, Digest, Execution, ExecutionStatus, Judgment, JudgmentStatus, Retry};
use crate::judges::Judge;
use crate::project::Retries;
use crate::store::ExecutionId;
use crate::systems::System;

/// A case and its position in the suite.
pub struct Slot {
    pub position: u64,
    pub case: Case,
}

/// A case with its stored execution.
pub struct Answered {
    pub slot: Slot,
    pub id: ExecutionId,
    pub execution: Execution,
    pub from_cache: bool,
}

pub struct Judged {
    pub position: u64,
    pub case_id: String,
    pub execution: ExecutionId,
    pub status: ExecutionStatus,
    pub latency_ms: f64,
    pub from_cache: bool,
    pub judgments: Vec<Judgment>,
}

pub enum Done {
    Called(Digest, Execution),
    Judged(Judged),
    Abandoned,
}

pub struct RetryNotice {
    pub case_id: String,
    pub attempt: u32,
    pub wait_ms: f64,
}

/// What the tasks share.
pub struct Workshop {
    pub system: Arc<dyn System>,
    pub judges: Vec<Box<dyn Judge>>,
    pub system_slots: Semaphore,
    pub judge_slots: Semaphore,
    pub retries: Retries,
    pub notices: mpsc::UnboundedSender<RetryNotice>,
    pub stop: Stop,
}

impl Workshop {
    pub async fn call(self: Arc<Self>, key: Digest, case_id: String, input: String) -> Done {
        let outcome = tokio::select! {
            biased;
            () = self.stop.requested() => return Done::Abandoned,
            outcome = self.execute(&case_id, &input) => outcome,
        };
        match outcome {
            Ok(execution) => Done::Called(key, execution),
            Err(fault) => {
                self.stop.request(StopCause::Fault(format!("{fault:#}")));
                Done::Abandoned
            }
        }
    }

    async fn execute(&self, case_id: &str, input: &str) -> Result<Execution> {
        // Kept through backoff: the case keeps its instance, and a busy provider gets a rest.
        let _slot = self.system_slots.acquire().await?;
        let mut session = self.system.session().await?;
        let on_retry = |attempt, retry: &Retry| {
            // Nobody listens once the run is over.
            let _ = self.notices.send(RetryNotice {
                case_id: case_id.into(),
                attempt,
                wait_ms: retry.wait_ms,
            });
        };
        retry::execute(&mut *session, input, self.retries, on_retry).await
    }

    pub async fn judge(self: Arc<Self>, answered: Answered) -> Done {
        let Answered { slot: Slot { position, case }, id, execution, from_cache } = answered;
        let mut judgments = Vec::with_capacity(self.judges.len());
        for judge in &self.judges {
            judgments.push(match (judge.exclusion(&case), &execution.answer) {
                (Some(reason), _) => JudgmentStatus::Excluded.because(reason),
                (None, Err(_)) => JudgmentStatus::NoAnswer.into(),
                (None, Ok(output)) => {
                    let _slot = self.judge_slots.acquire().await;
                    judge.judge(&case, output).await
                }
            });
        }
        Done::Judged(Judged {
            position,
            case_id: case.id,
            execution: id,
            status: execution.status(),
            latency_ms: execution.latency_ms,
            from_cache,
            judgments,
        })
    }
}
