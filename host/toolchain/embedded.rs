//! The files of this repository that are embedded in the binary. `build.rs` lists them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::evidence::{Digest, Hasher};

static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub const CONTRACT: &str = include_str!("../../wit/eval.wit");

/// Returns the embedded files under `folder`, with their paths relative to it.
pub fn under(folder: &str) -> impl Iterator<Item = (&'static str, &'static [u8])> {
    (FILES.iter()).filter_map(move |(path, bytes)| {
        Some((path.strip_prefix(folder)?.strip_prefix('/')?, *bytes))
    })
}

pub fn unpack(folder: &str, destination: &Path) -> Result<()> {
    under(folder).try_for_each(|(path, bytes)| write(&destination.join(path), bytes))
}

/// Writes a file, creating its parent folders.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    (path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, bytes)))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// A digest of the embedded files in `folders`, and of `tool`, the name or version of their
/// builder.
pub fn digest(tool: &str, folders: &[&str]) -> Digest {
    let mut digest = Hasher::new("embedded/v1");
    digest.add_field(tool);
    for (path, bytes) in folders.iter().flat_map(|folder| under(folder)) {
        digest.add_field(path);
        digest.add_field(bytes);
    }
    digest.finish()
}
