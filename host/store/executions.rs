//! Storing calls to systems and judges, and finding them again as a cache.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use rusqlite::{OptionalExtension, Row, params};

use super::columns::{Json, json};
use super::{Batch, CANNOT_WRITE, Store};
use crate::evidence::{Digest, Execution, Run};

/// The SQL condition that an execution may be reused. Rows from format 1 have no `reusable`, and
/// that format reused only answers.
const IS_REUSABLE: &str = "coalesce(reusable, failure IS NULL)";

#[derive(Clone, Copy)]
pub struct ExecutionId(pub(super) i64);

/// Which executions of other runs may be reused. A run always reuses its own.
#[derive(Clone, Copy)]
pub struct Reuse<'a> {
    pub runs: &'a Runs,
    pub counted: Counted,
}

/// The runs whose executions may be reused.
#[derive(Clone)]
pub enum Runs {
    All,
    /// The runs with these ids, which may be none.
    Only(Vec<String>),
}

impl Runs {
    pub fn all_if(use_cache: bool) -> Self {
        if use_cache { Self::All } else { Self::Only(Vec::new()) }
    }
}

/// The failures that count as failed cases. They are reused whatever their cause, since each rerun
/// would otherwise try only the failures again, until the gate passed.
#[derive(Clone, Copy, PartialEq)]
pub enum Counted {
    Nothing,
    Crashes,
    /// Every failure but an outage.
    Errors,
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

    /// The newest execution with this key that `run` may use. An error counts only if it happened
    /// under these limits.
    pub fn find_execution(
        &self,
        run: Option<&Run>,
        key: Digest,
        limits: Digest,
        reuse: Reuse,
    ) -> Result<Option<(ExecutionId, Execution)>> {
        // The rows of format 1 do not say which failures were outages. A run that was stopped
        // reached no verdict, so it counted nothing.
        static QUERY: LazyLock<String> = LazyLock::new(|| {
            format!(
                "SELECT {EXECUTION}, number FROM executions
             WHERE number = ?7 AND key = ?1 AND (failure IS NULL OR limits = ?3)
               AND (run = ?2 OR (
                 (?4 IS NULL OR run IN (SELECT number FROM runs WHERE id IN (SELECT value FROM json_each(?4))))
                 AND ({IS_REUSABLE} OR (?5 AND crashed)
                   OR (?6 AND reusable IS NOT NULL AND failure IS NOT NULL AND failure ->> 'is_outage' IS NULL
                     AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.number = run AND stop_cause IS NOT NULL)))))"
            )
        });
        let Reuse { runs, counted } = reuse;
        let only = if let Runs::Only(ids) = runs { Some(Json(ids)) } else { None };
        let (crashes, errors) = (counted != Counted::Nothing, counted == Counted::Errors);
        for number in self.executions_under(&key.0)? {
            let parameters =
                params![key, run.map(|run| run.number), limits, only, crashes, errors, number];
            let found = (self.connection.prepare_cached(&QUERY)?).query_one(parameters, with_id);
            if let found @ Some(_) = found.optional()? {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// The execution that `run` has for one replicate of the case at `position`.
    pub fn execution_in(
        &self,
        run: &Run,
        position: u64,
        replicate: u32,
    ) -> Result<Option<(ExecutionId, Execution)>> {
        let mut query = self.connection.prepare_cached(&format!(
            "SELECT {EXECUTION}, number FROM results JOIN executions ON number = execution
             WHERE results.run = ? AND position = ? AND replicate = ?"
        ))?;
        Ok(query.query_one(params![run.number, position as i64, replicate], with_id).optional()?)
    }

    /// A digest that tells one execution from all others, and stays the same when it is merged.
    pub fn execution_digest(&self, id: ExecutionId) -> Result<Digest> {
        let query = "SELECT hex(key) || ' ' || made_at FROM executions WHERE number = ?";
        let text: String =
            self.connection.prepare_cached(query)?.query_one([id.0], |row| row.get(0))?;
        Ok(Digest::of_bytes(text.as_bytes()))
    }
}

impl Batch<'_> {
    /// Stores an execution. `limits` is the digest of the limits that the call ran under.
    pub fn add_execution(
        &self,
        run: Option<&Run>,
        key: Digest,
        limits: Digest,
        execution: &Execution,
    ) -> Result<ExecutionId> {
        let failure = execution.answer.as_ref().err();
        let crashed = failure.is_some_and(|failure| failure.kind.is_crash());
        let mut insert = self.0.prepare_cached(
            "INSERT INTO executions
             (key, run, limits, crashed, latency_ms, usage, failure, retries, log, artifacts, output, reusable, made_at)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, round(unixepoch('subsec') * 1000))",
        )?;
        let id = self.add_under(&key.0, || {
            insert.insert(params![
                key,
                run.map_or(0, |run| run.number),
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
            ])
        })?;
        self.add_transcript(id, &execution.transcript).map(|()| id)
    }
}

/// The columns that `execution_from` reads, in its order. Finding a column by name is slow.
pub(super) const EXECUTION: &str = "failure, output, latency_ms, retries, usage, artifacts, log";

fn with_id(row: &Row) -> rusqlite::Result<(ExecutionId, Execution)> {
    Ok((ExecutionId(row.get(7)?), execution_from(row)?))
}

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
    })
}
