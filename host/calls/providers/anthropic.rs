//! The wire format of Anthropic's Messages API.

use serde_json::{Value, json};

use super::{ASK_FOR_JSON, Provider, schema};
use crate::evidence::{
    Attachment, Finish, Message, ModelReply, ModelRequest, Part, ReplyFormat, ToolCall, ToolChoice,
    as_text,
};

pub const ANTHROPIC: Provider = Provider {
    name: "anthropic",
    base_url: Some("https://api.anthropic.com"),
    route: "/v1/messages",
    api_key_env: Some("ANTHROPIC_API_KEY"),
    key_header: ("x-api-key", ""),
    headers: &[("anthropic-version", "2023-06-01")],
    max_tokens_field: "max_tokens",
    // Above about 21,000, a reply may take longer than the API allows without streaming.
    default_max_tokens: Some(16_384),
    has_schemas: true,
    may_truncate: false,
    body,
    reply,
    assemble: super::streams::anthropic,
    tokens,
};

fn body(request: &ModelRequest) -> Value {
    let (mut system, mut turns) = (Vec::new(), Vec::<(&str, Vec<Value>)>::new());

    for message in &request.messages {
        let (role, blocks) = match message {
            Message::System(text) => {
                system.push(text.as_str());
                continue;
            }
            Message::User(text)
                if let Some(parts) = Attachment::split(text, &request.attachments) =>
            {
                ("user", parts.into_iter().map(block).collect())
            }
            Message::User(text) => ("user", text_block(text).into_iter().collect()),
            Message::Assistant { text, tool_calls, raw } => {
                ("assistant", assistant_blocks(text, tool_calls, raw.as_ref()))
            }
            Message::ToolResult { call_id, content, is_error } => (
                "user",
                vec![
                    json!({"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}),
                ],
            ),
        };
        // The results of one turn's calls must come in one message.
        match turns.last_mut() {
            Some((last, content)) if *last == role => content.extend(blocks),
            _ => turns.push((role, blocks)),
        }
    }
    let messages =
        turns.into_iter().map(|(role, content)| json!({"role": role, "content": content}));
    let mut body = json!({"messages": messages.collect::<Value>()});
    match &request.format {
        ReplyFormat::Text => {}
        // The API has a JSON mode only with a schema.
        ReplyFormat::JsonObject => system.push(ASK_FOR_JSON),
        ReplyFormat::JsonSchema(schema) => {
            let schema = schema::closed(schema);
            body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}})
        }
    }
    if !system.is_empty() {
        body["system"] = json!(system.join("\n\n"));
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        body["tools"] = tools
            .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}))
            .collect();
        match &request.tool_choice {
            ToolChoice::Auto => {}
            ToolChoice::Required => body["tool_choice"] = json!({"type": "any"}),
            ToolChoice::Named(name) => body["tool_choice"] = json!({"type": "tool", "name": name}),
        }
    }
    if !request.stop.is_empty() {
        body["stop_sequences"] = json!(request.stop);
    }
    body
}

fn block(part: Part) -> Value {
    match part {
        Part::Text(text) => json!({"type": "text", "text": text}),
        Part::File(file) => {
            let source =
                json!({"type": "base64", "media_type": file.media_type, "data": file.base64});
            json!({"type": if file.is_image() { "image" } else { "document" }, "source": source})
        }
    }
}

fn text_block(text: &str) -> Option<Value> {
    (!text.is_empty()).then(|| json!({"type": "text", "text": text}))
}

/// The content of an assistant message. The API wants the thinking blocks of `raw` back unchanged,
/// and in their places if the rest of the message is unchanged too.
fn assistant_blocks(text: &str, tool_calls: &[ToolCall], raw: Option<&Value>) -> Vec<Value> {
    let sent = raw.and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let is_thinking =
        |block: &&Value| matches!(block["type"].as_str(), Some("thinking" | "redacted_thinking"));
    let thinking: Vec<Value> = sent.iter().filter(is_thinking).cloned().collect();
    let is_unchanged = || {
        let (sent_text, sent_calls) = read_blocks(sent);
        sent_text == text && sent_calls.iter().map(tool_use).eq(tool_calls.iter().map(tool_use))
    };
    if !thinking.is_empty() && is_unchanged() {
        return sent.to_vec();
    }
    thinking.into_iter().chain(text_block(text)).chain(tool_calls.iter().map(tool_use)).collect()
}

/// The text and the tool calls of a message's content.
fn read_blocks(blocks: &[Value]) -> (String, Vec<ToolCall>) {
    let of_type = |kind: &'static str| blocks.iter().filter(move |block| block["type"] == kind);
    let tool_calls = of_type("tool_use").map(|block| ToolCall {
        id: as_text(&block["id"]).into(),
        name: as_text(&block["name"]).into(),
        arguments: block["input"].to_string(),
    });
    (of_type("text").map(|block| as_text(&block["text"])).collect(), tool_calls.collect())
}

fn tool_use(call: &ToolCall) -> Value {
    let input: Value = serde_json::from_str(&call.arguments).unwrap_or(json!({}));
    json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
}

fn reply(json: &Value) -> Option<ModelReply> {
    let (text, tool_calls) = read_blocks(json["content"].as_array()?);
    Some(ModelReply {
        text,
        tool_calls,
        with_reasoning: None,
        raw: json["content"].clone(),
        finish: match json["stop_reason"].as_str() {
            Some("max_tokens" | "model_context_window_exceeded" | "pause_turn") => Finish::Length,
            Some("refusal") => Finish::Refusal,
            Some("tool_use") => Finish::ToolCalls,
            None if json["content"] == json!([]) => return None,
            Some("end_turn" | "stop_sequence") | None => Finish::Complete,
            Some(_) => return None,
        },
    })
}

/// Reads the token counts. Unlike OpenAI's, the input count leaves out cached tokens, so they are
/// added.
fn tokens(usage: &Value) -> (Option<u64>, Option<u64>) {
    let parts = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
    let input = parts.iter().filter_map(|part| usage[part].as_u64()).reduce(u64::saturating_add);
    (input, usage["output_tokens"].as_u64())
}
