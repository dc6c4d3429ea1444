//! Tying a component to the sources that it was built from.
//!
//! `build` appends their digest as a custom section. File times would not do: a fresh clone has
//! them in any order.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use walkdir::{DirEntry, WalkDir};

use crate::evidence::{Digest, Hasher};
use crate::project::Config;

const SECTION_NAME: &str = "oloproof-source";

pub fn stamp(component: &mut Vec<u8>, config: &Config, source: &Path) -> Result<()> {
    component.extend(section(source_digest(config, source)?));
    Ok(())
}

pub fn refuse_stale(config: &Config, source: &Path, component: &[u8]) -> Result<()> {
    if component.ends_with(&section(source_digest(config, source)?)) {
        return Ok(());
    }
    let problem = "is stale: it was not built from what the `source` folder holds now";
    Err(config.system.component.error(problem, "run `oloproof build`").into())
}

/// Section id 0, then the size and the name's length, each short enough for one byte of LEB128.
fn section(digest: Digest) -> Vec<u8> {
    let size = 1 + SECTION_NAME.len() + digest.0.len();
    [&[0, size as u8, SECTION_NAME.len() as u8], SECTION_NAME.as_bytes(), &digest.0].concat()
}

fn source_digest(config: &Config, source: &Path) -> Result<Digest> {
    // The source folder may be the project's own.
    let not_sources = [&config.system.component, &config.dataset.path]
        .map(|named| config.root.join(&named.written).canonicalize().ok());
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_project_file =
            entry.path().parent() == Some(&config.root) && name.ends_with(".yaml");
        !(name.starts_with('.')
            || name.ends_with('~')
            || (name == "target" && entry.path().with_file_name("Cargo.toml").exists())
            || is_project_file
            || not_sources.iter().flatten().any(|path| path == entry.path()))
    };

    let mut digest = Hasher::new("source/v1");
    let entries = WalkDir::new(source).min_depth(1).sort_by_file_name().into_iter();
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
        digest.add_field(entry.relative_path().to_string_lossy().replace('\\', "/"));
        digest.add_field(contents);
    }
    Ok(digest.finish())
}
