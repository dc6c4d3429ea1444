//! The cases of the datasets that have been run.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};

use super::Store;
use super::columns::{Json, json};
use crate::evidence::{Case, Suite};

#[derive(Clone, Copy, PartialEq)]
pub struct SuiteId(pub(super) i64);

impl Store {
    pub fn case_at(&self, suite: SuiteId, position: u64) -> Result<Case> {
        let mut query = (self.connection)
            .prepare_cached("SELECT content FROM cases WHERE suite = ? AND position = ?")?;
        Ok(query.query_one(params![suite.0, position as i64], |row| json(row, 0))?)
    }

    pub fn position_of(&self, suite: SuiteId, id: &str) -> Result<Option<u32>> {
        let query = "SELECT position FROM cases WHERE suite = ? AND id = ?";
        Ok(self.connection.query_one(query, params![suite.0, id], |row| row.get(0)).optional()?)
    }

    /// Stores a suite, unless the store has it already. `read` passes each case to its callback.
    pub fn add_suite(
        &self,
        suite: &Suite,
        read: impl FnOnce(&mut dyn FnMut(&Case) -> Result<()>) -> Result<()>,
    ) -> Result<SuiteId> {
        if let Some(id) = find(&self.connection, suite)? {
            return Ok(id);
        }
        let batch = self.batch()?;
        // Another run may have been first.
        if let Some(id) = find(&batch.0, suite)? {
            return Ok(id);
        }
        batch.0.execute("INSERT INTO suites (rows_digest) VALUES (?)", [suite.rows_digest])?;
        let id = batch.0.last_insert_rowid();
        let mut insert = batch.0.prepare("INSERT INTO cases VALUES (?, ?, ?, ?)")?;
        let mut position = 0_i64;
        read(&mut |case| {
            insert.execute(params![id, position, case.id, Json(case)])?;
            position += 1;
            Ok(())
        })?;
        drop(insert);
        batch.commit().map(|()| SuiteId(id))
    }
}

fn find(connection: &Connection, suite: &Suite) -> Result<Option<SuiteId>> {
    let query = "SELECT number FROM suites WHERE rows_digest = ?";
    Ok(connection
        .query_one(query, [suite.rows_digest], |row| row.get(0).map(SuiteId))
        .optional()?)
}
