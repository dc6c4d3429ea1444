//! Folders that belong to the user, and that no project can choose.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use etcetera::{BaseStrategy, choose_base_strategy};

/// Returns the user's cache folder of this name, creating it if needed. It is for files that can be
/// made again.
pub fn cache(name: &str) -> Result<PathBuf> {
    use_of_caches()?;
    create(choose_base_strategy()?.cache_dir(), name)
}

/// Takes a shared lock on the caches, held from their first use until the process ends. A guest
/// whose files were removed while it ran could give a wrong answer.
fn use_of_caches() -> Result<&'static File> {
    static LOCK: OnceLock<File> = OnceLock::new();
    if let Some(lock) = LOCK.get() {
        return Ok(lock);
    }
    let path = create(choose_base_strategy()?.cache_dir(), "locks")?.join("in-use");
    // NFS gives an exclusive lock only on a file that is open for writing. A read-only cache has no need of one.
    let lock = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(&path)
        .or_else(|_| File::open(&path))
        .and_then(|file| file.lock_shared().map(|()| file))
        .with_context(|| format!("cannot lock {}", path.display()))?;
    Ok(LOCK.get_or_init(|| lock))
}

/// Locks all other processes out of the caches until this one ends. Fails if one is using them.
pub fn have_caches_alone() -> Result<()> {
    let lock = use_of_caches()?;
    lock.unlock()?;
    lock.try_lock().ok().context(
        "another oloproof is using the caches, so nothing was removed; clean when it has ended",
    )
}

/// Returns the user's data folder of this name, creating it if needed. It is for the user's
/// decisions.
pub fn data(name: &str) -> Result<PathBuf> {
    create(choose_base_strategy()?.data_dir(), name)
}

/// Waits until no other process is making `path`, which is named by a digest, and takes the lock
/// for it. The lock is held until the returned file is dropped.
pub async fn lock(path: &Path) -> Result<File> {
    let path = cache("locks")?.join(path.file_name().context("it has no name")?);
    tokio::task::spawn_blocking(move || {
        (File::create(&path).and_then(|file| file.lock().map(|()| file)))
            .with_context(|| format!("cannot lock {}", path.display()))
    })
    .await?
}

/// Writes a file atomically, by renaming, so that nobody ever reads half of it.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir_all(folder)?;
        let mut draft =
            tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?;
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file with a checksum at its end. Damage to compiled code could otherwise change answers
/// unnoticed.
pub fn write_sealed(path: &Path, mut bytes: Vec<u8>) -> Result<()> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    write_whole(path, &bytes)
}

/// The CRC-32 of any bytes that are followed by their own CRC-32.
const SEALED: u32 = 0x2144_df1c;

/// Verifies the checksum that [`write_sealed`] added, without holding the file in memory.
pub fn check_seal(path: &Path) -> Result<()> {
    let mut file = BufReader::with_capacity(256 << 10, File::open(path)?);
    let mut checksum = crc32fast::Hasher::new();
    while let part @ [_, ..] = file.fill_buf()? {
        let length = part.len();
        checksum.update(part);
        file.consume(length);
    }
    ensure!(checksum.finalize() == SEALED, "{} is damaged", path.display());
    Ok(())
}

/// Reads a file that [`write_sealed`] wrote, and verifies and removes its checksum.
pub fn read_sealed(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = fs::read(path)?;
    ensure!(crc32fast::hash(&bytes) == SEALED, "{} is damaged", path.display());
    bytes.truncate(bytes.len().saturating_sub(size_of::<u32>()));
    Ok(bytes)
}

fn create(base: PathBuf, name: &str) -> Result<PathBuf> {
    let folder = base.join("oloproof").join(name);
    let mut builder = DirBuilder::new();
    // Only the user may enter these folders: they hold native code and copies of project files.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder).with_context(|| {
        format!(
            "cannot create {}; point XDG_CACHE_HOME and XDG_DATA_HOME at folders you can write to",
            folder.display()
        )
    })?;
    Ok(folder)
}
