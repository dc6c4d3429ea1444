//! `oloproof.yaml`.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::dataset::DatasetConfig;
use super::evaluator::{self, Check, Evaluator};
use super::guest::{self, Code, GuestConfig, LONGEST_WAIT_S, Role};
use super::paths::{COMMAND_LINE, NamedPath, folder_of};
use super::yaml::{Document, Key, Unsupported};
use crate::error::BadInput;
use crate::evidence::Criterion;

const MOST_AT_ONCE: u32 = 10_000;
const MOST_ATTEMPTS: u32 = 100;

const UNSUPPORTED: &[Unsupported] = &[
    ("metrics", Some("[]")),
    ("replicates", Some("1")),
    ("slices", Some("[]")),
    ("min_slice_support", Some("30")),
    ("pricing", Some("[]")),
    ("budget", None),
    ("models", None),
    ("suite_role", None),
    ("predictive", None),
    ("adversarial", None),
    ("metamorphic", None),
];

const UNSUPPORTED_IN_SYSTEM: &[Unsupported] =
    &[("http", None), ("model", None), ("recorded", None), ("rag", None), ("held", None)];

/// A checked `oloproof.yaml`. The paths in it have not been looked at.
pub struct Config {
    /// The folder of the file, with links resolved.
    pub root: PathBuf,
    pub project: String,
    pub dataset: DatasetConfig,
    pub system: SystemConfig,
    pub evaluators: Vec<Evaluator>,
    pub concurrency: Concurrency,
    pub retries: Retries,
}

pub struct SystemConfig {
    pub name: String,
    pub version: Option<String>,
    pub guest: GuestConfig,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a map such as `{system: 8, judge: 4}`")]
pub struct Concurrency {
    pub system: u32,
    pub judge: u32,
}

impl Default for Concurrency {
    fn default() -> Self {
        Self { system: 8, judge: 4 }
    }
}

#[derive(Clone, Copy, Deserialize)]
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenConfig {
    version: Option<u64>,
    project: String,
    #[serde(rename = "dataset")]
    _dataset: IgnoredAny,
    #[serde(rename = "system")]
    _system: IgnoredAny,
    evaluators: Vec<IgnoredAny>,
    #[serde(default)]
    concurrency: Concurrency,
    #[serde(default)]
    retries: Retries,
    // These two govern uploads in the Python Oloproof, which writes them into projects.
    #[serde(rename = "egress")]
    _egress: Option<IgnoredAny>,
    #[serde(rename = "export_key")]
    _export_key: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(expecting = "a map with `name`, and `callable` or `component`")]
struct WrittenSystem {
    name: String,
    version: Option<String>,
    /// The artifacts that it promises. Each case is judged on what it really recorded.
    #[serde(rename = "records")]
    _records: Option<Vec<String>>,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, BadInput> {
        let fix = "run this in a project's folder, or name its file with --config";
        let document = Document::load(path, fix)?;
        let written: WrittenConfig = document.read(&Key::default(), UNSUPPORTED)?;
        document.require_version_one(written.version)?;
        let WrittenConfig { project, concurrency, retries, .. } = written;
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
        Ok(Self {
            root: folder_of(path)?,
            project,
            dataset: DatasetConfig::read(&document)?,
            system: SystemConfig::read(&document)?,
            evaluators: evaluator::read_all(&document, written.evaluators.len())?,
            concurrency,
            retries,
        })
    }

    pub fn criteria(&self) -> Vec<Criterion> {
        self.evaluators.iter().map(|evaluator| evaluator.criterion.clone()).collect()
    }

    /// The system, and then each custom judge with its criterion.
    pub fn guests(&self) -> impl Iterator<Item = (Option<&Criterion>, &GuestConfig)> {
        let judges = self.evaluators.iter().filter_map(|evaluator| match &evaluator.check {
            Check::Custom(custom) => Some((Some(&evaluator.criterion), &custom.guest)),
            _ => None,
        });
        [(None, &self.system.guest)].into_iter().chain(judges)
    }
}

impl SystemConfig {
    /// Puts in a component that the user names on the command line.
    pub fn replace_with(&mut self, file: &Path) {
        self.name = file.file_stem().unwrap_or_default().to_string_lossy().into();
        self.version = None;
        let file = NamedPath { written: file.to_string_lossy().into(), place: COMMAND_LINE.into() };
        self.guest.code = Code::Component { file, source: None };
        // Its author has made no promise that cases cannot affect each other.
        self.guest.reuse_instances = false;
    }

    fn read(document: &Document) -> Result<Self, BadInput> {
        let key = Key::of("system");
        let unsupported = [UNSUPPORTED_IN_SYSTEM, guest::UNSUPPORTED].concat();
        let known = [&["name", "version", "records"], guest::KEYS].concat();
        document.refuse_unknown(&key, &known, &unsupported)?;
        let WrittenSystem { name, version, .. } = document.read(&key, &unsupported)?;
        document.require(&key.child("name"), !name.trim().is_empty(), "a name")?;
        Ok(Self { name, version, guest: GuestConfig::read(document, &key, Role::System)? })
    }
}
