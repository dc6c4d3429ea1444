//! The keys that all guests share: their code, their grants and their limits.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Section;
use super::code::{self, Code};
use super::model::ModelConfig;
use super::provider::{ProviderGrant, providers_schema};
use super::target::{self, Target};
use crate::evidence::{BadInput, Digest};
use crate::files::{Document, Key, Keys, NamedPath, any_of, list_of, schema_of};

/// The largest `memory_mb`, which is all that a 32-bit guest can address.
const MOST_MEMORY_MB: u32 = 4096;
pub const MOST_OUTPUT_MB: u32 = 64;
const MOST_REQUESTS: u32 = 10_000;

/// The keys that `native: true` rejects, since they mean nothing outside the sandbox.
const NOT_NATIVE: [&str; 5] = ["network", "models", "reuse_instances", "memory_mb", "max_requests"];

/// What a guest is for.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    System,
    Judge,
    Environment,
    /// A simulated user. It answers as a system does.
    User,
}

impl Role {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::System | Self::User => "a system",
            Self::Judge => "a judge",
            Self::Environment => "an environment",
        }
    }
    /// The name of this role's world in `wit/eval.wit`.
    pub fn world(self) -> &'static str {
        match self {
            Self::System | Self::User => "system",
            Self::Judge => "judge",
            Self::Environment => "environment",
        }
    }
}

/// The checked settings of one guest.
#[derive(Clone)]
pub struct GuestConfig {
    pub role: Role,
    /// The name of its system or criterion.
    pub name: String,
    /// Whether it is a judge that runs answers as code, so that its crash is the answer's failure.
    pub runs_answers: bool,
    pub code: Code,
    pub files: Vec<NamedPath>,
    pub env: BTreeMap<String, String>,
    pub config: Map<String, Value>,
    pub network: Vec<Target>,
    /// The models that it may call, by the project's names for them.
    pub models: BTreeMap<String, ModelConfig>,
    /// The providers that it may call with their own SDKs.
    pub providers: Vec<ProviderGrant>,
    pub reuse_instances: bool,
    pub limits: Limits,
}

/// What one call to a guest may use.
#[derive(Clone, Copy)]
pub struct Limits {
    pub timeout: Duration,
    pub memory_mb: u32,
    pub output_mb: u32,
    pub max_requests: u32,
}

impl Limits {
    pub const DEFAULT: Self =
        Self { timeout: Duration::from_secs(120), memory_mb: 512, output_mb: 4, max_requests: 100 };

    pub fn output_bytes(&self) -> usize {
        (self.output_mb as usize) << 20
    }

