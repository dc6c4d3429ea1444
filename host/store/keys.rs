//! The index from cache keys to executions.
//!
//! Keys are random, so an index that every commit updated would cost a page of the file for each
//! execution. They enter the table `execution_keys` in sorted batches instead. A process reads the keys
//! of later executions into memory, so it loses none if another process is killed.

use std::cell::RefMut;
use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::{Batch, CANNOT_WRITE, ExecutionId, Store};

/// So many keys take about 12 MB of memory. Unit tests reach it with a few executions.
const MOST_UNINDEXED: usize = if cfg!(test) { 3 } else { 400_000 };

/// The keys that `execution_keys` may lack.
#[derive(Default)]
pub(super) struct Unindexed {
    /// The start of each key, with its execution's number.
    keys: BTreeSet<(i64, i64)>,
    /// The newest committed execution that is known.
    newest: i64,
    /// The newest execution of the present transaction, or `None` until it has read the file's keys.
    newest_here: Option<i64>,
}

impl Unindexed {
    pub(super) fn begin_transaction(&mut self) {
        self.newest_here = None;
    }

    pub(super) fn note_commit(&mut self) {
        self.newest = self.newest_here.unwrap_or(self.newest);
    }

    fn add(&mut self, key: &[u8], number: i64) {
        self.keys.extend(start_of(key).map(|start| (start, number)));
    }
}

/// A key's first six bytes, as a number. An outdated key is empty, and has none.
fn start_of(key: &[u8]) -> Option<i64> {
    Some(i64::from_be_bytes(*key.first_chunk()?) >> 16)
}

impl Store {
    /// The numbers of the executions that may have this key, newest first. The caller compares whole keys.
    pub(super) fn executions_under(&self, key: &[u8]) -> Result<Vec<i64>> {
        let Some(start) = start_of(key) else { return Ok(Vec::new()) };
        let same = (start, 0)..=(start, i64::MAX);
        let mut numbers = Vec::from_iter(self.unindexed()?.keys.range(same).map(|(_, it)| *it));
        let mut query = self
            .connection
            .prepare_cached("SELECT execution FROM execution_keys WHERE start = ?")?;
        for number in query.query_map([start], |row| row.get(0))? {
            numbers.push(number?);
        }
        numbers.sort_unstable_by(|a, b| b.cmp(a));
        Ok(numbers)
    }

    /// Indexes every key, so that later commands need read none into memory.
    pub(super) fn index_keys(&self) -> Result<()> {
        let batch = self.begin_batch()?;
        let keys = Vec::from_iter(self.unindexed()?.keys.iter().copied());
        if keys.is_empty() {
            return Ok(());
        }
        let newest =
            "UPDATE key_coverage SET newest = (SELECT coalesce(max(number), 0) FROM executions)";
        (batch.insert_all("execution_keys", 2, &keys, |(start, number), bind| {
            bind(&[start, number])
        }))
        .and_then(|()| Ok(batch.0.execute(newest, [])?))
        .context(CANNOT_WRITE)?;
        batch.commit()?;
        self.unindexed.borrow_mut().keys.clear();
        Ok(())
    }

    pub(super) fn has_too_many_unindexed(&self) -> bool {
        self.unindexed.borrow().keys.len() >= MOST_UNINDEXED
    }

    /// Reads the keys that other processes have added.
    fn unindexed(&self) -> Result<RefMut<'_, Unindexed>> {
        let mut known = self.unindexed.borrow_mut();
        if known.newest_here.is_none() || self.connection.is_autocommit() {
            let mut query = self.connection.prepare_cached(
                "SELECT key, number FROM executions WHERE number > max(?, (SELECT newest FROM key_coverage))",
            )?;
            let mut rows = query.query([known.newest])?;
            while let Some(row) = rows.next()? {
                let number = row.get(1)?;
                known.add(row.get_ref(0)?.as_blob()?, number);
                known.newest = known.newest.max(number);
            }
            known.newest_here = Some(known.newest);
        }
        Ok(known)
    }
}

impl Batch<'_> {
    /// Runs `insert`, which adds an execution with this key and returns its number. Every execution is
    /// added through this.
    pub(super) fn add_under(
        &self,
        key: &[u8],
        insert: impl FnOnce() -> rusqlite::Result<i64>,
    ) -> Result<ExecutionId> {
        // Before the insert, so that `newest` never counts a row that may be rolled back.
        let mut known = self.1.unindexed()?;
        let number = insert()?;
        known.add(key, number);
        known.newest_here = Some(number);
        Ok(ExecutionId(number))
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::store::Folder;

    const INSERT: &str = "INSERT INTO executions (key, run, made_at, limits, crashed, latency_ms, usage, retries, log, artifacts)
        VALUES (?, 0, 0, x'', 0, 0, '', '', '', '')";

    #[test]
    fn every_key_is_found_through_other_writers_rollbacks_restarts_and_cleaning() {
        let project = tempfile::tempdir().unwrap();
        let open = || Store::create(&Folder::of(project.path()).unwrap()).unwrap();
        let (mut stores, mut chance) = ([open(), open()], Rng::with_seed(1));
        let assert_found = |store: &Store, key: [u8; 32]| {
            let found = store.executions_under(&key).unwrap();
            let mut query =
                store.connection.prepare("SELECT number FROM executions WHERE key = ?").unwrap();
            for number in query.query_map([key], |row| row.get(0)).unwrap() {
                assert!(found.contains(&number.unwrap()), "{found:?}");
            }
        };
        for _ in 0..600 {
            let (which, key) = (chance.usize(..2), [chance.u8(..30); 32]);
            let store = &stores[which];
            match chance.u8(..20) {
                0 => stores[which] = open(),
                1 => store.index_keys().unwrap(),
                2 => {
                    let newest = "DELETE FROM executions WHERE number > (SELECT max(number) - 2 FROM executions)";
                    store.connection.execute(newest, []).unwrap();
                    // No process that adds runs lives through `clean`.
                    stores = [open(), open()];
                }
                step => {
                    let batch = store.batch().unwrap();
                    batch.add_under(&key, || batch.0.prepare(INSERT)?.insert([key])).unwrap();
                    assert_found(store, key);
                    if step > 6 {
                        batch.commit().unwrap();
                    }
                }
            }
            let store = &stores[chance.usize(..2)];
            let all = || (0..30).for_each(|byte| assert_found(store, [byte; 32]));
            if chance.bool() {
                all()
            } else {
                store
                    .reading(|| {
                        all();
                        Ok(())
                    })
                    .unwrap()
            }
        }
    }
}
