//! A language model, as `models` or a `rubric_judge` describes it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::ProviderGrant;
use super::target::Target;
use super::template::Template;
use crate::evidence::{BadInput, suggest};
use crate::files::{Document, Key};

/// A model, and how to reach it.
#[derive(Clone)]
pub struct ModelConfig {
    /// The name of its provider, such as `openai`.
    pub provider: &'static str,
    /// The provider's name for the model.
    pub model: String,
    pub url: String,
    pub temperature: Option<f64>,
    pub max_tokens: Option<NonZeroU32>,
    pub max_tokens_field: String,
    pub extra_body: Map<String, Value>,
    pub target: Target,
    /// The name and the value of the header that carries the API key.
    pub credential: Option<(&'static str, Template)>,
    pub timeout: Duration,
}

impl ModelConfig {
    /// The settings that can change a reply, for cache keys.
    pub fn identity(&self) -> Value {
        json!({
            "provider": self.provider,
            "model": self.model,
            "url": self.url,
            "temperature": self.temperature,
            "max_tokens": self.max_tokens,
            "max_tokens_field": self.max_tokens_field,
            "extra_body": self.extra_body,
            "target": self.target.identity(),
        })
    }

    /// Returns the model's target with the API key's header added, unless it sets that header.
    pub fn keyed_target(&self) -> Target {
        let mut target = self.target.clone();
        if let Some((header, value)) = &self.credential {
            target.headers.entry((*header).into()).or_insert(value.clone());
        }
        target
    }
}

/// The models and the providers that a part of the project may name.
pub struct Models {
    /// The project's `models`, by its own names for them.
    pub named: BTreeMap<String, ModelConfig>,
    /// Reads a list of `providers`. It comes from above, with the table of providers.
    pub read_providers: fn(&Document, &Key) -> Result<Vec<ProviderGrant>, BadInput>,
}

impl Models {
    /// Returns the model called `name`. `key` is where the name is written, for the error.
    pub fn find(
        &self,
        document: &Document,
        key: &Key,
        name: &str,
    ) -> Result<ModelConfig, BadInput> {
        self.named.get(name).cloned().ok_or_else(|| {
            let known: Vec<&str> = self.named.keys().map(String::as_str).collect();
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
