//! The providers of models. Each wire format is one file, with its rows in [`PROVIDERS`].

mod anthropic;
mod openai;
mod responses;
mod schema;
mod streams;

use serde_json::{Value, json};

use crate::evidence::{Finish, ModelReply, ModelRequest, stream_events, without_reasoning};

pub use openai::has_bad_ending;
#[cfg(test)]
pub use schema::strict_if_possible;

/// Every value of a model's `provider`.
pub const PROVIDERS: [&Provider; 3] = [&openai::OPENAI, &openai::COMPATIBLE, &anthropic::ANTHROPIC];

/// The wire format that `api: responses` selects.
pub const RESPONSES: &Provider = &responses::RESPONSES;

/// The wire format of requests for embeddings, which only an app's own SDK makes.
pub const EMBEDDINGS: &Provider = &openai::EMBEDDINGS;
/// The field under which a streamed reply keeps the events that it was put together from.
pub const STREAM: &str = "oloproof_stream";

const ASK_FOR_JSON: &str = "Reply with one JSON object and nothing else.";

/// A provider: its defaults, and the wire format of its requests and replies.
pub struct Provider {
    pub name: &'static str,
    /// The default `base_url`, if it has one.
    pub base_url: Option<&'static str>,
    /// The path that follows the base URL.
    pub route: &'static str,
    /// The default `api_key_env`, if it has one.
    pub api_key_env: Option<&'static str>,
    /// The header that carries the key, and the text that comes before the key in it.
    pub key_header: (&'static str, &'static str),
    /// Further headers of every request.
    pub headers: &'static [(&'static str, &'static str)],
    /// The default `max_tokens_field`.
    pub max_tokens_field: &'static str,
    /// The cap on tokens to send if none is set, for an API that needs one.
    pub default_max_tokens: Option<u32>,
    /// Whether a reply can be held to a JSON schema, as far as is known without trying.
    pub has_schemas: bool,
    /// Whether its servers may drop a part of a long prompt and report no error.
    pub may_truncate: bool,
    /// Writes a request's body, all but the model's name, its temperature and its cap on tokens.
    pub body: fn(&ModelRequest) -> Value,
    /// Reads a reply. Returns `None` if the body holds no finished message.
    reply: fn(&Value) -> Option<ModelReply>,
    /// Puts a reply together from the events of a stream, given whether it ended in `[DONE]`.
    assemble: fn(&[Value], bool) -> Option<Value>,
    /// Reads the counts of input and output tokens from a reply's `usage`.
    pub tokens: fn(&Value) -> (Option<u64>, Option<u64>),
}

/// Whether a body says that a filter refused the prompt, as Azure's does with the status 400.
pub fn is_filtered_prompt(body: &Value) -> bool {
    body["error"]["code"] == "content_filter" && body["status"] != "failed"
}

impl Provider {
    /// Reads a reply's body, and leaves any reasoning out of its text.
    pub fn read_reply(&self, body: &Value) -> Option<ModelReply> {
        let refusal = || ModelReply { finish: Finish::Refusal, ..ModelReply::default() };
        let reply = if is_filtered_prompt(body) { refusal() } else { (self.reply)(body)? };
        let text = without_reasoning(&reply.text).to_owned();
        let is_hollow = reply.finish == Finish::ToolCalls && reply.tool_calls.is_empty();
        let with_reasoning = Some(reply.text).filter(|whole| whole.len() > text.len());
        (!is_hollow).then_some(ModelReply { text, with_reasoning, ..reply })
    }

    /// Reads a streamed body. Returns its first error if it has one, or else the whole reply, which
    /// is empty if the stream stopped early.
    pub fn read_stream(&self, body: &str) -> Value {
        let events: Vec<Value> = stream_events(body).filter_map(|event| event.json()).collect();
        if let Some(event) =
            events.iter().find(|event| !event["error"].is_null() || event["type"] == "error")
        {
            // An error in the middle of a reply is the server's, unless it has a status of its own.
            let error = event.get("error").unwrap_or(event);
            let code =
                Some(&error["code"]).filter(|code| code.is_u64()).cloned().unwrap_or(500.into());
            return json!({"error": {"message": error.get("message").unwrap_or(error), "type": error["type"], "code": code}});
        }
        let has_end_mark = stream_events(body).any(|event| event.is_end());
        let mut reply = (self.assemble)(&events, has_end_mark).unwrap_or(json!({}));
        reply[STREAM] = body.into();
        reply
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        PROVIDERS.into_iter().chain([RESPONSES, EMBEDDINGS]).find(|provider| provider.name == name)
    }
}
