//! Reads references as datasets really hold them: lists and numbers as text, and keys with typos.

use serde_json::Value;

use crate::evidence::{Case, list_in, parse_json};

/// Returns a value's items. A table's cell may hold a list as text: JSON, or as Python or NumPy
/// prints it. Null has no items, and any other value is a single item.
pub fn listed(value: Option<&Value>) -> Vec<Value> {
    match value {
        None | Some(Value::Null) => Vec::new(),
        Some(Value::Array(items)) => items.clone(),
        Some(Value::String(text)) if text.trim_start().starts_with('[') => {
            let inner = text.trim().trim_start_matches('[').trim_end_matches(']');
            list_in(text).unwrap_or_else(|| printed_items(inner))
        }
        Some(one) => vec![one.clone()],
    }
}

/// Parses the number or the truth value that a cell or an extracted text holds.
pub fn scalar_in(text: &str) -> Option<Value> {
    let scalar = parse_json(&text.trim().to_lowercase()).ok()?;
    (scalar.is_number() || scalar.is_boolean()).then_some(scalar)
}

/// Reports a key of `expected` that is a near miss for the dotted `path`, which the case lacks.
/// Such a case would otherwise be excluded, and the gate decided on the rest. A `known` key is no
/// near miss.
pub fn misspelling(case: &Case, path: &str, known: &[String]) -> Option<String> {
    let mut members = case.expected.as_ref()?.as_object()?;
    for step in path.split('.') {
        let Some(member) = members.get(step) else {
            let written =
                members.keys().find(|key| is_near_miss(key, step) && !known.contains(key))?;
            return Some(format!(
                "its `expected` has `{written}`, and the evaluator looks for `{step}`"
            ));
        };
        members = member.as_object()?;
    }
    None
}

/// Whether two keys differ only in case, in separators or by one typo. Keys that differ in their
/// last letter or digit, such as `answer_a` and `answer_b`, are taken to be different on purpose.
fn is_near_miss(written: &str, wanted: &str) -> bool {
    let [written, wanted] =
        [written, wanted].map(|key| key.to_lowercase().replace([' ', '_', '-'], ""));
    let stem = |key: &str| key.trim_end_matches(char::is_numeric).to_owned();
    let is_series = stem(&written) == stem(&wanted)
        || written.chars().rev().skip(1).eq(wanted.chars().rev().skip(1));
    written == wanted
        || (wanted.len() >= 5 && !is_series && strsim::osa_distance(&written, &wanted) == 1)
}

/// Splits a list that is neither JSON nor Python. If it has no commas, spaces separate the items.
fn printed_items(mut text: &str) -> Vec<Value> {
    let mut items = Vec::new();
    let has_commas = text.contains(',');
    loop {
        text = text.trim_start_matches(|letter: char| letter == ',' || letter.is_whitespace());
        let quoted = |quote| text.strip_prefix(quote)?.split_once(quote);
        let bare = || {
            text.split_once(|letter: char| letter == ',' || (!has_commas && letter.is_whitespace()))
        };
        let (item, rest) = match quoted('\'').or_else(|| quoted('"')) {
            _ if text.is_empty() => return items,
            Some(parts) => parts,
            None => bare().map_or((text.trim(), ""), |(item, rest)| (item.trim(), rest)),
        };
        items.push(item.into());
        text = rest;
    }
}
