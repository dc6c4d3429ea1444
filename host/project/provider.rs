//! A provider that an app may call with the provider's own SDK.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::ModelConfig;
use super::Target;
use crate::files::{Keys, any_of, list_of, schema_of};

/// The address that a sandboxed app is given for its providers. No such host exists.
pub const GATEWAY_ORIGIN: &str = "http://providers.oloproof.invalid";
/// What a sandboxed app is given in place of a key.
const PLACEHOLDER: &str = "oloproof-holds-the-key";

/// An entry of `providers` that is more than a name.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(expecting = "a name such as `openai`, or a map with `provider`")]
pub struct RawProvider {
    pub provider: String,
    pub base_url: Option<String>,
    /// The name of the variable that holds the key.
    pub api_key_env: Option<String>,
    /// The provider's names for the models that may be called. The default is all.
    pub models: Option<Vec<String>>,
    /// Whether the provider's own tools, such as web search, and its stored files may be used.
    #[serde(default)]
    pub hosted_tools: bool,
    pub timeout_s: Option<f64>,
}

impl RawProvider {
    pub fn keys() -> Keys {
        Keys::of::<Self>().and(Target::keys())
    }
}

pub fn providers_schema() -> Value {
    list_of(any_of([schema_of::<String>(), RawProvider::keys().schema()]))
}

/// One entry of `providers`.
#[derive(Clone)]
pub struct ProviderGrant {
    /// The SDK whose variables lead to it: `openai` or `anthropic`.
    pub sdk: &'static str,
    /// How to reach it. Its `model` is empty, and its `url` is the base URL.
    pub endpoint: ModelConfig,
    /// The models that may be called, or `None` for all.
    pub models: Option<Vec<String>>,
    /// Whether a request may use the provider's own tools and stored files.
    pub hosted_tools: bool,
}

impl ProviderGrant {
    /// The settings that can change a reply, for cache keys.
    pub fn identity(&self) -> Value {
        json!([self.endpoint.identity(), self.models, self.hosted_tools])
    }

    /// The variables that an SDK reads its address from. LangChain and LiteLLM read the second one first.
    pub fn address_variables(sdk: &str) -> [String; 2] {
        ["BASE_URL", "API_BASE"].map(|name| format!("{}_{name}", sdk.to_uppercase()))
    }

    /// The variables that lead the SDK to a gateway at `origin`, which expects `key`.
    pub fn environment(&self, origin: &str, key: &str) -> Vec<(String, String)> {
        let (prefix, sdk) = (self.sdk.to_uppercase(), self.sdk);
        let base = format!("{origin}/{sdk}{}", if sdk == "openai" { "/v1" } else { "" });
        let own_name = self.endpoint.credential.iter().flat_map(|(_, value)| value.variables());
        let keys = own_name.map(String::from).chain([format!("{prefix}_API_KEY")]);
        let addresses = Self::address_variables(sdk).map(|name| (name, base.clone()));
        keys.map(|name| (name, key.into())).chain(addresses).collect()
    }

    pub fn sandbox_environment(&self) -> Vec<(String, String)> {
        self.environment(GATEWAY_ORIGIN, PLACEHOLDER)
    }
}
