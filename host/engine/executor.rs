//! Runs the two kinds of task: a call, and the slow checks of an answer. Tasks touch neither the
//! store nor the observer.

use std::sync::Arc;

use anyhow::Result;
use futures_util::FutureExt;
use serde_json::json;
use tokio::sync::{AcquireError, OwnedSemaphorePermit};
use tokio::task::coop::unconstrained;

use super::Slots;
use super::evaluate::{Evaluation, JudgeRequest};
use super::retry;
use crate::calls::{CallContext, Callee, ExecutionKey, RunContext, Task};
use crate::evidence::{Case, Digest, Execution, Halt, rough_bytes};
use crate::platform::{Stop, StopCause};
use crate::store::{CaseResult, ExecutionId};

/// One replicate of a case, and the case's position in the suite.
pub struct CaseReplicate {
    pub position: u64,
    pub replicate: u32,
    pub case: Case,
}

/// A case with its stored execution.
pub struct Answered {
    pub slot: CaseReplicate,
    pub id: ExecutionId,
    pub execution: Execution,
    pub from_cache: bool,
}

impl Answered {
    pub fn evaluated(self, Evaluation { judgments, judge_requests, .. }: Evaluation) -> Done {
        let Self { slot: CaseReplicate { position, replicate, case }, id, execution, from_cache } =
            self;
        let result = CaseResult {
            position,
            replicate,
            case_id: case.id,
            execution: id,
            status: execution.status(),
            is_outage: execution.answer.as_ref().is_err_and(|failure| failure.is_outage),
            latency_ms: execution.latency_ms,
            from_cache,
            judgments: judgments.into_iter().map(|judgment| (judgment, None)).collect(),
        };
        Done::Evaluated(result, judge_requests)
    }

    /// Estimates the memory that the case and its execution use.
    pub fn rough_bytes(&self) -> usize {
        let execution = &self.execution;
        let records = execution.artifacts.iter().map(|artifact| &artifact.payload);
        execution.answer.iter().chain(records).map(rough_bytes).sum::<usize>()
            + execution.log.len()
            + self.slot.case.rough_bytes()
    }
}

/// A call to a system or a judge that is yet to be made.
pub struct Call {
    pub key: Digest,
    pub callee: Arc<dyn Callee>,
    pub task: Task,
}

impl Call {
    pub fn to_system(system: Arc<dyn Callee>, case: &Case, replicate: u32) -> Self {
        let input = system.input_for(case);
        Self::new(system, input, replicate, case, None)
    }

    /// Prepares a call to a judge. It is always replicate 0, so that replicates with the same
    /// answer share a verdict.
    pub fn to_judge(
        judge: Arc<dyn Callee>,
        question: String,
        case: &Case,
        criterion: usize,
    ) -> Self {
        Self::new(judge, question, 0, case, Some(criterion))
    }

    fn new(
        callee: Arc<dyn Callee>,
        input: String,
        replicate: u32,
        case: &Case,
        criterion: Option<usize>,
    ) -> Self {
        let key = ExecutionKey { callee: callee.cache_digest(), replicate, input: &input }.digest();
        Self { key, callee, task: Task { input, replicate, case_id: case.id.clone(), criterion } }
    }

    /// Makes the call stand for one execution of the system alone, and not for all equal answers.
    pub fn only_for(self, execution: Digest) -> Self {
        Self { key: Digest::of_json("judgment/v1", &json!([self.key, execution])), ..self }
    }

    pub async fn execute(self, run: &Arc<RunContext>) -> Result<Execution> {
        retry::execute(&*self.callee, &CallContext::new(run.clone(), self.task)).await
    }
}

/// The outcome of a task.
pub enum Done {
    Called {
        key: Digest,
        limits: Digest,
        execution: Execution,
    },
    /// An answer's result, and the calls to judges that it still needs.
    Evaluated(CaseResult, Vec<JudgeRequest>),
    Abandoned,
}

/// Runs tasks within the concurrency limits, and cancels them when the run is stopped.
pub struct Executor {
    pub slots: Slots,
    pub context: Arc<RunContext>,
    pub stop: Stop,
}

impl Executor {
    /// Makes a call once a slot is free. It joins the queue at once, so that calls start in the
    /// order in which they were requested, and not that in which their tasks happen to run.
    pub fn call(self: Arc<Self>, call: Call) -> impl Future<Output = Done> {
        let slots = call.task.criterion.map_or(&self.slots.system, |_| &self.slots.judge);
        let mut in_line = Box::pin(unconstrained(slots.clone().acquire_owned()));
        let slot = in_line.as_mut().now_or_never();
        async move {
            let slot = async { if let Some(slot) = slot { slot } else { in_line.await } };
            self.call_in(slot, call).await
        }
    }

    async fn call_in(
        &self,
        slot: impl Future<Output = Result<OwnedSemaphorePermit, AcquireError>>,
        call: Call,
    ) -> Done {
        let (key, limits) = (call.key, call.callee.limits_digest());
        // The slot is kept through backoff, so that the case keeps its instance and a busy provider
        // gets a rest. It is also kept until any stop has been requested, so that no further call
        // starts.
        let (mut _slot, mut _shared_slot) = (None, None);
        let execute = async {
            _slot = Some(slot.await?);
            if let Some(shared) =
                self.slots.shared.as_ref().filter(|_| call.task.criterion.is_none())
            {
                _shared_slot = Some(shared.acquire().await?);
            }
            match self.stop.cause() {
                Some(StopCause::Decided) => Ok(None),
                _ => self.execute(call).await.map(Some),
            }
        };
        let outcome = tokio::select! {
            biased;
            () = self.stop.abandons() => return Done::Abandoned,
            outcome = execute => outcome,
        };
        match outcome {
            Ok(None) => Done::Abandoned,
            Ok(Some(execution)) => Done::Called { key, limits, execution },
            Err(error) => {
                self.stop.request(match error.downcast() {
                    Ok(Halt::Budget(cause)) => StopCause::Budget(cause),
                    Ok(other) => StopCause::Error(other.to_string()),
                    Err(error) => StopCause::Error(format!("{error:#}")),
                });
                Done::Abandoned
            }
        }
    }

    async fn execute(&self, call: Call) -> Result<Execution> {
        // Check the budget here too, since a guest may have costs that only it reports.
        if call.task.criterion.is_none() {
            self.context.meter.check()?;
        }
        call.execute(&self.context).await
    }

    /// Runs an answer's slow checks, unless the run is stopped first.
    pub async fn finish(self: Arc<Self>, answered: Answered, mut evaluation: Evaluation) -> Done {
        tokio::select! {
            biased;
            () = evaluation.make_slow_checks(&answered.slot.case, &answered.execution) => {}
            () = self.stop.abandons() => return Done::Abandoned,
        }
        answered.evaluated(evaluation)
    }
}
