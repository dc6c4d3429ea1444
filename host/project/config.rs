//! Reads and checks `oloproof.yaml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::EpisodeConfig;
use super::guest::GuestConfig;
use super::paths::folder_of;
use super::target::Target;
use super::{Needs, analysis};
use crate::decision::Measure;
use crate::evidence::{Analysis, BadInput, Criterion, Price, REGRESSION, Shard, SliceKey};
use crate::files::{
    Document, Key, Keys, LONGEST_WAIT_S, NamedPath, RealPath, labels_file, list_of,
    regressions_file,
};

const MOST_AT_ONCE: u32 = 10_000;
const MOST_ATTEMPTS: u32 = 100;

const UNSUPPORTED: &[&str] = &["suite_role", "predictive", "adversarial", "metamorphic"];

/// A checked `oloproof.yaml`, without the settings that only one kind of system or evaluator
/// understands. Its paths have not been resolved yet.
pub struct Config {
    /// The project's folder, with links resolved.
    pub root: PathBuf,
    pub project: String,
    pub dataset: NamedPath,
    /// The criterion of each evaluator. Their digests do not yet cover files and code.
    pub criteria: Vec<Criterion>,
    pub analysis: Analysis,
    pub concurrency: Concurrency,
    pub retries: Retries,
    pub pricing: Vec<Price>,
    pub budget: Budget,
    /// What the system needs, followed by what its episodes and each evaluator need.
    pub needs: Needs,
    pub episode: EpisodeConfig,
    /// Whether the system is one of `systems`, or a component that was named on the command line.
    pub is_entrant: bool,
}

/// `oloproof.yaml`, with the keys at its top level checked.
#[derive(Clone)]
pub struct ConfigFile {
    pub document: Document,
    root: PathBuf,
    raw: RawConfig,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a map such as `{system: 8, judge: 4}`")]
pub struct Concurrency {
    pub system: u32,
    pub judge: u32,
}

impl Concurrency {
    /// Lowers both limits in proportion to fit `room` calls in all. Each stays at least 1.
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

/// The most that one command may spend.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map such as `{usd: 5}`")]
pub struct Budget {
    pub model_calls: Option<u64>,
    pub tokens: Option<u64>,
    pub usd: Option<f64>,
}

impl Budget {
    /// Fails if splitting the budget would leave some shard no model calls or no tokens.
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

