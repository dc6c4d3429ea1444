//! Finding the answer in an output, and its reference in a case.

use serde_json::Value;

use crate::evidence::{Case, FieldPath, Judgment, JudgmentStatus, shortened};
use crate::project::Fields;

pub const NO_EXPECTED: &str = "no_expected";

/// Judges the part of `output` at `field`. An output without it is missing.
pub fn judge_at(
    field: Option<&FieldPath>,
    output: &Value,
    judge: impl FnOnce(&Value) -> Judgment,
) -> Judgment {
    match field.map(|field| field.find(output).ok_or(field)) {
        None => judge(output),
        Some(Ok(answer)) => judge(answer),
        Some(Err(field)) => {
            JudgmentStatus::JudgeError.because(format!("the output has no `{field}`"))
        }
    }
}

impl Fields {
    pub(super) fn reference<'a>(&self, case: &'a Case) -> Option<&'a Value> {
        let expected = case.expected.as_ref()?;
        let same_field = self.field.as_ref().filter(|_| expected.is_object());
        match self.expected_field.as_ref().or(same_field) {
            Some(field) => field.find(expected),
            None => Some(expected),
        }
    }
}

pub fn brief(value: &Value) -> String {
    shortened(&value.to_string(), 120)
}
