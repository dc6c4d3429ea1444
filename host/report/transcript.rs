//! Formats the conversation and the model calls of one execution, for `inspect --case` and `check`.

use serde_json::{Value, json};

use super::spending;
use crate::calls::Provider;
use crate::evidence::{
    CalledTool, ChatMessage, Conversation, Ending, ModelCall, ModelReply, Price, Speaker, Spending,
    TranscriptEntry, as_text, count_of, shortened,
};

/// Formats each call with its messages and its reply. Messages that the previous call also sent are
/// left out, so that a tool loop reads as one conversation.
pub fn lines(transcript: &[TranscriptEntry], pricing: &[Price]) -> Vec<String> {
    let (mut lines, mut earlier) = (Vec::new(), Vec::new());
    for (number, TranscriptEntry { call, from_cache }) in (1..).zip(transcript) {
        let spending = Some(Spending::of(&call.usage, pricing)).filter(Spending::is_known);
        let facts = [
            call.request["model"].as_str().map(Into::into),
            Some(format!("{:.1} ms", call.latency_ms)),
            (call.attempts > 1).then(|| count_of(call.attempts.into(), "attempt")),
            spending.as_ref().map(spending::in_words),
            from_cache.then(|| "from the cache".into()),
        ];
        lines.push(format!(
            "model call {number}: {}",
            Vec::from_iter(facts.into_iter().flatten()).join(", ")
        ));

        let messages = messages_of(&call.request);
        let repeated = messages.iter().zip(&earlier).take_while(|(now, then)| now == then).count();
        if call.request.is_null() {
            lines.push("  the request was too large to keep".into());
        } else if repeated > 0 {
            lines.push(format!("  after {} as above:", count_of(repeated as u64, "message")));
        }
        lines.extend(messages[repeated..].iter().flat_map(|(role, text)| quoted(role, text)));
        lines.extend(match (&call.reply, reply_of(call)) {
            (Err(failure), _) => quoted("error", &failure.message),
            (Ok(body), None) => quoted("reply", &body.to_string()),
            (_, Some(ModelReply { text, with_reasoning, tool_calls, .. })) => {
                let text = with_reasoning.unwrap_or(text);
                let calls =
                    tool_calls.iter().map(|call| format!("{}({})", call.name, call.arguments));
                let parts = Some(text).filter(|text| !text.is_empty()).into_iter().chain(calls);
                quoted("reply", &Vec::from_iter(parts).join("\n"))
            }
        });
        earlier = messages;
    }
    lines
}

/// Formats an episode: who said what, and each tool call with its result.
pub fn conversation(Conversation { messages, ended_by }: &Conversation) -> Vec<String> {
    let message = |ChatMessage { role, call, content }: &ChatMessage| {
        let label = match (role, call) {
            (_, Some(CalledTool { name, arguments, is_error })) => {
                format!("tool {name}({arguments}){}", if *is_error { ", an error" } else { "" })
            }
            (Speaker::User, None) => "user".into(),
            _ => "assistant".into(),
        };
        quoted(&label, &as_text(content))
    };
    let end = format!("  end: {}", ended_by.map_or("it did not finish", Ending::in_words));
    ["conversation:".into()]
        .into_iter()
        .chain(messages.iter().flat_map(message))
        .chain([end])
        .collect()
}

pub fn document(transcript: &[TranscriptEntry]) -> Value {
    let entry = |TranscriptEntry { call, from_cache }: &TranscriptEntry| {
        let (text, tool_calls) = reply_of(call).map(|reply| (reply.text, reply.tool_calls)).unzip();
        json!({
            "provider": call.provider,
            "from_cache": from_cache,
            "attempts": call.attempts,
            "latency_ms": call.latency_ms,
            "usage": call.usage,
            "request": call.request,
            "reply": call.reply.as_ref().ok(),
            "text": text,
            "tool_calls": tool_calls,
            "error": call.reply.as_ref().err(),
        })
    };
    transcript.iter().map(entry).collect()
}

fn reply_of(call: &ModelCall) -> Option<ModelReply> {
    Provider::named(&call.provider)?.read_reply(call.reply.as_ref().ok()?)
}

/// The role and the text of each message of a request's body. What is not text stays JSON.
pub(crate) fn messages_of(request: &Value) -> Vec<(String, String)> {
    let block =
        |block: &Value| block["text"].as_str().map_or_else(|| without_data(block), Into::into);
    let message = |message: &Value| {
        // In the Responses API, tool calls, their results and reasoning are items with no role.
        match message["type"].as_str().filter(|_| message["role"].is_null()) {
            Some("reasoning") => return ("reasoning".into(), String::new()),
            Some(kind) => return (kind.into(), message.to_string()),
            None => {}
        }
        let parts =
            [&message["content"], &message["tool_calls"]].into_iter().flat_map(|part| match part {
                Value::Array(blocks) => blocks.iter().map(block).collect(),
                other => vec![as_text(other).into_owned()],
            });
        (
            as_text(&message["role"]).into(),
            Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n"),
        )
    };
    let system = request["system"].as_str().map(|text| ("system".into(), text.into()));
    system
        .into_iter()
        .chain(
            request["messages"]
                .as_array()
                .or(request["input"].as_array())
                .into_iter()
                .flatten()
                .map(message),
        )
        .collect()
}

/// A block of a message as JSON, cut short if it holds a file's data.
fn without_data(block: &Value) -> String {
    let json = block.to_string();
    if json.contains("base64") { shortened(&json, 120) } else { json }
}

/// Quotes text under a label. The `│` keeps a model's line from being taken for ours, or for a
/// command to a CI runner.
fn quoted(label: &str, text: &str) -> Vec<String> {
    [format!("  {label}:")]
        .into_iter()
        .chain(text.lines().map(|line| format!("    │ {line}")))
        .collect()
}
