//! Writes the files that the user asks for, without overwriting unrelated ones.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::evidence::BadInput;
use crate::files::RealPath;

/// A path that has been checked as safe to write.
pub struct OutputFile(PathBuf);

impl OutputFile {
    /// Checks, before any work, that it can be written and that nothing would be lost. A file that
    /// starts with `signature` is an earlier one of its kind, and will be replaced.
    pub fn check(path: &Path, signature: &str) -> Result<Self, BadInput> {
        let refuse = |problem: &str, fix| Err(BadInput::new(path.display(), problem, fix));
        Self::refuse_way_out(path)?;
        if let Ok(existing) = path.symlink_metadata() {
            if !existing.is_file() {
                return refuse(
                    "this is not a regular file",
                    "name a file, not a folder, a link or a pipe",
                );
            }
            let mut start = Vec::new();
            let read = File::open(path)
                .and_then(|file| file.take(signature.len() as u64).read_to_end(&mut start));
            if read.is_err() || !(start.is_empty() || start == signature.as_bytes()) {
                return refuse(
                    "it exists, and is not an earlier file of this kind",
                    "name another, or remove it",
                );
            }
        }
        let file = Self(path.into());
        let has_name = path.file_name().is_some_and(|name| {
            path.as_os_str().as_encoded_bytes().ends_with(name.as_encoded_bytes())
        });
        match file.draft() {
            Ok(_) if has_name => Ok(file),
            Ok(_) => refuse("this names a folder", "name a file"),
            Err(error) => refuse(
                &format!("it cannot be written: {}", error.kind()),
                "name a file in a folder that exists, and that you may write to",
            ),
        }
    }

    /// Rejects a relative path that leaves the working folder through a link. An untrusted project
    /// may hold a link where a report is likely to go.
    pub fn refuse_way_out(path: &Path) -> Result<(), BadInput> {
        let here = Path::new(".").real_path().unwrap_or_default();
        let leaves = |above: &&Path| {
            above.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
                && above.real_path().is_ok_and(|real| !real.starts_with(&here))
        };
        match path.ancestors().filter(leaves).last() {
            Some(link) => Err(BadInput::new(
                link.display(),
                "this is a link that leads out of the working folder",
                "name the place that you mean by its own path",
            )),
            None => Ok(()),
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Writes the file atomically: it appears whole, or not at all.
    pub fn write(&self, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let write = || {
            let mut out = BufWriter::new(self.draft()?);
            contents(&mut out)?;
            out.into_inner().map_err(io::IntoInnerError::into_error)?.persist(&self.0)?;
            anyhow::Ok(())
        };
        write().with_context(|| format!("cannot write {}", self.0.display()))
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        tempfile::Builder::new()
            .make_in(self.0.with_file_name("."), |draft| File::create_new(draft))
    }
}
