//! Passes when the reference occurs in the answer.

use serde_json::Value;

use super::BuiltInCheck;
use super::fields::{NO_EXPECTED, brief, judge_at};
use crate::evidence::{Case, Judgment, JudgmentStatus, as_text};
use crate::project::Fields;

pub struct Contains(pub Fields);

impl BuiltInCheck for Contains {
    /// Every answer contains the empty text, so that would pass them all.
    fn exclusion(&self, case: &Case) -> Option<&str> {
        self.0
            .reference(case)
            .is_none_or(|reference| as_text(reference).is_empty())
            .then_some(NO_EXPECTED)
    }

    fn objection(&self, case: &Case) -> Option<String> {
        let is_text_like = |value: &Value| !value.is_array() && !value.is_object();
        (!self.0.reference(case).is_none_or(is_text_like)).then(|| {
            "its reference is a list or an object, and `contains` looks for one text".into()
        })
    }

    fn judge(&self, case: &Case, output: &Value) -> Judgment {
        let reference = self.0.reference(case).unwrap_or(&Value::Null);
        judge_at(self.0.field.as_ref(), output, |answer| {
            match as_text(answer).contains(&*as_text(reference)) {
                true => JudgmentStatus::Passed.into(),
                false => JudgmentStatus::Failed.because(format!(
                    "{} is not in {}",
                    brief(reference),
                    brief(answer)
                )),
            }
        })
    }
}
