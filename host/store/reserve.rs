//! Room on the disk that a store sets aside, so that `clean` can work when the disk is full.

use std::fs::{self, File};
use std::path::PathBuf;

use super::Folder;

const NAME: &str = "reserve";
const STEP: u64 = 1 << 20;

/// An empty file that takes up room. A store works as well without it, so failures are ignored.
pub struct Reserve {
    file: File,
    /// The room for `clean` to work in.
    base: u64,
    database: PathBuf,
}

impl Reserve {
    pub fn take(folder: &Folder) -> Option<Self> {
        let stored = fs::metadata(folder.database()).map_or(0, |file| file.len());
        let path = folder.database().with_file_name(NAME);
        let reserve = Self {
            file: File::options().write(true).create(true).truncate(false).open(path).ok()?,
            base: (stored / 8).clamp(2 * STEP, 64 * STEP),
            database: folder.database(),
        };
        reserve.cover(0);
        Some(reserve)
    }

    /// Makes sure that the database's file can grow to `bytes`. Until it has, SQLite cannot empty its
    /// write-ahead log.
    pub fn cover(&self, bytes: u64) {
        let stored = fs::metadata(&self.database).map_or(0, |file| file.len());
        let wanted = self.base + bytes.saturating_sub(stored) / STEP * STEP;
        if self.file.metadata().is_ok_and(|file| file.len() < wanted) {
            #[cfg(any(target_os = "linux", target_os = "macos"))]
            let _ =
                rustix::fs::fallocate(&self.file, rustix::fs::FallocateFlags::empty(), 0, wanted);
            #[cfg(windows)]
            let _ = self.file.set_len(wanted);
        }
    }

    /// Gives the room back. The next run takes it again.
    pub fn release(folder: &Folder) {
        let _ = fs::remove_file(folder.database().with_file_name(NAME));
    }
}

impl Drop for Reserve {
    /// Makes room for the log, which is emptied when the store closes.
    fn drop(&mut self) {
        if self.file.metadata().is_ok_and(|file| file.len() > self.base) {
            let _ = self.file.set_len(self.base);
        }
    }
}
