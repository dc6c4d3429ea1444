//! `oloproof.yaml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::analysis;
use super::checks::Comparer;
use super::evaluator::{self, Check, EvaluatorDefinition};
use super::guest::GuestConfig;
use super::model::{self, Models};
use super::paths::folder_of;
use super::system::{SystemConfig, SystemKind};
use super::target::Target;
use super::text::TextSource;
use crate::datasets::DatasetConfig;
use crate::decision::Measure;
use crate::evidence::{
    Analysis, BadInput, Criterion, MetricKind, MetricSpec, Price, Shard, Source,
};
use crate::files::{Document, Key, Keys, LONGEST_WAIT_S, NamedPath, Unsupported, list_of};

const MOST_AT_ONCE: u32 = 10_000;
const MOST_ATTEMPTS: u32 = 100;

const UNSUPPORTED: &[Unsupported] =
    &[("suite_role", None), ("predictive", None), ("adversarial", None), ("metamorphic", None)];

/// A checked `oloproof.yaml`. The paths in it have not been looked at.
pub struct Config {
    /// The folder of the file, with links resolved.
    pub root: PathBuf,
    pub project: String,
    pub dataset: DatasetConfig,
    pub system: SystemConfig,
    pub evaluators: Vec<EvaluatorDefinition>,
    pub analysis: Analysis,
    pub concurrency: Concurrency,
    pub retries: Retries,
    pub pricing: Vec<Price>,
    pub budget: Budget,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a map such as `{system: 8, judge: 4}`")]
pub struct Concurrency {
    pub system: u32,
    pub judge: u32,
}

impl Concurrency {
    /// Lowered in proportion, to so many calls in all.
    pub fn within(self, room: u64) -> Self {
        let asked = u64::from(self.system + self.judge);
        let lowered = |slots: u32| (u64::from(slots) * room.min(asked) / asked).max(1) as u32;
        Self { system: lowered(self.system), judge: lowered(self.judge) }
    }
}

impl Default for Concurrency {
    fn default() -> Self {
        Self { system: 8, judge: 4 }
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a map such as `{attempts: 4}`")]
pub struct Retries {
    /// In all, the first included.
    pub attempts: u32,
    pub max_wait_s: f64,
}

impl Default for Retries {
    fn default() -> Self {
        Self { attempts: 4, max_wait_s: 120.0 }
    }
}

/// For one run.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map such as `{usd: 5}`")]
pub struct Budget {
    pub model_calls: Option<u64>,
    pub tokens: Option<u64>,
    pub usd: Option<f64>,
}

impl Budget {
    pub fn require_share_for(self, shard: Shard) -> Result<(), BadInput> {
        if self
            .model_calls
            .into_iter()
            .chain(self.tokens)
            .any(|total| (1..shard.count).contains(&total))
        {
            return Err(BadInput::new(
                "--shard",
                "`budget` would leave some shards nothing",
                "raise it, or use fewer shards",
            ));
        }
        Ok(())
    }

    pub fn share_for(self, shard: Shard) -> Self {
        Self {
            model_calls: self.model_calls.map(|calls| shard.share_of(calls)),
            tokens: self.tokens.map(|tokens| shard.share_of(tokens)),
            usd: self.usd.map(|usd| usd / shard.count as f64),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
struct RawConfig {
    /// The version of this format, which is 1.
    version: Option<u64>,
    /// A name.
    project: String,
    /// A path, or a map that also says which of the file's columns make up a case.
    #[serde(rename = "dataset")]
    #[schemars(with = "serde_json::Value")]
    _dataset: IgnoredAny,
    /// What answers the cases.
    #[serde(rename = "system")]
    #[schemars(with = "serde_json::Value")]
    _system: IgnoredAny,
    /// What judges the answers. Each criterion is a metric.
    #[schemars(with = "Vec<serde_json::Value>")]
    evaluators: Vec<IgnoredAny>,
    /// Language models, by the names that the project gives them.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    models: BTreeMap<String, IgnoredAny>,
    /// The most calls in flight.
    #[serde(default)]
    concurrency: Concurrency,
    /// How calls that fail for a passing reason are tried again.
    #[serde(default)]
    retries: Retries,
    /// What each model costs.
    #[serde(default)]
    pricing: Vec<Price>,
    /// The most that one run may spend.
    #[serde(default)]
    budget: Budget,
    // These two govern uploads in the Python Oloproof, which writes them into projects.
    #[serde(rename = "egress")]
    #[schemars(with = "Option<serde_json::Value>")]
    _egress: Option<IgnoredAny>,
    #[serde(rename = "export_key")]
    #[schemars(with = "Option<serde_json::Value>")]
    _export_key: Option<IgnoredAny>,
}

fn keys() -> Keys {
    Keys::of::<RawConfig>().and(analysis::keys())
}

pub fn config_schema() -> Value {
    let models = json!({"type": "object", "additionalProperties": model::keys().schema()});
    keys()
        .with("dataset", DatasetConfig::schema())
        .with("system", SystemConfig::schema())
        .with("evaluators", list_of(evaluator::schema()))
        .with("metrics", list_of(analysis::metric_schema()))
        .with("models", models)
        .schema()
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, BadInput> {
        let fix = "run this in a project's folder, or name its file with --config";
        let document = Document::load(path, fix)?;
        document.refuse_unknown(&Key::default(), &keys().names(), UNSUPPORTED)?;
        let written: RawConfig = document.read(&Key::default(), UNSUPPORTED)?;
        document.require_version_one(written.version)?;
        let RawConfig { project, concurrency, retries, pricing, budget, .. } = written;
        document.require(&Key::of("project"), !project.trim().is_empty(), "a name")?;
        for (section, name, value, most) in [
            ("concurrency", "system", concurrency.system, MOST_AT_ONCE),
            ("concurrency", "judge", concurrency.judge, MOST_AT_ONCE),
            ("retries", "attempts", retries.attempts, MOST_ATTEMPTS),
        ] {
            let wanted = format!("a whole number from 1 to {most}");
            document.require(
                &Key::of(section).child(name),
                (1..=most).contains(&value),
                &wanted,
            )?;
        }
        document.require(
            &Key::of("retries").child("max_wait_s"),
            (0.0..=LONGEST_WAIT_S).contains(&retries.max_wait_s),
            &format!("seconds from 0 to {LONGEST_WAIT_S}"),
        )?;
        let models = Models::read(&document, written.models)?;
        let (dataset, system) =
            (DatasetConfig::read(&document)?, SystemConfig::read(&document, &models)?);
        let evaluators = evaluator::read_all(&document, written.evaluators.len(), &models)?;
        let config = Self {
            root: folder_of(path)?,
            project,
            analysis: analysis::read(&document, &evaluators)?,
            dataset,
            system,
            evaluators,
            concurrency,
            retries,
            pricing,
            budget,
        };
        config.check_money(&document)?;
        config.check_recorded(&document)?;
        Ok(config)
    }

    /// Looking an answer up is instant and always gives the same, which would pass such rules.
    fn check_recorded(&self, document: &Document) -> Result<(), BadInput> {
        let is_latency = |spec: &MetricSpec| {
            matches!(spec.kind, MetricKind::Quantile { source: Source::LatencyMs, .. })
        };
        let key = match self.analysis.metrics.iter().position(is_latency) {
            _ if !matches!(self.system.kind, SystemKind::Recorded(_)) => return Ok(()),
            Some(index) => Key::of("metrics").item(index),
            None if self.analysis.replicates > 1 => Key::of("replicates"),
            None => return Ok(()),
        };
        Err(document.error(&key, "this cannot be measured on recorded answers", "remove it"))
    }

    fn check_money(&self, document: &Document) -> Result<(), BadInput> {
        for (index, price) in self.pricing.iter().enumerate() {
            let key = Key::of("pricing").item(index);
            for (name, dollars) in [
                ("input_per_mtok", price.input_per_mtok),
                ("output_per_mtok", price.output_per_mtok),
            ] {
                document.require(&key.child(name), dollars >= 0.0, "dollars from 0")?;
            }
            let is_first = self.pricing[..index].iter().all(|earlier| earlier.model != price.model);
            document.require(&key.child("model"), is_first, "one price for each model")?;
        }
        let (key, Budget { tokens, usd, .. }) = (Key::of("budget"), self.budget);
        document.require(&key.child("usd"), usd.is_none_or(|usd| usd > 0.0), "dollars above 0")?;
        document.require(&key.child("tokens"), tokens != Some(0), "a whole number from 1")
    }

    /// Whether the system runs outside the sandbox.
    pub fn is_native(&self) -> bool {
        self.guests().any(|(_, guest)| guest.code.is_native())
    }

    /// Whether this code is that of a judge with `on_crash: fail`.
    pub fn runs_answers(&self, code: &NamedPath) -> bool {
        self.evaluators.iter().any(|evaluator| match &evaluator.check {
            Check::Custom(custom) => {
                custom.crash_fails && custom.guest.code.named().place == code.place
            }
            _ => false,
        })
    }

    pub fn measures(&self) -> Vec<Measure> {
        Measure::all(&self.criteria(), &self.analysis)
    }

    pub fn criteria(&self) -> Vec<Criterion> {
        self.evaluators.iter().map(|evaluator| evaluator.criterion.clone()).collect()
    }

    /// The system if it is one, and then each custom judge with its criterion.
    pub fn guests(&self) -> impl Iterator<Item = (Option<&Criterion>, &GuestConfig)> {
        let system = match &self.system.kind {
            SystemKind::Guest(guest) => Some((None, &**guest)),
            _ => None,
        };
        let judges = self.evaluators.iter().filter_map(|evaluator| match &evaluator.check {
            Check::Custom(custom) => Some((Some(&evaluator.criterion), &custom.guest)),
            _ => None,
        });
        system.into_iter().chain(judges)
    }

    /// All that a run may reach. A model that nothing names is not among them.
    pub fn targets(&self) -> Vec<Target> {
        let system = match &self.system.kind {
            SystemKind::Http(http) => Some(http.target.clone()),
            SystemKind::Model(prompt) => Some(prompt.model.keyed_target()),
            SystemKind::Guest(_) | SystemKind::Recorded(_) => None,
        };
        let rubrics = self.evaluators.iter().filter_map(|evaluator| match &evaluator.check {
            Check::RubricJudge(rubric) => Some(rubric.model.keyed_target()),
            _ => None,
        });
        let guests = self.guests().flat_map(|(_, guest)| guest.targets());
        system.into_iter().chain(rubrics).chain(guests).collect()
    }

    /// The prompts, rubrics and schemas.
    pub(super) fn texts(&self) -> impl Iterator<Item = &TextSource> {
        let prompts = match &self.system.kind {
            SystemKind::Model(prompt) => [Some(&prompt.prompt), prompt.system_prompt.as_ref()],
            _ => [None, None],
        };
        let others = self.evaluators.iter().filter_map(|evaluator| match &evaluator.check {
            Check::RubricJudge(rubric) => rubric.rubric.as_ref(),
            Check::Value(both) => {
                if let Comparer::JsonSchema(schema) = &both.1 {
                    Some(schema)
                } else {
                    None
                }
            }
            _ => None,
        });
        prompts.into_iter().flatten().chain(others)
    }
}
