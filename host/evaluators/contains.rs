//! Passes when the reference occurs in the answer.

use serde_json::Value;

use super::fields::{ValueCheck, brief};
use crate::evidence::{Judgment, as_text, case_folded};

pub struct Contains {
    pub casefold: bool,
}

impl ValueCheck for Contains {
    /// Every answer contains the empty text, so that would pass them all.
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
