//! The result store, and the only user of SQLite. The tables are in `migrations/`.

mod answer_table;
mod cleaning;
mod columns;
mod comparisons;
mod costs;
mod executions;
mod failure_groups;
mod folder;
mod inserts;
mod keys;
mod labels;
mod messages;
mod migrations;
mod model_calls;
mod observations;
mod reserve;
mod results;
mod runs;
mod shards;
mod suites;

use std::cell::RefCell;
use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};

pub use answer_table::{Answer, AnswerTable};
pub use comparisons::Comparison;
pub use costs::CallTotals;
pub use executions::{Counted, ExecutionId, Reuse, Runs};
pub use folder::Folder;
pub use labels::OldLabel;
pub use model_calls::CallCache;
pub use reserve::Reserve;
pub use results::{CaseResult, JudgeCall};
pub use runs::RunLock;
pub use suites::SuiteId;

const IN_USE: &str = "in-use";
/// How long to wait for another run's write. The longest write is the import of a large dataset.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// A connection to a project's database of runs and cached answers.
pub struct Store {
    /// Held by a process that adds runs. It comes first, to be dropped before the connection.
    reserve: Option<Reserve>,
    connection: Connection,
    folder: Folder,
    unindexed: RefCell<keys::Unindexed>,
    /// A lock shared by every process that adds runs, from before it stores a suite. `clean` needs
    /// it exclusively.
    _in_use: Option<folder::Lock>,
}

/// Writes that are committed together.
pub struct Batch<'a>(Transaction<'a>, &'a Store);

impl Store {
    /// Opens the store for adding runs, creating it if there is none.
    pub fn create(folder: &Folder) -> Result<Self> {
        folder.create()?;

        let _in_use = Some(folder.lock(IN_USE, File::lock_shared)?);
        let store =
            Self { _in_use, reserve: Reserve::take(folder), ..Self::connect(folder.clone())? };
        // The lock keeps rows from being removed, so only a bug could break a reference. Checking them
        // takes a tenth of a cached run.
        store.connection.pragma_update(None, "foreign_keys", cfg!(debug_assertions))?;
        // Room for the index of half a million keys.
        store.set_cache_mb(8).map(|()| store)
    }

    /// Opens the store, or returns `None` if there is none.
    pub fn open(folder: &Folder) -> Result<Option<Self>> {
        folder.database().exists().then(|| Self::connect(folder.clone())).transpose()
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    fn connect(folder: Folder) -> Result<Self> {
        let path = folder.database();
        let connection = Self::prepared_connection(&folder)
            .with_context(|| format!("cannot open the store {}", path.display()))?;
        Ok(Self { connection, folder, unindexed: RefCell::default(), reserve: None, _in_use: None })
    }

    fn prepared_connection(folder: &Folder) -> Result<Connection> {
        let flags = OpenFlags::default().difference(OpenFlags::SQLITE_OPEN_URI);
        let connection = Connection::open_with_flags(folder.database(), flags)?;
        connection.busy_timeout(LONGEST_WAIT)?;
        // A commit then survives the death of the process. A power cut may undo the last few.
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        migrations::migrate(&connection, folder)?;
        // A checkpoint then writes each page that many commits have changed only once.
        connection.pragma_update(None, "wal_autocheckpoint", 20_000)?;
        Ok(connection)
    }

    /// Enlarges the page cache, for a connection that writes much. One that scans is faster with a small
    /// cache, whose memory it uses again.
    fn set_cache_mb(&self, megabytes: i32) -> Result<()> {
        Ok(self.connection.pragma_update(None, "cache_size", -1000 * megabytes)?)
    }

    /// Runs `read` in one transaction, which takes the file's locks once and not for each query.
    pub fn reading<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let _snapshot = self.connection.unchecked_transaction()?;
        self.unindexed.borrow_mut().begin_transaction();
        read()
    }

    pub fn batch(&self) -> Result<Batch<'_>> {
        if self.has_too_many_unindexed() {
            self.index_keys()?;
        }
        self.begin_batch()
    }

    fn begin_batch(&self) -> Result<Batch<'_>> {
        self.unindexed.borrow_mut().begin_transaction();
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate);
        Ok(Batch(transaction.context(CANNOT_WRITE)?, self))
    }
}

const CANNOT_WRITE: &str = "cannot write to the store";

impl Batch<'_> {
    pub fn commit(self) -> Result<()> {
        self.0.commit().context(CANNOT_WRITE)?;
        self.1.unindexed.borrow_mut().note_commit();
        if let Store { reserve: Some(reserve), connection, .. } = self.1 {
            let mut size = connection.prepare_cached(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
            )?;
            reserve.cover(size.query_one([], |row| row.get::<_, i64>(0))? as u64);
        }
        Ok(())
    }
}

/// What to do about an error, if it came from the store.
pub fn advice(error: &anyhow::Error) -> Option<&'static str> {
    use rusqlite::ErrorCode::{CannotOpen, DatabaseBusy, DiskFull, ReadOnly, SystemIoFailure};
    let cause: &rusqlite::Error = error.chain().find_map(|cause| cause.downcast_ref())?;
    Some(match cause.sqlite_error_code() {
        Some(DiskFull | SystemIoFailure) => {
            "make room on the disk, as `oloproof clean` does, and run again; every case that was stored is kept"
        }
        Some(ReadOnly | CannotOpen) => folder::ELSEWHERE,
        Some(DatabaseBusy) => "wait for the other process that is writing to the store",
        _ => {
            "the store seems damaged, and nothing was deleted; move it aside to start anew, and salvage it with sqlite3's `.recover`"
        }
    })
}

/// An error on one line, with what to do about it if it came from the store.
pub fn explain(error: &anyhow::Error) -> String {
    format!("{error:#}{}", advice(error).map(|fix| format!("; {fix}")).unwrap_or_default())
}
