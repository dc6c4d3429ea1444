//! A system and its evaluators, ready to be run.

use std::sync::Arc;

use crate::calls::{Callee, Meter, RunContext};
use crate::evaluators::Evaluator;
use crate::evidence::{Analysis, Case, Criterion, OnError, Price};
use crate::net::Network;
use crate::project::{Concurrency, Retries};
use crate::toolchain::Program;

/// What a run calls, and the settings that it runs and is analysed under.
pub struct EvaluationPlan {
    pub project: String,
    pub system: Arc<dyn Callee>,
    pub system_name: String,
    pub system_version: Option<String>,
    /// Whether the system runs outside the sandbox.
    pub is_native: bool,
    /// Whether a policy's `early_stopping` applies.
    pub may_stop_early: bool,
    /// The evaluators, in the same order as `criteria`.
    pub evaluators: Vec<Evaluator>,
    pub criteria: Vec<Criterion>,
    pub analysis: Analysis,
    pub concurrency: Concurrency,
    pub retries: Retries,
    pub pricing: Vec<Price>,
    /// The guests that run in the sandbox, the system first.
    pub programs: Vec<Arc<Program>>,
    pub network: Arc<Network>,
    pub meter: Arc<Meter>,
}

impl EvaluationPlan {
    /// Returns a context in which calls bypass the cache and nothing is stored.
    pub(super) fn context(&self) -> RunContext {
        RunContext {
            meter: self.meter.clone(),
            retries: self.retries,
            cache: None,
            is_offline: false,
            notices: None,
        }
    }

    /// The system, and then each judge.
    pub fn callees(&self) -> impl Iterator<Item = &dyn Callee> {
        let judges = self.evaluators.iter().filter_map(|evaluator| match evaluator {
            Evaluator::Called(judge) => Some(&**judge as &dyn Callee),
            Evaluator::BuiltIn(_) => None,
        });
        [&*self.system].into_iter().chain(judges)
    }

    /// Whether some criterion would count a crash of the system on this case as a failure.
    pub fn counts_crash_on(&self, case: &Case) -> bool {
        (self.criteria.iter().zip(&self.evaluators)).any(|(criterion, evaluator)| {
            criterion.on_execution_error == OnError::Fail && !evaluator.excludes(case)
        })
    }
}
