//! A system and its evaluators, ready to be run.

use std::sync::Arc;

use crate::calls::{Callee, Meter, RunContext};
use crate::evaluators::Evaluator;
use crate::evidence::{
    Analysis, Case, Criterion, MetricKind, OnError, Price, Provenance, StepChecks,
};
use crate::net::Network;
use crate::project::{Concurrency, Retries};
use crate::store::Counted;
use crate::toolchain::Program;

/// What a run calls, and the settings that it runs and is analysed under.
pub struct EvaluationPlan {
    pub project: String,
    pub system: Arc<dyn Callee>,
    pub system_name: String,
    pub system_version: Option<String>,
    /// See [`Manifest::is_entrant`](crate::evidence::Manifest::is_entrant).
    pub is_entrant: bool,
    pub component: Option<Provenance>,
    /// Whether the system runs outside the sandbox.
    pub is_native: bool,
    /// Whether the system is, or calls, a service that can change without the project changing.
    pub is_service: bool,
    /// Whether its answers are only looked up.
    pub is_recorded: bool,
    /// Whether the project declares the system's version.
    pub has_version: bool,
    /// Whether a policy's `early_stopping` applies.
    pub may_stop_early: bool,
    /// The evaluators, in the same order as `criteria`.
    pub evaluators: Vec<Evaluator>,
    pub criteria: Vec<Criterion>,
    /// The criteria whose scores are errors.
    pub lower_is_better: Vec<String>,
    pub step_checks: StepChecks,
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

    /// Asks an entrant's component what it calls itself.
    pub async fn ask_for_claim(&mut self) -> anyhow::Result<()> {
        if let Some(component) = self.component.as_mut().filter(|_| self.is_entrant) {
            let stated = self.programs[0].stated_name().await?;
            component.claim = stated
                .map(|(name, version)| Vec::from_iter([name].into_iter().chain(version)).join(" "));
        }
        Ok(())
    }

    /// The system, and then each judge.
    pub fn callees(&self) -> impl Iterator<Item = &dyn Callee> {
        let judges = self.evaluators.iter().filter_map(|evaluator| match evaluator {
            Evaluator::Called(judge) => Some(&**judge as &dyn Callee),
            Evaluator::BuiltIn(_) => None,
        });
        [&*self.system].into_iter().chain(judges)
    }

    /// Returns which failures of the system on this case some metric would count as a failed case.
    pub fn counted_on(&self, case: &Case) -> Counted {
        let is_counted_by_a_metric = |name: &String| {
            self.analysis.metrics.iter().any(|metric| {
                matches!(&metric.kind, MetricKind::EveryCriterion { criteria, on_execution_error: OnError::Fail } if criteria.contains(name))
            })
        };
        let counts = (self.criteria.iter().zip(&self.evaluators)).any(|(criterion, evaluator)| {
            (criterion.on_execution_error == OnError::Fail
                || is_counted_by_a_metric(&criterion.name))
                && !evaluator.excludes(case)
        });
        if counts { Counted::Errors } else { Counted::Nothing }
    }

    /// Whether later runs may reuse the system's answers: the host saw all that made them, or the
    /// user vouched for the rest with a version.
    pub fn has_reusable_answers(&self) -> bool {
        !self.is_native && (!self.is_service || self.has_version)
    }
}
