//! Metrics, rules and plans: evidence in, verdict out. Nothing here does I/O.

mod change;
mod early;
mod evidence;
mod finding;
mod gate;
mod measure;
mod metric;
mod obstacles;
mod outlook;
mod plan;
mod policy;
mod reach;
mod requirement;
mod ruling;
mod subject;
#[cfg(test)]
mod tests;
mod unit;
mod watch;

pub use change::{Change, changes};
pub use early::{Monitor, why_every_case_runs};
pub use evidence::Evidence;
pub use gate::{Currency, Verdict, exit_code, gate};
pub use measure::{Measure, Reading, Shape};
pub use metric::Metric;
pub use plan::{CallCosts, Plan, Projection, SizedRule, plan};
pub use policy::{Action, DifferenceMethod, EarlyStopping, JudgeBars, Policy, Rule, State};
pub use reach::Reach;
pub use requirement::{Requirement, Side};
pub use ruling::Decision;
pub use subject::{Baseline, Figures, Subject};
pub use unit::Unit;
