//! Reading a list that a table's cell holds as text.

use std::sync::LazyLock;

use fancy_regex::{Captures, Regex};
use serde_json::Value;

use super::parse_json;

/// Parses a list that is written as JSON, or as Python prints it.
pub fn list_in(text: &str) -> Option<Vec<Value>> {
    if !text.trim_start().starts_with('[') {
        return None;
    }
    match parse_json(text).or_else(|_| parse_json(&python_as_json(text))) {
        Ok(Value::Array(items)) => Some(items),
        _ => None,
    }
}

/// Rewrites the strings and constants of a Python literal as JSON's.
fn python_as_json(text: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|True|False|None"#).expect("it is valid")
    });
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"\\.|""#).expect("it is valid"));
    let escape = |found: &Captures<str>| match &found[0] {
        "\"" => r#"\""#.to_owned(),
        r"\'" => "'".into(),
        r"\x" => r"\u00".into(),
        other => other.into(),
    };
    let token = |found: &Captures<str>| match &found[0] {
        "None" => "null".into(),
        truth @ ("True" | "False") => truth.to_lowercase(),
        string => format!("\"{}\"", ESCAPE.replace_all(&string[1..string.len() - 1], escape)),
    };
    TOKEN.replace_all(text, token).into()
}
