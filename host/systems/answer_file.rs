//! Recorded answers, kept in a temporary file so that memory does not grow with their size.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::evidence::{Artifact, Digest};

const CANNOT_WRITE: &str = "cannot keep the recorded answers in the temporary folder";

/// A case's output and artifacts.
pub type Answer = (Value, Vec<Artifact>);

/// The answers of a system, by case id.
pub struct AnswerFile {
    file: Mutex<BufWriter<File>>,
    length: u64,
    entries: HashMap<Box<str>, Entry>,
}

struct Entry {
    digest: Digest,
    offset: u64,
    length: usize,
}

impl AnswerFile {
    pub fn new() -> Result<Self> {
        let file = BufWriter::with_capacity(64 << 10, tempfile::tempfile().context(CANNOT_WRITE)?);
        Ok(Self { file: file.into(), length: 0, entries: HashMap::new() })
    }

    /// Returns false if the case had an answer already. All answers are added before any is read.
    pub fn add(&mut self, id: &str, answer: &Answer) -> Result<bool> {
        let (bytes, digest) =
            (serde_json::to_vec(answer)?, Digest::of_json("answer/v1", &json!([id, answer])));
        let file = self.file.get_mut().unwrap_or_else(PoisonError::into_inner);
        file.write_all(&bytes).context(CANNOT_WRITE)?;
        let entry = Entry { digest, offset: self.length, length: bytes.len() };
        self.length += bytes.len() as u64;
        Ok(self.entries.insert(id.into(), entry).is_none())
    }

    pub fn remove(&mut self, id: &str) {
        self.entries.remove(id);
    }

    pub fn has(&self, id: &str) -> bool {
        self.entries.contains_key(id)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn get(&self, id: &str) -> Result<Option<Answer>> {
        let Some(entry) = self.entries.get(id) else { return Ok(None) };
        let mut bytes = vec![0; entry.length];
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        // Seeking writes out what is still buffered.
        file.seek(SeekFrom::Start(entry.offset)).context(CANNOT_WRITE)?;
        file.get_mut().read_exact(&mut bytes)?;
        drop(file);
        Ok(Some(serde_json::from_slice(&bytes)?))
    }

    /// A digest of all the answers, whatever their order.
    pub fn digest(&self) -> Digest {
        let mut each = Vec::from_iter(self.entries.values().map(|entry| entry.digest.0));
        each.sort_unstable();
        Digest::of_bytes(each.as_flattened())
    }
}
