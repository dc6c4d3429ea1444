//! Reads a model's settings, from `models` or from an evaluator that describes its own.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};
use url::Url;

use super::PROVIDERS;
use super::Provider;
use super::providers::RESPONSES;
use crate::evidence::{BadInput, suggest};
use crate::files::{Document, Key, Keys};
use crate::project::{
    ConfigFile, ModelConfig, Models, Placeholders, ProviderGrant, RawProvider, Target, Template,
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(expecting = "a map such as `{provider: openai, model: NAME}`")]
struct RawModel {
    provider: String,
    /// The provider's name for it.
    model: String,
    /// Which of OpenAI's APIs to speak.
    #[serde(default)]
    api: Api,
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

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Api {
    #[default]
    ChatCompletions,
    Responses,
}

pub fn model_keys() -> Keys {
    let providers = json!({"type": "string", "enum": PROVIDERS.map(|provider| provider.name)});
    Keys::of::<RawModel>().with("provider", providers).and(Target::keys())
}

/// Reads the entries of `models`.
pub fn read_models(file: &ConfigFile) -> Result<Models, BadInput> {
    let read = |name: &str| {
        let key = Key::of("models").child(name);
        file.document.refuse_unknown(&key, &model_keys().names())?;
        Ok((name.into(), read_model(&file.document, &key)?))
    };
    Ok(Models {
        named: file.model_names().map(read).collect::<Result<_, BadInput>>()?,
        read_providers,
    })
}

fn read_providers(document: &Document, key: &Key) -> Result<Vec<ProviderGrant>, BadInput> {
    let mut grants: Vec<ProviderGrant> = Vec::new();
    for index in 0..document.read::<Option<Vec<IgnoredAny>>>(key)?.unwrap_or_default().len() {
        let key = key.item(index);
        document.refuse_unknown(&key, &RawProvider::keys().names())?;
        let RawProvider { provider, base_url, api_key_env, models, hosted_tools, timeout_s } =
            match document.get(&key).and_then(|value| value.as_str()) {
                Some(name) => RawProvider { provider: name.into(), ..RawProvider::default() },
                None => document.read(&key)?,
            };
        let written =
            RawModel { provider, base_url, api_key_env, timeout_s, ..RawModel::default() };
        let endpoint = read_endpoint(document, &key, written)?;
        let sdk = if endpoint.provider == "anthropic" { "anthropic" } else { "openai" };
        if grants.iter().any(|earlier| earlier.sdk == sdk) {
            let problem = format!("the `{sdk}` SDK reads one address, and this is its second");
            return Err(document.error(&key, problem, "keep one of the two"));
        }
        grants.push(ProviderGrant { sdk, endpoint, models, hosted_tools });
    }
    Ok(grants)
}

/// Reads the model at `key`. Other keys are ignored, and are the caller's to check.
pub fn read_model(document: &Document, key: &Key) -> Result<ModelConfig, BadInput> {
    let written: RawModel = document.read(key)?;
    document.require(&key.child("model"), !written.model.trim().is_empty(), "a name")?;
    let mut config = read_endpoint(document, key, written)?;
    config.url = with_route(
        &config.url,
        Provider::named(config.provider).expect("it is from the table").route,
    );
    Ok(config)
}

/// Reads all about a model but its route: the `url` that it returns is the base URL.
fn read_endpoint(
    document: &Document,
    key: &Key,
    written: RawModel,
) -> Result<ModelConfig, BadInput> {
    let provider =
        PROVIDERS.into_iter().find(|it| it.name == written.provider).ok_or_else(|| {
            let fix = suggest(&written.provider, &PROVIDERS.map(|provider| provider.name));
            document.error(
                &key.child("provider"),
                format!("unknown value `{}`", written.provider),
                fix,
            )
        })?;
    let base = written.base_url.as_deref().or(provider.base_url).ok_or_else(|| {
        document.error(
            key,
            "`base_url` is missing",
            "add `base_url: http://localhost:11434/v1`, or the server's own",
        )
    })?;
    let url = document.url(&key.child("base_url"), base)?;
    let format = match written.api {
        Api::ChatCompletions => provider,
        Api::Responses if provider.key_header == RESPONSES.key_header => RESPONSES,
        Api::Responses => {
            let problem = format!("`{}` has no such API", provider.name);
            return Err(document.error(&key.child("api"), problem, "remove the key"));
        }
    };

    let (header, scheme) = provider.key_header;
    let variable = written.api_key_env.as_deref().or(provider.api_key_env);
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
    let is_temperature = written.temperature.is_none_or(|temperature| temperature >= 0.0);
    document.require(&key.child("temperature"), is_temperature, "a number from 0")?;
    for name in
        ["model", if written.api == Api::Responses { "input" } else { "messages" }, "stream"]
    {
        if written.extra_body.contains_key(name) {
            return Err(document.error(
                &key.child("extra_body").child(name),
                "this field is set for you",
                "remove it",
            ));
        }
    }
    let mut target = match document.get(key).is_some_and(|value| value.is_mapping()) {
        true => Target::read(document, key, &url, Placeholders::Variables)?,
        false => Target::bare(&url, document.place(key)),
    };
    if written.base_url.is_none() && variable == provider.api_key_env {
        target.address_variables = ProviderGrant::address_variables(provider.name).into();
    }
    Ok(ModelConfig {
        target,
        credential: variable.map(|name| (header, Template::of_variable(scheme, name))),
        timeout: document.seconds(&key.child("timeout_s"), written.timeout_s.unwrap_or(600.0))?,
        provider: format.name,
        model: written.model,
        url: url.into(),
        temperature: written.temperature,
        max_tokens: written.max_tokens,
        max_tokens_field: written.max_tokens_field.unwrap_or(format.max_tokens_field.into()),
        extra_body: written.extra_body,
    })
}

/// Adds to a base URL the part of `route` that its path does not end in already.
pub(super) fn with_route(base: &str, route: &str) -> String {
    let mut url = Url::parse(base).expect("it was written from a URL");
    let (path, (first, last)) =
        (url.path().trim_end_matches('/'), route.split_at(route.rfind('/').unwrap_or(0)));
    url.set_path(&match path.ends_with(last) {
        true => path.into(),
        false => format!("{}{route}", path.strip_suffix(first).unwrap_or(path)),
    });
    url.into()
}
