//! The wire format of OpenAI's Chat Completions, and of the servers that imitate it.

use serde_json::{Value, json};

use super::{ASK_FOR_JSON, Provider, schema};
use crate::evidence::{
    Attachment, Finish, Message, ModelReply, ModelRequest, Part, ReplyFormat, ToolCall, ToolChoice,
    as_text,
};

pub const OPENAI: Provider = Provider {
    name: "openai",
    base_url: Some("https://api.openai.com/v1"),
    api_key_env: Some("OPENAI_API_KEY"),
    max_tokens_field: "max_completion_tokens",
    has_schemas: true,
    may_truncate: false,
    body: strict_body,
    ..COMPATIBLE
};

pub const COMPATIBLE: Provider = Provider {
    name: "openai_compatible",
    base_url: None,
    route: "/chat/completions",
    api_key_env: None,
    key_header: ("authorization", "Bearer "),
    headers: &[],
    max_tokens_field: "max_tokens",
    default_max_tokens: None,
    has_schemas: false,
    may_truncate: true,
    body,
    reply,
    assemble: super::streams::chat,
    tokens,
};

pub const EMBEDDINGS: Provider = Provider {
    name: "openai_embeddings",
    route: "/embeddings",
    reply: |json| json["data"][0].is_object().then(ModelReply::default),
    tokens: |usage| (usage["prompt_tokens"].as_u64().or(usage["total_tokens"].as_u64()), None),
    ..OPENAI
};

/// The values of `finish_reason` for a finished message. Some servers send none.
const GOOD_ENDINGS: [&str; 8] =
    ["stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence", ""];

fn strict_body(request: &ModelRequest) -> Value {
    let mut body = body(request);
    ask_for_json(request, &mut body["messages"]);
    body
}

/// Adds a message if it is needed: OpenAI itself refuses JSON mode unless one has the word "json".
pub(super) fn ask_for_json(request: &ModelRequest, messages: &mut Value) {
    if matches!(request.format, ReplyFormat::JsonObject)
        && let Value::Array(messages) = messages
        && !messages
            .iter()
            .any(|message| as_text(&message["content"]).to_lowercase().contains("json"))
    {
        messages.insert(0, message(&Message::System(ASK_FOR_JSON.into()), &[]));
    }
}

fn body(request: &ModelRequest) -> Value {
    let mut body = json!({"messages": request.messages.iter().map(|it| message(it, &request.attachments)).collect::<Value>()});
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
            json!({"type": "function", "function": function})
        });
        body["tools"] = tools.collect();
        match &request.tool_choice {
            ToolChoice::Auto => {}
            ToolChoice::Required => body["tool_choice"] = json!("required"),
            ToolChoice::Named(name) => {
                body["tool_choice"] = json!({"type": "function", "function": {"name": name}})
            }
        }
    }
    match &request.format {
        ReplyFormat::Text => {}
        ReplyFormat::JsonObject => body["response_format"] = json!({"type": "json_object"}),
        ReplyFormat::JsonSchema(schema) => {
            let (schema, strict) = schema::strict_if_possible(schema);
            let schema = json!({"name": "reply", "strict": strict, "schema": schema});
            body["response_format"] = json!({"type": "json_schema", "json_schema": schema});
        }
    }
    if !request.stop.is_empty() {
        body["stop"] = json!(request.stop);
    }
    body
}

fn part(part: Part) -> Value {
    match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::File(file) if file.is_image() => {
            json!({"type": "image_url", "image_url": {"url": file.data_url()}})
        }
        Part::File(file) => {
            json!({"type": "file", "file": {"filename": file.name, "file_data": file.data_url()}})
        }
    }
}

