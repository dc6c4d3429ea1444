//! Puts a streamed reply together into the body that the provider would have sent whole, so that
//! it is checked, counted and shown like any other. Each function returns `None` for a stream that
//! stops early.

use serde_json::{Value, json};

use crate::evidence::{as_text, parse_json};

pub fn chat(events: &[Value], has_end_mark: bool) -> Option<Value> {
    let (mut message, mut ending, mut usage) =
        (json!({"role": "assistant"}), Value::Null, Value::Null);
    let mut calls: Vec<Value> = Vec::new();
    for event in events {
        keep(&mut usage, &event["usage"]);
        for choice in
            items(&event["choices"]).filter(|choice| choice["index"].as_u64().unwrap_or(0) == 0)
        {
            keep(&mut ending, &choice["finish_reason"]);
            for field in ["content", "refusal", "reasoning_content", "reasoning"] {
                append(&mut message, field, &choice["delta"][field]);
            }
            for piece in items(&choice["delta"]["tool_calls"]) {
                // Some servers number no call, and start each with its id.
                let is_same = |call: &Value| {
                    call["index"] == piece["index"]
                        && (piece["index"].is_u64() || !piece["id"].is_string())
                };
                let at = calls.iter().rposition(is_same).unwrap_or_else(|| {
                    calls.push(json!({"index": piece["index"], "id": piece["id"], "function": {}}));
                    calls.len() - 1
                });
                ["name", "arguments"].iter().for_each(|field| {
                    append(&mut calls[at]["function"], field, &piece["function"][field])
                });
            }
        }
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    (has_end_mark || !ending.is_null()).then(
        || json!({"choices": [{"message": message, "finish_reason": ending}], "usage": usage}),
    )
}

pub fn responses(events: &[Value], _has_end_mark: bool) -> Option<Value> {
    let is_last = |event: &&Value| {
        matches!(
            event["type"].as_str(),
            Some("response.completed" | "response.incomplete" | "response.failed")
        )
    };
    events.iter().rfind(is_last).map(|event| event["response"].clone()).filter(Value::is_object)
}

pub fn anthropic(events: &[Value], _has_end_mark: bool) -> Option<Value> {
    let (mut blocks, mut ending, mut usage) = (Vec::<Value>::new(), Value::Null, json!({}));
    for event in events {
        let counts = [&event["message"]["usage"], &event["usage"]]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten();
        counts.for_each(|(name, count)| keep(&mut usage[name], count));
        keep(&mut ending, &event["delta"]["stop_reason"]);
        match event["type"].as_str()? {
            "content_block_start" => {
                blocks.push(event["content_block"].as_object()?.clone().into())
            }
            "content_block_delta" => {
                let block = blocks.get_mut(event["index"].as_u64()? as usize)?;
                ["text", "thinking", "signature", "partial_json"]
                    .iter()
                    .for_each(|field| append(block, field, &event["delta"][field]));
            }
            "message_stop" => {
                for block in &mut blocks {
                    let arguments = block.as_object_mut()?.remove("partial_json");
                    arguments
                        .and_then(|json| parse_json(&as_text(&json)).ok())
                        .inspect(|input| block["input"] = input.clone());
                }
                return Some(json!({"content": blocks, "stop_reason": ending, "usage": usage}));
            }
            _ => {}
        }
    }
    None
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Replaces `kept` with a later value, unless that is null.
fn keep(kept: &mut Value, later: &Value) {
    if !later.is_null() {
        *kept = later.clone();
    }
}

/// Adds a piece of text to a field of an object.
fn append(object: &mut Value, field: &str, piece: &Value) {
    if let Value::String(piece) = piece {
        match &mut object[field] {
            Value::String(text) => text.push_str(piece),
            other => *other = piece.as_str().into(),
        }
    }
}
