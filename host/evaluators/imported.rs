//! Takes over the judgment that another tool made, which a recorded output holds by criterion.

use serde::Deserialize;
use serde_json::Value;

use super::BuiltInCheck;
use crate::evidence::{Artifact, Case, Judgment, JudgmentStatus};

pub struct Imported(pub String);

impl BuiltInCheck for Imported {
    fn judge(&self, _case: &Case, output: &Value, _artifacts: &[Artifact]) -> Judgment {
        Judgment::deserialize(&output[&self.0])
            .unwrap_or_else(|_| JudgmentStatus::JudgeError.because("the file has no score for it"))
    }
}
