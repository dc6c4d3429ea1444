//! Early stopping while a run is in progress.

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

    pub fn calls_saved(&self) -> u64 {
        self.results.observations.calls_not_made()
    }

    /// Maps an index in the shuffled order to that case's position in the suite.
    pub(super) fn position(&self, place: u64) -> u64 {
        self.results.observations.layout.order[place as usize].into()
    }

    /// Records a stored result, and returns whether the run may stop.
    pub(super) fn add(&mut self, result: &CaseResult) -> bool {
        for (criterion, (judgment, _)) in result.judgments.iter().enumerate() {
            let place = [result.position as usize, result.replicate as usize, criterion];
            self.results.observations.record(place, judgment);
        }
        self.rules.advance(&self.results)
    }
}
