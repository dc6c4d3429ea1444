//! The evaluator for scores that were imported from another tool.

use serde::Deserialize;
use serde_json::Value;

use super::BuiltInCheck;
use crate::evidence::{Artifact, Case, Judgment, JudgmentStatus};

/// Reads the named criterion's judgment from an output that maps criteria to judgments.
pub struct Imported(pub String);

impl BuiltInCheck for Imported {
    fn judge(&self, _case: &Case, output: &Value, _artifacts: &[Artifact]) -> Judgment {
        Judgment::deserialize(&output[&self.0])
            .unwrap_or_else(|_| JudgmentStatus::JudgeError.because("the file has no score for it"))
    }
}
