//! Reads the `system` section of `oloproof.yaml`.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{KINDS, guest};
use crate::calls::Callee;
use crate::datasets::Dataset;
use crate::evidence::{Analysis, BadInput, MetricKind, MetricSpec, Source};
use crate::files::{Document, Key, Keys, any_of};
use crate::project::{Code, EpisodeConfig, GuestConfig, Models, Needs, Section, Variables};
use crate::toolchain::Loader;

const UNSUPPORTED: &[&str] = &["rag", "held"];

/// A kind of system: one row of [`KINDS`].
pub struct Kind {
    /// The key under `system` that selects it.
    pub key: &'static str,
    /// Returns the keys that this kind takes besides the common ones. They also make its schema.
    pub keys: fn() -> Keys,
    pub read: fn(Section) -> Result<Definition, BadInput>,
}

/// A system's parsed settings. The files that they name have not been read yet.
pub struct Definition {
    pub needs: Needs,
    /// A version from the kind's own settings, which overrides `system.version`.
    pub version: Option<String>,
    /// Whether the system is really called. Recorded answers are only looked up, which is instant
    /// and always gives the same result.
    pub is_live: bool,
    /// Whether it is a service that can change without the project changing.
    pub is_service: bool,
    /// Whether it can call an environment's tools.
    pub calls_tools: bool,
    /// Whether the host, and not the system, says which tools it asked for.
    pub is_run_by_host: bool,
    pub source: Box<dyn Load>,
}

impl Definition {
    pub fn new(needs: Needs, source: impl Load + 'static) -> Self {
        Self {
            needs,
            version: None,
            is_live: true,
            is_service: false,
            calls_tools: true,
            is_run_by_host: false,
            source: Box::new(source),
        }
    }
}

/// Loads a system, once the user has consented to its files being read.
#[async_trait]
pub trait Load: Send + Sync {
    async fn load(&self, context: LoadContext<'_, '_>) -> Result<Arc<dyn Callee>>;
}

/// The inputs for loading a system.
pub struct LoadContext<'a, 'project> {
    /// The system's name and version, for its digest.
    pub label: Value,
    pub loader: &'a mut Loader<'project>,
    /// The dataset of the project that defines the system.
    pub dataset: &'a Dataset,
    /// The dataset that it is to be run on, if that is another project's.
    pub other_dataset: Option<&'a Dataset>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map with `name`, and a key such as `callable`, `component` or `http`")]
struct CommonKeys {
    name: String,
    version: Option<String>,
    /// The artifacts that it promises. Each case is judged on what it really recorded.
    #[serde(rename = "records")]
    _records: Option<Vec<String>>,
}

impl Kind {
    fn all_keys(&self) -> Keys {
        Keys::of::<CommonKeys>().and((self.keys)()).requiring(&["name", self.key])
    }
}

/// The project's `system`.
pub struct SystemConfig {
    pub name: String,
    pub version: Option<String>,
    pub definition: Definition,
}

impl SystemConfig {
    pub fn schema() -> Value {
        any_of(KINDS.iter().map(|kind| kind.all_keys().schema()))
    }

    /// The schema of an entry of `systems`. With a `matrix`, that may hold the key that selects the kind.
    pub fn entry_schema() -> Value {
        let matrix =
            json!({"type": "object", "additionalProperties": {"type": "array", "minItems": 1}});
        let varied = |kind: &Kind| {
            kind.all_keys().with("matrix", matrix.clone()).requiring(&["name", "matrix"]).schema()
        };
        any_of([Self::schema()].into_iter().chain(KINDS.iter().map(varied)))
    }

    pub fn read(document: &Document, models: &Models) -> Result<Self, BadInput> {
        let section = Section { document, key: &Key::of("system"), models };
        document.refuse_unsupported(section.key, UNSUPPORTED)?;
        let common = section.read().and_then(|common: CommonKeys| Ok((common, kind_of(section)?)));
        // Report a misspelt key first, since it explains the other errors. The keys of all kinds
        // are gathered only on this error path.
        let (CommonKeys { name, version, .. }, kind) = common.map_err(|error| {
            let any = KINDS.iter().map(Kind::all_keys).fold(Keys::default(), Keys::and);
            document.refuse_unknown(section.key, &any.names()).err().unwrap_or(error)
        })?;
        section.require("name", !name.trim().is_empty(), "a name")?;
        let definition = (kind.read)(section)?;
        Ok(Self { name, version: definition.version.clone().or(version), definition })
    }

