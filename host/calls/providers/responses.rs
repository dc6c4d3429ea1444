//! The wire format of OpenAI's Responses API.

use serde_json::{Value, json};

use super::openai::{OPENAI, ask_for_json};
use super::{Provider, schema};
use crate::evidence::{
    Attachment, Finish, Message, ModelReply, ModelRequest, Part, ReplyFormat, ToolCall, ToolChoice,
    as_text,
};

pub const RESPONSES: Provider = Provider {
    name: "openai_responses",
    route: "/responses",
    max_tokens_field: "max_output_tokens",
    body,
    reply,
    assemble: super::streams::responses,
    tokens: |usage| (usage["input_tokens"].as_u64(), usage["output_tokens"].as_u64()),
    ..OPENAI
};

fn body(request: &ModelRequest) -> Value {
    // By default the provider would keep every case.
    let mut body = json!({"input": request.messages.iter().flat_map(|it| items(it, &request.attachments)).collect::<Value>(), "store": false});
    ask_for_json(request, &mut body["input"]);
    if !request.tools.is_empty() {
        // Here a tool is strict by default, which would make all its parameters required.
        body["tools"] = (request.tools.iter())
            .map(|tool| json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false}))
            .collect();
        match &request.tool_choice {
            ToolChoice::Auto => {}
            ToolChoice::Required => body["tool_choice"] = json!("required"),
            ToolChoice::Named(name) => {
                body["tool_choice"] = json!({"type": "function", "name": name})
            }
        }
    }
    match &request.format {
        ReplyFormat::Text => {}
        ReplyFormat::JsonObject => body["text"] = json!({"format": {"type": "json_object"}}),
        ReplyFormat::JsonSchema(schema) => {
            let (schema, strict) = schema::strict_if_possible(schema);
            let format =
                json!({"type": "json_schema", "name": "reply", "strict": strict, "schema": schema});
            body["text"] = json!({"format": format});
        }
    }
    // The API has no such field. Its refusal is better than dropping the setting.
    if !request.stop.is_empty() {
        body["stop"] = json!(request.stop);
    }
    body
}

fn part(part: Part) -> Value {
    match part {
        Part::Text(text) => json!({"type": "input_text", "text": text}),
        Part::File(file) if file.is_image() => {
            json!({"type": "input_image", "image_url": file.data_url()})
        }
        Part::File(file) => {
            json!({"type": "input_file", "filename": file.name, "file_data": file.data_url()})
        }
    }
}

/// The input items that stand for a message.
fn items(message: &Message, files: &[Attachment]) -> Vec<Value> {
    let said = |role: &str, text: &str| json!({"role": role, "content": text});
    match message {
        Message::System(text) => vec![said("system", text)],
        Message::User(text) if let Some(parts) = Attachment::split(text, files) => {
            vec![json!({"role": "user", "content": parts.into_iter().map(part).collect::<Value>()})]
        }
        Message::User(text) => vec![said("user", text)],
        Message::Assistant { text, tool_calls, raw } => {
            // Reasoning is accepted back only with the items that followed it.
            let sent = raw.as_ref().and_then(Value::as_array);
            if let Some(sent) = sent.filter(|sent| calls_in(sent) == *tool_calls) {
                return sent.clone();
            }
            let call = |ToolCall { id, name, arguments }: &ToolCall| json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments});
            let text = (!text.is_empty()).then(|| said("assistant", text));
            text.into_iter().chain(tool_calls.iter().map(call)).collect()
        }
        Message::ToolResult { call_id, content, .. } => {
            vec![json!({"type": "function_call_output", "call_id": call_id, "output": content})]
        }
    }
}

/// The calls of tools, other than those by which the provider only looks something up or computes.
fn calls_in(output: &[Value]) -> Vec<ToolCall> {
    const INTERNAL: [&str; 4] =
        ["web_search_call", "file_search_call", "code_interpreter_call", "tool_search_call"];
    let is_call = |kind: &str| {
        (kind.ends_with("_call") && !INTERNAL.contains(&kind)) || kind == "mcp_approval_request"
    };
    let first = |call: &Value, fields: &[&str]| {
        fields
            .iter()
            .find_map(|field| call.get(field))
            .map(as_text)
            .unwrap_or_default()
            .into_owned()
    };
    (output.iter().filter(|item| item["type"].as_str().is_some_and(is_call)))
        .map(|call| ToolCall {
            id: first(call, &["call_id", "id"]),
            name: first(call, &["name", "type"]),
            arguments: first(call, &["arguments", "input", "action", "operation"]),
        })
        .collect()
}

fn reply(json: &Value) -> Option<ModelReply> {
    let output = json["output"].as_array()?;
    let joined = |kind: &str, field: &str| -> String {
        (output.iter().filter(|item| item["type"] == "message"))
            .flat_map(|message| message["content"].as_array().into_iter().flatten())
            .filter(|part| part["type"] == kind)
            .map(|part| as_text(&part[field]))
            .collect()
    };
    let (refusal, tool_calls) = (joined("refusal", "refusal"), calls_in(output));
    let finish = match (json["status"].as_str(), json["incomplete_details"]["reason"].as_str()) {
        (Some("incomplete"), Some("max_output_tokens")) => Finish::Length,
        (Some("incomplete"), Some("content_filter")) => Finish::Refusal,
        (Some(status), _) if status != "completed" => return None,
        _ if tool_calls.is_empty() && output.iter().all(|item| item["type"] != "message") => {
            return None;
        }
        _ if !refusal.is_empty() => Finish::Refusal,
        _ if !tool_calls.is_empty() => Finish::ToolCalls,
        _ => Finish::Complete,
    };
    let text = joined("output_text", "text") + &refusal;
    Some(ModelReply { text, tool_calls, finish, raw: json["output"].clone(), with_reasoning: None })
}
