//! Reading and writing the files in a project's `labels` folder.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Dataset, Row, jsonl};
use crate::evidence::{BadInput, Digest, Label, LabelledAnswer, Retirement};
use crate::files::{LABELS, NamedPath, RealPath, labels_file, retirements_file};

/// The `labels` folder of the project whose own folder this holds.
#[derive(Clone, Copy)]
pub struct LabelFiles<'a>(pub &'a Path);

impl LabelFiles<'_> {
    /// The labels of a criterion, in the order of its file.
    pub fn labels(self, criterion: &str) -> Result<Vec<Label>, BadInput> {
        self.read(labels_file(self.0, criterion))
    }

    /// Adds labels to a criterion's file. `merge` is given those that it has, and returns all.
    pub fn update(
        self,
        criterion: &str,
        merge: impl FnOnce(Vec<Label>) -> Vec<Label>,
    ) -> Result<()> {
        let answers = LabelledAnswer::group(merge(self.labels(criterion)?));
        self.write(labels_file(self.0, criterion), answers.iter().flat_map(|it| &it.labels))
    }

    pub fn retirements(self) -> Result<Vec<Retirement>, BadInput> {
        self.read(retirements_file(self.0))
    }

    /// Records the retirement of a version of a judge or, with `None`, takes it back.
    pub fn set_retirement(self, version: Digest, retirement: Option<Retirement>) -> Result<()> {
        let (earlier, others): (Vec<_>, Vec<_>) =
            self.retirements()?.into_iter().partition(|it| it.version == version);
        if earlier.is_empty() && retirement.is_none() {
            return Ok(());
        }
        self.write(retirements_file(self.0), others.into_iter().chain(retirement))
    }

    /// The path of a criterion's file, from the project's folder.
    pub fn name_of(criterion: &str) -> String {
        labels_file(Path::new(""), criterion).display().to_string()
    }

    fn read<T: DeserializeOwned>(self, path: PathBuf) -> Result<Vec<T>, BadInput> {
        let written = self.checked(&path)?;
        if !path.exists() {
            return Ok(Vec::new());
        }
        let file = Dataset::unmapped(path, NamedPath { place: written.clone(), written });
        let read = |Row { line, fields }| {
            serde_path_to_error::deserialize(Value::Object(fields))
                .map_err(|error| file.error(line, error, "correct the row, or remove it"))
        };
        file.rows()?.map(|row| read(row?)).collect()
    }

    fn write<T: Serialize>(self, path: PathBuf, rows: impl Iterator<Item = T>) -> Result<()> {
        self.checked(&path)?;
        jsonl::write(&path, rows)
    }

    /// Returns a file's path from the project's folder. It refuses a link that leads out of the
    /// project, by which a stranger's project could read or replace the user's own files.
    fn checked(self, path: &Path) -> Result<String, BadInput> {
        let name = path.strip_prefix(self.0).unwrap_or(path).display().to_string();
        let leaves = |path: &Path| path.real_path().is_ok_and(|real| !real.starts_with(self.0));
        if leaves(path) || leaves(&self.0.join(LABELS)) {
            return Err(BadInput::new(name, "a link leads it out of the project", "copy it in"));
        } else if path.exists() && !path.is_file() {
            return Err(BadInput::new(name, "it is not a regular file", "move it away"));
        }
        Ok(name)
    }
}
