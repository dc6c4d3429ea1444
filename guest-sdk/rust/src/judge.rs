use serde_json::{Map, Value};

use crate::Artifact;

/// A case as the dataset gives it.
#[derive(Clone, Debug, Default)]
pub struct Scenario<Input = Value, Expected = Value> {
    pub input: Input,
    pub expected: Option<Expected>,
    pub metadata: Map<String, Value>,
}

/// A case with the system's answer.
///
/// An answer that cannot be read as an `Output` is an error, which makes the case missing. To fail
/// such an answer, leave `Output` as [`Value`].
#[derive(Clone, Debug, Default)]
pub struct Case<Input = Value, Expected = Value, Output = Value> {
    pub scenario: Scenario<Input, Expected>,
    pub output: Output,
    /// What the system recorded, in order.
    pub artifacts: Vec<Artifact>,
}

/// Whether a criterion applies to a case.
#[derive(Clone, Debug, PartialEq)]
pub enum Applicability {
    Applicable,
    /// Exclusions are counted by this short reason, such as `no_tests`.
    Excluded(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Passed(bool),
    /// Within the evaluator's `score_range`, or the case is missing.
    Score(f64),
}

/// What a judge makes of an answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Judgment {
    pub verdict: Verdict,
    pub rationale: Option<String>,
}

impl Judgment {
    pub fn passed(passed: bool) -> Self {
        Self { verdict: Verdict::Passed(passed), rationale: None }
    }

    pub fn score(score: f64) -> Self {
        Self { verdict: Verdict::Score(score), rationale: None }
    }

    pub fn because(self, rationale: impl Into<String>) -> Self {
        Self { rationale: Some(rationale.into()), ..self }
    }
}
