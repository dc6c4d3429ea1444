//! Metrics, rules and plans: evidence in, verdict out. Nothing here does I/O.

mod gate;
mod metric;
mod outlook;
mod plan;
mod policy;
mod reach;
mod rule;

pub use gate::{Currency, Verdict, exit_code, gate};
pub use metric::{Metric, metrics};
pub use plan::{CallCosts, Plan, Projection, SizedRule, plan};
pub use policy::{Action, Bound, Policy, Requirement, Rule, State};
pub use reach::Reach;
pub use rule::Decision;
