//! The calls that have been made, and finding one again.

use anyhow::Result;
use rusqlite::{OptionalExtension, Row, params};

use super::columns::{Json, json};
use super::{Batch, Store};
use crate::evidence::{Digest, Execution, Run};

#[derive(Clone, Copy)]
pub struct ExecutionId(pub(super) i64);

/// What may be taken from other runs. A run's own calls are always shared among its cases.
#[derive(Clone, Copy)]
pub enum Reuse {
    Nothing,
    Answers,
    /// Also crashes that happened under the limits with this digest.
    AnswersAndCrashes(Digest),
}

impl Store {
    /// The newest execution with this key that `run` may use.
    pub fn find_execution(
        &self,
        run: &Run,
        key: Digest,
        reuse: Reuse,
    ) -> Result<Option<(ExecutionId, Execution)>> {
        let (answers, crash_limits) = match reuse {
            Reuse::Nothing => (false, None),
            Reuse::Answers => (true, None),
            Reuse::AnswersAndCrashes(limits) => (true, Some(limits)),
        };
        let mut query = self.connection.prepare_cached(
            "SELECT * FROM executions
             WHERE key = ? AND (run = ? OR (? AND failure IS NULL) OR crash_limits = ?)
             ORDER BY number DESC LIMIT 1",
        )?;
        let found = query.query_one(params![key, run.number, answers, crash_limits], |row| {
            Ok((ExecutionId(row.get("number")?), execution_from(row)?))
        });
        Ok(found.optional()?)
    }
}

impl Batch<'_> {
    /// `limits` is the digest of the limits that the call ran under.
    pub fn add_execution(
        &self,
        run: &Run,
        key: Digest,
        limits: Digest,
        execution: &Execution,
    ) -> Result<ExecutionId> {
        let failure = execution.answer.as_ref().err();
        let crashed = failure.is_some_and(|failure| failure.kind.is_crash());
        let mut insert = self.0.prepare_cached(
            "INSERT INTO executions
             (key, run, crash_limits, latency_ms, usage, failure, retries, log, artifacts, output)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )?;
        Ok(ExecutionId(insert.insert(params![
            key,
            run.number,
            crashed.then_some(limits),
            execution.latency_ms,
            Json(&execution.usage),
            failure.map(Json),
            Json(&execution.retries),
            execution.log,
            Json(&execution.artifacts),
            execution.answer.as_ref().ok().map(Json),
        ])?))
    }
}

pub(super) fn execution_from(row: &Row) -> rusqlite::Result<Execution> {
    Ok(Execution {
        answer: match row.get("failure")? {
            Some(Json(failure)) => Err(failure),
            None => Ok(json(row, "output")?),
        },
        latency_ms: row.get("latency_ms")?,
        retries: json(row, "retries")?,
        usage: json(row, "usage")?,
        artifacts: json(row, "artifacts")?,
        log: row.get("log")?,
    })
}
