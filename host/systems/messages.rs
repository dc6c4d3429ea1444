//! Reads the chat messages that `system.messages` gives for a case.

use serde_json::Value;

use crate::evidence::{Message, ToolCall, as_text, list_in, shortened};

/// Reads a filled template: a list of messages, in which an item may itself be a list of them.
pub fn read(filled: &Value) -> Result<Vec<Message>, String> {
    let mut messages = Vec::new();
    gather(filled, &mut messages)?;
    match messages.last() {
        None => Err("it has no messages".into()),
        // Datasets for training end in the reference, which the model must not be shown.
        Some(Message::Assistant { .. }) => Err("its last message is the assistant's, so there is \
             nothing to answer; leave it out, as `{{input[:-1]}}` does"
            .into()),
        Some(_) => Ok(messages),
    }
}

fn gather(value: &Value, messages: &mut Vec<Message>) -> Result<(), String> {
    match value {
        Value::Array(items) => items.iter().try_for_each(|item| gather(item, messages)),
        // A table's cell holds the list as text.
        Value::String(text) if let Some(list) = list_in(text) => gather(&list.into(), messages),
        _ => message(value).map(|message| messages.push(message)),
    }
}

fn message(value: &Value) -> Result<Message, String> {
    let unfit = |why: &str| format!("the message {} {why}", shortened(&value.to_string(), 80));
    let calls = value["tool_calls"].as_array().map_or(&[][..], Vec::as_slice);
    let text = || match &value["content"] {
        Value::Null if calls.is_empty() => Err(unfit("has no `content`")),
        Value::Array(parts) => (parts.iter().map(|part| part["text"].as_str()))
            .collect::<Option<Vec<_>>>()
            .map(|texts| texts.join("\n"))
            .ok_or_else(|| unfit("has a part that is not text")),
        content => Ok(as_text(content).into_owned()),
    };
    match value["role"].as_str() {
        Some("system" | "developer") => Ok(Message::System(text()?)),
        Some("user") => Ok(Message::User(text()?)),
        Some("assistant") => Ok(Message::Assistant {
            text: text()?,
            tool_calls: calls.iter().map(ToolCall::from_chat).collect(),
            raw: None,
        }),
        Some("tool") => Ok(Message::ToolResult {
            call_id: as_text(&value["tool_call_id"]).into(),
            content: text()?,
            is_error: false,
        }),
        _ => Err(unfit("needs a `role` of system, user, assistant or tool")),
    }
}
