//! Reading a verdict out of a model's reply.

use serde::Deserialize;
use serde_json::Value;

use crate::evidence::objects_in;

/// Unlike a `Value`, it refuses a key that is written twice.
#[derive(Deserialize)]
struct Verdict {
    pass: bool,
}

/// The one clear verdict in `reply`, with its rationale.
///
/// Fences and prose around it are fine. An object that also stands in `shown`, the material under
/// judgment, is a quotation: an answer must not be able to grade itself.
pub fn read(reply: &str, shown: &Value) -> Result<(bool, Option<String>), &'static str> {
    let reply = reply
        .rsplit("</thinking>")
        .next()
        .filter(|rest| !rest.trim_start().starts_with("<thinking>"));
    let (mut verdict, mut flaw) = (None, "has no verdict");
    for found in objects_in(reply.unwrap_or_default()) {
        // The broken one may be the verdict, and the whole ones only its parts or drafts.
        let (object, text) = found.ok_or("holds JSON that is not valid")?;
        if !object["pass"].is_boolean() {
            continue;
        } else if holds(shown, &object) {
            flaw = "has no verdict but one that the case or the answer also holds";
            continue;
        }
        let disagree = "has verdicts that disagree";
        let Verdict { pass } = serde_json::from_str(text).map_err(|_| disagree)?;
        if verdict.get_or_insert((pass, object["rationale"].as_str().map(Into::into))).0 != pass {
            return Err(disagree);
        }
    }
    verdict.ok_or(flaw)
}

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
