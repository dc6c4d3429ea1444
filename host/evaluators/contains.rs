//! Passes when the reference occurs in the answer.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::config::{Definition, Kind};
use super::fields::{Fields, ValueCheck, brief};
use crate::evidence::{BadInput, Judgment, as_text, case_folded};
use crate::files::Keys;
use crate::project::Section;

pub const KIND: Kind =
    Kind { name: "contains", keys: || Fields::keys().and(Keys::of::<Contains>()), read };

#[derive(Deserialize, JsonSchema)]
struct Contains {
    #[serde(default)]
    casefold: bool,
}

fn read(section: Section) -> Result<Definition, BadInput> {
    let check: Contains = section.read()?;
    Fields::read(section)?.define(section, json!({"contains": {"casefold": check.casefold}}), check)
}

impl ValueCheck for Contains {
    /// Excludes a case whose reference is absent or empty, since every answer contains "".
    fn applies(&self, reference: Option<&Value>) -> bool {
        reference.is_some_and(|reference| !as_text(reference).is_empty())
    }

    fn validate_reference(&self, reference: &Value) -> Option<String> {
        (reference.is_array() || reference.is_object()).then(|| {
            "its reference is a list or an object, and `contains` looks for one text".into()
        })
    }

    fn judge(&self, answer: &Value, reference: &Value) -> Judgment {
        let [whole, part] = [answer, reference].map(|value| match self.casefold {
            true => case_folded(&as_text(value)).into(),
            false => as_text(value),
        });
        Judgment::passes_if(whole.contains(&*part), || {
            format!("{} is not in {}", brief(reference), brief(answer))
        })
    }
}