fn message(message: &Message, files: &[Attachment]) -> Value {
    match message {
        Message::User(text) if let Some(parts) = Attachment::split(text, files) => {
            json!({"role": "user", "content": parts.into_iter().map(part).collect::<Value>()})
        }
        Message::System(text) => json!({"role": "system", "content": text}),
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::Assistant { text, tool_calls, .. } if tool_calls.is_empty() => {
            json!({"role": "assistant", "content": text})
        }
        Message::Assistant { text, tool_calls, raw } => {
            let raw = raw.as_ref().unwrap_or(&Value::Null);
            let calls =
                tool_calls.iter().enumerate().map(|(index, ToolCall { id, name, arguments })| {
                    let function = json!({"name": name, "arguments": arguments});
                    with_reasoning(
                        json!({"id": id, "type": "function", "function": function}),
                        &raw["tool_calls"][index],
                    )
                });
            with_reasoning(
                json!({"role": "assistant", "content": text, "tool_calls": calls.collect::<Value>()}),
                raw,
            )
        }
        Message::ToolResult { call_id, content, .. } => {
            json!({"role": "tool", "tool_call_id": call_id, "content": content})
        }
    }
}

/// Copies the reasoning and the signatures from a message or a tool call that the server sent.
/// Without them some servers refuse the next request. Other fields are left out, since some servers
/// refuse those.
fn with_reasoning(mut ours: Value, theirs: &Value) -> Value {
    for field in ["reasoning_content", "reasoning", "reasoning_details", "extra_content"] {
        if !theirs[field].is_null() {
            ours[field] = theirs[field].clone();
        }
    }
    ours
}

/// Whether a body in this format says that its reply ended in a way that is not known to be good.
pub fn has_bad_ending(json: &Value) -> bool {
    let ending = as_text(&json["choices"][0]["finish_reason"]).to_lowercase();
    !(GOOD_ENDINGS.contains(&&*ending)
        || matches!(&*ending, "length" | "model_length")
        || ending.starts_with("content_filter"))
}

/// Reads a reply. Returns `None` if it holds no message, or one whose ending is not known to be
/// good: servers report their own failures under many names.
fn reply(json: &Value) -> Option<ModelReply> {
    let choice = &json["choices"][0];
    let ending = as_text(&choice["finish_reason"]).to_lowercase();
    let is_filtered = ending.starts_with("content_filter");
    let message = Some(&choice["message"]).filter(|message| message.is_object() || is_filtered)?;
    let refusal = message["refusal"].as_str().filter(|refusal| !refusal.is_empty());
    let text = match &message["content"] {
        Value::Array(parts) => parts
            .iter()
            .filter(|part| part["type"] == "text")
            .map(|part| as_text(&part["text"]))
            .collect(),
        content => as_text(content).into_owned(),
    };
    let tool_calls: Vec<ToolCall> = (message["tool_calls"].as_array().into_iter().flatten())
        .chain(
            Some(&message["function_call"])
                .filter(|call| call["name"].is_string() && message["tool_calls"][0].is_null()),
        )
        .map(ToolCall::from_chat)
        .collect();
    let finish = match &*ending {
        "length" | "model_length" => Finish::Length,
        _ if is_filtered => Finish::Refusal,
        _ if has_bad_ending(json) => return None,
        _ if refusal.is_some() => Finish::Refusal,
        _ if !tool_calls.is_empty() => Finish::ToolCalls,
        "" | "tool_calls" | "function_call" if text.is_empty() => return None,
        _ => Finish::Complete,
    };
    Some(ModelReply {
        text: refusal.map_or(text, Into::into),
        tool_calls,
        finish,
        raw: message.clone(),
        with_reasoning: None,
    })
}

/// Reads the token counts. Some servers count thinking only in the total.
fn tokens(usage: &Value) -> (Option<u64>, Option<u64>) {
    let input = usage["prompt_tokens"].as_u64();
    let rest =
        usage["total_tokens"].as_u64().zip(input).and_then(|(all, input)| all.checked_sub(input));
    (input, usage["completion_tokens"].as_u64().max(rest))
}
