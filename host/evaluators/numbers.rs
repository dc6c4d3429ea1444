//! Checks of how near a number is to the reference.

use serde_json::Value;

use super::fields::{ValueCheck, brief};
use crate::evidence::{Judgment, JudgmentStatus, as_text};
use crate::project::Tolerance;

/// Scores the distance, up to `largest`.
pub struct AbsoluteError {
    pub largest: f64,
}

impl ValueCheck for AbsoluteError {
    fn applies(&self, reference: Option<&Value>) -> bool {
        reference.and_then(number_in).is_some()
    }

    fn judge(&self, answer: &Value, reference: &Value) -> Judgment {
        match answer.as_f64().zip(number_in(reference)) {
            Some((number, reference)) => {
                Judgment::scored((number - reference).abs().min(self.largest))
            }
            None => {
                JudgmentStatus::JudgeError.because(format!("{} is not a number", brief(answer)))
            }
        }
    }
}

impl ValueCheck for Tolerance {
    fn applies(&self, reference: Option<&Value>) -> bool {
        reference.is_some_and(|reference| !reference.is_null())
    }

    fn validate_reference(&self, reference: &Value) -> Option<String> {
        number_in(reference)
            .is_none()
            .then(|| format!("its reference {} is not a number", brief(reference)))
    }

    fn judge(&self, answer: &Value, reference: &Value) -> Judgment {
        let is_near = number_in(answer).zip(number_in(reference)).is_some_and(|(got, wanted)| {
            let allowed = self.tolerance.max(self.relative_tolerance * wanted.abs());
            // A float cannot tell large whole numbers apart.
            let [whole_got, whole_wanted] =
                [answer, reference].map(|value| digits_of(value).parse::<i128>().ok());
            match whole_got.zip(whole_wanted) {
                Some((got, wanted)) => got.abs_diff(wanted) as f64 <= allowed,
                None if allowed == 0.0 => got == wanted,
                // As decimals, 1.1 is within 0.1 of 1. In floats it is a little further.
                None => {
                    (got - wanted).abs()
                        <= allowed + 2.0 * f64::EPSILON * got.abs().max(wanted.abs())
                }
            }
        });
        Judgment::passes_if(is_near, || {
            format!("expected {}, got {}", brief(reference), brief(answer))
        })
    }
}

fn number_in(value: &Value) -> Option<f64> {
    digits_of(value).parse().ok().filter(|number: &f64| number.is_finite())
}

/// Commas go only where they part thousands: `1,5` may be one and a half, and is not 15.
fn digits_of(value: &Value) -> String {
    let text = as_text(value).trim().replace('−', "-");
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let mut groups = whole.trim_start_matches(['+', '-']).split(',');
    let parts_thousands = groups
        .next()
        .is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'))
        && groups.all(|group| group.len() == 3)
        && !fraction.contains(',');
    if parts_thousands { text.replace(',', "") } else { text }
}
