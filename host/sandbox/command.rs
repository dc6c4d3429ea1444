//! Runs a WASI command, which is a guest with a plain `main`, by the standard-stream protocol.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use serde_json::Value;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError};

use super::exports::Export;
use super::guest::Linked;
use super::limits::{BODY_CHUNK_BYTES, LimitExceeded};
use super::{Egress, Guest};
use crate::evidence::{Attempt, failed_exit, printed_answer};
use crate::platform::locked;

pub(super) const RUN: Export<(), Result<(), ()>> = Export::new("wasi:cli/run@0.2.0", "run");
/// The variable that holds the project's `config`, as JSON.
pub(super) const CONFIG: &str = "OLOPROOF_CONFIG";

/// What a command is given, and what it prints.
pub struct Streams {
    pub input: Bytes,
    pub config: String,
    pub output: Printed,
}

/// A command's standard output. Printing more than the limit ends the call.
#[derive(Clone)]
pub struct Printed {
    bytes: Arc<Mutex<Vec<u8>>>,
    most_bytes: usize,
}

impl Guest {
    /// Runs a command in a fresh instance, and reads what it printed.
    pub async fn run_command(
        &self,
        input: &str,
        config: &str,
        egress: Arc<dyn Egress>,
    ) -> Result<Attempt> {
        let output = Printed { bytes: Arc::default(), most_bytes: self.output_bytes() };
        let streams = Streams {
            input: format!("{input}\n").into(),
            config: config.into(),
            output: output.clone(),
        };
        let instance = self.instance(egress.clone(), Some(streams))?;
        let outcome = match &self.linked {
            Linked::Module(pre) => {
                self.start_module(pre, instance, egress).await?.map(|returned| returned.map(|()| 0))
            }
            Linked::Component(_) => self
                .call(&mut Some(instance), RUN, (), egress)
                .await?
                .map(|returned| returned.map(|result| result.is_err().into())),
        };
        let code: Option<i32> = outcome.returned.as_ref().ok().copied().or(outcome.exit_code);
        let bytes = std::mem::take(&mut *locked(&output.bytes));
        let outcome = outcome.map(|returned| match returned {
            Err(crash) if code.is_none() => Err(crash),
            _ => Ok(Ok(bytes)),
        });
        let attempt = outcome.into_attempt(self.limits(), Vec::len);
        Ok(match code {
            Some(0) | None => attempt.and_then(printed_answer),
            Some(code) => {
                let failed =
                    failed_exit::<Value>(Some(code), &format!("exit code {code}"), &attempt.log);
                Attempt {
                    answer: failed.answer,
                    retry_after: failed.retry_after,
                    ..attempt.and_then(printed_answer)
                }
            }
        })
    }
}

impl IsTerminal for Printed {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printed {
    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl OutputStream for Printed {
    fn write(&mut self, more: Bytes) -> Result<(), StreamError> {
        let mut bytes = locked(&self.bytes);
        if bytes.len() + more.len() > self.most_bytes {
            return Err(StreamError::Trap(LimitExceeded::Output.into()));
        }
        bytes.extend(more);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }

    fn check_write(&mut self) -> Result<usize, StreamError> {
        Ok(BODY_CHUNK_BYTES)
    }
}

#[async_trait]
impl Pollable for Printed {
    async fn ready(&mut self) {}
}
