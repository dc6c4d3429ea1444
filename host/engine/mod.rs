//! Scheduling, retries and cancellation. The engine emits events and never prints.
//!
//! One dispatcher owns the store and the run's state. It starts a task for each call and each slow
//! check, commits what they return in batches, and only then tells the observer.

mod dispatch;
mod estimate;
mod evaluate;
mod progress;
mod retry;

mod executor;
mod trial;

use std::sync::Arc;

use crate::calls::{Callee, Meter};
use crate::evaluators::Evaluator;
use crate::evidence::{Event, Run};
use crate::platform::Stop;
use crate::project::{Concurrency, Retries};
use crate::store::{CaseResult, Store, SuiteId};

pub use estimate::CallEstimator;
pub use progress::Totals;

pub use executor::call_key;
pub use trial::trial;

pub trait Observer {
    fn event(&mut self, event: &Event);
    /// No more events are ready for now.
    fn flush(&mut self);
}

/// For early stopping.
pub trait Referee {
    /// The position of the case that has this place in the order of running.
    fn position(&self, place: u64) -> u64;
    /// Hears of a call that has been stored. Returns whether the run may stop.
    fn finished(&mut self, result: &CaseResult) -> bool;
}

/// All that it takes to carry out a run.
pub struct Job<'a> {
    pub store: &'a Store,
    pub run: &'a Run,
    pub suite: SuiteId,
    pub system: Arc<dyn Callee>,
    /// In the order of the run's criteria.
    pub judges: Vec<Evaluator>,
    pub concurrency: Concurrency,
    pub retries: Retries,
    pub meter: Arc<Meter>,
    pub referee: Option<&'a mut dyn Referee>,
    pub use_cache: bool,
    pub stop: Stop,
}
