//! What scores an answer.

mod custom;
mod exact_match;

use std::sync::Arc;

use serde_json::Value;

pub use custom::CustomJudge;

use crate::callee::Callee;
use crate::evidence::{Case, Execution, Judgment};

#[derive(Clone)]
pub enum Judge {
    BuiltIn(Arc<dyn BuiltInCheck>),
    Called(Arc<dyn CalledJudge>),
}

/// A check that costs too little to cache.
pub trait BuiltInCheck: Send + Sync {
    /// The reason why the criterion does not apply to a case, if it does not. It never sees the
    /// answer, so that a bad answer cannot leave the denominator.
    fn exclusion(&self, case: &Case) -> Option<&str>;

    fn judge(&self, case: &Case, output: &Value) -> Judgment;
}

/// A judge whose calls are retried, stored and reused as a system's are.
pub trait CalledJudge: Callee {
    /// The input of the call that judges this execution, which may have no answer.
    fn question(&self, case: &Case, execution: &Execution) -> String;

    /// What that call comes to.
    fn judgment(&self, call: &Execution) -> Judgment;

    /// Whether a crash is a verdict, and so is kept.
    fn crash_fails(&self) -> bool;
}

impl Judge {
    /// Whether the criterion is known, without a call, not to apply.
    pub fn excludes(&self, case: &Case) -> bool {
        matches!(self, Self::BuiltIn(check) if check.exclusion(case).is_some())
    }
}
