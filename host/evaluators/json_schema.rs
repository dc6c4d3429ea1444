//! Passes when the answer is valid under a JSON Schema.

use std::borrow::Cow;

use jsonschema::{PatternOptions, Validator};
use serde_json::Value;

use super::fields::ValueCheck;
use crate::evidence::{BadInput, Judgment, JudgmentStatus, normalized_json, parse_json, shortened};

pub struct SchemaCheck {
    validator: Validator,
}

impl SchemaCheck {
    pub fn new(text: &str, place: &str) -> Result<Self, BadInput> {
        let schema = parse_json(text).map_err(|error| {
            BadInput::new(place, format!("the schema is not JSON: {error}"), "correct the file")
        })?;
        // With a pattern that backtracks, giving up would read as a verdict.
        let options = jsonschema::options().offline().with_pattern_options(PatternOptions::regex());
        let validator = options
            .should_validate_formats(false)
            .build(&normalized_json(Cow::Owned(schema)))
            .map_err(|error| {
                let problem =
                    format!("the schema cannot be used: {}", shortened(&error.to_string(), 300));
                let fix =
                    "correct it; a `$ref` must stay inside it, and a `pattern` cannot look around";
                BadInput::new(place, problem, fix)
            })?;
        Ok(Self { validator })
    }
}

impl ValueCheck for SchemaCheck {
    fn applies(&self, _reference: Option<&Value>) -> bool {
        true
    }

    fn may_be_slow(&self) -> bool {
        true
    }

    fn judge(&self, answer: &Value, _reference: &Value) -> Judgment {
        match self.validator.validate(answer) {
            Ok(()) => JudgmentStatus::Passed.into(),
            Err(error) => {
                let place = Some(error.instance_path().as_str()).filter(|path| !path.is_empty());
                let place = place.map(|path| format!("at {path}: ")).unwrap_or_default();
                JudgmentStatus::Failed.because(shortened(&format!("{place}{error}"), 300))
            }
        }
    }
}
