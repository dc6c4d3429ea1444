//! The folder that holds the store.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::evidence::{BadInput, Shard};
use crate::files::RealPath;

const DEFAULT_NAME: &str = ".oloproof";
const DATABASE: &str = "evidence.db";
const LOCKS: &str = "locks";
pub(super) const ELSEWHERE: &str = "set OLOPROOF_HOME to a folder that you can write to";

#[derive(Clone)]
pub struct Folder {
    path: PathBuf,
    /// The folder of the project that the store belongs to.
    pub root: PathBuf,
}

/// A file lock. It is released when it is dropped or the process ends, however that happens.
pub struct Lock {
    _file: File,
    pub path: PathBuf,
}

impl Folder {
    /// The store folder of the project in `root`, or `OLOPROOF_HOME` if that is set.
    pub fn of(root: &Path) -> Result<Self> {
        if let Some(home) = std::env::var_os("OLOPROOF_HOME").filter(|home| !home.is_empty()) {
            return Ok(Self { path: home.into(), root: root.into() });
        }
        let folder = Self { path: root.join(DEFAULT_NAME), root: root.into() };
        folder.refuse_links()?;
        if folder.path.exists() && is_tracked(root) {
            return Err(BadInput::new(
                folder.database().display(),
                "git tracks this store, so it came with the project and its results cannot be trusted",
                "remove it with `git rm -r .oloproof`",
            )
            .into());
        }
        Ok(folder)
    }

    /// The folder of a shard's store, or this folder if there is no shard. Each shard has a store
    /// of its own, since machines cannot share one over a network.
    pub fn of_shard(self, shard: Option<Shard>) -> Result<Self> {
        let Some(Shard { index, count }) = shard else { return Ok(self) };
        self.create()?;
        let folder = Self { path: self.shards().join(format!("{index}-of-{count}")), ..self };
        folder.refuse_links().map(|()| folder)
    }

    pub fn shards(&self) -> PathBuf {
        self.path.join("shards")
    }

    /// Finds the folders of all the stores in and under `path`.
    pub fn all_under(path: &Path) -> Result<Vec<Self>, walkdir::Error> {
        let entries =
            WalkDir::new(path).sort_by_file_name().into_iter().collect::<Result<Vec<_>, _>>()?;
        let stores = entries
            .iter()
            .filter(|entry| entry.file_name() == DATABASE && entry.file_type().is_file());
        Ok(stores
            .map(|store| Self { path: store.path().with_file_name(""), root: path.into() })
            .collect())
    }

    /// Fails if the folder is a symbolic link or holds one. The store's answers are trusted, and it
    /// is written to, so it must be the user's own.
    fn refuse_links(&self) -> Result<()> {
        let inside = |folder: &Path| folder.read_dir().into_iter().flatten().flatten();
        let link = (inside(&self.path).chain(inside(&self.path.join(LOCKS))))
            .map(|entry| entry.path())
            .chain([self.path.clone()])
            .find(|path| path.is_symlink());
        let fix = "remove the link; to keep the store elsewhere, set OLOPROOF_HOME";
        link.map_or(Ok(()), |link| {
            Err(BadInput::new(link.display(), "the store must not be a link", fix).into())
        })
    }

    pub fn create(&self) -> Result<()> {
        let is_new = !self.path.exists();
        fs::create_dir_all(&self.path)
            .with_context(|| format!("cannot create {}; {ELSEWHERE}", self.path.display()))?;
        // A folder that the user made for OLOPROOF_HOME may hold files that git should see.
        if (is_new || self.path.ends_with(DEFAULT_NAME))
            && let Ok(mut file) = File::create_new(self.path.join(".gitignore"))
        {
            file.write_all(b"*\n")
                .with_context(|| format!("cannot write in {}", self.path.display()))?;
        }
        Ok(())
    }

    pub fn database(&self) -> PathBuf {
        self.path.join(DATABASE)
    }

    /// The path that `export` writes to by default.
    pub fn bundle(&self, id: &str) -> Result<PathBuf> {
        let bundles = self.path.join("bundles");
        fs::create_dir_all(&bundles)
            .with_context(|| format!("cannot create {}", bundles.display()))?;
        Ok(bundles.real_path()?.join(id.replace(':', "-")))
    }

    /// Takes the lock of this name, by calling `take` on its file.
    pub fn lock(&self, name: &str, take: fn(&File) -> io::Result<()>) -> Result<Lock> {
        let path = self.path.join(LOCKS).join(name);
        let file = fs::create_dir_all(self.path.join(LOCKS))
            .and_then(|()| File::options().read(true).append(true).create(true).open(&path))
            .and_then(|file| take(&file).map(|()| file))
            .with_context(|| format!("cannot lock {}; {ELSEWHERE}", path.display()))?;
        Ok(Lock { _file: file, path })
    }

    pub fn is_locked(&self, name: &str) -> bool {
        File::open(self.path.join(LOCKS).join(name))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

fn is_tracked(root: &Path) -> bool {
    let in_a_checkout = root.ancestors().any(|folder| folder.join(".git").exists());
    in_a_checkout
        && Command::new("git")
            // A repository's own settings could otherwise make git run a program. With that off,
            // listing is safe in a checkout of another owner too, which is usual in CI.
            .args(["-c", "core.fsmonitor=false", "-c", "safe.directory=*", "-C"])
            .arg(root)
            .args(["ls-files", "--", &format!(":(icase){DEFAULT_NAME}/*{DATABASE}*")])
            .stdin(Stdio::null())
            .output()
            .is_ok_and(|listing| !listing.stdout.is_empty())
}
