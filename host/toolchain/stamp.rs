//! Tying a component to the sources that it was built from.
//!
//! `build` appends their digest as a custom section. File times would not do: a fresh clone has
//! them in any order.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::language::BuildOutput;
use crate::evidence::{Digest, Hasher};
use crate::project::{Code, Config};
use crate::sandbox::{ComponentFile, append_stamp};

/// A record, embedded in a component, of what it was built from.
#[derive(Serialize, Deserialize)]
pub(super) struct Stamp {
    /// Identifies the toolchain or target. If it changes, `build` builds again, though `run` does
    /// not count the component as stale.
    pub builder: String,
    source: Digest,
    /// The digests of the build's other inputs in the project, by path from the project's folder.
    dependencies: BTreeMap<String, Digest>,
    /// Whether the build read other files outside the project. Those paths are private, so they are
    /// not recorded, and `run` has no consent to read them. Only the toolchain can tell if they
    /// have changed.
    pub reaches_outside: bool,
    pub bundle: Option<Digest>,
}

impl Stamp {
    pub fn of(component: &ComponentFile) -> Option<Self> {
        serde_json::from_slice(component.stamp.as_deref()?).ok()
    }

    /// Returns the built component with a stamp of its current sources appended.
    pub fn apply(product: BuildOutput, project: &Config, source: &Path) -> Result<Vec<u8>> {
        let BuildOutput { mut component, builder, inputs, bundle } = product;
        let mut stamp = Self {
            builder,
            source: source_digest(project, source)?,
            dependencies: BTreeMap::new(),
            reaches_outside: false,
            bundle,
        };
        let inputs = inputs.iter().filter_map(|input| input.canonicalize().ok());
        for input in inputs.filter(|input| !input.starts_with(source)) {
            match input.strip_prefix(&project.root) {
                Ok(path) => {
                    stamp.dependencies.insert(with_slashes(path), source_digest(project, &input)?);
                }
                Err(_) => stamp.reaches_outside = true,
            }
        }
        append_stamp(&mut component, &serde_json::to_vec(&stamp)?);
        Ok(component)
    }

    /// Whether the sources, and the other inputs in the project, are unchanged since the build.
    pub fn is_current(&self, project: &Config, source: &Path) -> Result<bool> {
        for (path, digest) in &self.dependencies {
            // These paths are untrusted, since the component may be a stranger's.
            match project.root.join(path).canonicalize() {
                Ok(real)
                    if real.starts_with(&project.root)
                        && source_digest(project, &real)? == *digest => {}
                _ => return Ok(false),
            }
        }
        Ok(source_digest(project, source)? == self.source)
    }
}

/// Fails unless the component's stamp matches its sources as they are now.
pub fn refuse_stale(project: &Config, source: &Path, component: &ComponentFile) -> Result<()> {
    if Stamp::of(component).map(|stamp| stamp.is_current(project, source)).transpose()?
        == Some(true)
    {
        return Ok(());
    }
    let problem = "is stale: it was not built from its sources as they are now";
    Err(component.named.error(problem, "run `oloproof build`").into())
}

/// A digest of the source files in a folder, or of one file.
fn source_digest(project: &Config, source: &Path) -> Result<Digest> {
    // The source folder may be the project's own, so leave out the components and the dataset.
    let components = project.guests().filter_map(|guest| match &guest.code {
        Code::Component { file, .. } => Some(file),
        _ => None,
    });
    let not_sources: Vec<PathBuf> = (components.chain([&project.dataset]))
        .filter_map(|named| project.root.join(&named.written).canonicalize().ok())
        .collect();
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_projects_own = entry.path().parent() == Some(&project.root)
            && (name.ends_with(".yaml") || name == "dist");
        entry.depth() == 0
            || !(name.starts_with('.')
                || name.ends_with('~')
                || matches!(&*name, "node_modules" | "__pycache__")
                || (name == "target" && entry.path().with_file_name("Cargo.toml").exists())
                || is_projects_own
                || not_sources.iter().any(|path| path == entry.path()))
    };

    let mut digest = Hasher::new("source/v1");
    let entries = WalkDir::new(source).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(is_source) {
        let entry = entry?;
        let path = entry.path();
        // A link is not followed: it could lead outside the project.
        let contents = match entry.file_type() {
            kind if kind.is_file() => fs::read(path),
            kind if kind.is_symlink() => {
                path.read_link().map(|to| to.into_os_string().into_encoded_bytes())
            }
            _ => continue,
        };
        let mut contents = contents.with_context(|| format!("cannot read {}", path.display()))?;
        // A checkout on Windows has other separators and line ends, and is no less current.
        contents.retain(|&byte| byte != b'\r');
        digest.add_field(with_slashes(entry.relative_path()));
        digest.add_field(contents);
    }
    Ok(digest.finish())
}

fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace('\\', "/")
}
