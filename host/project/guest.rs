//! The keys that a system and a custom judge share: their code, their grants and their limits.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::paths::NamedPath;
use super::yaml::{Document, Key, Unsupported};
use crate::error::BadInput;

pub(super) const LONGEST_WAIT_S: f64 = 86_400.0;
/// All that a 32-bit guest can address.
const MOST_MEMORY_MB: u32 = 4096;
const MOST_OUTPUT_MB: u32 = 64;

/// Those of `WrittenGuest`.
pub(super) const KEYS: &[&str] = &[
    "component",
    "source",
    "callable",
    "python_path",
    "files",
    "code_paths",
    "env",
    "config",
    "reuse_instances",
    "timeout_s",
    "memory_mb",
    "output_mb",
];

pub(super) const UNSUPPORTED: &[Unsupported] =
    &[("native", Some("false")), ("network", Some("[]")), ("models", Some("[]"))];

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    System,
    Judge,
}

impl Role {
    /// In the contract.
    pub fn world(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::Judge => "judge",
        }
    }
}

#[derive(Clone)]
pub struct GuestConfig {
    pub role: Role,
    pub code: Code,
    pub files: Vec<NamedPath>,
    pub env: BTreeMap<String, String>,
    pub config: Map<String, Value>,
    pub reuse_instances: bool,
    pub limits: Limits,
}

#[derive(Clone)]
pub enum Code {
    Component {
        file: NamedPath,
        source: Option<NamedPath>,
    },
    /// `callable` is written `module:function`.
    Python {
        callable: NamedPath,
        python_path: Vec<NamedPath>,
    },
}

impl Code {
    /// What errors about the code point at.
    pub fn named(&self) -> &NamedPath {
        match self {
            Self::Component { file, .. } => file,
            Self::Python { callable, .. } => callable,
        }
    }
}

/// What one call to a guest may use.
#[derive(Clone, Copy, Serialize)]
pub struct Limits {
    pub timeout: Duration,
    pub memory_mb: u32,
    pub output_mb: u32,
}

#[derive(Deserialize)]
struct WrittenGuest {
    component: Option<String>,
    source: Option<String>,
    callable: Option<String>,
    #[serde(default)]
    python_path: Vec<String>,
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

impl GuestConfig {
    /// Passes over other keys, which are the caller's to check.
    pub(super) fn read(document: &Document, key: &Key, role: Role) -> Result<Self, BadInput> {
        let written: WrittenGuest = document.read(key, UNSUPPORTED)?;
        let mut files = paths(document, &key.child("files"), &written.files)?;
        files.extend(paths(document, &key.child("code_paths"), &written.code_paths)?);
        Ok(Self {
            role,
            code: written.code(document, key)?,
            limits: written.limits(document, key)?,
            files,
            env: written.env,
            config: written.config,
            reuse_instances: written.reuse_instances,
        })
    }
}

impl WrittenGuest {
    fn code(&self, document: &Document, key: &Key) -> Result<Code, BadInput> {
        let named = |name, path: &String| NamedPath::new(document, &key.child(name), path.clone());
        let misfit = |name: &str, partner: &str| {
            let problem = format!("`{name}` goes with `{partner}`");
            Err(document.error(&key.child(name), problem, "remove the key"))
        };
        match (&self.component, &self.callable) {
            (Some(_), None) if !self.python_path.is_empty() => misfit("python_path", "callable"),
            (Some(file), None) => Ok(Code::Component {
                file: named("component", file)?,
                source: self.source.as_ref().map(|path| named("source", path)).transpose()?,
            }),
            (None, Some(_)) if self.source.is_some() => misfit("source", "component"),
            (None, Some(callable)) => {
                let wanted = "`module:function`, such as `app:answer` for `answer` in app.py";
                document.require(&key.child("callable"), is_callable(callable), wanted)?;
                Ok(Code::Python {
                    callable: named("callable", callable)?,
                    python_path: paths(document, &key.child("python_path"), &self.python_path)?,
                })
            }
            _ => Err(document.error(
                key,
                "it takes exactly one of `component` and `callable`",
                "write `callable: app:answer` for Python, or `component: FILE.wasm`",
            )),
        }
    }

    fn limits(&self, document: &Document, key: &Key) -> Result<Limits, BadInput> {
        let timeout_s = self.timeout_s.unwrap_or(120.0);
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
        Ok(Limits {
            timeout: Duration::from_secs_f64(timeout_s),
            memory_mb: size("memory_mb", self.memory_mb, 512, MOST_MEMORY_MB)?,
            output_mb: size("output_mb", self.output_mb, 4, MOST_OUTPUT_MB)?,
        })
    }
}

fn paths(document: &Document, list: &Key, written: &[String]) -> Result<Vec<NamedPath>, BadInput> {
    (written.iter().enumerate())
        .map(|(index, path)| NamedPath::new(document, &list.item(index), path.clone()))
        .collect()
}

fn is_callable(text: &str) -> bool {
    let is_name = |name: &str| {
        !name.is_empty()
            && name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter))
    };
    text.split_once(':').is_some_and(|(module, function)| {
        !module.ends_with(".py") && module.split('.').chain(function.split('.')).all(is_name)
    })
}
