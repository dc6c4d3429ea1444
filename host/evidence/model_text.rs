//! Finding JSON in the text that a model wrote.

use std::borrow::Cow;

use serde_json::{Deserializer, Value};

use super::parse_json;

/// The most characters and levels of an object that is repaired. They bound the work that one text
/// can cause.
const LONGEST_REPAIR: usize = 16_000;
const DEEPEST_REPAIR: u32 = 8;

/// The JSON that a reply consists of: all of the text, or else what its first code fence holds.
pub fn json_in(text: &str) -> Option<Value> {
    parse_json(text).ok().or_else(|| {
        let fenced = text.split_once("```")?.1;
        let fenced = fenced.strip_prefix("json").or(fenced.strip_prefix("JSON")).unwrap_or(fenced);
        // A string inside may hold a fence of its own.
        fenced.match_indices("```").take(100).find_map(|(end, _)| parse_json(&fenced[..end]).ok())
    })
}

/// Finds the outermost JSON objects in a text, each with its JSON text. Yields `None` for text that
/// starts like an object and does not parse, even once it is [`repaired`].
pub fn objects_in(mut text: &str) -> impl Iterator<Item = Option<(Value, Cow<'_, str>)>> {
    std::iter::from_fn(move || {
        loop {
            text = &text[text.find('{')?..];
            let mut values = Deserializer::from_str(text).into_iter::<Value>();
            if let Some(Ok(object)) = values.next() {
                let written;
                (written, text) = text.split_at(values.byte_offset());
                return Some(Some((object, written.into())));
            }
            let start = text;
            text = &text[1..];
            if text.trim_start().starts_with(['"', '\'']) {
                return Some(repaired(start).and_then(|(json, length)| {
                    let object = parse_json(&json).ok()?;
                    text = &start[length..];
                    Some((object, json.into()))
                }));
            }
        }
    })
}

/// Repairs the object that `text` starts with, and also returns its length in `text`. It mends only
/// the mistakes that have one reading: a lone backslash, a raw line break and a trailing comma.
fn repaired(text: &str) -> Option<(String, usize)> {
    let (mut json, mut depth, mut is_in_string) = (String::new(), 0, false);
    let mut letters = text.char_indices().take(LONGEST_REPAIR);
    while let Some((at, letter)) = letters.next() {
        match letter {
            '\\' if is_in_string => match text.as_bytes()[at + 1..] {
                [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => {
                    json.extend(['\\', letters.next()?.1]);
                }
                [b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => {
                    json.push('\\');
                }
                _ => json += r"\\",
            },
            ..' ' if is_in_string => json += &format!(r"\u{:04x}", letter as u32),
            '{' | '[' if !is_in_string => {
                depth = Some(depth + 1).filter(|depth| *depth <= DEEPEST_REPAIR)?;
                json.push(letter);
            }
            '}' | ']' if !is_in_string => {
                json.truncate(json.trim_end().trim_end_matches(',').len());
                json.push(letter);
                depth -= 1;
                if depth == 0 {
                    return Some((json, at + 1));
                }
            }
            _ => {
                is_in_string ^= letter == '"';
                json.push(letter);
            }
        }
    }
    None
}
