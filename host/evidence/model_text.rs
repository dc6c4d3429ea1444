//! Finding JSON in the text that a model wrote.

use serde_json::{Deserializer, Value};

use super::parse_json;

/// The JSON that a reply consists of: all of the text, or else what its first code fence holds.
pub fn json_in(text: &str) -> Option<Value> {
    parse_json(text).ok().or_else(|| {
        let fenced = text.split_once("```")?.1;
        let fenced = fenced.strip_prefix("json").or(fenced.strip_prefix("JSON")).unwrap_or(fenced);
        // A string inside may hold a fence of its own.
        fenced.match_indices("```").take(100).find_map(|(end, _)| parse_json(&fenced[..end]).ok())
    })
}

/// Finds the outermost JSON objects in a text, each with its source text. Yields `None` for text
/// that starts like an object and does not parse.
pub fn objects_in(mut text: &str) -> impl Iterator<Item = Option<(Value, &str)>> {
    std::iter::from_fn(move || {
        loop {
            text = &text[text.find('{')?..];
            let mut values = Deserializer::from_str(text).into_iter::<Value>();
            if let Some(Ok(object)) = values.next() {
                let written;
                (written, text) = text.split_at(values.byte_offset());
                return Some(Some((object, written)));
            }
            text = &text[1..];
            if text.trim_start().starts_with(['"', '\'']) {
                return Some(None);
            }
        }
    })
}
