//! Passes when the answer equals the reference.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Number, Value, json};

use super::config::{Definition, Kind};
use super::fields::{ExtractMatch, FieldExtractor, Fields, Untyped, ValueCheck, brief};
use super::references::scalar_in;
use crate::evidence::{BadInput, Case, Judgment, as_text, case_folded, is_integer};
use crate::files::Keys;
use crate::project::Section;

pub const KIND: Kind = Kind { name: "exact_match", keys: Equality::keys, read };

/// How an answer and a reference are made alike before they are compared.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub struct Equality {
    #[serde(default = "yes")]
    pub strip: bool,
    #[serde(default)]
    pub casefold: bool,
    #[serde(skip)]
    untyped: Untyped,
}

fn yes() -> bool {
    true
}

fn read(section: Section) -> Result<Definition, BadInput> {
    let (equality, fields) = Equality::read(section)?;
    Ok(Definition {
        label: Some(json!([fields.identity(), equality.identity()])),
        ..fields.define(section, json!({"exact_match": equality.identity()}), equality)?
    })
}

impl ValueCheck for Equality {
    fn judge(&self, answer: &Value, reference: &Value) -> Judgment {
        Judgment::passes_if(self.matches(answer, reference), || {
            format!("expected {}, got {}", brief(reference), brief(answer))
        })
    }
}

/// Extracts the values that an `exact_match` compared, for diffs and confusion matrices.
pub struct LabelExtractor(FieldExtractor, Equality);

impl LabelExtractor {
    pub fn new(settings: &Value) -> anyhow::Result<Self> {
        let (mut fields, equality) = <(Fields, Equality)>::deserialize(settings)?;
        // Stored settings name only the last match. See `Fields::identity`.
        fields.extract_match.get_or_insert(ExtractMatch::First);
        Ok(Self(FieldExtractor::new(&fields, "the store")?, equality))
    }

    /// Returns `[reference, answer]`, or `None` if either cannot be extracted.
    pub fn compared(&self, case: &Case, output: &Value) -> Option<[Value; 2]> {
        Some([self.0.reference(case).ok()??.into_owned(), self.0.answer(output).ok()?.into_owned()])
    }

    /// Returns the expected label and the given label. They are equal only if the case `passed`.
    pub fn of(&self, case: &Case, output: &Value, passed: bool) -> (String, Option<String>) {
        let Self(extractor, Equality { strip, casefold, .. }) = self;
        let name = |value: &Value| {
            let text = as_text(value);
            let text = if *strip { text.trim() } else { &text };
            if *casefold { case_folded(text) } else { text.into() }
        };
        let expected = name(&extractor.reference(case).ok().flatten().unwrap_or_default());
        let given = extractor.answer(output).ok().map(|answer| match name(&answer) {
            _ if passed => expected.clone(),
            alike if alike == expected => format!("{alike} (of another type)"),
            other => other,
        });
        (expected, given)
    }
}

impl Equality {
    pub fn keys() -> Keys {
        Fields::keys().and(Keys::of::<Self>())
    }

    pub fn read(section: Section) -> Result<(Self, Fields), BadInput> {
        let (equality, fields) = (section.read()?, Fields::read(section)?);
        Ok((Self { untyped: fields.untyped(section), ..equality }, fields))
    }

    pub fn identity(&self) -> Value {
        json!({"strip": self.strip, "casefold": self.casefold})
    }

    /// Whether the answer equals the reference. Only a top-level string is trimmed or case-folded,
    /// not strings inside a list or an object.
    pub fn matches(&self, answer: &Value, reference: &Value) -> bool {
        let (Some(mut answer), Some(mut reference)) = (answer.as_str(), reference.as_str()) else {
            let typed = |value: &Value, is_untyped| {
                value.as_str().filter(|_| is_untyped).and_then(scalar_in)
            };
            return equal(
                typed(answer, self.untyped.answer).as_ref().unwrap_or(answer),
                typed(reference, self.untyped.reference).as_ref().unwrap_or(reference),
            );
        };
        if self.strip {
            (answer, reference) = (answer.trim(), reference.trim());
        }
        answer == reference || (self.casefold && case_folded(answer) == case_folded(reference))
    }
}

/// Whether two values are equal, with numbers compared by value.
pub fn equal(left: &Value, right: &Value) -> bool {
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

/// Returns a number's canonical text: `1.0` is `1`, and integers too large for a float stay
/// distinct.
fn exact_digits(number: &Number) -> String {
    match number.as_f64() {
        Some(0.0) => "0".into(),
        Some(float) if !is_integer(number) && float.fract() == 0.0 => format!("{float:.0}"),
        Some(float) if !is_integer(number) => float.to_string(),
        _ => number.to_string(),
    }
}
