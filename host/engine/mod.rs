//! Scheduling, retries and cancellation. The engine emits events and never prints.
//!
//! One dispatcher owns the store and the run's state. It starts a task for each call and each slow
//! check, commits what they return in batches, and only then tells the observer.

mod dispatch;
mod early_stopping;
mod episodes;
mod estimate;
mod evaluate;
mod executor;
mod idle_agent;
mod label_check;
mod plan;
mod progress;
mod retry;
mod schedule;
mod sources;
mod trial;
mod witness;

use crate::evidence::Run;
use crate::platform::Stop;
use crate::store::{Store, SuiteId};

pub use early_stopping::LiveEarlyStopping;
pub use episodes::Episodes;
pub use estimate::{CallCount, CallEstimator};
pub use idle_agent::{IdleResults, judge_idle_agent};
pub use label_check::{LabelCheck, LabelToJudge};
pub use plan::EvaluationPlan;
pub use schedule::{Schedule, Slots};
pub use sources::{Answers, Sources, StoredAnswers};
pub use trial::trial;

/// Everything needed to execute the cases of a run.
pub struct Job<'a> {
    pub store: &'a Store,
    pub run: &'a Run,
    pub suite: SuiteId,
    pub plan: &'a EvaluationPlan,
    pub schedule: &'a mut dyn Schedule,
    pub slots: Slots,
    pub sources: &'a Sources,
    pub stop: Stop,
}