    pub fn version_has_variables(&self) -> bool {
        self.version.as_ref().is_some_and(|version| version.contains("${"))
    }

    /// Returns the version with the value of each `${NAME}` in it. That may be a secret, so it is
    /// only digested, and never shown.
    pub fn version_in(&self, variables: &Variables) -> Result<Option<String>, BadInput> {
        let Some(mut rest) = self.version.as_deref() else { return Ok(None) };
        let mut filled = String::new();
        while let Some((before, (name, after))) =
            rest.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
        {
            let value = variables.get(name).ok_or_else(|| {
                let fix = "set it to the version that is deployed, in the environment or in `.env`";
                BadInput::new(
                    "the system's `version`",
                    format!("the variable {name} is not set"),
                    fix,
                )
            })?;
            filled += &format!("{before}{value}");
            rest = after;
        }
        Ok(Some(filled + rest))
    }

    /// Rejects latency metrics and replicates for recorded answers, where they would mean nothing.
    pub fn check_metrics(&self, document: &Document, analysis: &Analysis) -> Result<(), BadInput> {
        let is_latency = |spec: &MetricSpec| {
            matches!(spec.kind, MetricKind::Quantile { source: Source::LatencyMs, .. })
        };
        let key = match analysis.metrics.iter().position(is_latency) {
            _ if self.definition.is_live => return Ok(()),
            Some(index) => Key::of("metrics").item(index),
            None if analysis.replicates > 1 => Key::of("replicates"),
            None => return Ok(()),
        };
        Err(document.error(&key, "this cannot be measured on recorded answers", "remove it"))
    }

    /// Rejects a conversation or an environment that this kind of system cannot take part in.
    pub fn check_episode(
        &self,
        document: &Document,
        episode: &EpisodeConfig,
    ) -> Result<(), BadInput> {
        let problem = match &self.definition {
            Definition { is_live: false, .. } if episode.is_used() => {
                "recorded answers cannot take part in a `conversation` or an `environment`"
            }
            Definition { calls_tools: false, .. } if episode.environment.is_some() => {
                "an `http` service cannot call the tools of the `environment`"
            }
            _ => return Ok(()),
        };
        Err(document.error(
            &Key::of("system"),
            problem,
            "make the system a `callable`, a `command` or a `model`",
        ))
    }

    /// Returns a system that runs a component from the command line, with the grants and limits of
    /// the project's `own` system if that is a guest.
    pub fn of_component(name: String, code: Code, own: Option<&Self>) -> Self {
        let guest = match own.and_then(|own| own.definition.needs.guests.first()) {
            // The component's author has not promised that cases cannot affect each other.
            Some(own) => {
                GuestConfig { name: name.clone(), code, reuse_instances: false, ..own.clone() }
            }
            None => GuestConfig::ungranted(name.clone(), code),
        };
        Self { name, version: None, definition: guest::define(guest) }
    }
}

/// Returns the kind that the section selects. It must select exactly one, and have no key of
/// another.
fn kind_of(section: Section) -> Result<&'static Kind, BadInput> {
    let Section { document, key, .. } = section;
    let selected: Vec<&Kind> = KINDS.iter().filter(|kind| section.has(kind.key)).collect();
    let [kind] = selected[..] else {
        let keys: Vec<String> = KINDS.iter().map(|kind| format!("`{}`", kind.key)).collect();
        let (others, last) = keys.split_at(keys.len() - 1);
        let problem = format!("it takes exactly one of {} and {}", others.join(", "), last[0]);
        let fix = "write one, such as `callable: app:answer` for Python";
        return Err(document.error(key, problem, fix));
    };
    document.refuse_unknown(key, &kind.all_keys().names()).map_err(|error| {
        error.reworded(format!("this key does not go with `{}`", kind.key), "remove it")
    })?;
    Ok(kind)
}
