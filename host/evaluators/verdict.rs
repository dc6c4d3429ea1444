//! Parses the verdict in a model's reply.

use serde::Deserialize;
use serde_json::Value;

use crate::evidence::{objects_in, parse_json};

/// A reply's `pass` key. Unlike a `Value`, this type rejects the key if it is written twice.
#[derive(Deserialize)]
struct Verdict {
    pass: bool,
}

/// Returns the verdict in `reply` and its rationale, or why there is no single clear verdict.
///
/// Code fences and prose around it are allowed. An object that also occurs in `shown`, the material
/// being judged, is ignored as a quotation: an answer must not be able to grade itself.
pub fn read(reply: &str, shown: &Value) -> Result<(bool, Option<String>), &'static str> {
    // A server may have put the opening tag of the reasoning in the prompt. In a reply that is JSON
    // alone, a tag is part of the rationale.
    let answer = reply.split_once("</think>").map_or(reply, |(_, rest)| rest);
    let reply =
        if parse_json(reply).is_ok() { Some(reply) } else { answer.rsplit("</thinking>").next() };
    let (mut verdict, mut flaw) = (None, "has no verdict");
    for found in objects_in(reply.unwrap_or_default()) {
        // Invalid JSON may be the real verdict, and the valid objects only its parts or drafts.
        let (object, text) = found.ok_or("holds JSON that is not valid")?;
        if !object["pass"].is_boolean() {
            continue;
        } else if holds(shown, &object) {
            flaw = "has no verdict but one that the case or the answer also holds";
            continue;
        }
        let disagree = "has verdicts that disagree";
        let Verdict { pass } = serde_json::from_str(&text).map_err(|_| disagree)?;
        if verdict.get_or_insert((pass, object["rationale"].as_str().map(Into::into))).0 != pass {
            return Err(disagree);
        }
    }
    verdict.ok_or(flaw)
}

/// Whether `object` occurs anywhere in `value`, including as JSON inside a string.
fn holds(value: &Value, object: &Value) -> bool {
    let in_text = |text: &str| {
        text.contains("pass") && objects_in(text).flatten().any(|(inner, _)| holds(&inner, object))
    };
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
