//! Copying the results of a shard from its own store.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::types::Value;
use rusqlite::{OptionalExtension, Row, params, params_from_iter};

use super::columns::{Json, json};
use super::executions::{EXECUTION, execution_from};
use super::{Batch, Store};
use crate::evidence::{Case, Digest, JudgmentStatus, Run};

const CALL: &str = "key, made_at, latency_ms, output, limits, crashed, usage, failure, retries, log, artifacts, reusable";
const DAMAGED: &str = "it is damaged";

/// Copies the results of shards into one merged run.
pub struct Merger<'a> {
    store: &'a Store,
    run: &'a Run,
    positions: HashMap<String, u32>,
}

impl Store {
    pub fn merger<'a>(&'a self, run: &'a Run) -> Result<Merger<'a>> {
        // The rows come from other machines.
        self.connection.pragma_update(None, "foreign_keys", true)?;
        let positions = self.positions(self.suite_of(run)?)?;
        Ok(Merger { store: self, run, positions })
    }

    /// Checks the database's integrity, which reads all of it.
    pub fn check_for_damage(&self) -> Result<()> {
        let finding: String =
            self.connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        ensure!(finding == "ok", DAMAGED);
        Ok(())
    }
}

impl Merger<'_> {
    /// Copies the results of a shard's run. `keys` gives the cache key of the system's call for a
    /// replicate of a case. Returns how many results were left out because
    /// the shard sent the system a different input.
    pub fn copy(
        &self,
        shard: &Store,
        run: &Run,
        keys: impl Fn(&Case, u32) -> Digest,
    ) -> Result<u64> {
        let (batch, suite) = (self.store.batch()?, self.store.suite_of(self.run)?);
        self.copy_model_calls(shard, run)?;
        self.copy_label_verdicts(shard)?;
        let mut results = shard.connection.prepare(
            "SELECT id, position, replicate, execution, from_cache, key
             FROM results JOIN executions ON number = execution JOIN cases USING (position)
             WHERE results.run = ? AND suite = ?",
        )?;
        let mut judgments = shard.connection.prepare(
            "SELECT criterion, status, score, call, from_cache, detail, lacks_field FROM judgments
             WHERE run = ? AND position = ? AND replicate = ?",
        )?;
        let (mut rows, mut left_out) = (results.query([run.number, shard.suite_of(run)?.0])?, 0);
        while let Some(row) = rows.next()? {
            let replicate = row.get(2)?;
            let place = *(self.positions.get(&row.get::<_, String>(0)?))
                .filter(|_| replicate < self.run.manifest.analysis.replicates)
                .context(DAMAGED)?;
            let key = keys(&self.store.case_at(suite, place.into())?, replicate);
            if key != Digest(row.get(5)?) {
                left_out += 1;
                continue;
            }
            let slot = [self.run.number, place.into(), replicate.into()].map(Value::Integer);
            let answer = [copy_execution(&batch, shard, row.get(3)?)?, row.get(4)?];
            (batch.0.prepare_cached("INSERT INTO results VALUES (?, ?, ?, ?, ?)")?)
                .execute(params_from_iter(slot.iter().chain(&answer)))?;
            for judgment in judgments
                .query_map([run.number, row.get(1)?, replicate.into()], |row| {
                    json::<JudgmentStatus>(row, 1).and(Ok((row.get::<_, u32>(0)?, values(row)?)))
                })?
            {
                let (criterion, mut judgment) = judgment?;
                ensure!((criterion as usize) < self.run.manifest.criteria.len(), DAMAGED);
                if let Value::Integer(call) = judgment[3] {
                    judgment[3] = copy_execution(&batch, shard, call)?;
                }
                (batch.0.prepare_cached(
                    "INSERT INTO judgments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                )?)
                .execute(params_from_iter(slot.iter().chain(&judgment)))?;
            }
        }
        batch.commit()?;
        Ok(left_out)
    }

    fn copy_label_verdicts(&self, shard: &Store) -> Result<()> {
        let mut insert = self
            .store
            .connection
            .prepare("INSERT OR REPLACE INTO label_verdicts VALUES (?, ?, ?)")?;
        for verdict in
            shard.connection.prepare("SELECT * FROM label_verdicts")?.query_map([], values)?
        {
            insert.execute(params_from_iter(verdict?))?;
        }
        Ok(())
    }

    /// Copies the model calls that the shard's run paid for or reused, even for unfinished cases.
    fn copy_model_calls(&self, shard: &Store, run: &Run) -> Result<()> {
        let mut calls = shard.connection.prepare(
            "SELECT id, key, ?2, reusable, provider, attempts, redacted, latency_ms, usage, failure, reply, request
             FROM model_calls WHERE run = ?1 OR id IN (
                 SELECT model_call FROM transcripts WHERE execution IN (
                     SELECT execution FROM results WHERE run = ?1
                     UNION SELECT call FROM judgments WHERE run = ?1))",
        )?;
        let mut insert = (self.store.connection).prepare(
            "INSERT OR IGNORE INTO model_calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )?;
        for call in calls.query_map([run.number, self.run.number], values)? {
            insert.execute(params_from_iter(call?))?;
        }
        Ok(())
    }
}

/// Copies an execution, and returns its number in the batch's store. One that was merged before keeps
/// its number.
fn copy_execution(batch: &Batch, shard: &Store, number: i64) -> Result<Value> {
    let read = format!("SELECT {EXECUTION}, {CALL} FROM executions WHERE number = ?");
    // Read it as a report would, so that no damage is copied.
    let mut call = (shard.connection.prepare_cached(&read)?)
        .query_one([number], |row| execution_from(row).and_then(|_| values(row)))?
        .split_off(EXECUTION.split(',').count());
    let Value::Blob(mut key) = call[0].clone() else { bail!(DAMAGED) };
    let mut find = batch.0.prepare_cached(
        "SELECT number, (made_at, latency_ms, output) IS (?2, ?3, ?4) AS is_same FROM executions
         WHERE number IN (SELECT value FROM json_each(?5)) AND key = ?1
           AND (is_same OR (made_at > ?2 AND failure IS NULL)) ORDER BY is_same DESC LIMIT 1",
    )?;
    let numbers = Json(batch.1.executions_under(&key)?);
    let found = find.query_one(params![key, call[1], call[2], call[3], numbers], |row| {
        Ok((row.get(0)?, row.get(1)?))
    });
    match found.optional()? {
        Some((number, true)) => return Ok(number),
        // The cache has a newer answer. Blank the copy's key, so that the newer one is reused.
        Some((_, false)) => (key, call[0]) = (Vec::new(), Value::Blob(Vec::new())),
        None => {}
    }
    let mut insert = batch.0.prepare_cached(&format!(
        "INSERT INTO executions (run, {CALL}) VALUES (0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
    ))?;
    let copy = batch.add_under(&key, || insert.insert(params_from_iter(call)))?.0;
    let mut entries = shard.connection.prepare_cached(
        "SELECT ?, position, model_call, from_cache FROM transcripts WHERE execution = ?",
    )?;
    for entry in entries.query_map([copy, number], values)? {
        let mut insert = batch.0.prepare_cached("INSERT INTO transcripts VALUES (?, ?, ?, ?)")?;
        insert.execute(params_from_iter(entry?))?;
    }
    Ok(Value::Integer(copy))
}

fn values(row: &Row) -> rusqlite::Result<Vec<Value>> {
    (0..row.as_ref().column_count()).map(|column| row.get(column)).collect()
}
