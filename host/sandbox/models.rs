//! A guest's calls to models.

use super::ModelOutcome;
use super::bindings::oloproof::eval::models as contract;
use super::bindings::oloproof::eval::types::{self, CallError};
use super::state::State;
use crate::evidence::{
    Finish, Message, ModelReply, ModelRequest, ReplyFormat, Tool, ToolCall, ToolChoice, Usage,
    parse_json, shortened,
};

impl contract::Host for State {
    async fn complete(
        &mut self,
        request: contract::ModelRequest,
    ) -> wasmtime::Result<Result<contract::ModelReply, CallError>> {
        let traffic = self.hooks.0.clone();
        if !traffic.count_request() {
            wasmtime::bail!("over the limit on requests");
        }
        let name = request.model.clone();
        let request = match from_contract(request) {
            Ok(request) => request,
            Err(flaw) => return Ok(Err(CallError::Failed(flaw))),
        };
        let under_way = traffic.egress.clock().model_call();
        let outcome =
            traffic.egress.complete(&name, request).await.map_err(wasmtime::Error::new)?;
        drop(under_way);
        // Gives the timeout its turn before the guest goes on.
        tokio::task::yield_now().await;
        Ok(match outcome {
            ModelOutcome::Reply(reply, usage) => Ok(to_contract(reply, usage)),
            ModelOutcome::Rejected(reason) => Err(CallError::Failed(reason)),
            ModelOutcome::NotGranted => {
                let name = shortened(&name, 60);
                let denial = format!(
                    "denied a call to the model `{name}`: to allow it, add `models: [{name}]`"
                );
                traffic.note_error(denial.clone());
                Err(CallError::Failed(denial))
            }
            ModelOutcome::Outage => wasmtime::bail!("a call to a model failed"),
        })
    }
}

fn from_contract(request: contract::ModelRequest) -> Result<ModelRequest, String> {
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
                raw: None,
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
    Ok(ModelRequest {
        messages: request.messages.into_iter().map(message).collect(),
        attachments: Vec::new(),
        tools: request.tools.into_iter().map(tool).collect::<Result<_, String>>()?,
        tool_choice: match request.tool_choice {
            contract::ToolChoice::Auto => ToolChoice::Auto,
            contract::ToolChoice::Required => ToolChoice::Required,
            contract::ToolChoice::Named(name) => ToolChoice::Named(name),
        },
        format: match request.format {
            contract::ReplyFormat::Text => ReplyFormat::Text,
            contract::ReplyFormat::JsonObject => ReplyFormat::JsonObject,
            contract::ReplyFormat::JsonSchema(text) => ReplyFormat::JsonSchema(schema(&text)?),
        },
        max_tokens: request.max_tokens,
        temperature: request.temperature,
        stop: request.stop,
    })
}

fn to_contract(reply: ModelReply, usage: Usage) -> contract::ModelReply {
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
