//! Passes when the answer is valid under a JSON Schema.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use jsonschema::Validator;
use serde_json::{Value, json};

use super::Evaluator;
use super::config::{Definition, Kind, Load, Loaded};
use super::fields::{FieldCheck, Fields, ValueCheck};
use crate::evidence::{
    BadInput, Digest, Judgment, JudgmentStatus, normalized_json, parse_json, schema_validator,
    shortened,
};
use crate::project::{Needs, Section, TextSource};
use crate::toolchain::Loader;

pub const KIND: Kind =
    Kind { name: "json_schema", keys: || Fields::answer_keys().with_type::<Value>("schema"), read };

struct Settings {
    fields: Fields,
    schema: TextSource,
    place: String,
}

fn read(section: Section) -> Result<Definition, BadInput> {
    let (document, key) = (section.document, section.key.child("schema"));
    let schema = match section.required("schema")? {
        Value::String(path) => TextSource::file(document, &key, path)?,
        inline => TextSource::Inline { text: inline.to_string(), place: document.place(&key) },
    };
    let fields = Fields::read(section)?;
    let identity = fields.identity_with(json!("json_schema"));
    Ok(Definition {
        needs: Needs { texts: vec![schema.clone()], ..Needs::default() },
        ..Definition::new(identity, Settings { fields, schema, place: section.place() })
    })
}

#[async_trait]
impl Load for Settings {
    async fn load(&self, loader: &mut Loader<'_>) -> Result<Loaded> {
        let text = loader.text(&self.schema)?;
        let check = Box::new(SchemaCheck::new(&text, self.schema.place())?);
        let check = Arc::new(FieldCheck::new(&self.fields, check, &self.place)?);
        Ok((Evaluator::BuiltIn(check), Some(Digest::of_bytes(text.as_bytes()))))
    }
}

struct SchemaCheck {
    validator: Validator,
}

impl SchemaCheck {
    fn new(text: &str, place: &str) -> Result<Self, BadInput> {
        let schema = parse_json(text).map_err(|error| {
            BadInput::new(place, format!("the schema is not JSON: {error}"), "correct the file")
        })?;
        let validator =
            schema_validator(&normalized_json(Cow::Owned(schema))).map_err(|error| {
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
