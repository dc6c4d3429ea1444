//! What scores an answer.

mod exact_match;

use async_trait::async_trait;
use serde_json::Value;

use crate::evidence::{Case, Judgment};
use crate::project::{Check, Evaluator};

#[async_trait]
pub trait Judge: Send + Sync {
    /// The reason why the criterion does not apply to a case, if it does not. It never sees the
    /// answer, so that a bad answer cannot leave the denominator.
    fn exclusion(&self, case: &Case) -> Option<&str>;

    async fn judge(&self, case: &Case, output: &Value) -> Judgment;
}

pub fn build(evaluator: &Evaluator) -> Box<dyn Judge> {
    match &evaluator.check {
        Check::ExactMatch(check) => Box::new(check.clone()),
    }
}
