//! The part of `oloproof.yaml` that describes one system or evaluator.

use serde::de::DeserializeOwned;

use super::{GuestConfig, Models, Target, TextSource};
use crate::evidence::BadInput;
use crate::files::{Document, Key, NamedPath};

/// One map of the project's file, handed to the kind of system or evaluator that it configures.
#[derive(Clone, Copy)]
pub struct Section<'a> {
    pub document: &'a Document,
    pub key: &'a Key,
    pub models: &'a Models,
}

impl Section<'_> {
    /// Reads the whole map as a `T`, ignoring the keys that `T` does not have.
    pub fn read<T: DeserializeOwned>(self) -> Result<T, BadInput> {
        self.document.read(self.key)
    }

    pub fn has(self, name: &str) -> bool {
        self.document.get(&self.key.child(name)).is_some()
    }

    pub fn optional<T: DeserializeOwned>(self, name: &str) -> Result<Option<T>, BadInput> {
        self.document.read(&self.key.child(name))
    }

    pub fn required<T: DeserializeOwned>(self, name: &str) -> Result<T, BadInput> {
        self.optional(name)?.ok_or_else(|| self.missing(name, "..."))
    }

    /// The error for a key that must be written. `example` is a value for it.
    pub fn missing(self, name: &str, example: &str) -> BadInput {
        let fix = format!("add `{name}: {example}`");
        self.document.error(self.key, format!("`{name}` is missing"), fix)
    }

    /// Refuses the value of `name` unless `holds`. `wanted` completes "write ...".
    pub fn require(self, name: &str, holds: bool, wanted: &str) -> Result<(), BadInput> {
        self.document.require(&self.key.child(name), holds, wanted)
    }

    pub fn error(self, name: &str, problem: impl ToString, fix: impl ToString) -> BadInput {
        self.document.error(&self.key.child(name), problem, fix)
    }

    /// Where the map is written, for errors.
    pub fn place(self) -> String {
        self.document.place(self.key)
    }
}

/// What systems and evaluators need beyond the project's file. Paths are resolved and consent is
/// asked from this list, in the same way for every kind.
#[derive(Clone, Default)]
pub struct Needs {
    pub guests: Vec<GuestConfig>,
    /// The programs that are run outside the sandbox.
    pub commands: Vec<NamedPath>,
    /// The origins that the host calls for them. A guest's own are in its grants.
    pub targets: Vec<Target>,
    /// Prompts, rubrics and schemas.
    pub texts: Vec<TextSource>,
    /// Tables, such as a file of recorded answers.
    pub data_files: Vec<NamedPath>,
}

impl Needs {
    pub fn add(&mut self, other: &Self) {
        self.guests.extend_from_slice(&other.guests);
        self.commands.extend_from_slice(&other.commands);
        self.targets.extend_from_slice(&other.targets);
        self.texts.extend_from_slice(&other.texts);
        self.data_files.extend_from_slice(&other.data_files);
    }
}
