//! Runs evaluators on the answers that people have labelled, and stores their verdicts.

use std::pin::pin;
use std::sync::Arc;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::EvaluationPlan;
use super::Slots;
use super::evaluate::{Evaluation, JudgeRequest};
use super::executor::{Done, Executor};
use crate::calls::RunContext;
use crate::evidence::{Digest, Execution, Judgment, LabelledAnswer, Run};
use crate::platform::Stop;
use crate::store::{Reuse, Runs, Store};

/// A labelled answer, and the index of the criterion whose evaluator is to judge it.
pub type LabelToJudge = (usize, LabelledAnswer);

/// Everything needed to judge labelled answers.
pub struct LabelCheck<'a> {
    pub store: &'a Store,
    pub plan: &'a EvaluationPlan,
    /// The run that the calls are a part of, if any.
    pub run: Option<&'a Run>,
    pub use_cache: bool,
    pub stop: Stop,
}

/// A call that was made, with its key and the digest of its limits.
type NewCall = (Digest, Digest, Execution);

impl LabelCheck<'_> {
    /// Judges the answers until all are done or a stop is requested. Each verdict is stored as it
    /// comes.
    pub async fn run(&self, answers: &[LabelToJudge]) -> Result<()> {
        let (sender, mut notices) = mpsc::unbounded_channel();
        let cache = self.use_cache.then(|| self.store.call_cache());
        let at_once = self.plan.concurrency.judge as usize;
        let executor = Arc::new(Executor {
            slots: Slots::new(self.plan.concurrency),
            context: Arc::new(RunContext { cache, notices: Some(sender), ..self.plan.context() }),
            stop: self.stop.clone(),
        });
        let judging = answers
            .iter()
            .take_while(|_| self.stop.cause().is_none())
            .map(async |it| (it, self.judge(&executor, it).await));
        let mut judged = pin!(stream::iter(judging).buffer_unordered(at_once));
        while let Some(((criterion, answer), outcome)) = judged.next().await {
            let batch = self.store.batch()?;
            while let Ok(notice) = notices.try_recv() {
                notice.save(&batch, self.run)?;
            }
            if let Some((judgment, call)) = outcome? {
                if let Some((key, limits, execution)) = call {
                    batch.add_execution(self.run, key, limits, &execution)?;
                }
                let criterion = self.plan.criteria[*criterion].digest;
                batch.set_label_verdict(criterion, answer.digest, &judgment)?;
            }
            batch.commit()?;
        }
        Ok(())
    }

    /// Returns the judgment of one answer, or `None` if it was stopped.
    async fn judge(
        &self,
        executor: &Arc<Executor>,
        label: &LabelToJudge,
    ) -> Result<Option<(Judgment, Option<NewCall>)>> {
        let mut evaluation = evaluation_of(self.plan, label);
        let Some(JudgeRequest { judge, call, .. }) = evaluation.judge_requests.pop() else {
            let (case, execution) = label.1.labels[0].to_judge();
            evaluation.make_slow_checks(&case, &execution).await;
            return Ok(evaluation.judgments.pop().map(|judgment| (judgment, None)));
        };
        let runs = Runs::all_if(self.use_cache);
        let reuse = Reuse { runs: &runs, counted: judge.counted() };
        if let Some((_, stored)) =
            self.store.find_execution(self.run, call.key, judge.limits_digest(), reuse)?
        {
            return Ok(Some((judge.judgment(&stored), None)));
        }
        Ok(match tokio::spawn(executor.clone().call(call)).await? {
            Done::Called { key, limits, execution } => {
                Some((judge.judgment(&execution), Some((key, limits, execution))))
            }
            _ => None,
        })
    }
}

/// Starts the evaluation of a labelled answer, by its one evaluator.
pub(super) fn evaluation_of(
    plan: &EvaluationPlan,
    (criterion, answer): &LabelToJudge,
) -> Evaluation {
    let (case, execution) = answer.labels[0].to_judge();
    let mut evaluation =
        Evaluation::start(&plan.evaluators[*criterion..=*criterion], &case, &execution);
    evaluation.judge_requests = (evaluation.judge_requests.into_iter())
        .map(|mut request| {
            request.call.task.criterion = Some(*criterion);
            match request.judge.reads_the_network() {
                true => JudgeRequest { call: request.call.only_for(answer.digest), ..request },
                false => request,
            }
        })
        .collect();
    evaluation
}