    /// A digest of the limits. A stored failure is reused only under the limits that it met.
    pub fn digest(&self) -> Digest {
        let limits = json!({
            "timeout": {"secs": self.timeout.as_secs(), "nanos": self.timeout.subsec_nanos()},
            "memory_mb": self.memory_mb,
            "output_mb": self.output_mb,
            "max_requests": self.max_requests,
        });
        Digest::of_json("limits/v1", &limits)
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct RawGuest {
    /// Files, folders or globs that it may read.
    files: Vec<String>,
    /// Added to `files`.
    code_paths: Vec<String>,
    /// Its environment variables: literal text, never secrets.
    env: BTreeMap<String, String>,
    /// Settings, passed with every case.
    config: Map<String, Value>,
    /// The origins that it may call.
    #[schemars(with = "Vec<serde_json::Value>")]
    network: Vec<IgnoredAny>,
    /// The names in `models` that it may call.
    models: Vec<String>,
    /// Whether to keep an instance between cases, for a heavy start.
    reuse_instances: bool,
    /// For one attempt. The default is 120.
    timeout_s: Option<f64>,
    /// The default is 512.
    memory_mb: Option<NonZeroU32>,
    /// For the answer and its artifacts together. The default is 4.
    output_mb: Option<NonZeroU32>,
    /// For one attempt. The default is 100.
    max_requests: Option<NonZeroU32>,
}

impl GuestConfig {
    pub fn keys() -> Keys {
        let grant = any_of([schema_of::<String>(), target::grant_keys().schema()]);
        code::keys()
            .and(Keys::of::<RawGuest>())
            .with("network", list_of(grant))
            .with("providers", providers_schema())
    }

    /// Reads a guest's keys from `section`. Other keys are ignored, and are the caller's to check.
    pub fn read(section: Section, role: Role, name: String) -> Result<Self, BadInput> {
        let Section { document, key, models } = section;
        let written: RawGuest = document.read(key)?;
        let code = Code::read(document, key)?;
        if let Some(name) = NOT_NATIVE
            .iter()
            .find(|name| code.is_native() && document.get(&key.child(name)).is_some())
        {
            let problem = "this key does not go with `native: true`, which has no sandbox";
            return Err(document.error(&key.child(name), problem, "remove it"));
        }
        let mut files = NamedPath::list(document, &key.child("files"), &written.files)?;
        files.extend(NamedPath::list(document, &key.child("code_paths"), &written.code_paths)?);
        let mut network: Vec<Target> = Vec::new();
        for key in (0..written.network.len()).map(|index| key.child("network").item(index)) {
            let grant = Target::read_grant(document, &key)?;
            if network.iter().any(|earlier| earlier.origin == grant.origin) {
                return Err(document.error(
                    &key,
                    "this origin is granted twice",
                    "keep one of the two",
                ));
            }
            network.push(grant);
        }
        let model = |(index, name): (usize, &String)| {
            Ok((name.clone(), models.find(document, &key.child("models").item(index), name)?))
        };
        Ok(Self {
            models: written
                .models
                .iter()
                .enumerate()
                .map(model)
                .collect::<Result<_, BadInput>>()?,
            providers: (models.read_providers)(document, &key.child("providers"))?,
            limits: written.limits(document, key)?,
            env: written.env,
            config: written.config,
            reuse_instances: written.reuse_instances,
            runs_answers: false,
            role,
            name,
            code,
            files,
            network,
        })
    }

    /// A system with no grants, and the default limits.
    pub fn ungranted(name: String, code: Code) -> Self {
        Self {
            name,
            runs_answers: false,
            role: Role::System,
            code,
            files: Vec::new(),
            env: BTreeMap::new(),
            config: Map::new(),
            network: Vec::new(),
            models: BTreeMap::new(),
            providers: Vec::new(),
            reuse_instances: false,
            limits: Limits::DEFAULT,
        }
    }

    /// Every origin that the guest may reach while it runs, including those of its models.
    pub fn targets(&self) -> Vec<Target> {
        self.network
            .iter()
            .cloned()
            .chain(
                self.models
                    .values()
                    .chain(self.providers.iter().map(|it| &it.endpoint))
                    .map(ModelConfig::keyed_target),
            )
            .collect()
    }

    /// The variables that it has in the sandbox.
    pub fn sandbox_environment(&self) -> Vec<(String, String)> {
        let mut variables = self.env.clone();
        variables.extend(self.providers.iter().flat_map(ProviderGrant::sandbox_environment));
        variables.into_iter().collect()
    }

    pub fn calls_models(&self) -> bool {
        !self.models.is_empty() || !self.providers.is_empty()
    }

    /// Fails if a Python decorator declares a timeout other than the project's, since only the
    /// project sets limits.
    pub fn require_timeout(&self, declared_s: Option<f64>) -> Result<(), BadInput> {
        let timeout_s = self.limits.timeout.as_secs_f64();
        match declared_s {
            Some(asked) if (asked - timeout_s).abs() > 1e-6 => Err(self.code.named().error(
                format!("declares `timeout_s={asked}`, and the project allows {timeout_s}"),
                format!("write `timeout_s: {asked}` beside `callable`"),
            )),
            _ => Ok(()),
        }
    }

    /// The error for a callable that cannot be imported. `report` is one line and any traceback.
    pub fn cannot_import(&self, report: &str, fix: &str) -> BadInput {
        let mut lines = report.lines().take(200);
        let problem = format!("cannot be imported: {}", lines.next().unwrap_or_default());
        // The `│` keeps a guest's line from passing for ours, or for a command to a CI runner.
        self.code.named().error(problem, fix).listing(lines.map(|line| format!("│ {line}")))
    }
}

impl RawGuest {
    fn limits(&self, document: &Document, key: &Key) -> Result<Limits, BadInput> {
        let default = Limits::DEFAULT;
        let size = |name: &str, written: Option<NonZeroU32>, default: u32, most: u32| {
            let size = written.map_or(default, NonZeroU32::get);
            let wanted = format!("a whole number from 1 to {most}");
            document.require(&key.child(name), size <= most, &wanted).map(|()| size)
        };
        Ok(Limits {
            timeout: document.seconds(
                &key.child("timeout_s"),
                self.timeout_s.unwrap_or(default.timeout.as_secs_f64()),
            )?,
            memory_mb: size("memory_mb", self.memory_mb, default.memory_mb, MOST_MEMORY_MB)?,
            output_mb: size("output_mb", self.output_mb, default.output_mb, MOST_OUTPUT_MB)?,
            max_requests: size(
                "max_requests",
                self.max_requests,
                default.max_requests,
                MOST_REQUESTS,
            )?,
        })
    }
}
