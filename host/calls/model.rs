//! The one path of every call to a model: cache, budget, rate limit, retry, provider.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::{Value, json};
use tracing::debug;
use ulid::Ulid;
use url::Url;

use super::ReplyReader;
use super::api::ApiReply;
use super::providers::is_filtered_prompt;
use super::truncation::truncation;
use super::{ApiClient, CallContext, CallError, Provider};
use crate::evidence::{
    Attachment, Digest, FILE_KEY, Failure, FailureKind, Halt, HttpRequest, InputFile, Message,
    ModelCall, ModelReply, ModelRequest, Usage,
};
use crate::net::Network;
use crate::platform::{input_files, milliseconds};
use crate::project::ModelConfig;

const LARGEST_REPLY_MB: u32 = 16;

/// A model that can be called.
pub struct Model {
    pub config: ModelConfig,
    provider: &'static Provider,
    client: ApiClient,
    /// The digest of where its requests go.
    endpoint: Digest,
}

/// A model's reply, and what the request that it answers cost.
pub struct Completion {
    pub reply: ModelReply,
    pub usage: Usage,
    /// Whether a secret was taken out of the reply.
    pub is_redacted: bool,
}

impl Model {
    pub fn new(config: &ModelConfig, network: &Arc<Network>) -> Self {
        let endpoint = json!({"provider": config.provider, "url": config.url, "target": config.target.identity()});
        let client = ApiClient::new(network.route(config.keyed_target(), &config.model));
        Self {
            provider: Provider::named(config.provider).expect("it was read from the table"),
            endpoint: client.with_settings(Digest::of_json("endpoint/v1", &endpoint)),
            client,
            config: config.clone(),
        }
    }

    /// Extends a callee's `digest` for the cache. See [`Route::with_settings`](crate::net::Route::with_settings).
    pub fn with_settings(&self, digest: Digest) -> Digest {
        self.client.with_settings(digest)
    }

    /// Whether a reply can be held to a schema, unless the project asks for a format of its own.
    pub fn has_schemas(&self) -> bool {
        self.provider.has_schemas && !self.config.extra_body.contains_key("response_format")
    }

    /// The cap on tokens that is sent in place of one from the project, if the provider needs one.
    pub fn default_cap(&self) -> Option<u32> {
        let ModelConfig { max_tokens, max_tokens_field, extra_body, .. } = &self.config;
        let is_set = max_tokens.is_some() || extra_body.contains_key(max_tokens_field);
        self.provider.default_max_tokens.filter(|_| !is_set)
    }

    /// Gets the model's next message, from the cache or else from the provider. A failure has
    /// already been retried as far as it may be. The call goes into the context's transcript.
    pub async fn complete(
        &self,
        request: ModelRequest,
        context: &CallContext,
    ) -> Result<Result<Completion, CallError>, Halt> {
        let input = Some(&context.task.input).filter(|input| input.contains(FILE_KEY));
        let input = input.and_then(|input| serde_json::from_str(input).ok()).unwrap_or_default();
        self.complete_about(&input, request, context).await
    }

    /// Like [`Self::complete`], and attaches only the files of `case`. Those that an answer names are
    /// mere text.
    pub async fn complete_about(
        &self,
        case: &Value,
        mut request: ModelRequest,
        context: &CallContext,
    ) -> Result<Result<Completion, CallError>, Halt> {
        context.restore_raw_messages(self.endpoint, &mut request.messages);
        request.attachments =
            (named_files(&request.messages, case).map(attach).collect::<Result<_, _>>())
                .map_err(Halt::Hopeless)?;
        let default_cap = self.default_cap().filter(|_| request.max_tokens.is_none());
        let body = self.body(request);
        let (call, replayed) = self.send(body, HeaderMap::new(), context).await?;
        context.clock().replay(replayed);
        let body = match &call.reply {
            Ok(body) => body,
            Err(failure) => {
                let is_rejection = !failure.is_outage;
                return Ok(Err(CallError {
                    failure: failure.clone(),
                    retry_after: None,
                    is_rejection,
                }));
            }
        };
        let reply = (self.provider.read_reply(body)).ok_or_else(|| {
            Halt::Hopeless("a stored reply cannot be read; pass --no-cache".into())
        })?;
        // The reply stays in the cache, so that running again does not draw a shorter one.
        if let Some(cap) = default_cap.filter(|_| body["stop_reason"] == "max_tokens") {
            let message = format!(
                "the reply was cut off at the default cap of {cap} tokens; set `max_tokens`"
            );
            let error = CallError::outage(message);
            context.reject_reply(error.failure.clone());
            return Ok(Err(error));
        }
        context.keep_raw_message(self.endpoint, &reply);
        Ok(Ok(Completion { reply, usage: self.usage_in(body), is_redacted: call.is_redacted }))
    }

    /// Makes a call with this body and these further headers, unless it is in the cache. For a call
    /// from the cache it also returns the time that it took, which is the caller's to replay.
    pub async fn send(
        &self,
        body: Value,
        headers: HeaderMap,
        context: &CallContext,
    ) -> Result<(Arc<ModelCall>, Duration), Halt> {
        let mut text = body.to_string();
        text.extend(headers.iter().map(|(name, value)| format!("\n{name}: {value:?}")));
        let key = context.next_key(self.endpoint, Digest::of_bytes(text.as_bytes()));
        let reused = context.reuse(key)?;
        debug!(
            case = context.task.case_id,
            model = self.config.model,
            from_cache = reused.is_some(),
            "model call"
        );
        Ok(match reused {
            Some(call) => {
                let took =
                    Duration::try_from_secs_f64(call.latency_ms / 1000.0).unwrap_or_default();
                (call, took)
            }
            None => (
                context.record(self.request(key, body, &headers, context).await?, text.len()),
                Duration::ZERO,
            ),
        })
    }

