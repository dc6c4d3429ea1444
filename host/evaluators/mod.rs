//! Evaluators, which check a system's answers. Each type has its keys, its schema and its logic in
//! one file, and a row in [`KINDS`].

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
mod numeric_match;
mod one_of;
mod python_tests;
mod ranking;
mod references;
mod regex;
mod rubric;
mod state_match;
mod token_f1;
pub mod verdict;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::calls::Callee;
use crate::evidence::{Artifact, Case, Execution, Judgment, JudgmentStatus};
use crate::store::Counted;
use config::Kind;

pub use config::EvaluatorConfig;
pub use exact_match::LabelExtractor;
pub use imported::Imported;
#[cfg(test)]
pub use state_match::{Reference, differences};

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
    state_match::KIND,
    rubric::RUBRIC_JUDGE,
    rubric::GROUNDEDNESS,
    python_tests::KIND,
    custom::KIND,
];

/// Produces one criterion: a check that the host makes itself, or a judge that it calls.
#[derive(Clone)]
pub enum Evaluator {
    BuiltIn(Arc<dyn BuiltInCheck>),
    Called(Arc<dyn Judge>),
}

/// A check that the host runs itself. It is cheap, so its results are not cached.
pub trait BuiltInCheck: Send + Sync {
    /// Returns the reason to exclude a case, if the criterion does not apply to it. It never sees
    /// the answer, so that a bad answer cannot leave the denominator.
    fn exclusion(&self, _case: &Case) -> Option<&str> {
        None
    }

    /// Returns the problem with a case, if this check cannot use it.
    fn validate_case(&self, _case: &Case) -> Option<String> {
        None
    }

    /// Whether some settings or answers can make the check slow. A slow check gets no artifacts.
    fn may_be_slow(&self) -> bool {
        false
    }

    /// Whether it looks for what must not be shown, and so is given a model's reasoning too.
    fn looks_for_leaks(&self) -> bool {
        false
    }

    /// Whether it picks a part out of the answer, which other text need not have.
    fn reads_a_part(&self) -> bool {
        false
    }

    /// Judges the answer to a case that is not excluded.
    fn judge(&self, case: &Case, output: &Value, artifacts: &[Artifact]) -> Judgment;
}

/// An evaluator that is called. Its calls are retried, stored and reused as a system's are, and it
/// replies with a [`Judgment`].
pub trait Judge: Callee {
    /// Returns the reason to exclude a case, if that is known without a call.
    fn exclusion(&self, _case: &Case) -> Option<&str> {
        None
    }

    /// Whether it runs each case's `expected.actions`, so that its error is a fault of that case.
    fn replays_actions(&self) -> bool {
        false
    }
    /// Returns the problem with a case, if this judge cannot use it.
    fn validate_case(&self, _case: &Case) -> Option<String> {
        None
    }
    /// Returns the input of the call that judges this execution, or `None` if no call is needed.
    fn question(&self, case: &Case, execution: &Execution) -> Option<String>;

    /// Returns the judgment of an execution for which [`Self::question`] returns `None`.
    fn unasked(&self, _execution: &Execution) -> Judgment {
        JudgmentStatus::NoAnswer.into()
    }

    /// Whether a crash of the judge fails the case. Such a crash is cached like any other verdict.
    fn crash_fails(&self) -> bool {
        false
    }

    fn counted(&self) -> Counted {
        if self.crash_fails() { Counted::Crashes } else { Counted::Nothing }
    }

    /// Whether it may look at a server's state, so that equal answers can deserve different verdicts.
    fn reads_the_network(&self) -> bool {
        false
    }

    /// Converts a finished call to the judge into a judgment.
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
    /// Returns the problem with a case, if this evaluator cannot use it.
    pub fn validate_case(&self, case: &Case) -> Option<String> {
        match self {
            Self::BuiltIn(check) => check.validate_case(case),
            Self::Called(judge) => judge.validate_case(case),
        }
    }
    /// Whether the criterion is known, without a call, not to apply.
    pub fn excludes(&self, case: &Case) -> bool {
        match self {
            Self::BuiltIn(check) => check.exclusion(case).is_some(),
            Self::Called(judge) => judge.exclusion(case).is_some(),
        }
    }
}
