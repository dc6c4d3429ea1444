//! Bringing a store to the current format, which is SQLite's `user_version`.
//!
//! `N.sql` turns format N - 1 into format N, and a new store runs them all. The script of a
//! released format never changes.

use std::fs::File;

use anyhow::{Result, ensure};
use rusqlite::{Connection, Transaction, TransactionBehavior};
use tracing::info;

use super::Folder;
use super::columns::Json;
use crate::evidence::RunStatus;

const SCRIPTS: [&str; 4] =
    [include_str!("1.sql"), include_str!("2.sql"), include_str!("3.sql"), include_str!("4.sql")];

/// Runs the scripts that the store lacks. They share one transaction, so a process that is killed
/// half way leaves the store as it was.
pub fn migrate(connection: &Connection, folder: &Folder) -> Result<()> {
    if format_of(connection)? == SCRIPTS.len() {
        return Ok(());
    }
    // SQLite does not wait for other connections when it changes the journal mode, so take a lock.
    let _turn = folder.lock("setup", File::lock)?;
    // This lets `clean` shrink the file without copying it. It has effect only on a new store.
    connection.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    // Read again, since another command may have been first.
    let format = format_of(&transaction)?;
    if format == SCRIPTS.len() {
        return Ok(());
    } else if format > 0 {
        refuse_live_runs(&transaction, folder)?;
        info!(from = format, to = SCRIPTS.len(), "migrating the store");
    }
    SCRIPTS[format..].iter().try_for_each(|script| transaction.execute_batch(script))?;
    transaction.pragma_update(None, "user_version", SCRIPTS.len() as u32)?;
    Ok(transaction.commit()?)
}

fn format_of(connection: &Connection) -> Result<usize> {
    let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        format as usize <= SCRIPTS.len(),
        "it has format {format}, from a newer oloproof; upgrade to read it"
    );
    Ok(format as usize)
}

/// Fails if a run is in progress, since an older release could not finish it in the new format.
fn refuse_live_runs(connection: &Connection, folder: &Folder) -> Result<()> {
    let mut query = connection.prepare("SELECT id FROM runs WHERE status = ?")?;
    for id in query.query_map([Json(RunStatus::Running)], |row| row.get::<_, String>(0))? {
        ensure!(
            !folder.is_locked(&id?),
            "an older oloproof is still running on it; try again when that run has ended"
        );
    }
    Ok(())
}
