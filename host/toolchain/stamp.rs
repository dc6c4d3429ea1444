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
use crate::evidence::{Digest, Hasher, shortened};
use crate::files::{REPORT_SIGNATURES, RealPath, retirements_file};
use crate::project::{Code, Config};
use crate::sandbox::{ComponentFile, append_stamp};

/// A record, embedded in a component, of what it was built from.
#[derive(Serialize, Deserialize)]
pub(super) struct Stamp {
    /// Identifies the toolchain or target. If it changes, `build` builds again, though `run` does
    /// not count the component as stale.
    pub builder: String,
    source: Digest,
    /// A short digest of each source file, only so that a message can name one that has changed.
    #[serde(default)]
    files: BTreeMap<String, u32>,
    /// The digests of the build's other inputs in the project's repository, by path from the project's folder.
    dependencies: BTreeMap<String, Digest>,
    /// Whether the build read files outside that repository. Those paths are private, so they are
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
        let (digest, files) = read_sources(project, source)?;
        let mut stamp = Self {
            builder,
            source: digest,
            files,
            dependencies: BTreeMap::new(),
            reaches_outside: false,
            bundle,
        };
        let repository = project.repository();
        let inputs = inputs.iter().filter_map(|input| input.real_path().ok());
        for input in inputs.filter(|input| !input.starts_with(source)) {
            let mut above = project
                .root
                .ancestors()
                .enumerate()
                .take_while(|(_, it)| it.starts_with(repository));
            match above.find_map(|(ups, folder)| {
                Some("../".repeat(ups) + &with_slashes(input.strip_prefix(folder).ok()?))
            }) {
                Some(path) => {
                    stamp.dependencies.insert(path, read_sources(project, &input)?.0);
                }
                None => stamp.reaches_outside = true,
            }
        }
        append_stamp(&mut component, &serde_json::to_vec(&stamp)?);
        Ok(component)
    }

    /// Says what has changed since the build, among the sources and the other inputs in the repository.
    /// Returns `None` if nothing has.
    pub fn change(&self, project: &Config, source: &Path) -> Result<Option<String>> {
        let changed =
            |path: &str, how: &str| format!("`{}` {how} since it was built", shortened(path, 200));
        for (path, digest) in &self.dependencies {
            // These paths are untrusted, since the component may be a stranger's.
            match project.root.join(path).real_path() {
                Ok(real)
                    if real.starts_with(project.repository())
                        && read_sources(project, &real)?.0 == *digest => {}
                // The project has been copied out of its repository.
                _ if path.starts_with("../") && project.repository() == project.root => {}
                _ => return Ok(Some(changed(path, "has changed"))),
            }
        }
        let (digest, files) = read_sources(project, source)?;
        let differs = |path: &&String| files.get(*path) != self.files.get(*path);
        let path =
            files.keys().chain(self.files.keys()).find(differs).filter(|_| !self.files.is_empty());
        Ok((digest != self.source).then(|| match path {
            Some(path) if !self.files.contains_key(path) => {
                changed(path, "has been added to its sources")
            }
            Some(path) if !files.contains_key(path) => {
                changed(path, "has been removed from its sources")
            }
            Some(path) => changed(path, "has changed"),
            None => NOT_FROM_THESE.into(),
        }))
    }
}

const NOT_FROM_THESE: &str = "it was not built from its sources as they are now";

/// Fails unless the component's stamp matches its sources as they are now.
pub fn refuse_stale(project: &Config, source: &Path, component: &ComponentFile) -> Result<()> {
    let change = match Stamp::of(component) {
        Some(stamp) => stamp.change(project, source)?,
        None => Some(NOT_FROM_THESE.into()),
    };
    change.map_or(Ok(()), |change| {
        Err(component.named.error(format!("is stale: {change}"), "run `oloproof build`").into())
    })
}

/// Digests the source files in a folder, or one file. Also returns a short digest of each.
fn read_sources(project: &Config, source: &Path) -> Result<(Digest, BTreeMap<String, u32>)> {
    // The source folder may be the project's own, so leave out the components, the dataset and
    // the labels.
    let components = project.guests().filter_map(|guest| match &guest.code {
        Code::Component { file, .. } => Some(file),
        _ => None,
    });
    let paths = components
        .map(|named| project.root.join(&named.written))
        .chain([retirements_file(&project.root)]);
    let not_sources: Vec<PathBuf> = paths
        .filter_map(|path| path.real_path().ok())
        .chain(project.files_with_answers())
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

    let (mut digest, mut files) = (Hasher::new("source/v1"), BTreeMap::new());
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
        if REPORT_SIGNATURES.iter().any(|signature| contents.starts_with(signature.as_bytes())) {
            continue;
        }
        // A checkout on Windows has other separators and line ends, and is no less current.
        contents.retain(|&byte| byte != b'\r');
        let name = with_slashes(entry.relative_path());
        digest.add_field(&name);
        files.insert(name, crc32fast::hash(&contents));
        digest.add_field(contents);
    }
    Ok((digest.finish(), files))
}

fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace('\\', "/")
}
