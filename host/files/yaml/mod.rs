//! Reading a YAML file so that every error names its line, its key and the fix.

mod budget;
mod explain;
mod keys;
mod outline;
mod place;

use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_yaml::Value;

use super::text::read_text;
use crate::evidence::{BadInput, suggest};

pub use keys::{Keys, any_of, list_of, schema_of};
pub use place::Key;

const LARGEST_FILE_MIB: u64 = 1;
pub const LONGEST_WAIT_S: f64 = 86_400.0;

/// A parsed YAML file, with its text so that errors can name a line.
#[derive(Clone)]
pub struct Document {
    name: String,
    text: String,
    root: Value,
    /// Each key that [`Self::copy`] has filled, with the key where its value is written.
    copies: Vec<(Key, Key)>,
}

impl Document {
    /// Reads and parses a file whose top level is a map. `fix` is the advice if it cannot be read.
    pub fn load(path: &Path, fix: &str) -> Result<Self, BadInput> {
        let name = path.display().to_string();
        let text = read_text(path, &name, LARGEST_FILE_MIB, fix)?;
        let (root, _) = parse_file(&name, &text)?;
        if !root.is_mapping() {
            let problem = "the file holds no keys";
            return Err(BadInput::new(name, problem, "write `key: value` lines, as in the manual"));
        }
        Ok(Self { name, text, root, copies: Vec::new() })
    }

    pub fn get(&self, key: &Key) -> Option<&Value> {
        key.find(&self.root)
    }

    /// Puts `value` at `key`. Returns `None` if something on the way there is not a map.
    pub fn set(&mut self, key: &Key, value: Value) -> Option<()> {
        *key.make(&mut self.root)? = value;
        Some(())
    }

    /// Like [`Self::set`], with the value at `from`. Errors about the copy point at the original.
    pub fn copy(&mut self, from: &Key, to: &Key) -> Option<()> {
        self.copies.push((to.clone(), from.clone()));
        self.set(to, self.get(from)?.clone())
    }

    /// Reads the value at `key` as a `T`. Other types are never coerced to a string.
    pub fn read<T: DeserializeOwned>(&self, key: &Key) -> Result<T, BadInput> {
        let value = self.get(key).cloned().unwrap_or_default();
        serde_path_to_error::deserialize(value).map_err(|error| {
            let key = key.extended(error.path());
            explain::shape(self, key, &error.inner().to_string())
        })
    }

    /// Refuses any key of the map at `key` that is not `known`. It is for a map that several types
    /// read between them.
    pub fn refuse_unknown(&self, key: &Key, known: &[&str]) -> Result<(), BadInput> {
        let written =
            self.get(key).and_then(Value::as_mapping).into_iter().flat_map(|map| map.keys());
        match written.filter_map(Value::as_str).find(|name| !known.contains(name)) {
            Some(name) => Err(self.error(&key.child(name), "unknown key", suggest(name, known))),
            None => Ok(()),
        }
    }

    /// Refuses these keys of the Python Oloproof by name, since ignoring one could change a result.
    pub fn refuse_unsupported(&self, key: &Key, names: &[&str]) -> Result<(), BadInput> {
        match names.iter().find(|name| self.get(&key.child(name)).is_some()) {
            Some(name) => {
                let problem = format!("this version does not support `{name}`");
                Err(self.error(&key.child(name), problem, "remove the key"))
            }
            None => Ok(()),
        }
    }

    /// Describes where `key` is written, such as `oloproof.yaml:7: system.timeout_s`.
    pub fn place(&self, key: &Key) -> String {
        let key = self
            .copies
            .iter()
            .rev()
            .find_map(|(to, from)| key.moved(to, from))
            .unwrap_or(key.clone());
        match key.line_in(&self.text) {
            Some(line) => format!("{}:{line}: {key}", self.name),
            None => self.name.clone(),
        }
    }

    pub fn error(&self, key: &Key, problem: impl ToString, fix: impl ToString) -> BadInput {
        BadInput::new(self.place(key), problem, fix)
    }

    /// Refuses the value at `key` unless `holds`. `wanted` completes the advice "write ...".
    pub fn require(&self, key: &Key, holds: bool, wanted: &str) -> Result<(), BadInput> {
        if holds {
            return Ok(());
        }
        let written = serde_json::to_string(&self.get(key)).unwrap_or_default();
        Err(self.error(key, format!("{written} is not allowed here"), format!("write {wanted}")))
    }

    /// Converts the `seconds` written at `key` to a duration, refusing a value out of range.
    pub fn seconds(&self, key: &Key, seconds: f64) -> Result<Duration, BadInput> {
        let wanted = format!("seconds above 0, {LONGEST_WAIT_S} at most");
        self.require(key, seconds > 0.0 && seconds <= LONGEST_WAIT_S, &wanted)?;
        Ok(Duration::from_secs_f64(seconds))
    }

    pub fn require_version_one(&self, version: Option<u64>) -> Result<(), BadInput> {
        let holds = version.is_none_or(|version| version == 1);
        self.require(&Key::of("version"), holds, "`version: 1`, the only version of this format")
    }
}

/// Parses YAML text. Also returns the line of each item, if the file is a list.
pub fn parse_file(name: &str, text: &str) -> Result<(Value, Vec<u64>), BadInput> {
    let lines = outline::item_lines(text).map_err(|line| {
        BadInput::new(format!("{name}:{line}"), "this is nested too deep", explain::NEST_LESS)
    })?;
    Ok((parse(text).map_err(|error| explain::syntax(name, &error))?, lines))
}

fn parse(text: &str) -> serde_yaml::Result<Value> {
    budget::check(text)?;
    let mut root: Value = serde_yaml::from_str(text)?;
    root.apply_merge()?;
    Ok(root)
}
