//! Scores a number by how far it is from the reference.

use serde_json::Value;

use super::BuiltInCheck;
use super::fields::{NO_EXPECTED, brief, judge_at};
use crate::evidence::{Case, Judgment, JudgmentStatus};
use crate::project::AbsoluteError;

impl BuiltInCheck for AbsoluteError {
    fn exclusion(&self, case: &Case) -> Option<&str> {
        self.fields.reference(case).and_then(Value::as_f64).is_none().then_some(NO_EXPECTED)
    }

    fn judge(&self, case: &Case, output: &Value) -> Judgment {
        let reference = self.fields.reference(case).and_then(Value::as_f64).unwrap_or_default();
        judge_at(self.fields.field.as_ref(), output, |answer| match answer.as_f64() {
            Some(number) => Judgment {
                score: Some((number - reference).abs().min(self.largest)),
                ..JudgmentStatus::Scored.into()
            },
            None => {
                JudgmentStatus::JudgeError.because(format!("{} is not a number", brief(answer)))
            }
        })
    }
}
