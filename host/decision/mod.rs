//! Computes metrics, decides rules and plans sample sizes from a run's results. It does no I/O.

mod change;
mod correction;
mod early_stopping;
mod evidence;
mod feasibility;
mod gate;
mod measure;
mod metric;
mod obstacles;
mod outlook;
mod plan;
mod policy;
mod race;
mod ranks;
mod requirement;
mod rule_decision;
mod rule_result;
mod run_results;
#[cfg(test)]
mod tests;
mod unit;
mod validation;

pub use change::{Change, changes};
pub use correction::{Corrected, Remedy};
pub use early_stopping::{EarlyDecision, EarlyStopping, why_every_case_runs};
pub use evidence::Evidence;
pub use feasibility::Feasibility;
pub use gate::{Freshness, GateDecision, exit_code, gate};
pub use measure::{CaseValue, Measure, Shape};
pub use metric::Figure;
pub use metric::Metric;
pub use plan::{CallCosts, Plan, Projection, SizedRule, plan};
pub use policy::{Action, DifferenceMethod, EarlyStoppingMode, Policy, Rule, State};
pub use race::Race;
pub use ranks::{Yardstick, rank_intervals};
pub use requirement::{Requirement, Side};
pub use rule_decision::RuleDecision;
pub use run_results::{Baseline, MetricSet, RunResults};
pub use unit::Unit;
pub use validation::{Disagreement, JudgeThresholds, Validation, ValidationStatus};
