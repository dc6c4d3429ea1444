//! The calls that a run would make, found without making any.

use std::collections::HashSet;

use anyhow::Result;

use super::EvaluationPlan;
use super::executor::{Call, reuse};
use crate::evaluators::Evaluator;
use crate::evidence::{Case, Digest, Execution};
use crate::store::Store;

pub struct CallEstimator<'a> {
    plan: &'a EvaluationPlan,
    /// Absent if nothing is to be reused.
    cache: Option<&'a Store>,
    counted: HashSet<Digest>,
    pub system_calls: u64,
    /// For each criterion. Until the system has answered, each case is taken to need its own.
    pub judge_calls: Vec<u64>,
}

impl<'a> CallEstimator<'a> {
    pub fn new(plan: &'a EvaluationPlan, cache: Option<&'a Store>) -> Self {
        let judge_calls = vec![0; plan.evaluators.len()];
        Self { plan, cache, counted: HashSet::new(), system_calls: 0, judge_calls }
    }

    pub fn add(&mut self, case: &Case, replicate: u32) -> Result<()> {
        let EvaluationPlan { system, evaluators: judges, .. } = self.plan;
        let call = Call::to_system(system.clone(), case, replicate);
        let answered = self.stored(&call, self.plan.counts_crash_on(case))?;
        self.system_calls += u64::from(answered.is_none() && self.counted.insert(call.key));
        for (criterion, judge) in judges.iter().enumerate() {
            let Evaluator::Called(judge) = judge else { continue };
            let is_needed = match answered.as_ref().map(|execution| judge.question(case, execution))
            {
                None => true,
                Some(None) => false,
                Some(Some(question)) => {
                    let call = Call::to_judge(judge.clone(), question, case, criterion);
                    self.stored(&call, judge.crash_fails())?.is_none()
                        && self.counted.insert(call.key)
                }
            };
            self.judge_calls[criterion] += u64::from(is_needed);
        }
        Ok(())
    }

    fn stored(&self, call: &Call, crash_counts: bool) -> Result<Option<Execution>> {
        let Some(store) = self.cache else { return Ok(None) };
        let found = store.find_execution(
            None,
            call.key,
            call.callee.limits_digest(),
            reuse(true, crash_counts),
        )?;
        Ok(found.map(|(_, execution)| execution))
    }
}
