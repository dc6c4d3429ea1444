//! The `system` of `oloproof.yaml`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::code::Code;
use super::guest::{self, GuestConfig, MOST_OUTPUT_MB, Role};
use super::model::{ModelConfig, Models};
use super::recorded::RecordedConfig;
use super::target::{self, Target};
use super::template::{JsonTemplate, Placeholders, Template};
use super::text::TextSource;
use crate::evidence::{BadInput, FieldPath};
use crate::files::{COMMAND_LINE, Document, Key, Keys, NamedPath, Unsupported, any_of};

const UNSUPPORTED: &[Unsupported] = &[("rag", None), ("held", None)];
const KINDS: [&str; 5] = ["callable", "component", "http", "model", "recorded"];

pub struct SystemConfig {
    pub name: String,
    pub version: Option<String>,
    pub kind: SystemKind,
}

pub enum SystemKind {
    Guest(Box<GuestConfig>),
    Http(Box<HttpConfig>),
    Model(Box<PromptConfig>),
    Recorded(Box<RecordedConfig>),
}

/// What serialises can change an answer.
#[derive(Clone, Serialize)]
pub struct HttpConfig {
    pub method: Method,
    pub url: Template,
    pub target: Target,
    /// Absent if the request has none.
    pub body: Option<JsonTemplate>,
    pub output_path: Option<FieldPath>,
    pub artifacts: BTreeMap<String, FieldPath>,
    pub usage: UsagePaths,
    /// Not sent. The Python Oloproof uses it to tell systems apart.
    pub config: Value,
    #[serde(skip)]
    pub timeout: Duration,
    #[serde(skip)]
    pub output_mb: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    Get,
    #[default]
    Post,
    Put,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map such as `{input_tokens: usage.prompt_tokens}`")]
pub struct UsagePaths {
    /// A name in `pricing`, and not a path.
    pub model: Option<String>,
    pub input_tokens: Option<FieldPath>,
    pub output_tokens: Option<FieldPath>,
    pub cost_usd: Option<FieldPath>,
}

pub struct PromptConfig {
    pub model: ModelConfig,
    pub prompt: TextSource,
    pub system_prompt: Option<TextSource>,
    pub format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    expecting = "a map with `name`, and `callable`, `component`, `http`, `model` or `recorded`"
)]
struct RawSystem {
    name: String,
    version: Option<String>,
    /// The artifacts that it promises. Each case is judged on what it really recorded.
    #[serde(rename = "records")]
    _records: Option<Vec<String>>,
    #[serde(default)]
    config: Value,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "`TextSource` reads the prompts")]
struct RawPrompt {
    /// A name in `models`.
    model: String,
    /// The user's message, with `{{input}}` or `{{input.NAME}}` in it.
    prompt: Option<String>,
    prompt_file: Option<String>,
    system_prompt: Option<String>,
    system_prompt_file: Option<String>,
    #[serde(default)]
    format: Format,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map such as `{url: https://example.com/answer}`")]
struct RawHttp {
    url: String,
    #[serde(default)]
    method: Method,
    /// Change it when the service changes, to empty the cache.
    version: Option<String>,
    /// A template of JSON. The default is the input itself.
    body: Option<Value>,
    /// Where the answer is in the reply, such as `choices.0.message.content`.
    output_path: Option<FieldPath>,
    #[serde(default)]
    artifacts: BTreeMap<String, FieldPath>,
    #[serde(default)]
    usage: UsagePaths,
    timeout_s: Option<f64>,
    output_mb: Option<NonZeroU32>,
}

fn keys_of(kind: &str) -> Keys {
    let common = Keys::of::<RawSystem>();
    match kind {
        "http" => common.with(kind, http_keys().schema()),
        "recorded" => common.without(&["config"]).with(kind, RecordedConfig::schema()),
        "model" => common.without(&["config"]).and(Keys::of::<RawPrompt>()),
        _ => common.and(guest::keys()),
    }
    .requiring(&["name", kind])
}

fn http_keys() -> Keys {
    Keys::of::<RawHttp>().and(target::keys())
}

impl SystemConfig {
    pub(super) fn schema() -> Value {
        any_of(KINDS.map(|kind| keys_of(kind).schema()))
    }

