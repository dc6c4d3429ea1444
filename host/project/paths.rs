//! Resolves a project's paths, and notes those that lead outside its folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::evidence::BadInput;
use crate::files::{CHECK_THE_PATH, COMMAND_LINE, NamedPath, RealPath};

/// The project's folder: the one that holds the configuration file, with links resolved.
pub fn folder_of(config: &Path) -> Result<PathBuf, BadInput> {
    config.with_file_name(".").real_path().map_err(|error| {
        let problem = format!("cannot open its folder: {error}");
        BadInput::new(config.display(), problem, "check the path given to --config")
    })
}

/// Resolves links, and notes each path that ends up outside the project.
pub struct Resolver<'a> {
    pub root: &'a Path,
    /// The paths outside the project, each with the place that names it.
    outside: BTreeMap<PathBuf, String>,
}

impl<'a> Resolver<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self { root, outside: BTreeMap::new() }
    }

    /// Resolves a regular file. A path from the command line is relative to the working folder.
    pub fn file(&mut self, named: &NamedPath, fix: &str) -> Result<PathBuf, BadInput> {
        let (base, fix) = match named.place.as_str() {
            COMMAND_LINE => (Path::new(""), "check the path"),
            _ => (self.root, fix),
        };
        let real = (base.join(&named.written).real_path())
            .map_err(|error| named.error(format!("cannot be opened: {error}"), fix))?;
        if !real.is_file() {
            return Err(named.error("is not a regular file", "name a file, not a folder or a pipe"));
        }
        self.note(&real, named);
        Ok(real)
    }

    pub fn folder(&mut self, named: &NamedPath) -> Result<PathBuf, BadInput> {
        let real = (self.root.join(&named.written).real_path())
            .map_err(|error| named.error(format!("cannot be opened: {error}"), CHECK_THE_PATH))?;
        if !real.is_dir() {
            return Err(named.error("is not a folder", "name a folder"));
        }
        self.note(&real, named);
        Ok(real)
    }

    /// Records that `real` needs consent, if the project names it and it is outside the project.
    pub fn note(&mut self, real: &Path, named: &NamedPath) {
        if !real.starts_with(self.root) && named.place != COMMAND_LINE {
            self.outside.insert(real.into(), named.place.clone());
        }
    }

    pub fn into_outside(self) -> BTreeMap<PathBuf, String> {
        self.outside
    }
}