    fn body(&self, mut request: ModelRequest) -> Value {
        let config = &self.config;
        // The project's cap bounds what a guest can spend.
        let caps = request.max_tokens.into_iter().chain(config.max_tokens.map(Into::into));
        (request.max_tokens, request.temperature) =
            (caps.min().or(self.default_cap()), request.temperature.or(config.temperature));
        let mut body = (self.provider.body)(&request);
        body["model"] = json!(config.model);
        // Some models refuse these, so only what was set is sent.
        request.max_tokens.inspect(|cap| body[&config.max_tokens_field] = json!(cap));
        request.temperature.inspect(|temperature| body["temperature"] = json!(temperature));
        for (name, value) in &config.extra_body {
            match (&mut body[name], value) {
                // These hold the reply's format beside other settings, such as its effort.
                (Value::Object(ours), Value::Object(theirs))
                    if matches!(name.as_str(), "output_config" | "text") =>
                {
                    ours.extend(theirs.clone())
                }
                (ours, _) => *ours = value.clone(),
            }
        }
        body
    }

    /// Sends the request until there is a reply, or no reason to send it again.
    async fn request(
        &self,
        key: Digest,
        request: Value,
        headers: &HeaderMap,
        context: &CallContext,
    ) -> Result<ModelCall, Halt> {
        let (mut usage, mut attempts) = (Vec::new(), 0);
        let (reply, took) = loop {
            attempts += 1;
            let stopwatch = context.clock().stopwatch();
            let mut reply = self.attempt(&request, headers, attempts, context, &mut usage).await?;
            let took = stopwatch.elapsed();
            let Err(CallError { failure, retry_after: Some(asked), .. }) = &mut reply else {
                break (reply, took);
            };
            context.clock().leave_out(took);
            if !context.wait_to_retry(attempts, failure, *asked).await {
                break (reply, took);
            }
        };
        Ok(ModelCall {
            id: Ulid::generate().to_string(),
            provider: self.provider.name.into(),
            is_redacted: reply.as_ref().is_ok_and(|reply| reply.is_redacted),
            reply: reply
                .map(|reply| reply.json)
                .map_err(|error| Failure { is_outage: !error.is_rejection, ..error.failure }),
            latency_ms: milliseconds(took),
            key,
            request,
            usage,
            attempts,
        })
    }

    /// Sends the request once, and adds what it cost to `usage`. A body that is returned holds a
    /// finished message.
    async fn attempt(
        &self,
        body: &Value,
        headers: &HeaderMap,
        number: u32,
        context: &CallContext,
        usage: &mut Vec<Usage>,
    ) -> Result<Result<ApiReply, CallError>, Halt> {
        let url = Url::parse(&self.config.url).expect("it was written from a URL");
        let mut request =
            HttpRequest::json(Method::POST, url, Some(body), self.config.timeout, LARGEST_REPLY_MB);
        for (name, value) in self.provider.headers {
            request.headers.insert(*name, HeaderValue::from_static(value));
        }
        request.headers.extend(headers.clone());
        Ok(self.client.call(request, number, context, self.provider).await?.and_then(|reply| {
            let (used, origin) = (self.usage_in(&reply.json), &self.config.target.origin);
            context.meter().record(&used);
            usage.push(used);
            if self.provider.may_truncate
                && let Some(problem) = truncation(body, &reply.json["usage"])
            {
                return Err(CallError::outage(format!("{origin} {problem}")));
            } else if self.provider.read_reply(&reply.json).is_some() {
                return Ok(reply);
            }
            let message = format!("{origin} answered without a finished message");
            let failure = Failure::new(FailureKind::Transient, message);
            Err(CallError { failure, retry_after: Some(Duration::ZERO), is_rejection: false })
        }))
    }

    fn usage_in(&self, reply: &Value) -> Usage {
        let (input_tokens, output_tokens) = match is_filtered_prompt(reply) {
            true => (Some(0), Some(0)),
            // Some servers send zeros in place of counts.
            false => Some((self.provider.tokens)(&reply["usage"]))
                .filter(|counts| *counts != (Some(0), Some(0)))
                .unwrap_or_default(),
        };
        let usage = &reply["usage"];
        let dollars = |cost: &Value| cost.as_f64().filter(|cost| *cost >= 0.0);
        // With the user's own key, OpenRouter's `cost` is only its fee.
        let upstream = dollars(&usage["cost_details"]["upstream_inference_cost"]);
        let costs = dollars(&usage["cost"])
            .into_iter()
            .chain(upstream.filter(|_| usage["is_byok"] == true));
        let cost_usd = costs.reduce(|fee, upstream| fee + upstream);
        Usage { model: Some(self.config.model.clone()), input_tokens, output_tokens, cost_usd }
    }
}

impl ReplyReader for Provider {
    fn read_stream(&self, body: &str) -> Result<Value, String> {
        Ok(Provider::read_stream(self, body))
    }

    fn has_answer(&self, _status: StatusCode, reply: &Value) -> bool {
        is_filtered_prompt(reply)
    }
}

/// The files of `case` that the user's messages name.
pub fn named_files<'a>(
    messages: &[Message],
    case: &'a Value,
) -> impl Iterator<Item = InputFile<'a>> {
    InputFile::all_in(case).into_iter().filter(|file| {
        messages
            .iter()
            .any(|it| matches!(it, Message::User(text) if text.contains(&file.json.to_string())))
    })
}

fn attach(file: InputFile) -> Result<Attachment, String> {
    file.flaw_for_a_model()
        .map_or_else(|| input_files::attachment(&file).map_err(|error| format!("{error:#}")), Err)
}
