//! A guest's standard output and error. It keeps the start and the end, and never stops accepting,
//! so that a noisy guest still gets to answer.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError};

use crate::platform::locked;

const KEPT_AT_EACH_END: usize = 16 << 10;
const LARGEST_WRITE: usize = 64 << 10;

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    start: Vec<u8>,
    end: VecDeque<u8>,
    dropped: u64,
}

impl Log {
    pub fn append(&self, bytes: &[u8]) {
        let mut kept = self.kept();
        let (start, end) = bytes.split_at(bytes.len().min(KEPT_AT_EACH_END - kept.start.len()));
        kept.start.extend(start);
        kept.end.extend(end);
        let excess = kept.end.len().saturating_sub(KEPT_AT_EACH_END);
        kept.end.drain(..excess);
        kept.dropped += excess as u64;
    }

    /// Adds a line from the host.
    pub fn note(&self, text: &str) {
        self.append(format!("[oloproof] {text}\n").as_bytes());
    }

    /// Returns the log's text, and empties it.
    pub fn take(&self) -> String {
        let Kept { mut start, end, dropped } = std::mem::take(&mut *self.kept());
        if dropped > 0 {
            start.extend(format!("\n[oloproof] log truncated: {dropped} bytes left out\n").bytes());
        }
        start.extend(end);
        String::from_utf8_lossy(&start).into_owned()
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        locked(&self.0)
    }
}

impl IsTerminal for Log {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Log {
    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl OutputStream for Log {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        self.append(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }

    fn check_write(&mut self) -> Result<usize, StreamError> {
        Ok(LARGEST_WRITE)
    }
}

#[async_trait]
impl Pollable for Log {
    async fn ready(&mut self) {}
}
