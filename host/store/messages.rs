//! The messages of episodes that are under way, or that a stopped run left unfinished.

use anyhow::Result;
use rusqlite::params;

use super::columns::{Json, json};
use super::{Batch, Store};
use crate::evidence::{ChatMessage, Run};

const OF_EPISODE: &str = "FROM messages WHERE run = ? AND case_id = ? AND replicate = ?";

impl Batch<'_> {
    pub fn add_message(
        &self,
        run: &Run,
        case_id: &str,
        replicate: u32,
        index: usize,
        message: &ChatMessage,
    ) -> Result<()> {
        let mut insert =
            self.0.prepare_cached("INSERT OR REPLACE INTO messages VALUES (?, ?, ?, ?, ?)")?;
        Ok(insert
            .execute(params![run.number, case_id, replicate, index as i64, Json(message)])
            .map(drop)?)
    }

    pub fn remove_messages(&self, run: &Run, case_id: &str, replicate: u32) -> Result<()> {
        let mut delete = self.0.prepare_cached(&format!("DELETE {OF_EPISODE}"))?;
        Ok(delete.execute(params![run.number, case_id, replicate]).map(drop)?)
    }
}

impl Store {
    pub(super) fn messages(
        &self,
        run: &Run,
        case_id: &str,
        replicate: u32,
    ) -> rusqlite::Result<Vec<ChatMessage>> {
        let mut query = self
            .connection
            .prepare_cached(&format!("SELECT message {OF_EPISODE} ORDER BY number"))?;
        query.query_map(params![run.number, case_id, replicate], |row| json(row, 0))?.collect()
    }
}
