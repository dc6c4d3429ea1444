//! Language models, behind one request and one reply.

mod anthropic;
mod openai;

use std::sync::Arc;

use http::{HeaderValue, Method};
use serde_json::{Value, json};
use url::Url;

use crate::evidence::{FailureKind, Halt, Usage};
use crate::net::{CallError, Network, Outgoing, Redactor, Route, Turn};
use crate::project::ModelConfig;

/// Every value of a model's `provider`.
pub const PROVIDERS: [&Provider; 3] = [&openai::OPENAI, &openai::COMPATIBLE, &anthropic::ANTHROPIC];

/// A provider: its defaults, and the wire format of its requests and replies.
pub struct Provider {
    pub name: &'static str,
    /// The default `base_url`, if it has one.
    pub base_url: Option<&'static str>,
    /// The path that follows the base URL.
    pub route: &'static str,
    /// The default `api_key_env`, if it has one.
    pub api_key_env: Option<&'static str>,
    /// The header that carries the key, and the text that comes before the key in it.
    pub key_header: (&'static str, &'static str),
    /// Further headers of every request.
    pub headers: &'static [(&'static str, &'static str)],
    /// The default `max_tokens_field`.
    pub max_tokens_field: &'static str,
    /// Writes a request's body, all but the model's name, its temperature and its cap on tokens.
    pub body: fn(&Request) -> Value,
    /// Reads a reply. There is none if the body holds no finished message.
    pub reply: fn(&Value) -> Option<Reply>,
    /// Reads the counts of input and output tokens from a reply's `usage`.
    pub tokens: fn(&Value) -> (Option<u64>, Option<u64>),
}

impl Provider {
    pub fn named(name: &str) -> Option<&'static Self> {
        PROVIDERS.into_iter().find(|provider| provider.name == name)
    }
}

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
        let provider = Provider::named(config.provider).expect("it was read from the table");
        let mut body = (provider.body)(&request);
        body["model"] = json!(config.model);
        // Some models refuse these, so only what was set is sent.
        request.max_tokens.inspect(|cap| body[&config.max_tokens_field] = json!(cap));
        request.temperature.inspect(|temperature| body["temperature"] = json!(temperature));
        config.extra_body.iter().for_each(|(name, value)| body[name] = value.clone());

        let url = Url::parse(&config.url).expect("it was written from a URL");
        let mut outgoing =
            Outgoing::json(Method::POST, url, Some(&body), config.timeout, LARGEST_REPLY_MB);
        for (name, value) in provider.headers {
            outgoing.headers.insert(*name, HeaderValue::from_static(value));
        }
        let json = match self.route.call(outgoing, turn, |_| false).await? {
            Ok(json) => json,
            Err(error) => return Ok(Err(error)),
        };
        let (reply, (input_tokens, output_tokens)) =
            ((provider.reply)(&json), (provider.tokens)(&json["usage"]));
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
