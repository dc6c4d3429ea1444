//! The operations behind the commands.

mod evaluation_plan;
mod prepared_run;
pub mod results;

pub use evaluation_plan::EvaluationPlan;
pub use prepared_run::PreparedRun;
