use std::borrow::Cow;

use serde::de::Error as _;
use serde_json::{Error, Value};

/// Well short of the parser's 128, so that a value still reads back once a record is around it.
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

/// A string is itself, null is empty, and anything else is its compact JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Null => "".into(),
        other => other.to_string().into(),
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
