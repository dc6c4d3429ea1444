//! Counts the calls that a run would make, without making a request.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use futures_util::{TryStreamExt, stream};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use super::evaluate::JudgeRequest;
use super::executor::Call;
use super::label_check::{LabelToJudge, evaluation_of};
use super::{EvaluationPlan, retry};
use crate::calls::{CallContext, RunContext};
use crate::evaluators::Evaluator;
use crate::evidence::{Case, Digest, Execution, Halt};
use crate::project::Retries;
use crate::store::{Reuse, Runs, Store};

/// How many replicates are buffered and then counted together.
const BATCH: usize = 512;

/// The calls that a run would make to the system, or to one judge.
#[derive(Clone, Default)]
pub struct CallCount {
    /// The executions that are not cached.
    pub calls: u64,
    /// The model calls within those executions that would come from the cache.
    pub reused_model_calls: u64,
    /// The number of executions that would be paid for, by how many model calls they reuse first.
    pub paid_after: BTreeMap<usize, u64>,
}

/// Counts the calls of a run, case by case.
pub struct CallEstimator<'a> {
    plan: &'a EvaluationPlan,
    /// The store to look up cached calls in, or `None` if the cache is off.
    cache: Option<&'a Store>,
    /// The runs whose answers would be reused.
    answers: Runs,
    /// A context that runs a callee on cached model calls only, or `None` if there are none.
    replay: Option<Arc<RunContext>>,
    waiting: Vec<(Case, u32)>,
    counted: RefCell<HashSet<Digest>>,
    /// The counts by criterion index. The key `None` is the system.
    counts: RefCell<BTreeMap<Option<usize>, CallCount>>,
}

impl<'a> CallEstimator<'a> {
    pub fn new(plan: &'a EvaluationPlan, cache: Option<&'a Store>, answers: Runs) -> Result<Self> {
        let replay = match cache {
            Some(store) if store.has_model_calls()? => Some(Arc::new(RunContext {
                cache: Some(store.call_cache()),
                is_offline: true,
                retries: Retries { attempts: 1, ..plan.retries },
                ..plan.context()
            })),
            _ => None,
        };
        Ok(Self {
            plan,
            cache,
            answers,
            replay,
            waiting: Vec::new(),
            counted: RefCell::default(),
            counts: RefCell::default(),
        })
    }

    pub fn add(&mut self, case: &Case) -> Result<()> {
        self.waiting
            .extend((0..self.plan.analysis.replicates).map(|replicate| (case.clone(), replicate)));
        if self.waiting.len() >= BATCH { self.count_waiting() } else { Ok(()) }
    }

    /// Counts the calls that judge labelled answers.
    pub async fn add_labels(&self, labels: &[LabelToJudge]) -> Result<()> {
        let requests =
            labels.iter().flat_map(|label| evaluation_of(self.plan, label).judge_requests);
        for JudgeRequest { judge, call, .. } in requests {
            self.count(call, Reuse { runs: &Runs::All, counted: judge.counted() }).await?;
        }
        Ok(())
    }

    /// Returns the counts by criterion index, with `None` for the system. A callee that would not
    /// be called has no entry.
    pub fn finish(mut self) -> Result<BTreeMap<Option<usize>, CallCount>> {
        self.count_waiting().map(|()| self.counts.into_inner())
    }

    /// Counts the buffered cases. It blocks, because the dataset is read by synchronous code.
    fn count_waiting(&mut self) -> Result<()> {
        let (waiting, this) = (std::mem::take(&mut self.waiting), &*self);
        let at_once = self.plan.concurrency.system.min(self.plan.concurrency.judge) as usize;
        let counting = stream::iter(waiting.iter().map(Ok))
            .try_for_each_concurrent(at_once, |(case, replicate)| {
                this.count_case(case, *replicate)
            });
        block_in_place(|| Handle::current().block_on(counting))
    }

    async fn count_case(&self, case: &Case, replicate: u32) -> Result<()> {
        let call = Call::to_system(self.plan.system.clone(), case, replicate);
        let answered = self
            .count(call, Reuse { runs: &self.answers, counted: self.plan.counted_on(case) })
            .await?;
        for (criterion, evaluator) in self.plan.evaluators.iter().enumerate() {
            let Evaluator::Called(judge) = evaluator else { continue };
            match answered.as_ref().map(|execution| judge.question(case, execution)) {
                // Until the system has answered, each case is taken to need its own judgment.
                None => self.add_call(Some(criterion), 0, true),
                Some(None) => {}
                Some(Some(question)) => {
                    let call = Call::to_judge(judge.clone(), question, case, criterion);
                    self.count(call, Reuse { runs: &Runs::All, counted: judge.counted() }).await?;
                }
            }
        }
        Ok(())
    }

    /// Counts a call unless it is cached, and returns its execution if that is known beforehand.
    async fn count(&self, call: Call, reuse: Reuse<'_>) -> Result<Option<Execution>> {
        let Call { key, callee, task } = call;
        if let Some(store) = self.cache
            && let Some((_, stored)) =
                store.find_execution(None, key, callee.limits_digest(), reuse)?
        {
            return Ok(Some(stored));
        } else if !self.counted.borrow_mut().insert(key) {
            return Ok(None);
        }
        let criterion = task.criterion;
        let Some(replay) = self.replay.as_ref().filter(|_| callee.calls_only_models()) else {
            self.add_call(criterion, 0, true);
            return Ok(None);
        };
        let context = CallContext::new(replay.clone(), task);
        let (reused, answered) = match retry::execute(&*callee, &context).await {
            Ok(execution) => (execution.transcript.len(), Some(execution)),
            Err(error) if matches!(error.downcast_ref(), Some(Halt::NotCached)) => {
                (context.take_records().1.len(), None)
            }
            Err(error) => return Err(error),
        };
        self.add_call(criterion, reused, answered.is_none());
        Ok(answered)
    }

    fn add_call(&self, criterion: Option<usize>, reused: usize, is_paid: bool) {
        let mut counts = self.counts.borrow_mut();
        let count = counts.entry(criterion).or_default();
        count.calls += 1;
        count.reused_model_calls += reused as u64;
        if is_paid {
            *count.paid_after.entry(reused).or_default() += 1;
        }
    }
}
