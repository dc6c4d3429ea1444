//! Early stopping while a run is in progress.

use super::Schedule;
use crate::decision::{EarlyStopping, Policy, RunResults};
use crate::store::CaseResult;

/// Collects results as cases finish, to tell when the remaining cases cannot change the decision.
pub struct LiveEarlyStopping<'a> {
    results: RunResults,
    rules: EarlyStopping<'a>,
}

impl<'a> LiveEarlyStopping<'a> {
    /// Returns `None` if every case must run.
    pub fn new(results: RunResults, policy: &'a Policy) -> Option<Self> {
        Some(Self { rules: EarlyStopping::new(&results, policy)?, results })
    }
}

impl Schedule for LiveEarlyStopping<'_> {
    fn may_stop(&self) -> bool {
        true
    }

    fn position(&self, place: u64) -> u64 {
        self.results.observations.layout.order[place as usize].into()
    }

    fn add(&mut self, result: &CaseResult) -> bool {
        result.record_in(&mut self.results.observations);
        self.rules.advance(&self.results)
    }
}
