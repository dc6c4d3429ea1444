//! A system behind a URL.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use url::Url;

use crate::calls::{Callee, Meter, Session};
use crate::evidence::{Artifact, Attempt, Digest, FailureKind, FieldPath, Usage, shortened};
use crate::net::{CallError, Network, Outgoing, Route, Turn};
use crate::project::{HttpConfig, Method};

/// All but the unreserved characters of RFC 3986.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub struct HttpSystem {
    digest: Digest,
    config: HttpConfig,
    route: Route,
    meter: Arc<Meter>,
}

impl HttpSystem {
    pub fn new(label: &Value, config: &HttpConfig, network: &Arc<Network>) -> Self {
        // As text, since the order of a body's keys can change an answer.
        let identity = json!([label, json!(config).to_string()]);
        Self {
            digest: Digest::of_json("http-system/v1", &identity),
            config: config.clone(),
            route: network.route(config.target.clone(), ""),
            meter: network.meter.clone(),
        }
    }

    /// An error says what is wrong with the input.
    fn request(&self, input: &Value) -> Result<Outgoing, String> {
        let HttpConfig { method, url, body, timeout, output_mb, target, .. } = &self.config;
        let escape = |text: &str| match text {
            // No escape keeps these from being steps in a path.
            "." | ".." => Err(format!("`{text}` cannot be put in a URL")),
            _ => Ok(utf8_percent_encode(text, ESCAPED).to_string()),
        };
        let url = Url::parse(&url.fill(input, |_| String::new(), escape)?)
            .map_err(|error| error.to_string())?;
        target.params.values().try_for_each(|param| param.text(input).map(drop))?;
        let body = body.as_ref().map(|body| body.fill(input)).transpose()?;
        let method = match method {
            Method::Get => http::Method::GET,
            Method::Post => http::Method::POST,
            Method::Put => http::Method::PUT,
        };
        Ok(Outgoing {
            input: input.clone(),
            ..Outgoing::json(method, url, body.as_ref(), *timeout, *output_mb)
        })
    }

    fn usage_in(&self, reply: &Value) -> Usage {
        let paths = &self.config.usage;
        let at = |path: &Option<FieldPath>| path.as_ref()?.find(reply);
        Usage {
            model: paths.model.clone(),
            input_tokens: at(&paths.input_tokens).and_then(Value::as_u64),
            output_tokens: at(&paths.output_tokens).and_then(Value::as_u64),
            cost_usd: at(&paths.cost_usd).and_then(Value::as_f64).filter(|cost| *cost >= 0.0),
        }
    }
}

#[async_trait]
impl Callee for HttpSystem {
    fn digest(&self) -> Digest {
        self.digest
    }

    fn validate_input(&self, input: &Value) -> Option<String> {
        self.request(input).err()
    }

    async fn session(&self, _replicate: u32) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Session for &HttpSystem {
    async fn attempt(&mut self, input: &str, number: u32) -> Result<Attempt> {
        let request = self.request(&serde_json::from_str(input)?).map_err(anyhow::Error::msg)?;
        let turn = Turn::new(number);
        let has_answer = |reply: &Value| match &self.config.output_path {
            Some(path) => path.find(reply).is_some_and(|output| {
                ![json!(null), json!(""), json!([]), json!({})].contains(output)
            }),
            None => reply.as_object().is_none_or(|members| members.len() > 1),
        };
        let reply = match self.route.call(request, &turn, has_answer).await? {
            Ok(reply) => reply,
            Err(error) => return Ok(turn.attempt_of(Err(error))),
        };
        let usage = self.usage_in(&reply);
        self.meter.record(&usage);
        let artifacts = (self.config.artifacts.iter())
            .filter_map(|(kind, path)| {
                Some(Artifact { kind: kind.clone(), payload: path.find(&reply)?.clone() })
            })
            .collect();
        let (answer, log) =
            match self.config.output_path.as_ref().map(|path| path.find(&reply).ok_or(path)) {
                None => (Ok(reply.clone()), String::new()),
                Some(Ok(output)) => (Ok(output.clone()), String::new()),
                Some(Err(path)) => {
                    let message = format!(
                        "the reply has no `{path}` (`output_path`); it is in the case's log"
                    );
                    (
                        Err(CallError::lasting(FailureKind::Malformed, message)),
                        shortened(&reply.to_string(), 4000),
                    )
                }
            };
        let usage = Some(usage).filter(Usage::is_known).into_iter().collect();
        let attempt = Attempt { usage, artifacts, log, ..turn.attempt_of(answer) };
        Ok(attempt.and_then(|answer| self.route.redactor().reject_if_redacted(answer)))
    }
}
