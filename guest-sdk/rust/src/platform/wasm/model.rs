use std::time::Duration;

use crate::export::system::bindings::oloproof::eval::{models as contract, types};
use crate::model::{Finish, Format, Message, Reply, Request, Tool, ToolCall, ToolChoice};
use crate::{Error, Result, TransientError};

pub fn complete(model: &str, request: Request) -> Result<Reply> {
    let tool = |Tool { name, description, parameters }| contract::Tool {
        name,
        description,
        parameters: parameters.to_string(),
    };
    let request = contract::ModelRequest {
        model: model.into(),
        messages: request.messages.into_iter().map(message).collect(),
        tools: request.tools.into_iter().map(tool).collect(),
        tool_choice: match request.tool_choice {
            ToolChoice::Auto => contract::ToolChoice::Auto,
            ToolChoice::Required => contract::ToolChoice::Required,
            ToolChoice::Named(name) => contract::ToolChoice::Named(name),
        },
        format: match request.format {
            Format::Text => contract::ReplyFormat::Text,
            Format::JsonObject => contract::ReplyFormat::JsonObject,
            Format::JsonSchema(schema) => contract::ReplyFormat::JsonSchema(schema.to_string()),
        },
        max_tokens: request.max_tokens,
        temperature: request.temperature,
        stop: request.stop,
    };
    let reply = contract::complete(&request).map_err(|error| match error {
        types::CallError::Failed(message) => Error::Failed(message),
        types::CallError::Transient(types::TransientError {
            message,
            retryable,
            retry_after_ms,
        }) => TransientError {
            message,
            retryable,
            retry_after: retry_after_ms.map(Duration::from_millis),
        }
        .into(),
    })?;
    Ok(Reply {
        text: reply.message.text,
        tool_calls: (reply.message.tool_calls.into_iter())
            .map(|contract::ToolCall { id, name, arguments }| ToolCall { id, name, arguments })
            .collect(),
        finish: match reply.finish_reason {
            contract::FinishReason::Complete => Finish::Complete,
            contract::FinishReason::ToolCalls => Finish::ToolCalls,
            contract::FinishReason::Length => Finish::Length,
            contract::FinishReason::Refusal => Finish::Refusal,
        },
    })
}

fn message(message: Message) -> contract::Message {
    match message {
        Message::System(text) => contract::Message::System(text),
        Message::User(text) => contract::Message::User(text),
        Message::Assistant { text, tool_calls } => {
            let tool_calls = (tool_calls.into_iter())
                .map(|ToolCall { id, name, arguments }| contract::ToolCall { id, name, arguments })
                .collect();
            contract::Message::Assistant(contract::AssistantMessage { text, tool_calls })
        }
        Message::Tool { call_id, content, is_error } => {
            contract::Message::Tool(contract::ToolResult { call_id, content, is_error })
        }
    }
}
