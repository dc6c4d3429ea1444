//! A guest's calls to models.

use super::bindings::oloproof::eval::models as contract;
use super::bindings::oloproof::eval::types::{self, CallError, TransientError};
use super::state::State;
use crate::calls::providers::{
    Finish, Format, Message, Reply, Request, Tool, ToolCall, ToolChoice,
};
use crate::evidence::{Usage, parse_json, shortened};
use crate::net::CallError as RequestFailure;

impl contract::Host for State {
    async fn complete(
        &mut self,
        request: contract::ModelRequest,
    ) -> wasmtime::Result<Result<contract::ModelReply, CallError>> {
        let visit = self.hooks.0.clone();
        if !visit.count_request() {
            wasmtime::bail!("over the limit on requests");
        }
        let Some(model) = visit.outside.models.get(&request.model) else {
            let name = shortened(&request.model, 60);
            let denial =
                format!("denied a call to the model `{name}`: to allow it, add `models: [{name}]`");
            visit.note_trouble(denial.clone());
            return Ok(Err(CallError::Failed(denial)));
        };
        let request = match from_contract(request) {
            Ok(request) => request,
            Err(flaw) => return Ok(Err(CallError::Failed(flaw))),
        };
        let usage = &mut self.records.usage;
        let outcome =
            model.complete(request, &visit.turn, usage).await.map_err(wasmtime::Error::new)?;
        Ok(match (outcome, usage.last()) {
            (Ok(reply), Some(used)) => Ok(to_contract(reply, used.clone())),
            (Ok(_), None) => unreachable!("a reply always has a record of usage"),
            (Err(RequestFailure { failure, retry_after: None }), _) => {
                Err(CallError::Failed(failure.message))
            }
            (Err(RequestFailure { failure, retry_after: Some(wait) }), _) => {
                Err(CallError::Transient(TransientError {
                    message: failure.message,
                    retryable: true,
                    retry_after_ms: Some(wait.as_micros().div_ceil(1000) as u64),
                }))
            }
        })
    }
}

fn from_contract(request: contract::ModelRequest) -> Result<Request, String> {
    let schema = |text: &str| {
        parse_json(text).map_err(|error| format!("a schema for the model is not JSON: {error}"))
    };
    if request.temperature.is_some_and(|temperature| !temperature.is_finite()) {
        return Err("the temperature is not a finite number".into());
    }
    let message = |message| match message {
        contract::Message::System(text) => Message::System(text),
        contract::Message::User(text) => Message::User(text),
        contract::Message::Assistant(contract::AssistantMessage { text, tool_calls }) => {
            Message::Assistant {
                text,
                tool_calls: (tool_calls.into_iter())
                    .map(|contract::ToolCall { id, name, arguments }| ToolCall {
                        id,
                        name,
                        arguments,
                    })
                    .collect(),
            }
        }
        contract::Message::Tool(contract::ToolResult { call_id, content, is_error }) => {
            Message::ToolResult { call_id, content, is_error }
        }
    };
    let tool = |contract::Tool { name, description, parameters }| {
        Ok(Tool { name, description, parameters: schema(&parameters)? })
    };
    Ok(Request {
        messages: request.messages.into_iter().map(message).collect(),
        tools: request.tools.into_iter().map(tool).collect::<Result<_, String>>()?,
        tool_choice: match request.tool_choice {
            contract::ToolChoice::Auto => ToolChoice::Auto,
            contract::ToolChoice::Required => ToolChoice::Required,
            contract::ToolChoice::Named(name) => ToolChoice::Named(name),
        },
        format: match request.format {
            contract::ReplyFormat::Text => Format::Text,
            contract::ReplyFormat::JsonObject => Format::JsonObject,
            contract::ReplyFormat::JsonSchema(text) => Format::JsonSchema(schema(&text)?),
        },
        max_tokens: request.max_tokens,
        temperature: request.temperature,
        stop: request.stop,
    })
}

fn to_contract(reply: Reply, usage: Usage) -> contract::ModelReply {
    let Usage { model, input_tokens, output_tokens, cost_usd } = usage;
    let tool_calls = (reply.tool_calls.into_iter())
        .map(|ToolCall { id, name, arguments }| contract::ToolCall { id, name, arguments })
        .collect();
    contract::ModelReply {
        message: contract::AssistantMessage { text: reply.text, tool_calls },
        finish_reason: match reply.finish {
            Finish::Complete => contract::FinishReason::Complete,
            Finish::ToolCalls => contract::FinishReason::ToolCalls,
            Finish::Length => contract::FinishReason::Length,
            Finish::Refusal => contract::FinishReason::Refusal,
        },
        usage: types::Usage { model, input_tokens, output_tokens, cost_usd },
    }
}
