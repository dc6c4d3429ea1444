//! The two kinds of task: a call, and a first look at an answer. They touch neither the store nor
//! the observer.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::{Semaphore, mpsc};

use super::{Stop, StopCause, retry};
use crate::callee::Callee;
use crate::evidence::{Case, Digest, Execution, Hasher, Judgment, JudgmentStatus, Retry};
use crate::judges::{CalledJudge, Judge};
use crate::project::Retries;
use crate::store::{CaseResult, ExecutionId};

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

pub struct Call {
    pub key: Digest,
    pub callee: Arc<dyn Callee>,
    pub input: String,
    pub case_id: String,
    /// For a call to a judge, the index of its criterion.
    pub criterion: Option<usize>,
}

impl Call {
    /// `input` is the very text that the callee gets: even the order of keys can change a reply.
    pub fn new(
        callee: Arc<dyn Callee>,
        input: String,
        case: &Case,
        criterion: Option<usize>,
    ) -> Self {
        const REPLICATE: u32 = 0;
        let mut key = Hasher::new("execution/v1");
        key.add(callee.digest().0);
        key.add(REPLICATE.to_le_bytes());
        key.add(&input);
        Self { key: key.finish(), callee, input, case_id: case.id.clone(), criterion }
    }
}

/// A judgment that needs a call.
pub struct Referral {
    pub criterion: usize,
    pub judge: Arc<dyn CalledJudge>,
    pub call: Call,
}

pub enum Done {
    Called {
        key: Digest,
        limits: Digest,
        execution: Execution,
    },
    /// The result lacks the judgments that are referred.
    Assessed(CaseResult, Vec<Referral>),
    Abandoned,
}

pub struct RetryNotice {
    pub case_id: String,
    pub criterion: Option<usize>,
    pub attempt: u32,
    pub wait_ms: f64,
}

/// What the tasks share.
pub struct Workshop {
    pub judges: Vec<Judge>,
    pub system_slots: Semaphore,
    pub judge_slots: Semaphore,
    pub retries: Retries,
    pub notices: mpsc::UnboundedSender<RetryNotice>,
    pub stop: Stop,
}

impl Workshop {
    pub async fn call(self: Arc<Self>, call: Call) -> Done {
        let outcome = tokio::select! {
            biased;
            () = self.stop.requested() => return Done::Abandoned,
            outcome = self.execute(&call) => outcome,
        };
        match outcome {
            Ok(execution) => {
                Done::Called { key: call.key, limits: call.callee.limits_digest(), execution }
            }
            Err(fault) => {
                self.stop.request(StopCause::Fault(format!("{fault:#}")));
                Done::Abandoned
            }
        }
    }

    async fn execute(&self, call: &Call) -> Result<Execution> {
        let slots = call.criterion.map_or(&self.system_slots, |_| &self.judge_slots);
        // Kept through backoff: the case keeps its instance, and a busy provider gets a rest.
        let _slot = slots.acquire().await?;
        let on_retry = |attempt, retry: &Retry| {
            // Nobody listens once the run is over.
            let _ = self.notices.send(RetryNotice {
                case_id: call.case_id.clone(),
                criterion: call.criterion,
                attempt,
                wait_ms: retry.wait_ms,
            });
        };
        retry::execute(&*call.callee, &call.input, self.retries, on_retry).await
    }

    pub async fn assess(self: Arc<Self>, answered: Answered) -> Done {
        let Answered { slot: Slot { position, case }, id, execution, from_cache } = answered;
        let (judgments, referrals) = assess(&self.judges, &case, &execution);
        let result = CaseResult {
            position,
            case_id: case.id,
            execution: id,
            status: execution.status(),
            latency_ms: execution.latency_ms,
            from_cache,
            judgments: judgments.into_iter().map(|judgment| (judgment, None)).collect(),
        };
        Done::Assessed(result, referrals)
    }
}

/// A judgment for each criterion. One that is referred stands as missing until its call returns.
pub fn assess(
    judges: &[Judge],
    case: &Case,
    execution: &Execution,
) -> (Vec<Judgment>, Vec<Referral>) {
    let mut referrals = Vec::new();
    let judgments = judges.iter().enumerate().map(|(criterion, judge)| match judge {
        Judge::BuiltIn(check) => match (check.exclusion(case), &execution.answer) {
            (Some(reason), _) => JudgmentStatus::Excluded.because(reason),
            (None, Err(_)) => JudgmentStatus::NoAnswer.into(),
            (None, Ok(output)) => check.judge(case, output),
        },
        Judge::Called(judge) => {
            let call =
                Call::new(judge.clone(), judge.question(case, execution), case, Some(criterion));
            referrals.push(Referral { criterion, judge: judge.clone(), call });
            JudgmentStatus::JudgeError.into()
        }
    });
    (judgments.collect(), referrals)
}
