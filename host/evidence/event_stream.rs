//! Reads a whole body of server-sent events.

use serde_json::Value;

use super::parse_json;

/// One event of a stream.
pub struct StreamEvent<'a> {
    /// The event as it was sent, without the blank line after it.
    pub text: &'a str,
    pub name: Option<&'a str>,
    pub data: String,
}

impl StreamEvent<'_> {
    /// Whether it is the mark by which OpenAI and its imitators end a stream.
    pub fn is_end(&self) -> bool {
        self.data == "[DONE]"
    }

    pub fn json(&self) -> Option<Value> {
        parse_json(&self.data).ok()
    }
}

/// The events that have data. The lines of `body` must end in `\n` alone.
pub fn stream_events(body: &str) -> impl Iterator<Item = StreamEvent<'_>> {
    body.split("\n\n").filter_map(|text| {
        let values = |field: &'static str| {
            text.lines()
                .filter_map(move |line| line.strip_prefix(field))
                .map(|value| value.strip_prefix(' ').unwrap_or(value))
        };
        let data: Vec<&str> = values("data:").collect();
        (!data.is_empty()).then(|| StreamEvent {
            text,
            name: values("event:").next_back(),
            data: data.join("\n"),
        })
    })
}
