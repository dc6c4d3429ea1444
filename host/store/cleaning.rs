//! Removing old runs.

use std::collections::HashSet;
use std::fs;

use anyhow::{Context, Result};
use rusqlite::ErrorCode;

use super::columns::Json;
use super::{CANNOT_WRITE, IN_USE, Store};
use crate::evidence::Run;

/// Removes the runs themselves. A suite that is left over must not be found again, since its cases
/// are about to go.
const REMOVAL: &str = "
    DELETE FROM comparisons WHERE candidate IN (SELECT id FROM runs WHERE number IN going)
                               OR baseline IN (SELECT id FROM runs WHERE number IN going);
    DELETE FROM messages WHERE run IN going;
    DELETE FROM runs WHERE number IN going;
    UPDATE suites SET rows_digest = randomblob(32) WHERE number NOT IN (SELECT suite FROM runs);
    DROP TABLE going;";
const OF_NO_RUN: &str = "run NOT IN (SELECT number FROM runs)";
const UNUSED_EXECUTION: &str = "run NOT IN (SELECT number FROM runs)
    AND number NOT IN (SELECT execution FROM results)
    AND number NOT IN (SELECT call FROM judgments WHERE call IS NOT NULL)
    AND number NOT IN (SELECT execution FROM labels)";
const EMPTY_THE_LOG: &str = "PRAGMA wal_checkpoint(TRUNCATE);";

impl Store {
    /// Lists the runs that may be removed, newest first. That is all but the `newest` most recent,
    /// the newest complete run of a whole suite (unless `newest` is 0), those that labels or sheets
    /// need, and the baselines of the runs that are kept.
    pub fn old_runs(&self, newest: usize) -> Result<Vec<Run>> {
        // Of the runs that judged a labelled answer in one way, the last is enough.
        let mut query = self.connection.prepare(
            "SELECT DISTINCT max(run) FROM results JOIN labels USING (execution) JOIN runs ON number = run
             GROUP BY execution, labels.case_id, manifest -> 'criteria', suite
             UNION SELECT run FROM sheets",
        )?;
        let labelled: HashSet<i64> =
            query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let (mut baselines, mut old) = (HashSet::new(), Vec::new());
        let mut wants_a_whole_run = newest > 0;
        for (age, run) in self.runs()?.into_iter().enumerate() {
            let is_whole = run.is_whole() && !run.manifest.is_baseline;
            let is_newest_whole = is_whole && std::mem::take(&mut wants_a_whole_run);
            if age < newest
                || is_newest_whole
                || labelled.contains(&run.number)
                || baselines.contains(&run.id)
            {
                baselines.extend(run.manifest.baseline);
            } else {
                old.push(run);
            }
        }
        Ok(old)
    }

    /// Removes those of `runs` that are still old, with the answers and the cases that no other run
    /// uses.
    pub fn remove_runs(&self, runs: &[Run], newest: usize) -> Result<()> {
        let _alone = self
            .folder
            .lock(IN_USE, |file| Ok(file.try_lock()?))
            .ok()
            .context("a run is in progress, so nothing was removed; clean when it has ended")?;
        let mut going: Vec<i64> = self.old_runs(newest)?.iter().map(|run| run.number).collect();
        going.retain(|number| runs.iter().any(|run| run.number == *number));
        // No index leads back from a call to its results, so the checks would take quadratic time.
        self.set_cache_mb(32)?;
        self.connection.pragma_update(None, "foreign_keys", false)?;
        let batch = self.batch()?;
        batch
            .0
            .execute("CREATE TEMP TABLE going AS SELECT value FROM json_each(?)", [Json(going)])?;
        batch.0.execute_batch(REMOVAL).context(CANNOT_WRITE)?;
        batch.commit()?;
        self.remove_leftovers().context(CANNOT_WRITE)?;
        self.shrink()
    }

    /// Removes the rows that no run uses. The store is sound after each statement.
    fn remove_leftovers(&self) -> Result<()> {
        let leftovers = [
            ("judgments", "run, position, replicate, criterion", OF_NO_RUN.into()),
            ("results", "run, position, replicate", OF_NO_RUN.into()),
            (
                "transcripts",
                "execution, position",
                format!("execution IN (SELECT number FROM executions WHERE {UNUSED_EXECUTION})"),
            ),
            ("executions", "number", UNUSED_EXECUTION.into()),
            (
                "execution_keys",
                "start, execution",
                "execution NOT IN (SELECT number FROM executions)".into(),
            ),
            (
                "model_calls",
                "rowid",
                format!("{OF_NO_RUN} AND id NOT IN (SELECT model_call FROM transcripts)"),
            ),
            ("cases", "rowid", "suite NOT IN (SELECT suite FROM runs)".into()),
            ("suites", "number", "number NOT IN (SELECT suite FROM runs)".into()),
        ];
        for (table, key, condition) in leftovers {
            match self.connection.execute(&format!("DELETE FROM {table} WHERE {condition}"), []) {
            Err(error) if is_disk_full(&error) => self.remove_in_steps(&format!(
                "DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE {condition} LIMIT ?)"
            ))?,
            outcome => drop(outcome?),
        }
            self.connection.execute_batch(EMPTY_THE_LOG)?;
        }
        Ok(())
    }

    /// Repeats a deletion, with as many rows at a time as the disk has room to log.
    fn remove_in_steps(&self, deletion: &str) -> Result<()> {
        let mut rows = 4096_u32;
        loop {
            self.connection.execute_batch(EMPTY_THE_LOG)?;
            match self.connection.execute(deletion, [rows]) {
                Ok(0) => return Ok(()),
                Err(error) if is_disk_full(&error) && rows > 1 => rows /= 4,
                outcome => {
                    outcome?;
                    self.shrink_in_place()?;
                    rows = rows.saturating_mul(2);
                }
            }
        }
    }

    /// Gives the free space in the store's file back to the disk.
    fn shrink(&self) -> Result<()> {
        // This copies the store. The copy of one from format 1 can be shrunk in place next time.
        let copy = format!("PRAGMA auto_vacuum = INCREMENTAL; VACUUM; {EMPTY_THE_LOG}");
        match self.connection.execute_batch(&copy) {
            Err(error) if is_disk_full(&error) => self.shrink_in_place(),
            outcome => Ok(outcome?),
        }
        .context("the runs are removed, but the store could not be made smaller")
    }

    /// Shrinks the file in steps, each of which needs little more room than the earlier ones freed.
    fn shrink_in_place(&self) -> Result<()> {
        self.connection.execute_batch(EMPTY_THE_LOG)?;
        let mut pages = 16;
        while let moved @ 1.. = self
            .connection
            .prepare(&format!("PRAGMA incremental_vacuum({pages})"))?
            .query_map([], |_| Ok(()))?
            .try_fold(0, |count, page| page.map(|()| count + 1))?
        {
            self.connection.execute_batch(EMPTY_THE_LOG)?;
            pages += moved / 4;
        }
        Ok(())
    }

    /// The size of the database file, or 0 if it cannot be read.
    pub fn bytes(&self) -> u64 {
        fs::metadata(self.folder.database()).map_or(0, |file| file.len())
    }
}

fn is_disk_full(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
}
