//! What judges an answer. Each type of evaluator has its keys, its schema and its logic in one
//! file, and a row in [`KINDS`].

mod absolute_error;
mod agent;
mod canary;
mod citations;
mod config;
mod contains;
mod custom;
mod exact_match;
mod fields;
mod imported;
mod json_schema;
mod lists;
mod numeric_match;
mod one_of;
mod ranking;
mod regex;
mod rubric;
mod token_f1;
pub mod verdict;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::calls::Callee;
use crate::evidence::{Artifact, Case, Execution, Judgment, JudgmentStatus};
use config::Kind;

pub use config::EvaluatorConfig;
pub use exact_match::LabelExtractor;
pub use imported::Imported;

/// Every value of an evaluator's `type`.
const KINDS: &[Kind] = &[
    exact_match::KIND,
    one_of::KIND,
    contains::KIND,
    numeric_match::KIND,
    token_f1::KIND,
    regex::KIND,
    json_schema::KIND,
    canary::KIND,
    absolute_error::KIND,
    ranking::HIT_RATE,
    ranking::RECALL,
    ranking::MRR,
    ranking::NDCG,
    citations::KIND,
    agent::MAX_STEPS,
    agent::TOOL_CALLED,
    agent::NO_TOOL_LOOP,
    agent::TOOL_SEQUENCE,
    agent::NO_UNDECLARED_TOOL,
    agent::CONSTRAINTS_SATISFIED,
    rubric::RUBRIC_JUDGE,
    rubric::GROUNDEDNESS,
    custom::KIND,
];

/// Produces one criterion: a check that the host makes itself, or a judge that it calls.
#[derive(Clone)]
pub enum Evaluator {
    BuiltIn(Arc<dyn BuiltInCheck>),
    Called(Arc<dyn Judge>),
}

/// A check that costs too little to cache.
pub trait BuiltInCheck: Send + Sync {
    /// The reason why the criterion does not apply to a case, if it does not. It never sees the
    /// answer, so that a bad answer cannot leave the denominator.
    fn exclusion(&self, _case: &Case) -> Option<&str> {
        None
    }

    /// What is wrong with a case that it cannot be used on.
    fn validate_case(&self, _case: &Case) -> Option<String> {
        None
    }

    /// Whether its settings or an answer can make it take long. Such a check is shown no artifacts.
    fn may_be_slow(&self) -> bool {
        false
    }

    /// For a case that it does not exclude.
    fn judge(&self, case: &Case, output: &Value, artifacts: &[Artifact]) -> Judgment;
}

/// A judge whose calls are retried, stored and reused as a system's are. It replies with a
/// [`Judgment`].
pub trait Judge: Callee {
    /// The input of the call that judges this execution. Absent if there is nothing to ask.
    fn question(&self, case: &Case, execution: &Execution) -> Option<String>;

    /// What an execution comes to if there is nothing to ask.
    fn unasked(&self, _execution: &Execution) -> Judgment {
        JudgmentStatus::NoAnswer.into()
    }

    /// Whether a crash is a verdict, and so is kept.
    fn crash_fails(&self) -> bool {
        false
    }

    /// What a call comes to.
    fn judgment(&self, call: &Execution) -> Judgment {
        match &call.answer {
            Ok(reply) => Judgment::deserialize(reply)
                .unwrap_or_else(|_| JudgmentStatus::JudgeError.because("the store is damaged")),
            Err(failure) if failure.kind.is_crash() && self.crash_fails() => {
                JudgmentStatus::Failed.because(&failure.message)
            }
            Err(failure) => {
                JudgmentStatus::JudgeError.because(format!("judge: {}", failure.message))
            }
        }
    }
}

impl Evaluator {
    /// Whether the criterion is known, without a call, not to apply.
    pub fn excludes(&self, case: &Case) -> bool {
        matches!(self, Self::BuiltIn(check) if check.exclusion(case).is_some())
    }
}
