//! Recorded answers, kept in a temporary database so that memory grows with neither their size nor their number.

use std::sync::Mutex;

use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension, params};
use serde_json::{Value, json};

use super::columns::{Json, json};
use crate::evidence::{Artifact, Digest, Hasher};
use crate::platform::locked;

/// A case's output and artifacts.
pub type Answer = (Value, Vec<Artifact>);

/// The answers of a system, by case id.
pub struct AnswerTable(Mutex<Connection>);

impl AnswerTable {
    pub fn new() -> Result<Self> {
        // A database without a name is private, and never outlives the process.
        let table = Self(Connection::open("")?.into());
        table.with(|connection| {
            connection.execute_batch(
                "PRAGMA journal_mode = OFF; BEGIN;
                 CREATE TABLE answers (id TEXT NOT NULL UNIQUE, digest BLOB NOT NULL, answer TEXT NOT NULL)",
            )
        })?;
        Ok(table)
    }

    /// Returns false if the case had an answer already.
    pub fn add(&self, id: &str, answer: &Answer) -> Result<bool> {
        let digest = Digest::of_json("answer/v1", &json!([id, answer]));
        self.with(|connection| {
            let mut insert =
                connection.prepare_cached("INSERT OR IGNORE INTO answers VALUES (?, ?, ?)")?;
            Ok(insert.execute(params![id, digest, Json(answer)])? == 1)
        })
    }

    pub fn remove(&self, id: &str) -> Result<()> {
        self.with(|connection| {
            connection.prepare_cached("DELETE FROM answers WHERE id = ?")?.execute([id]).map(drop)
        })
    }

    pub fn has(&self, id: &str) -> Result<bool> {
        self.with(|connection| {
            connection.prepare_cached("SELECT 1 FROM answers WHERE id = ?")?.exists([id])
        })
    }

    pub fn get(&self, id: &str) -> Result<Option<Answer>> {
        self.with(|connection| {
            let mut query = connection.prepare_cached("SELECT answer FROM answers WHERE id = ?")?;
            query.query_row([id], |row| json(row, 0)).optional()
        })
    }

    /// A digest of all the answers, whatever their order.
    pub fn digest(&self) -> Result<Digest> {
        self.with(|connection| {
            let (mut query, mut all) = (
                connection.prepare("SELECT digest FROM answers ORDER BY digest")?,
                Hasher::plain(),
            );
            for digest in query.query_map([], |row| row.get::<_, [u8; 32]>(0))? {
                all.add(digest?);
            }
            Ok(all.finish())
        })
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        // As text, so that the error does not get the advice for the project's store.
        let done = work(&locked(&self.0)).map_err(|error| anyhow::anyhow!("{error}"));
        done.context("cannot keep the recorded answers in the temporary folder")
    }
}
