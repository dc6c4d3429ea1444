//! `oloproof.yaml`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::dataset::DatasetConfig;
use super::evaluator::{self, Evaluator};
use super::paths::{NamedPath, folder_of};
use super::yaml::{Document, Key, Unsupported};
use crate::error::BadInput;
use crate::evidence::{Criterion, Digest, Manifest, Suite};

const MOST_AT_ONCE: u32 = 10_000;
const MOST_ATTEMPTS: u32 = 100;
const LONGEST_WAIT_S: f64 = 86_400.0;
/// All that a 32-bit guest can address.
const MOST_MEMORY_MB: u32 = 4096;
const MOST_OUTPUT_MB: u32 = 64;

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

const UNSUPPORTED_IN_SYSTEM: &[Unsupported] = &[
    ("callable", None),
    ("http", None),
    ("model", None),
    ("recorded", None),
    ("rag", None),
    ("held", None),
    ("native", Some("false")),
    ("python_path", Some("[]")),
    ("network", Some("[]")),
    ("models", Some("[]")),
    ("records", Some("[]")),
];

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
    pub component: NamedPath,
    pub source: Option<NamedPath>,
    pub files: Vec<NamedPath>,
    pub env: BTreeMap<String, String>,
    pub config: Map<String, Value>,
    pub reuse_instances: bool,
    pub limits: Limits,
}

/// What one call to a guest may use.
#[derive(Clone, Copy, Serialize)]
pub struct Limits {
    pub timeout: Duration,
    pub memory_mb: u32,
    pub output_mb: u32,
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
#[serde(deny_unknown_fields, expecting = "a map with `name` and `component`")]
struct WrittenSystem {
    name: String,
    version: Option<String>,
    component: String,
    source: Option<String>,
    #[serde(default)]
    files: Vec<String>,
    #[serde(default)]
    code_paths: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    config: Map<String, Value>,
    #[serde(default)]
    reuse_instances: bool,
    timeout_s: Option<f64>,
    memory_mb: Option<NonZeroU32>,
    output_mb: Option<NonZeroU32>,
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

    pub fn manifest(&self, suite: Suite, system_digest: Digest, confidence_level: f64) -> Manifest {
        Manifest {
            project: self.project.clone(),
            suite,
            system_name: self.system.name.clone(),
            system_version: self.system.version.clone(),
            system_digest,
            criteria: self.criteria(),
            system_concurrency: self.concurrency.system,
            confidence_level,
        }
    }
}

impl SystemConfig {
    fn read(document: &Document) -> Result<Self, BadInput> {
        let key = Key::of("system");
        let written: WrittenSystem = document.read(&key, UNSUPPORTED_IN_SYSTEM)?;
        document.require(&key.child("name"), !written.name.trim().is_empty(), "a name")?;

        let timeout_s = written.timeout_s.unwrap_or(120.0);
        document.require(
            &key.child("timeout_s"),
            timeout_s > 0.0 && timeout_s <= LONGEST_WAIT_S,
            &format!("seconds above 0, {LONGEST_WAIT_S} at most"),
        )?;
        let size = |name: &str, written: Option<NonZeroU32>, default: u32, most: u32| {
            let size = written.map_or(default, NonZeroU32::get);
            let wanted = format!("a whole number from 1 to {most}");
            document.require(&key.child(name), size <= most, &wanted).map(|()| size)
        };
        let limits = Limits {
            timeout: Duration::from_secs_f64(timeout_s),
            memory_mb: size("memory_mb", written.memory_mb, 512, MOST_MEMORY_MB)?,
            output_mb: size("output_mb", written.output_mb, 4, MOST_OUTPUT_MB)?,
        };

        let named = |key: Key, path: String| NamedPath::new(document, &key, path);
        let mut files = Vec::new();
        for (list, patterns) in [("files", written.files), ("code_paths", written.code_paths)] {
            for (index, pattern) in patterns.into_iter().enumerate() {
                files.push(named(key.child(list).item(index), pattern)?);
            }
        }
        Ok(Self {
            name: written.name,
            version: written.version,
            component: named(key.child("component"), written.component)?,
            source: written.source.map(|path| named(key.child("source"), path)).transpose()?,
            files,
            env: written.env,
            config: written.config,
            reuse_instances: written.reuse_instances,
            limits,
        })
    }
}
