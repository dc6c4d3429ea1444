//! The files that a guest can see. They are copied to a folder named by their digest, so that
//! what the guest reads is what was hashed, and the project's own folder is never exposed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::evidence::{BadInput, Digest, Hasher};
use crate::files::{digest_of_contents, digest_of_file};
use crate::platform::user_dirs;
use crate::project::GrantedFile;

/// A set of files, keyed by guest path. Adding a path again replaces its file.
#[derive(Clone, Default)]
pub struct FileSet(BTreeMap<String, (Contents, Digest)>);

#[derive(Clone)]
enum Contents {
    OnDisk(PathBuf),
    InMemory(Arc<[u8]>),
}

impl FileSet {
    pub fn add_from_disk(&mut self, file: &GrantedFile) -> Result<(), BadInput> {
        let digest = digest_of_file(&file.host_path).map_err(|error| file.unreadable(&error))?;
        self.0.insert(file.guest_path.clone(), (Contents::OnDisk(file.host_path.clone()), digest));
        Ok(())
    }

    pub fn add(&mut self, guest_path: &str, bytes: &[u8]) {
        let digest = digest_of_contents(bytes).expect("reading from memory cannot fail");
        self.0.insert(guest_path.into(), (Contents::InMemory(bytes.into()), digest));
    }

    pub fn add_all(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    /// Returns the contents of a file that was added as bytes, or `None` for any other path.
    pub fn contents(&self, path: &str) -> Option<&[u8]> {
        match self.0.get(path)? {
            (Contents::InMemory(bytes), _) => Some(bytes),
            (Contents::OnDisk(_), _) => None,
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Calls `visit` with the path and the contents of each file.
    pub fn visit(&self, mut visit: impl FnMut(&str, &[u8])) -> Result<()> {
        for (path, (contents, _)) in &self.0 {
            match contents {
                Contents::InMemory(bytes) => visit(path, bytes),
                Contents::OnDisk(file) => {
                    let context = || format!("cannot read {}", file.display());
                    visit(path, &fs::read(file).with_context(context)?);
                }
            }
        }
        Ok(())
    }

    pub fn digest(&self) -> Digest {
        let mut all = Hasher::new("files/v1");
        for (path, (_, digest)) in &self.0 {
            all.add_field(path);
            all.add(digest.0);
        }
        all.finish()
    }

    /// Copies the files to the cache if need be, and returns the folder to show the guest. With no
    /// files it returns `None`, since no folder is safest.
    pub fn snapshot(&self) -> Result<Option<PathBuf>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let cache = user_dirs::cache("files")?;
        let folder = cache.join(self.digest().hex());
        if !self.is_in(&folder) {
            (self.copy_to(&cache, &folder))
                .with_context(|| format!("cannot copy a guest's files to {}", cache.display()))?;
        }
        Ok(Some(folder))
    }

    fn copy_to(&self, cache: &Path, folder: &Path) -> Result<()> {
        let draft = tempfile::tempdir_in(cache)?;
        for (path, (contents, digest)) in &self.0 {
            let copy = draft.path().join(path);
            fs::create_dir_all(copy.parent().unwrap_or(draft.path()))?;
            match contents {
                Contents::InMemory(bytes) => fs::write(copy, bytes)?,
                Contents::OnDisk(file) => {
                    io::copy(&mut File::open(file)?, &mut File::create(&copy)?)?;
                    ensure!(
                        digest_of_file(&copy)? == *digest,
                        "{path} changed while it was being read"
                    );
                }
            }
        }
        // If the folder exists, it is another run's copy, just made, or else a damaged one.
        if fs::rename(&draft, folder).is_err() && !self.is_in(folder) {
            fs::remove_dir_all(folder)?;
            fs::rename(&draft, folder)?;
        }
        Ok(())
    }

    fn is_in(&self, folder: &Path) -> bool {
        (self.0.iter()).all(|(path, (_, digest))| {
            digest_of_file(&folder.join(path)).is_ok_and(|found| found == *digest)
        })
    }
}
