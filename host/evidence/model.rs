//! Requests to language models and their replies, in no provider's own format.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::{Attachment, Digest, Failure, Usage, as_text};

#[derive(Clone, Default)]
pub struct ModelRequest {
    pub messages: Vec<Message>,
    /// The files that the user's messages may name.
    pub attachments: Vec<Attachment>,
    pub tools: Vec<Tool>,
    pub tool_choice: ToolChoice,
    pub format: ReplyFormat,
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub stop: Vec<String>,
}

#[derive(Clone)]
pub enum Message {
    System(String),
    User(String),
    Assistant {
        text: String,
        tool_calls: Vec<ToolCall>,
        /// The message as the provider sent it, if it was a reply in this case. It holds the
        /// reasoning and the signatures that must be sent back in a tool loop.
        raw: Option<Value>,
    },
    ToolResult {
        call_id: String,
        content: String,
        is_error: bool,
    },
}

#[derive(Clone, Serialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// The arguments, as the model wrote them.
    pub arguments: String,
}

impl ToolCall {
    /// Reads a call in the format of Chat Completions, which chat datasets use too.
    pub fn from_chat(call: &Value) -> Self {
        // A custom tool takes free text, and the older `function_call` is the function alone.
        let tool = call.get("function").or(call.get("custom")).unwrap_or(call);
        Self {
            id: as_text(&call["id"]).into(),
            name: as_text(&tool["name"]).into(),
            arguments: as_text(tool.get("arguments").unwrap_or(&tool["input"])).into(),
        }
    }
}

#[derive(Clone, Default)]
pub enum ToolChoice {
    #[default]
    Auto,
    Required,
    Named(String),
}

#[derive(Clone, Default)]
pub enum ReplyFormat {
    #[default]
    Text,
    JsonObject,
    JsonSchema(Value),
}

#[derive(Clone, Default)]
pub struct ModelReply {
    /// The reply's text, without any reasoning.
    pub text: String,
    /// The whole text, if reasoning was left out of `text`.
    pub with_reasoning: Option<String>,
    pub tool_calls: Vec<ToolCall>,
    pub finish: Finish,
    /// The message as the provider sent it.
    pub raw: Value,
}

/// Why a model stopped generating.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Finish {
    #[default]
    Complete,
    ToolCalls,
    Length,
    Refusal,
}

/// One call to a model, over all its attempts, as the host stores it.
#[derive(Debug)]
pub struct ModelCall {
    /// A ULID, which identifies the call in any store.
    pub id: String,
    pub key: Digest,
    /// The provider whose wire format `request` and `reply` are in.
    pub provider: String,
    /// The body that was sent. It is null if it was too large to keep.
    pub request: Value,
    /// The body that came back, with any secret redacted.
    pub reply: Result<Value, Failure>,
    /// Whether there was a secret to redact.
    pub is_redacted: bool,
    /// One entry for each attempt that the provider answered.
    pub usage: Vec<Usage>,
    /// The time of the last attempt alone, without queueing or backoff.
    pub latency_ms: f64,
    pub attempts: u32,
}

/// A model call that a system or a judge made while it worked on a case.
#[derive(Clone, Debug)]
pub struct TranscriptEntry {
    pub call: Arc<ModelCall>,
    /// Whether an earlier execution had paid for it.
    pub from_cache: bool,
}
