//! Parses a reference that is a list, including one that a table holds as text.

use serde_json::Value;

use crate::evidence::parse_json;

/// Returns a value's items. A table's cell may hold a list as text: JSON, or ids in brackets as in
/// `[12 40]` and `['a', 'b']`. Null has no items, and any other value is a single item.
pub fn listed(value: Option<&Value>) -> Vec<Value> {
    match value {
        None | Some(Value::Null) => Vec::new(),
        Some(Value::Array(items)) => items.clone(),
        Some(Value::String(text)) if text.trim_start().starts_with('[') => match parse_json(text) {
            Ok(Value::Array(items)) => items,
            _ => printed_items(text.trim().trim_start_matches('[').trim_end_matches(']')),
        },
        Some(one) => vec![one.clone()],
    }
}

/// Splits a list as Python or NumPy prints it. If it has no commas, spaces separate the items.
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
