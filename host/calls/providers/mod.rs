//! Language models, behind one request and one reply.

mod anthropic;
mod openai;

use std::sync::Arc;

use http::{HeaderValue, Method};
use serde_json::{Value, json};
use url::Url;

use crate::evidence::{FailureKind, Halt, Usage};
use crate::net::{CallError, Network, Outgoing, Redactor, Route, Turn};
use crate::project::{ModelConfig, Provider};

const LARGEST_REPLY_MB: u32 = 16;

#[derive(Default)]
pub struct Request {
    pub messages: Vec<Message>,
    pub tools: Vec<Tool>,
    pub tool_choice: ToolChoice,
    pub format: Format,
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub stop: Vec<String>,
}

pub enum Message {
    System(String),
    User(String),
    Assistant { text: String, tool_calls: Vec<ToolCall> },
    ToolResult { call_id: String, content: String, is_error: bool },
}

pub struct Tool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them.
    pub arguments: String,
}

#[derive(Default)]
pub enum ToolChoice {
    #[default]
    Auto,
    Required,
    Named(String),
}

#[derive(Default)]
pub enum Format {
    #[default]
    Text,
    JsonObject,
    JsonSchema(Value),
}

pub struct Reply {
    /// Without any reasoning.
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    pub finish: Finish,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Finish {
    Complete,
    ToolCalls,
    Length,
    Refusal,
}

pub struct Model {
    pub config: ModelConfig,
    route: Route,
}

impl Model {
    pub fn redactor(&self) -> &Redactor {
        self.route.redactor()
    }

    pub fn new(config: &ModelConfig, network: &Arc<Network>) -> Self {
        Self { route: network.route(config.keyed_target(), &config.model), config: config.clone() }
    }

    /// Makes one request, and adds what it cost to `usage`.
    pub async fn complete(
        &self,
        mut request: Request,
        turn: &Turn,
        usage: &mut Vec<Usage>,
    ) -> Result<Result<Reply, CallError>, Halt> {
        let config = &self.config;
        // The project's cap bounds what a guest can spend.
        let caps = request.max_tokens.into_iter().chain(config.max_tokens.map(Into::into));
        (request.max_tokens, request.temperature) =
            (caps.min(), request.temperature.or(config.temperature));
        let is_anthropic = config.provider == Provider::Anthropic;
        let mut body =
            if is_anthropic { anthropic::body(&request) } else { openai::body(&request) };
        body["model"] = json!(config.model);
        // Some models refuse these, so only what was set is sent.
        request.max_tokens.inspect(|cap| body[&config.max_tokens_field] = json!(cap));
        request.temperature.inspect(|temperature| body["temperature"] = json!(temperature));
        config.extra_body.iter().for_each(|(name, value)| body[name] = value.clone());

        let url = Url::parse(&config.url).expect("it was written from a URL");
        let mut outgoing =
            Outgoing::json(Method::POST, url, Some(&body), config.timeout, LARGEST_REPLY_MB);
        if is_anthropic {
            outgoing
                .headers
                .insert("anthropic-version", HeaderValue::from_static(anthropic::VERSION));
        }
        let json = match self.route.call(outgoing, turn, |_| false).await? {
            Ok(json) => json,
            Err(error) => return Ok(Err(error)),
        };
        let (reply, (input_tokens, output_tokens)) = match is_anthropic {
            true => (anthropic::reply(&json), anthropic::tokens(&json["usage"])),
            false => (openai::reply(&json), openai::tokens(&json["usage"])),
        };
        let cost_usd = json["usage"]["cost"].as_f64().filter(|cost| *cost >= 0.0);
        let used =
            Usage { model: Some(config.model.clone()), input_tokens, output_tokens, cost_usd };
        self.route.network.meter.record(&used);
        usage.push(used);

        Ok(reply
            .map(|reply| Reply { text: without_reasoning(&reply.text).into(), ..reply })
            .ok_or_else(|| {
                let message =
                    format!("{} answered without a finished message", config.target.origin);
                CallError {
                    retry_after: Some(Default::default()),
                    ..CallError::lasting(FailureKind::Transient, message)
                }
            }))
    }
}

/// Servers without a reasoning parser leave it in the text. Some put the opening tag in the prompt.
fn without_reasoning(text: &str) -> &str {
    let is_opened = text.trim_start().starts_with("<think>");
    match text.split_once("</think>") {
        Some((before, answer)) if is_opened || !before.contains("<think>") => answer.trim_start(),
        None if is_opened => "",
        _ => text,
    }
}
