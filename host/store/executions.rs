//! Storing calls to systems and judges, and finding them again as a cache.

use anyhow::{Context, Result};
use rusqlite::{OptionalExtension, Row, params};

use super::columns::{Json, json};
use super::{Batch, CANNOT_WRITE, Store};
use crate::evidence::{Digest, Execution, FileRead, Run};

/// The SQL condition that a row has the key `?1`, written so that SQLite uses the index.
pub(super) const HAS_KEY: &str = "substr(key, 1, 6) = substr(?1, 1, 6) AND key = ?1";

/// The SQL condition that an execution may be reused. Rows from format 1 have no `reusable`, and
/// that format reused only answers.
const IS_REUSABLE: &str = "coalesce(reusable, failure IS NULL)";

#[derive(Clone, Copy)]
pub struct ExecutionId(pub(super) i64);

/// Which outcomes may be reused from other runs. A run always reuses its own calls.
#[derive(Clone, Copy, PartialEq)]
pub enum Reuse {
    Nothing,
    Answers,
    AnswersAndCrashes,
}

impl Store {
    pub fn is_verified(&self, callee: Digest, limits: Digest) -> Result<bool> {
        let query = "SELECT 1 FROM verified WHERE callee = ? AND limits = ?";
        Ok(self.connection.prepare(query)?.exists([callee, limits])?)
    }

    pub fn mark_verified(&self, callee: Digest, limits: Digest) -> Result<()> {
        let insert = "INSERT OR IGNORE INTO verified VALUES (?, ?)";
        self.connection.execute(insert, [callee, limits]).context(CANNOT_WRITE).map(drop)
    }

    /// The path and the digest of each file that this reader has read.
    pub fn files_first_read(&self, reader: Digest) -> Result<Vec<(String, Digest)>> {
        let mut query =
            self.connection.prepare("SELECT path, digest FROM files_read WHERE reader = ?")?;
        Ok(query
            .query_map([reader], |row| Ok((row.get("path")?, json(row, "digest")?)))?
            .collect::<Result<_, _>>()?)
    }

    /// The newest execution with this key that `run` may use. An error counts only if it happened
    /// under these limits.
    pub fn find_execution(
        &self,
        run: Option<&Run>,
        key: Digest,
        limits: Digest,
        reuse: Reuse,
    ) -> Result<Option<(ExecutionId, Execution)>> {
        let (answers, crashes) = (reuse != Reuse::Nothing, reuse == Reuse::AnswersAndCrashes);
        let mut query = self.connection.prepare_cached(&format!(
            "SELECT {EXECUTION}, number FROM executions
             WHERE {HAS_KEY} AND (failure IS NULL OR limits = ?4)
               AND (run = ?2 OR (?3 AND {IS_REUSABLE}) OR (?5 AND crashed))
             ORDER BY number DESC LIMIT 1",
        ))?;
        let found = query
            .query_one(params![key, run.map(|run| run.number), answers, limits, crashes], |row| {
                Ok((ExecutionId(row.get(7)?), execution_from(row)?))
            });
        Ok(found.optional()?)
    }
}

impl Batch<'_> {
    /// Stores an execution. `limits` is the digest of the limits that the call ran under.
    pub fn add_execution(
        &self,
        run: &Run,
        key: Digest,
        limits: Digest,
        execution: &Execution,
    ) -> Result<ExecutionId> {
        for FileRead { reader, path, digest } in &execution.files_read {
            let mut insert =
                self.0.prepare_cached("INSERT OR IGNORE INTO files_read VALUES (?, ?, ?)")?;
            insert.execute(params![reader, path, Json(digest)])?;
        }
        let failure = execution.answer.as_ref().err();
        let crashed = failure.is_some_and(|failure| failure.kind.is_crash());
        let mut insert = self.0.prepare_cached(
            "INSERT INTO executions
             (key, run, limits, crashed, latency_ms, usage, failure, retries, log, artifacts, output, reusable, made_at)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, round(unixepoch('subsec') * 1000))",
        )?;
        let id = ExecutionId(insert.insert(params![
            key,
            run.number,
            limits,
            crashed,
            execution.latency_ms,
            Json(&execution.usage),
            failure.map(Json),
            Json(&execution.retries),
            execution.log,
            Json(&execution.artifacts),
            execution.answer.as_ref().ok().map(Json),
            execution.is_reusable
        ])?);
        self.add_transcript(id, &execution.transcript).map(|()| id)
    }
}

/// The columns that `execution_from` reads, in its order. Finding a column by name is slow.
pub(super) const EXECUTION: &str = "failure, output, latency_ms, retries, usage, artifacts, log";

pub(super) fn execution_from(row: &Row) -> rusqlite::Result<Execution> {
    Ok(Execution {
        answer: match row.get(0)? {
            Some(Json(failure)) => Err(failure),
            None => Ok(json(row, 1)?),
        },
        latency_ms: row.get(2)?,
        retries: json(row, 3)?,
        usage: json(row, 4)?,
        artifacts: json(row, 5)?,
        log: row.get(6)?,
        transcript: Vec::new(),
        is_reusable: false,
        files_read: Vec::new(),
    })
}
