//! Reading a verdict out of a model's reply.

use serde_json::{Deserializer, Value};

/// The one clear verdict in `reply`, with its rationale.
///
/// Fences and prose around it are fine. An object that also stands in `shown`, the material under
/// judgment, is a quotation: an answer must not be able to grade itself.
pub fn read(reply: &str, shown: &Value) -> Result<(bool, Option<String>), &'static str> {
    let found = objects_in(reply).filter(|object| object["pass"].is_boolean());
    let mut verdicts = found.filter(|object| !holds(shown, object));
    let first = verdicts.next().ok_or("has no verdict")?;
    if verdicts.any(|other| other["pass"] != first["pass"]) {
        return Err("has verdicts that disagree");
    }
    Ok((first["pass"] == true, first["rationale"].as_str().map(Into::into)))
}

/// The JSON objects of a text that are not inside another.
fn objects_in(mut text: &str) -> impl Iterator<Item = Value> {
    std::iter::from_fn(move || {
        loop {
            text = &text[text.find('{')?..];
            let mut values = Deserializer::from_str(text).into_iter::<Value>();
            if let Some(Ok(object)) = values.next() {
                text = &text[values.byte_offset()..];
                return Some(object);
            }
            text = &text[1..];
        }
    })
}

fn holds(value: &Value, object: &Value) -> bool {
    let in_text =
        |text: &str| text.contains("pass") && objects_in(text).any(|inner| holds(&inner, object));
    value == object
        || match value {
            Value::String(text) => in_text(text),
            Value::Array(items) => items.iter().any(|item| holds(item, object)),
            Value::Object(members) => {
                members.iter().any(|(key, member)| in_text(key) || holds(member, object))
            }
            _ => false,
        }
}
