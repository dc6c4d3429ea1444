//! What decides the order of a run's cases, how many run at once, and when to stop.

use std::sync::Arc;

use tokio::sync::{Semaphore, watch};

use crate::project::Concurrency;
use crate::store::CaseResult;

/// Steers a run. By default, it takes every case in the order of the suite.
pub trait Schedule {
    /// The position in the suite of the case that has this place in the running order.
    fn position(&self, place: u64) -> u64 {
        place
    }

    /// Whether it may end the run early, so that cases that are started ahead may be wasted.
    fn may_stop(&self) -> bool {
        false
    }

    /// How many cases may have been started, if that depends on other runs.
    fn allowance(&self) -> Option<watch::Receiver<u64>> {
        None
    }

    /// Notes that the system will be called again after this wait.
    fn retried(&mut self, _wait_ms: f64) {}

    /// Notes a stored result, and returns whether the other cases are not needed.
    fn add(&mut self, _result: &CaseResult) -> bool {
        false
    }
}

impl Schedule for () {}

/// The limits on a run's calls in flight.
#[derive(Clone)]
pub struct Slots {
    pub system: Arc<Semaphore>,
    /// A further limit on calls to the system, which other runs share.
    pub shared: Option<Arc<Semaphore>>,
    pub judge: Arc<Semaphore>,
}

impl Slots {
    pub fn new(Concurrency { system, judge }: Concurrency) -> Self {
        Self {
            system: Semaphore::new(system as usize).into(),
            shared: None,
            judge: Semaphore::new(judge as usize).into(),
        }
    }
}
