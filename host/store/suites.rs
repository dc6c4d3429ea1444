//! The cases of the datasets that have been run.

use std::collections::HashMap;

use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Json, json};
use super::inserts::ROWS_A_STATEMENT;
use super::{CANNOT_WRITE, Store};
use crate::evidence::{Case, Digest, RowsHasher, Suite, WrittenCase};

/// A case of this size is inserted at once, so that few such are in memory.
const LARGE_CASE_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub struct SuiteId(pub(super) i64);

impl Store {
    pub fn case_at(&self, suite: SuiteId, position: u64) -> Result<Case> {
        let mut query = (self.connection)
            .prepare_cached("SELECT content FROM cases WHERE suite = ? AND position = ?")?;
        Ok(query.query_one(params![suite.0, position as i64], |row| json(row, 0))?)
    }

    /// Gives `visit` the case at `position`, and then the one at each position that it returns. Cases that
    /// follow each other need no search.
    pub fn visit_cases_from(
        &self,
        suite: SuiteId,
        mut position: u64,
        mut visit: impl FnMut(u64, Case) -> Result<Option<u64>>,
    ) -> Result<()> {
        let mut query = self.connection.prepare_cached(
            "SELECT content FROM cases WHERE suite = ? AND position >= ? ORDER BY position",
        )?;
        loop {
            let mut rows = query.query(params![suite.0, position as i64])?;
            loop {
                let case = json(rows.next()?.context("the store is damaged")?, 0)?;
                let Some(next) = visit(position, case)? else { return Ok(()) };
                if next != std::mem::replace(&mut position, next) + 1 {
                    break;
                }
            }
        }
    }

    /// The position of each of a suite's cases, by its id.
    pub fn positions(&self, suite: SuiteId) -> Result<HashMap<String, u32>> {
        Ok(self.case_ids(suite)?.into_iter().zip(0..).collect())
    }

    pub fn position_of(&self, suite: SuiteId, id: &str) -> Result<Option<u32>> {
        let query = "SELECT position FROM cases WHERE suite = ? AND id = ?";
        Ok(self.connection.query_one(query, params![suite.0, id], |row| row.get(0)).optional()?)
    }

    /// What the check with this key found, if it is the last that a suite passed.
    pub fn findings<V: DeserializeOwned>(&self, key: Digest) -> Result<Option<V>> {
        let query = "SELECT findings FROM suites WHERE check_key = ?";
        Ok(self.connection.query_row(query, [key], |row| json(row, 0)).optional()?)
    }

    pub fn keep_findings(
        &self,
        suite: SuiteId,
        key: Digest,
        findings: &impl Serialize,
    ) -> Result<()> {
        // No other suite may keep the key, or it could be found first.
        let update = "UPDATE suites SET check_key = iif(number = ?3, ?1, NULL), findings = iif(number = ?3, ?2, NULL)
            WHERE number = ?3 OR check_key = ?1";
        self.connection
            .execute(update, params![key, Json(findings), suite.0])
            .context(CANNOT_WRITE)
            .map(drop)
    }

    /// Stores a suite, unless the store has it already. `read` passes each case to its callback. If those are
    /// not the suite's cases, it stores nothing and returns `None`.
    pub fn add_suite(
        &self,
        suite: &Suite,
        read: impl FnOnce(&mut dyn FnMut(WrittenCase) -> Result<()>) -> Result<()>,
    ) -> Result<Option<SuiteId>> {
        if let found @ Some(_) = find(&self.connection, suite)? {
            return Ok(found);
        }
        let batch = self.batch()?;
        // Another run may have been first.
        if let found @ Some(_) = find(&batch.0, suite)? {
            return Ok(found);
        }
        batch.0.execute("INSERT INTO suites (rows_digest) VALUES (?)", [suite.rows_digest])?;
        let id = batch.0.last_insert_rowid();
        let insert = |rows: &[(i64, WrittenCase)]| {
            batch.insert_all("cases", 4, rows, |(position, case), bind| {
                bind(params![id, position, case.id, case.json])
            })
        };
        let (mut hasher, mut rows, mut position) = (RowsHasher::new(), Vec::new(), 0);
        read(&mut |case| {
            hasher.add(&case);
            let is_large = case.json.len() >= LARGE_CASE_BYTES;
            rows.push((position, case));
            position += 1;
            if is_large || rows.len() == 4 * ROWS_A_STATEMENT {
                insert(&std::mem::take(&mut rows))?;
            }
            Ok(())
        })?;
        insert(&rows)?;
        (hasher.finish() == suite.rows_digest)
            .then(|| batch.commit().map(|()| SuiteId(id)))
            .transpose()
    }
}

fn find(connection: &Connection, suite: &Suite) -> Result<Option<SuiteId>> {
    let query = "SELECT number FROM suites WHERE rows_digest = ?";
    Ok(connection
        .query_one(query, [suite.rows_digest], |row| row.get(0).map(SuiteId))
        .optional()?)
}
