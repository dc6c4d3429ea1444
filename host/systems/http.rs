//! A system that is an HTTP service.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use http::{HeaderValue, StatusCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::LoadContext;
use super::config::{Definition, Kind, Load};
use super::streams::{self, Streamed};
use crate::calls::{
    ApiClient, ApiReply, CallContext, Callee, ReplyReader, Session, Task, has_bad_ending,
};
use crate::evidence::{
    Artifact, Attempt, BadInput, Digest, Failure, FailureKind, FieldPath, HttpRequest, InputFile,
    Usage, shortened,
};
use crate::files::{Document, Key, Keys};
use crate::net::reject_if_redacted;
use crate::platform::input_files;
use crate::project::{
    JsonTemplate, MOST_OUTPUT_MB, Needs, Placeholders, Section, Target, Template,
    template_variables,
};

/// The key under which a reply that came as a stream holds its text.
const STREAMED: &str = "oloproof_streamed";

pub const KIND: Kind = Kind {
    key: "http",
    keys: || Keys::default().with_type::<Value>("config").with("http", http_keys().schema()),
    read,
};

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map such as `{url: https://example.com/answer}`")]
struct RawHttp {
    url: String,
    #[serde(default)]
    method: Method,
    /// The service's version, which may hold `${NAME}`. Answers are reused only if it is set.
    version: Option<String>,
    /// A template of JSON. The default is the input itself.
    body: Option<Value>,
    /// Where the answer is in the reply, such as `choices.0.message.content`. For a stream of
    /// events, where each piece of text is in its event.
    output_path: Option<FieldPath>,
    #[serde(default)]
    artifacts: BTreeMap<String, FieldPath>,
    #[serde(default)]
    usage: UsagePaths,
    timeout_s: Option<f64>,
    output_mb: Option<NonZeroU32>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Method {
    Get,
    #[default]
    Post,
    Put,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map such as `{input_tokens: usage.prompt_tokens}`")]
struct UsagePaths {
    /// A name in `pricing`, and not a path.
    model: Option<String>,
    input_tokens: Option<FieldPath>,
    output_tokens: Option<FieldPath>,
    cost_usd: Option<FieldPath>,
}

#[derive(Clone)]
struct HttpConfig {
    method: Method,
    url: Template,
    target: Target,
    /// The template of the request's body, or `None` if it has no body.
    body: Option<JsonTemplate>,
    output_path: Option<FieldPath>,
    artifacts: BTreeMap<String, FieldPath>,
    usage: UsagePaths,
    /// `system.config`, which is part of the digest but is not sent. The Python Oloproof uses it to
    /// tell systems apart.
    config: Value,
    timeout: Duration,
    output_mb: u32,
}

fn http_keys() -> Keys {
    Keys::of::<RawHttp>().and(Target::keys())
}

fn read(section: Section) -> Result<Definition, BadInput> {
    let config = section.optional("config")?.unwrap_or_default();
    let (http, version) = HttpConfig::read(section.document, &section.key.child("http"), config)?;
    let needs = Needs { targets: vec![http.target.clone()], ..Needs::default() };
    Ok(Definition { version, is_service: true, calls_tools: false, ..Definition::new(needs, http) })
}

impl HttpConfig {
    /// Reads `system.http`. Also returns its `version`, if it has one.
    fn read(
        document: &Document,
        key: &Key,
        config: Value,
    ) -> Result<(Self, Option<String>), BadInput> {
        document.refuse_unknown(key, &http_keys().names())?;
        let written: RawHttp = document.read(key)?;

        let url_key = key.child("url");
        let url = document.template(&url_key, &written.url, Placeholders::InUrl)?;
        let before_input = written.url.split('{').next().unwrap_or_default();
        let is_origin_fixed =
            before_input.split_once("//").is_some_and(|(_, rest)| rest.contains(['/', '?']));
        if written.url.contains('{') && !is_origin_fixed {
            let fix = "use `{{input}}` only in the path or the query";
            return Err(document.error(&url_key, "a case must not choose the server", fix));
        }
        let target = Target::read(
            document,
            key,
            &document.url(&url_key, &written.url)?,
            Placeholders::Both,
        )?;

        let url_reads_input =
            url.reads_input() || target.params.values().any(Template::reads_input);
        let is_conversation = document.get(&Key::of("conversation")).is_some();
        let whole = match is_conversation {
            true => {
                json!({"input": "{{input}}", "messages": "{{messages}}", "session": "{{session}}"})
            }
            false => json!("{{input}}"),
        };
        let body = match written.body {
            None if url_reads_input && written.method == Method::Get => None,
            body => Some(
                JsonTemplate::parse(&body.unwrap_or(whole))
                    .map_err(|(problem, fix)| document.error(&key.child("body"), problem, fix))?,
            ),
        };
        let any = |test: fn(&Template) -> bool| {
            target.headers.values().chain(target.params.values()).chain([&url]).any(test)
                || body.as_ref().is_some_and(|body| body.any(test))
        };
        if is_conversation && !any(Template::reads_messages) {
            let fix = "put \"{{messages}}\" in it, or \"{{message}}\" and \"{{session}}\", with the quotes";
            return Err(document.error(
                &key.child("body"),
                "the service would never hear the user",
                fix,
            ));
        } else if !any(Template::reads_input) {
            let fix = "put \"{{input}}\" or \"{{input.NAME}}\" in it, with the quotes";
            return Err(document.error(
                &key.child("body"),
                "every case would send the same request",
                fix,
            ));
        }
        let output_mb = written.output_mb.map_or(4, NonZeroU32::get);
        let wanted = format!("a whole number from 1 to {MOST_OUTPUT_MB}");
        document.require(&key.child("output_mb"), output_mb <= MOST_OUTPUT_MB, &wanted)?;
        let http = Self {
            timeout: document
                .seconds(&key.child("timeout_s"), written.timeout_s.unwrap_or(30.0))?,
            method: written.method,
            output_path: written.output_path,
            artifacts: written.artifacts,
            usage: written.usage,
            url,
            target,
            body,
            config,
            output_mb,
        };
        Ok((http, written.version))
    }

    /// Returns the settings that can change an answer, as text, since the order of a body's keys
    /// matters.
    fn identity(&self) -> String {
        let UsagePaths { model, input_tokens, output_tokens, cost_usd } = &self.usage;
        let identity = json!({
            "method": self.method,
            "url": self.url.identity(),
            "target": self.target.identity(),
            "body": self.body.as_ref().map(JsonTemplate::identity),
            "output_path": self.output_path,
            "artifacts": self.artifacts,
            "usage": {
                "model": model,
                "input_tokens": input_tokens,
                "output_tokens": output_tokens,
                "cost_usd": cost_usd,
            },
            "config": self.config,
        });
        identity.to_string()
    }
}

impl ReplyReader for HttpConfig {
    fn read_stream(&self, body: &str) -> Result<Value, String> {
        let Streamed { text, events } = streams::read(body, self.output_path.as_ref())?;
        Ok(match text {
            Some(text) => json!({STREAMED: text, "events": events}),
            None => events,
        })
    }

    fn takes_text(&self) -> bool {
        self.output_path.is_none()
    }

    /// Beside an `error`, only `output_path` can tell an answer from a request's id.
    fn has_answer(&self, status: StatusCode, reply: &Value) -> bool {
        let output = self.output_path.as_ref().and_then(|path| path.find(reply));
        status.is_success()
            && output.is_some_and(|output| {
                ![json!(null), json!(""), json!([]), json!({})].contains(output)
            })
    }
}

#[async_trait]
impl Load for HttpConfig {
    async fn load(&self, context: LoadContext<'_, '_>) -> Result<Arc<dyn Callee>> {
        let network = context.loader.network;
        Ok(Arc::new(HttpSystem {
            digest: Digest::of_json("http-system/v1", &json!([context.label, self.identity()])),
            config: self.clone(),
            is_conversation: context.loader.episode.conversation.is_some(),
            client: ApiClient::new(network.route(self.target.clone(), "")),
        }))
    }
}

struct HttpSystem {
    digest: Digest,
    config: HttpConfig,
    is_conversation: bool,
    client: ApiClient,
}

impl HttpSystem {
    /// Builds the request for a case's input, or says what is wrong with the input.
    fn request(&self, input: Value) -> Result<HttpRequest, String> {
        let input = &template_variables(input, self.is_conversation);
        let HttpConfig { method, url, body, timeout, output_mb, target, .. } = &self.config;
        let url = Url::parse(&url.text(input)?).map_err(|error| error.to_string())?;
        for (name, template) in &target.headers {
            HeaderValue::try_from(template.text(input)?).map_err(|_| {
                format!("the header {name} would hold a line break or a control character")
            })?;
        }
        target.params.values().try_for_each(|param| param.text(input).map(drop))?;
        let fill = |body: &JsonTemplate| match InputFile::all_in(input).is_empty() {
            true => body.fill(input),
            false => Ok(with_files(&body.fill(&with_files(input, &with_data)?)?, &|file| {
                Ok(file.json["data_url"].clone())
            })?),
        };
        let body = body.as_ref().map(fill).transpose()?;
        let method = match method {
            Method::Get => http::Method::GET,
            Method::Post => http::Method::POST,
            Method::Put => http::Method::PUT,
        };
        Ok(HttpRequest {
            input: input.clone(),
            ..HttpRequest::json(method, url, body.as_ref(), *timeout, *output_mb)
        })
    }

    /// Reads the usage of a reply. If one of its paths finds no number, the rest would understate
    /// the cost, so this returns that path.
    fn usage_in(&self, reply: &Value) -> Result<Usage, &FieldPath> {
        let UsagePaths { model, input_tokens, output_tokens, cost_usd } = &self.config.usage;
        let [input, output, cost] = [input_tokens, output_tokens, cost_usd].map(|path| {
            let number =
                |path| FieldPath::find(path, reply)?.as_f64().filter(|number| *number >= 0.0);
            path.as_ref().map(|path| number(path).ok_or(path)).transpose()
        });
        Ok(Usage {
            model: model.clone(),
            input_tokens: input?.map(|count| count as u64),
            output_tokens: output?.map(|count| count as u64),
            cost_usd: cost?,
        })
    }
}

/// Returns `value` with each file in it replaced.
fn with_files(
    value: &Value,
    replace: &dyn Fn(InputFile) -> Result<Value, String>,
) -> Result<Value, String> {
    match (InputFile::of(value), value) {
        (Some(file), _) => replace(file),
        (_, Value::Array(items)) => items.iter().map(|item| with_files(item, replace)).collect(),
        (_, Value::Object(members)) => {
            members.iter().map(|(key, it)| Ok((key, with_files(it, replace)?))).collect()
        }
        _ => Ok(value.clone()),
    }
}

/// A file with the fields that a body's template may use.
fn with_data(file: InputFile) -> Result<Value, String> {
    let attached = input_files::attachment(&file).map_err(|error| format!("{error:#}"))?;
    let mut json = file.json.clone();
    (json["data_url"], json["media_type"], json["base64"]) =
        (attached.data_url().into(), attached.media_type.into(), attached.base64.into());
    Ok(json)
}

#[async_trait]
impl Callee for HttpSystem {
    fn digest(&self) -> Digest {
        self.digest
    }

    fn cache_digest(&self) -> Digest {
        self.client.with_settings(self.digest)
    }

    fn limits_digest(&self) -> Digest {
        Digest::of_json(
            "http-limits/v1",
            &json!([self.config.timeout.as_secs_f64(), self.config.output_mb]),
        )
    }

    fn keeps_failures(&self) -> bool {
        true
    }

    fn should_report_usage(&self) -> bool {
        true
    }

    fn validate_input(&self, input: &Value) -> Option<String> {
        self.request(input.clone()).err()
    }

    async fn session(&self, _task: &Task) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Session for &HttpSystem {
    async fn attempt(&mut self, context: &Arc<CallContext>) -> Result<Attempt> {
        let request =
            self.request(serde_json::from_str(&context.task.input)?).map_err(anyhow::Error::msg)?;

        let ApiReply { json: reply, is_redacted } =
            match self.client.call(request, context.attempt(), context, &self.config).await? {
                Ok(reply) => reply,
                Err(error) => return Ok(error.into()),
            };
        // Of a stream, the answer is its text, and the other paths are looked for in its events.
        let (streamed, reply) = match reply.get(STREAMED) {
            Some(text) => (Some(text.clone()), reply["events"].clone()),
            None => (None, reply),
        };
        let found = self.usage_in(&reply);
        let note = found.as_ref().err().map(|path| {
            format!("[oloproof] the reply has no number at `{path}`, which `usage` names\n")
        });
        let usage = found.unwrap_or_default();
        context.meter().record(&usage);
        if has_bad_ending(&reply) {
            let failure =
                Failure::new(FailureKind::Transient, "its model did not finish the reply");
            return Ok(Attempt { retry_after: Some(Duration::ZERO), ..Attempt::of(Err(failure)) });
        }
        let artifacts = (self.config.artifacts.iter())
            .filter_map(|(kind, path)| {
                Some(Artifact { kind: kind.clone(), payload: path.find(&reply)?.clone() })
            })
            .collect();
        let (answer, log) =
            match self.config.output_path.as_ref().map(|path| path.find(&reply).ok_or(path)) {
                _ if let Some(text) = streamed => (Ok(text), String::new()),
                None => (Ok(reply.clone()), String::new()),
                Some(Ok(output)) => (Ok(output.clone()), String::new()),
                Some(Err(path)) => {
                    let message = format!(
                        "the reply has no `{path}` (`output_path`); it is in the case's log"
                    );
                    (
                        Err(Failure::new(FailureKind::Malformed, message)),
                        shortened(&self.client.redactor().text(&reply.to_string()), 4000),
                    )
                }
            };
        let usage = Some(usage).filter(Usage::is_known).into_iter().collect();
        let log = note.unwrap_or_default() + &log;
        let attempt = Attempt { usage, artifacts, log, ..Attempt::of(answer) };
        Ok(reject_if_redacted(attempt, is_redacted))
    }
}
