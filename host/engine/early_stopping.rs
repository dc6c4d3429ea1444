//! Early stopping while a run is in progress.

use crate::decision::{EarlyStopping, Policy, RunResults};
use crate::store::CaseResult;

/// Keeps a run's results as its cases finish, to tell when the others can no longer matter.
pub struct LiveEarlyStopping<'a> {
    results: RunResults,
    rules: EarlyStopping<'a>,
}

impl<'a> LiveEarlyStopping<'a> {
    /// There is none if every case must run.
    pub fn new(results: RunResults, policy: &'a Policy) -> Option<Self> {
        Some(Self { rules: EarlyStopping::new(&results, policy)?, results })
    }

    pub fn calls_saved(&self) -> u64 {
        self.results.observations.calls_not_made()
    }

    /// The position in the suite of the case that has this place in the shuffled order.
    pub(super) fn position(&self, place: u64) -> u64 {
        self.results.observations.layout.order[place as usize].into()
    }

    /// Takes a result that has been stored, and returns whether the run may stop.
    pub(super) fn add(&mut self, result: &CaseResult) -> bool {
        for (criterion, (judgment, _)) in result.judgments.iter().enumerate() {
            let place = [result.position as usize, result.replicate as usize, criterion];
            self.results.observations.record(place, judgment);
        }
        self.rules.advance(&self.results)
    }
}
