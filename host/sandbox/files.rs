//! The files that a guest can see. They are copied to a folder named by their digest, so that
//! what the guest reads is what was hashed, and the project's own folder is never exposed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::error::BadInput;
use crate::evidence::{Digest, Hasher};
use crate::project::GrantedFile;
use crate::user_dirs;

pub struct FileSet {
    files: Vec<GrantedFile>,
    digest: Digest,
}

impl FileSet {
    pub fn read(files: &[GrantedFile]) -> Result<Self, BadInput> {
        Ok(Self { digest: digest_of(files, |file| file.host_path.clone())?, files: files.into() })
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The folder to show the guest. With no files there is none, which is safest.
    pub fn snapshot(&self) -> Result<Option<PathBuf>> {
        if self.files.is_empty() {
            return Ok(None);
        }
        let cache = user_dirs::cache("files")?;
        let folder = cache.join(self.digest.hex());
        if !self.is_in(&folder) {
            (self.copy_to(&cache, &folder)).with_context(|| {
                format!("cannot copy the system's files to {}", cache.display())
            })?;
        }
        Ok(Some(folder))
    }

    fn copy_to(&self, cache: &Path, folder: &Path) -> Result<()> {
        let draft = tempfile::tempdir_in(cache)?;
        for file in &self.files {
            let copy = draft.path().join(&file.guest_path);
            fs::create_dir_all(copy.parent().unwrap_or(draft.path()))?;
            io::copy(&mut File::open(&file.host_path)?, &mut File::create(copy)?)?;
        }
        ensure!(self.is_in(draft.path()), "one of them changed while it was being read");
        // What is in the way is another run's copy, just made, or else a damaged one.
        if fs::rename(&draft, folder).is_err() && !self.is_in(folder) {
            fs::remove_dir_all(folder)?;
            fs::rename(&draft, folder)?;
        }
        Ok(())
    }

    fn is_in(&self, folder: &Path) -> bool {
        digest_of(&self.files, |file| folder.join(&file.guest_path))
            .is_ok_and(|found| found == self.digest)
    }
}

fn digest_of(
    files: &[GrantedFile],
    path_of: impl Fn(&GrantedFile) -> PathBuf,
) -> Result<Digest, BadInput> {
    let mut all = Hasher::new("files/v1");
    for file in files {
        let (path, mut contents) = (path_of(file), Hasher::new("file/v1"));
        File::open(&path).and_then(|mut source| io::copy(&mut source, &mut contents)).map_err(
            |error| {
                BadInput::new(
                    path.display(),
                    format!("cannot be read: {error}"),
                    "check the file's permissions",
                )
            },
        )?;
        all.add_field(&file.guest_path);
        all.add(contents.finish().0);
    }
    Ok(all.finish())
}
