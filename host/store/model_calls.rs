//! The calls that have been made to models, and the transcripts that list them.

use std::sync::Mutex;

use anyhow::Result;
use rusqlite::{OptionalExtension, Row, params};

use super::columns::{Json, json};
use super::{Batch, ExecutionId, Folder, Store};
use crate::evidence::{Digest, ModelCall, Run, TranscriptEntry};
use crate::platform::locked;

/// The columns that `model_call_from` reads, in its order. It reads the request after them.
const MODEL_CALL: &str = "id, key, provider, attempts, latency_ms, usage, failure, reply, redacted";

/// Finds model calls for the tasks of a run. It has a connection of its own, so that reading never
/// waits for the dispatcher's writes.
pub struct CallCache {
    folder: Folder,
    /// Opened on first use, since most systems call no model.
    store: Mutex<Option<Store>>,
}

impl CallCache {
    /// The newest call with this key that may be reused, without its request.
    pub fn find(&self, key: Digest) -> Result<Option<ModelCall>> {
        let mut store = locked(&self.store);
        let store = match &mut *store {
            Some(store) => store,
            none => none.insert(Store::connect(self.folder.clone())?),
        };
        let mut query = store.connection.prepare_cached(&format!(
            "SELECT {MODEL_CALL}, 'null' FROM model_calls WHERE substr(key, 1, 6) = substr(?1, 1, 6) AND key = ?1 AND reusable ORDER BY id DESC LIMIT 1"
        ))?;
        Ok(query.query_one([key], model_call_from).optional()?)
    }
}

impl Store {
    pub fn call_cache(&self) -> CallCache {
        CallCache { folder: self.folder.clone(), store: Mutex::default() }
    }

    pub fn has_model_calls(&self) -> Result<bool> {
        Ok(self.connection.prepare("SELECT 1 FROM model_calls WHERE reusable")?.exists([])?)
    }

    pub(super) fn transcript(&self, execution: i64) -> rusqlite::Result<Vec<TranscriptEntry>> {
        let mut query = self.connection.prepare_cached(&format!(
            "SELECT {MODEL_CALL}, request, from_cache FROM transcripts JOIN model_calls ON id = model_call
             WHERE execution = ? ORDER BY position"
        ))?;
        let entry = |row: &Row| {
            Ok(TranscriptEntry { call: model_call_from(row)?.into(), from_cache: row.get(10)? })
        };
        query.query_map([execution], entry)?.collect()
    }
}

impl Batch<'_> {
    /// Stores a call, which may be reused if it has a reply. `run` is the run that made it, if any.
    pub fn add_model_call(&self, run: Option<&Run>, call: &ModelCall) -> Result<()> {
        let mut insert = self.0.prepare_cached(
            "INSERT INTO model_calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )?;
        insert.execute(params![
            call.id,
            call.key,
            run.map_or(0, |run| run.number),
            call.reply.is_ok(),
            call.provider,
            call.attempts,
            call.is_redacted,
            call.latency_ms,
            Json(&call.usage),
            call.reply.as_ref().err().map(Json),
            call.reply.as_ref().ok().map(Json),
            Json(&call.request),
        ])?;
        Ok(())
    }

    /// Keeps a call from being reused. It stays in the transcripts that have it.
    pub fn discard_model_call(&self, id: &str) -> Result<()> {
        self.0.prepare_cached("UPDATE model_calls SET reusable = 0 WHERE id = ?")?.execute([id])?;
        Ok(())
    }

    /// Links an execution to its model calls, which must have been stored.
    pub(super) fn add_transcript(
        &self,
        execution: ExecutionId,
        transcript: &[TranscriptEntry],
    ) -> Result<()> {
        for (position, entry) in (0_i64..).zip(transcript) {
            let mut insert =
                self.0.prepare_cached("INSERT INTO transcripts VALUES (?, ?, ?, ?)")?;
            insert.execute(params![execution.0, position, entry.call.id, entry.from_cache])?;
        }
        Ok(())
    }
}

fn model_call_from(row: &Row) -> rusqlite::Result<ModelCall> {
    Ok(ModelCall {
        id: row.get(0)?,
        key: Digest(row.get(1)?),
        provider: row.get(2)?,
        attempts: row.get(3)?,
        latency_ms: row.get(4)?,
        usage: json(row, 5)?,
        reply: match row.get(6)? {
            Some(Json(failure)) => Err(failure),
            None => Ok(json(row, 7)?),
        },
        is_redacted: row.get(8)?,
        request: json(row, 9)?,
    })
}
