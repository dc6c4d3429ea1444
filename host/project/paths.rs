//! Finding what a project's paths really lead to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::yaml::{Document, Key};
use crate::error::BadInput;

pub const CHECK_THE_PATH: &str = "check the path, which is relative to the project's folder";

/// The place of a path that the user typed. It is relative to the working folder, and needs no
/// consent.
pub const COMMAND_LINE: &str = "the command line";

/// A path as a project file gives it.
#[derive(Clone)]
pub struct NamedPath {
    pub written: String,
    /// Where it is written, for errors.
    pub place: String,
}

impl NamedPath {
    pub(super) fn new(document: &Document, key: &Key, written: String) -> Result<Self, BadInput> {
        document.require(key, !written.trim().is_empty(), "a path")?;
        let place = document.place(key);
        Ok(Self { written, place })
    }

    pub(super) fn list(
        document: &Document,
        list: &Key,
        written: &[String],
    ) -> Result<Vec<Self>, BadInput> {
        (written.iter().enumerate())
            .map(|(index, path)| Self::new(document, &list.item(index), path.clone()))
            .collect()
    }

    /// `problem` follows the path.
    pub fn error(&self, problem: impl AsRef<str>, fix: impl ToString) -> BadInput {
        BadInput::new(&self.place, format!("`{}` {}", self.written, problem.as_ref()), fix)
    }
}

/// The project's folder: the one that holds the configuration file, with links resolved.
pub fn folder_of(config: &Path) -> Result<PathBuf, BadInput> {
    config.with_file_name(".").canonicalize().map_err(|error| {
        let problem = format!("cannot open its folder: {error}");
        BadInput::new(config.display(), problem, "check the path given to --config")
    })
}

/// Resolves links, and notes each path that ends up outside the project.
pub struct Resolver<'a> {
    pub root: &'a Path,
    /// With the place that names each.
    outside: BTreeMap<PathBuf, String>,
}

impl<'a> Resolver<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, outside: BTreeMap::new() }
    }

    pub fn file(&mut self, named: &NamedPath, fix: &str) -> Result<PathBuf, BadInput> {
        let (base, fix) = match named.place.as_str() {
            COMMAND_LINE => (Path::new(""), "check the path"),
            _ => (self.root, fix),
        };
        let real = (base.join(&named.written).canonicalize())
            .map_err(|error| named.error(format!("cannot be opened: {error}"), fix))?;
        if !real.is_file() {
            return Err(named.error("is not a regular file", "name a file, not a folder or a pipe"));
        }
        self.note(&real, named);
        Ok(real)
    }

    pub fn folder(&mut self, named: &NamedPath) -> Result<PathBuf, BadInput> {
        let real = (self.root.join(&named.written).canonicalize())
            .map_err(|error| named.error(format!("cannot be opened: {error}"), CHECK_THE_PATH))?;
        if !real.is_dir() {
            return Err(named.error("is not a folder", "name a folder"));
        }
        self.note(&real, named);
        Ok(real)
    }

    pub fn note(&mut self, real: &Path, named: &NamedPath) {
        if !real.starts_with(self.root) && named.place != COMMAND_LINE {
            self.outside.insert(real.into(), named.place.clone());
        }
    }

    pub fn into_outside(self) -> BTreeMap<PathBuf, String> {
        self.outside
    }
}
