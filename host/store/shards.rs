//! Copying the results of a shard from its own store.

use anyhow::{Context, Result};
use rusqlite::{ToSql, named_params};

use super::{CANNOT_WRITE, Store};
use crate::evidence::Run;

/// Calls keep their numbers, moved up by `:offset`. Cases are matched by id.
const COPY: [&str; 4] = [
    "INSERT INTO executions
     SELECT number + :offset, iif(:is_cached, key, randomblob(32)), :merged, made_at, limits, crashed,
            latency_ms, usage, failure, retries, log, artifacts, output
     FROM shard.executions
     WHERE number IN (SELECT execution FROM shard.results WHERE run = :run
                      UNION SELECT call FROM shard.judgments WHERE run = :run)",
    "CREATE TEMP TABLE places AS
     SELECT theirs.position AS position, ours.position AS place
     FROM shard.cases AS theirs JOIN case_ids AS ours USING (id)
     WHERE theirs.suite = (SELECT suite FROM shard.runs WHERE number = :run)",
    "INSERT INTO results
     SELECT :merged, place, replicate, execution + :offset, from_cache
     FROM places CROSS JOIN shard.results USING (position) WHERE run = :run",
    "INSERT INTO judgments
     SELECT :merged, place, replicate, criterion, status, score, call + :offset, from_cache, detail
     FROM places CROSS JOIN shard.judgments USING (position) WHERE run = :run",
];

impl Store {
    /// `is_cached` is whether later runs may reuse its calls.
    pub fn copy_results(
        &self,
        merged: &Run,
        shard: &Store,
        run: &Run,
        is_cached: bool,
    ) -> Result<()> {
        self.connection.execute("CREATE TEMP TABLE IF NOT EXISTS case_ids (id TEXT PRIMARY KEY, position) WITHOUT ROWID", [])?;
        self.connection.execute(
            "INSERT INTO case_ids SELECT id, position FROM cases
             WHERE suite = ? AND NOT EXISTS (SELECT 1 FROM case_ids)",
            [self.suite_of(merged)?.0],
        )?;
        self.with_attached(shard, || {
            let last = "SELECT coalesce(max(number), 0) FROM main.executions";
            let offset: i64 = self.connection.query_one(last, [], |row| row.get(0))?;
            let all = named_params! {":merged": merged.number, ":run": run.number, ":offset": offset, ":is_cached": is_cached};
            for statement in COPY {
                let used: Vec<(&str, &dyn ToSql)> = all.iter().copied().filter(|(name, _)| statement.contains(name)).collect();
                self.connection.execute(statement, used.as_slice()).context(CANNOT_WRITE)?;
            }
            Ok(self.connection.execute_batch("DROP TABLE places")?)
        })
    }

    /// Those that a native system read in the shard, and has not yet read here.
    pub fn copy_files_read(&self, shard: &Store) -> Result<()> {
        let copy = "INSERT OR IGNORE INTO files_read SELECT * FROM shard.files_read";
        self.with_attached(shard, || self.connection.execute_batch(copy).context(CANNOT_WRITE))
    }

    /// `copy` is one transaction.
    fn with_attached(&self, shard: &Store, copy: impl FnOnce() -> Result<()>) -> Result<()> {
        let path = shard.folder.database().canonicalize()?;
        self.connection.execute("ATTACH ? AS shard", [path.to_string_lossy()])?;
        let batch = self.batch()?;
        copy()?;
        batch.commit()?;
        Ok(self.connection.execute_batch("DETACH shard")?)
    }
}
