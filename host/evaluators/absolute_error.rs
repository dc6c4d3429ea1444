//! Scores how far a predicted number is from the reference.

use serde_json::{Value, json};

use super::config::{Definition, Kind, read_range};
use super::fields::{Fields, ValueCheck, brief};
use super::numeric_match::number_in;
use crate::evidence::{BadInput, FieldPath, Judgment, JudgmentStatus};
use crate::files::Keys;
use crate::project::Section;

pub const KIND: Kind = Kind { name: "predictive_absolute_error", keys, read };

fn keys() -> Keys {
    Fields::keys().only(&["field", "expected_field"]).with_type::<[f64; 2]>("target_range")
}

fn read(section: Section) -> Result<Definition, BadInput> {
    let [lowest, highest] = read_range(section, "target_range")?;
    let (mut fields, largest) = (Fields::read(section)?, highest - lowest);
    fields.field = fields.field.or(FieldPath::try_from("label".to_owned()).ok());
    Ok(Definition {
        score_range: Some([0.0, largest]),
        lower_is_better: true,
        ..fields.define(section, json!({"absolute_error": largest}), AbsoluteError { largest })?
    })
}

/// Scores the absolute difference between answer and reference, capped at `largest`.
struct AbsoluteError {
    largest: f64,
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
