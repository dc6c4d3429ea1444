//! Passes when the answer equals the reference.

use caseless::default_caseless_match_str;
use serde_json::{Number, Value};

use super::BuiltInCheck;
use super::fields::{NO_EXPECTED, brief, judge_at};
use crate::evidence::{Case, Judgment, JudgmentStatus, is_integer};
use crate::project::ExactMatch;

impl BuiltInCheck for ExactMatch {
    fn exclusion(&self, case: &Case) -> Option<&str> {
        self.fields.reference(case).is_none().then_some(NO_EXPECTED)
    }

    fn judge(&self, case: &Case, output: &Value) -> Judgment {
        let reference = self.fields.reference(case).unwrap_or(&Value::Null);
        judge_at(self.fields.field.as_ref(), output, |answer| {
            match self.matches(answer, reference) {
                true => JudgmentStatus::Passed.into(),
                false => JudgmentStatus::Failed.because(format!(
                    "expected {}, got {}",
                    brief(reference),
                    brief(answer)
                )),
            }
        })
    }
}

impl ExactMatch {
    /// Only text at the top is trimmed or folded, not text inside a list or an object.
    fn matches(&self, answer: &Value, reference: &Value) -> bool {
        let (Some(mut answer), Some(mut reference)) = (answer.as_str(), reference.as_str()) else {
            return equal(answer, reference);
        };
        if self.strip {
            (answer, reference) = (answer.trim(), reference.trim());
        }
        answer == reference || (self.casefold && default_caseless_match_str(answer, reference))
    }
}

fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => exact_digits(left) == exact_digits(right),
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len()
                && left.iter().zip(right).all(|(left, right)| equal(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && (left.iter())
                    .all(|(key, left)| right.get(key).is_some_and(|right| equal(left, right)))
        }
        _ => left == right,
    }
}

/// One spelling for each value: `1.0` is `1`, while integers too large for a float stay apart.
fn exact_digits(number: &Number) -> String {
    match number.as_f64() {
        Some(0.0) => "0".into(),
        Some(float) if !is_integer(number) && float.fract() == 0.0 => format!("{float:.0}"),
        Some(float) if !is_integer(number) => float.to_string(),
        _ => number.to_string(),
    }
}
