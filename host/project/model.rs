//! A language model, as `models` or a `rubric_judge` describes it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::target::{self, Target};
use super::template::{Placeholders, Template};
use crate::evidence::{BadInput, suggest};
use crate::files::{Document, Key, Keys};

pub(super) fn keys() -> Keys {
    Keys::of::<RawModel>().and(target::keys())
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Provider {
    Openai,
    OpenaiCompatible,
    Anthropic,
}

/// What serialises can change a reply.
#[derive(Clone, Serialize)]
pub struct ModelConfig {
    pub provider: Provider,
    /// The provider's name for it.
    pub model: String,
    pub url: String,
    pub temperature: Option<f64>,
    pub max_tokens: Option<NonZeroU32>,
    pub max_tokens_field: String,
    pub extra_body: Map<String, Value>,
    pub target: Target,
    /// The header that carries the key.
    #[serde(skip)]
    pub credential: Option<(&'static str, Template)>,
    #[serde(skip)]
    pub timeout: Duration,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map such as `{provider: openai, model: NAME}`")]
struct RawModel {
    provider: Provider,
    /// The provider's name for it.
    model: String,
    base_url: Option<String>,
    /// The name of the variable that holds the key.
    api_key_env: Option<String>,
    temperature: Option<f64>,
    max_tokens: Option<NonZeroU32>,
    max_tokens_field: Option<String>,
    /// Further fields of each request.
    #[serde(default)]
    extra_body: Map<String, Value>,
    timeout_s: Option<f64>,
}

impl ModelConfig {
    /// Passes over other keys, which are the caller's to check.
    pub(super) fn read(document: &Document, key: &Key) -> Result<Self, BadInput> {
        let written: RawModel = document.read(key, &[])?;
        let (base, usual_key, cap_field) = match written.provider {
            Provider::Openai => {
                (Some("https://api.openai.com/v1"), Some("OPENAI_API_KEY"), "max_completion_tokens")
            }
            Provider::Anthropic => {
                (Some("https://api.anthropic.com/v1"), Some("ANTHROPIC_API_KEY"), "max_tokens")
            }
            Provider::OpenaiCompatible => (None, None, "max_tokens"),
        };
        let base = written.base_url.as_deref().or(base).ok_or_else(|| {
            document.error(
                key,
                "`base_url` is missing",
                "add `base_url: http://localhost:11434/v1`, or the server's own",
            )
        })?;
        let mut url = document.url(&key.child("base_url"), base)?;
        let (route, header, scheme) = match written.provider {
            Provider::Anthropic => ("/messages", "x-api-key", ""),
            _ => ("/chat/completions", "authorization", "Bearer "),
        };
        url.set_path(
            &(url.path().trim_end_matches('/').trim_end_matches(route).to_owned() + route),
        );

        let variable = written.api_key_env.as_deref().or(usual_key);
        let is_name = |name: &str| {
            // A key that is pasted here must not be echoed as a variable that is not set.
            let looks_like_a_key = name.len() >= 24
                && name.contains(char::is_lowercase)
                && name.contains(char::is_numeric);
            !name.is_empty()
                && !looks_like_a_key
                && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        };
        if !variable.is_none_or(is_name) {
            let fix = "write the name of the variable that holds the key, such as OPENAI_API_KEY";
            return Err(document.error(
                &key.child("api_key_env"),
                "this is not a variable's name",
                fix,
            ));
        }
        document.require(&key.child("model"), !written.model.trim().is_empty(), "a name")?;
        let is_temperature = written.temperature.is_none_or(|temperature| temperature >= 0.0);
        document.require(&key.child("temperature"), is_temperature, "a number from 0")?;
        for name in ["model", "messages", "stream"] {
            if written.extra_body.contains_key(name) {
                return Err(document.error(
                    &key.child("extra_body").child(name),
                    "this field is set for you",
                    "remove it",
                ));
            }
        }
        Ok(Self {
            target: Target::read(document, key, &url, Placeholders::Variables)?,
            credential: variable.map(|name| (header, Template::of_variable(scheme, name))),
            timeout: document
                .seconds(&key.child("timeout_s"), written.timeout_s.unwrap_or(60.0))?,
            provider: written.provider,
            model: written.model,
            url: url.into(),
            temperature: written.temperature,
            max_tokens: written.max_tokens,
            max_tokens_field: written.max_tokens_field.unwrap_or(cap_field.into()),
            extra_body: written.extra_body,
        })
    }

    /// With the key's header.
    pub fn keyed_target(&self) -> Target {
        let mut target = self.target.clone();
        if let Some((header, value)) = &self.credential {
            target.headers.entry((*header).into()).or_insert(value.clone());
        }
        target
    }
}

/// The project's `models`, by its own names for them.
pub struct Models(BTreeMap<String, ModelConfig>);

impl Models {
    pub(super) fn read(
        document: &Document,
        names: BTreeMap<String, IgnoredAny>,
    ) -> Result<Self, BadInput> {
        let read = |name: String| {
            let key = Key::of("models").child(&name);
            document.refuse_unknown(&key, &keys().names(), &[])?;
            Ok((name, ModelConfig::read(document, &key)?))
        };
        names.into_keys().map(read).collect::<Result<_, _>>().map(Self)
    }

    /// `key` is where the name is written.
    pub(super) fn find(
        &self,
        document: &Document,
        key: &Key,
        name: &str,
    ) -> Result<ModelConfig, BadInput> {
        self.0.get(name).cloned().ok_or_else(|| {
            let known: Vec<&str> = self.0.keys().map(String::as_str).collect();
            let fix = match known[..] {
                [] => format!(
                    "add `models: {{{name}: {{provider: openai, model: ...}}}}` at the top level"
                ),
                _ => suggest(name, &known),
            };
            document.error(key, format!("`models` has no `{name}`"), fix)
        })
    }
}
