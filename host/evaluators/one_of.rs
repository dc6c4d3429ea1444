//! Passes when the answer equals any item of the reference, which is a list.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::config::{Definition, Kind};
use super::exact_match::Equality;
use super::fields::{ValueCheck, brief};
use super::references::listed;
use crate::evidence::{BadInput, Judgment, normalized_json};
use crate::project::Section;

pub const KIND: Kind = Kind { name: "one_of", keys: Equality::keys, read };

fn read(section: Section) -> Result<Definition, BadInput> {
    let (equality, fields) = Equality::read(section)?;
    fields.define(section, json!({"one_of": equality.identity()}), OneOf(equality))
}

struct OneOf(Equality);

impl ValueCheck for OneOf {
    fn applies(&self, reference: Option<&Value>) -> bool {
        !listed(reference).is_empty()
    }

    fn judge(&self, answer: &Value, reference: &Value) -> Judgment {
        let is_among = (listed(Some(reference)).into_iter())
            .any(|allowed| self.0.matches(answer, &normalized_json(Cow::Owned(allowed))));
        Judgment::passes_if(is_among, || {
            format!("expected one of {}, got {}", brief(reference), brief(answer))
        })
    }
}