    /// Returns the part of the budget that `shard` may spend.
    pub fn share_for(self, shard: Shard) -> Self {
        Self {
            model_calls: self.model_calls.map(|calls| shard.share_of(calls)),
            tokens: self.tokens.map(|tokens| shard.share_of(tokens)),
            usd: self.usd.map(|usd| usd / shard.count as f64),
        }
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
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
    #[schemars(with = "Option<serde_json::Value>")]
    _system: Option<IgnoredAny>,
    /// Several systems to rank, in place of `system`.
    #[serde(rename = "systems")]
    #[schemars(with = "Option<serde_json::Value>")]
    _systems: Option<IgnoredAny>,
    /// Makes each case a conversation.
    #[serde(rename = "conversation")]
    #[schemars(with = "Option<serde_json::Value>")]
    _conversation: Option<IgnoredAny>,
    /// The tools that the system calls, and the state that they change.
    #[serde(rename = "environment")]
    #[schemars(with = "Option<serde_json::Value>")]
    _environment: Option<IgnoredAny>,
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
    /// The most that one command may spend.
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

impl ConfigFile {
    /// The keys at the top level. The schemas of `dataset`, `system`, `evaluators` and `models` are
    /// left open, for the modules that read them.
    pub fn keys() -> Keys {
        Self::own_keys()
            .with("metrics", list_of(analysis::metric_schema()))
            .with("conversation", EpisodeConfig::conversation_keys().schema())
            .with("environment", EpisodeConfig::environment_keys().schema())
    }

    fn own_keys() -> Keys {
        Keys::of::<RawConfig>().and(analysis::keys())
    }

    pub fn load(path: &Path) -> Result<Self, BadInput> {
        let fix = "run this in a project's folder, or name its file with --config";
        let (document, top) = (Document::load(path, fix)?, Key::default());
        document.refuse_unsupported(&top, UNSUPPORTED)?;
        if let rules = top.child("rules")
            && document.get(&rules).is_some()
        {
            return Err(document.error(
                &rules,
                "unknown key",
                "move the rules to release.yaml, beside this file",
            ));
        }
        document.refuse_unknown(&top, &Self::own_keys().names())?;
        let raw: RawConfig = document.read(&top)?;
        document.require_version_one(raw.version)?;

        let RawConfig { ref project, concurrency, retries, .. } = raw;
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
        if document.get(&Key::of("system")).and(document.get(&Key::of("systems"))).is_some() {
            return Err(document.error(
                &Key::of("systems"),
                "the project also has `system`",
                "move that system into this list",
            ));
        }
        Ok(Self { root: folder_of(path)?, document, raw })
    }

    /// The same file, as `document` amends it.
    pub fn amended(&self, document: Document) -> Self {
        Self { document, root: self.root.clone(), raw: self.raw.clone() }
    }

    /// The project's own names for its `models`.
    pub fn model_names(&self) -> impl Iterator<Item = &str> {
        self.raw.models.keys().map(String::as_str)
    }

    pub fn evaluator_count(&self) -> usize {
        self.raw.evaluators.len()
    }

    /// Checks the rest of the file, given its dataset and what its system and evaluators declare.
    pub fn config(
        &self,
        dataset: NamedPath,
        criteria: Vec<Criterion>,
        needs: Needs,
        episode: EpisodeConfig,
        is_entrant: bool,
    ) -> Result<Config, BadInput> {
        let RawConfig { ref project, concurrency, retries, ref pricing, budget, .. } = self.raw;
        let mut config = Config {
            root: self.root.clone(),
            project: project.clone(),
            analysis: analysis::read(&self.document, &criteria)?,
            pricing: pricing.clone(),
            dataset,
            criteria,
            concurrency,
            retries,
            budget,
            needs,
            episode,
            is_entrant,
        };
        let slice = SliceKey(REGRESSION.into());
        if config.regressions_file().metadata().is_ok_and(|file| file.len() > 0)
            && !config.analysis.slices.contains(&slice)
        {
            config.analysis.slices.push(slice);
        }
        config.check_money(&self.document).map(|()| config)
    }
}

impl Config {
    /// The root of the git repository that holds the project or, if there is none, its own folder.
    pub fn repository(&self) -> &Path {
        self.root.ancestors().find(|above| above.join(".git").exists()).unwrap_or(&self.root)
    }

    pub fn regressions_file(&self) -> PathBuf {
        regressions_file(&self.root, &self.dataset.written)
    }

    /// The dataset, its regression cases and the files of labels, with links resolved. They hold the expected answers, so
    /// no guest may see them.
    pub fn files_with_answers(&self) -> Vec<PathBuf> {
        let labels = self.criteria.iter().map(|criterion| labels_file(&self.root, &criterion.name));
        let files = labels.chain([self.root.join(&self.dataset.written), self.regressions_file()]);
        files.filter_map(|file| file.real_path().ok()).collect()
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
        !self.needs.commands.is_empty() || self.guests().any(|guest| guest.code.is_native())
    }

    pub fn measures(&self) -> Vec<Measure> {
        Measure::all(&self.criteria, &self.analysis)
    }

    /// The system if it is a guest, any environment and simulated user, and each custom judge.
    pub fn guests(&self) -> impl Iterator<Item = &GuestConfig> {
        self.needs.guests.iter()
    }

    /// Every origin that a run may reach. A model that nothing uses is not among them.
    pub fn targets(&self) -> Vec<Target> {
        let of_guests = self.guests().flat_map(GuestConfig::targets);
        self.needs.targets.iter().cloned().chain(of_guests).collect()
    }
}
