//! Reads the answer of a service that sends it as a stream of events.

use serde_json::{Map, Value, json};

use crate::evidence::{FieldPath, StreamEvent, shortened, stream_events};

/// The names of the events whose data is text, and not a status or a list of sources.
const TEXT_EVENTS: [&str; 7] = ["message", "data", "token", "chunk", "delta", "text", "content"];

/// What a stream came to.
pub struct Streamed {
    /// Its pieces of text, joined. `None` if it reported an error.
    pub text: Option<String>,
    /// One object with the last value that each field had in any event, or else the error.
    pub events: Value,
}

impl Streamed {
    /// The status makes it a temporary failure, as a broken connection is.
    fn failed(message: &str) -> Self {
        Self { text: None, events: json!({"error": {"message": message, "code": 500}}) }
    }
}

/// Reads a stream. `path` says where the text is in each event; without it, an event's data is its
/// text. An error is worded to follow the origin's name.
pub fn read(body: &str, path: Option<&FieldPath>) -> Result<Streamed, String> {
    let (mut text, mut latest) = (None::<String>, Map::new());
    let is_last = |event: &StreamEvent| {
        event.is_end() || (path.is_none() && matches!(event.name, Some("done" | "end")))
    };
    // One piece of plain text may look like JSON, so it takes all of them to tell.
    let is_text = |event: &StreamEvent| event.name.is_none_or(|name| TEXT_EVENTS.contains(&name));
    let is_json = (stream_events(body).take_while(|event| !is_last(event)).filter(is_text))
        .all(|event| event.json().is_some_and(|json| json.is_string() || json.is_object()));
    for event in stream_events(body).take_while(|event| !is_last(event)) {
        let json = event.json().unwrap_or_default();
        let error =
            Some(&json["error"]).filter(|error| !matches!(error, Value::Null | Value::Bool(false)));
        if event.name == Some("error") || json["type"] == "error" || error.is_some() {
            return Ok(Streamed::failed(&event.data));
        }
        let piece = match path {
            Some(path) => path.find(&json).and_then(Value::as_str),
            None if !is_text(&event) => None,
            None if !is_json => Some(event.data.as_str()),
            None if json.is_object() => {
                return Err(format!(
                    "sent a stream of JSON events, such as {}; say in `output_path` where the text is in each",
                    shortened(&event.data, 200)
                ));
            }
            None => json.as_str(),
        };
        piece.inspect(|piece| text.get_or_insert_default().push_str(piece));
        if let Value::Object(fields) = json {
            latest.extend(
                fields.into_iter().filter(|(_, value)| !value.is_null() && *value != json!([])),
            );
        }
    }
    let is_unfinished =
        latest.get("choices").is_some_and(|choices| choices[0]["finish_reason"].is_null());
    if is_unfinished && !stream_events(body).any(|event| event.is_end()) {
        return Ok(Streamed::failed("the stream stopped early"));
    }
    let lack = path.map_or("no text".into(), |path| format!("no text at `{path}` (`output_path`)"));
    let text =
        text.ok_or_else(|| format!("sent a stream with {lack}: {}", shortened(body, 200)))?;
    Ok(Streamed { text: Some(text), events: latest.into() })
}
