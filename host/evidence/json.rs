//! Parsing JSON with a depth limit, and converting values to text or to a normal form.

use std::borrow::Cow;

use jsonschema::{PatternOptions, ValidationError, Validator};
use serde::de::Error as _;
use serde_json::{Error, Value};

use super::normalized;

/// The depth limit. It is well short of the parser's 128, so that a value can still be read back
/// when it is stored inside a record.
const DEEPEST_NESTING: usize = 100;

/// Parses JSON that comes from a dataset or a guest.
pub fn parse_json(text: &str) -> Result<Value, Error> {
    let too_deep = || Error::custom(format!("it is nested more than {DEEPEST_NESTING} deep"));
    match serde_json::from_str(text) {
        Ok(value) if depth(&value) > DEEPEST_NESTING => Err(too_deep()),
        Err(error) if error.to_string().starts_with("recursion limit") => Err(too_deep()),
        parsed => parsed,
    }
}

/// A value as text: a string is itself, null is empty, and anything else is its compact JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    }
}

/// `value` with every string and key in it [`normalized`].
pub fn normalized_json(value: Cow<'_, Value>) -> Cow<'_, Value> {
    fn is_normalized(value: &Value) -> bool {
        let is_kept = |text: &str| matches!(normalized(text), Cow::Borrowed(_));
        match value {
            Value::String(text) => is_kept(text),
            Value::Array(items) => items.iter().all(is_normalized),
            Value::Object(members) => {
                members.iter().all(|(key, member)| is_kept(key) && is_normalized(member))
            }
            _ => true,
        }
    }
    fn copy(value: &Value) -> Value {
        match value {
            Value::String(text) => normalized(text).into(),
            Value::Array(items) => items.iter().map(copy).collect(),
            Value::Object(members) => {
                members.iter().map(|(key, member)| (normalized(key), copy(member))).collect()
            }
            other => other.clone(),
        }
    }
    if is_normalized(&value) { value } else { Cow::Owned(copy(&value)) }
}

/// Estimates the memory that a value uses.
pub fn rough_bytes(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(rough_bytes).sum(),
            Value::Object(members) => {
                members.iter().map(|(key, member)| key.len() + rough_bytes(member)).sum()
            }
            _ => 0,
        }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Compiles a JSON schema, fetching nothing. Its patterns match in linear time, since a system chooses the
/// text, and a backtracking engine that gave up would look like a verdict.
pub fn schema_validator(schema: &Value) -> Result<Validator, ValidationError<'static>> {
    let options = jsonschema::options().offline().with_pattern_options(PatternOptions::regex());
    options.should_validate_formats(false).build(schema)
}