    pub(super) fn read(document: &Document, models: &Models) -> Result<Self, BadInput> {
        let key = Key::of("system");
        let of_any_kind = KINDS.map(keys_of).into_iter().fold(Keys::default(), Keys::and);
        document.refuse_unknown(&key, &of_any_kind.names(), UNSUPPORTED)?;
        let written: RawSystem = document.read(&key, UNSUPPORTED)?;
        document.require(&key.child("name"), !written.name.trim().is_empty(), "a name")?;

        let kinds: Vec<&str> =
            KINDS.into_iter().filter(|kind| document.get(&key.child(kind)).is_some()).collect();
        let [kind] = kinds[..] else {
            let problem =
                "it takes exactly one of `callable`, `component`, `http`, `model` and `recorded`";
            return Err(document.error(
                &key,
                problem,
                "write one, such as `callable: app:answer` for Python",
            ));
        };
        document.refuse_unknown(&key, &keys_of(kind).names(), &[]).map_err(|error| {
            error.reworded(format!("this key does not go with `{kind}`"), "remove it")
        })?;
        let mut version = written.version;
        let kind = match kind {
            "http" => {
                let (http, own_version) =
                    HttpConfig::read(document, &key.child("http"), written.config)?;
                version = own_version.or(version);
                SystemKind::Http(http.into())
            }
            "recorded" => {
                SystemKind::Recorded(RecordedConfig::read(document, &key.child("recorded"))?.into())
            }
            "model" => {
                let RawPrompt { model: name, format, .. } = document.read(&key, &[])?;
                SystemKind::Model(Box::new(PromptConfig {
                    model: models.find(document, &key.child("model"), &name)?,
                    prompt: TextSource::require(document, &key, ["prompt", "prompt_file"])?,
                    system_prompt: TextSource::read(
                        document,
                        &key,
                        ["system_prompt", "system_prompt_file"],
                    )?,
                    format,
                }))
            }
            _ => SystemKind::Guest(GuestConfig::read(document, &key, Role::System, models)?.into()),
        };
        Ok(Self { name: written.name, version, kind })
    }

    /// Puts in a component that the user names on the command line.
    pub fn replace_with(&mut self, file: &Path) {
        self.name = file.file_stem().unwrap_or_default().to_string_lossy().into();
        self.version = None;
        let file = NamedPath { written: file.to_string_lossy().into(), place: COMMAND_LINE.into() };
        let code = Code::Component { file, source: None };
        self.kind = SystemKind::Guest(Box::new(match &self.kind {
            // Its author has made no promise that cases cannot affect each other.
            SystemKind::Guest(own) => {
                GuestConfig { code, reuse_instances: false, ..(**own).clone() }
            }
            _ => GuestConfig::ungranted(code),
        }));
    }
}

impl HttpConfig {
    /// With the version that it gives.
    fn read(
        document: &Document,
        key: &Key,
        config: Value,
    ) -> Result<(Self, Option<String>), BadInput> {
        document.refuse_unknown(key, &http_keys().names(), &[])?;
        let written: RawHttp = document.read(key, &[])?;

        let url_key = key.child("url");
        let url = document.template(&url_key, &written.url, Placeholders::Input)?;
        let before_input = written.url.split("{{").next().unwrap_or_default();
        let is_origin_fixed =
            before_input.split_once("//").is_some_and(|(_, rest)| rest.contains(['/', '?']));
        if url.reads_input() && !is_origin_fixed {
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
        let body = match written.body {
            None if url_reads_input && written.method == Method::Get => None,
            body => Some(
                JsonTemplate::parse(&body.unwrap_or("{{input}}".into()))
                    .map_err(|(problem, fix)| document.error(&key.child("body"), problem, fix))?,
            ),
        };
        if !url_reads_input && !body.as_ref().is_some_and(JsonTemplate::reads_input) {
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
}
