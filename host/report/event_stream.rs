//! `run --json`: events on standard output.
//!
//! A thread does the writing, so that a reader who has stalled cannot keep a run from stopping.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TrySendError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::{Value, json};

use super::json_line;
use crate::decision::GateDecision;
use crate::evidence::Event;
use crate::platform::{Stop, StopCause};

/// How many batches may queue for a slow reader before the run has to wait.
const BACKLOG: usize = 256;
const PIPE_CHECK: Duration = Duration::from_millis(50);
const PAUSE: Duration = Duration::from_micros(500);
/// How long a stopped run waits for its reader to take the last events.
const PATIENCE: Duration = Duration::from_secs(2);

/// Writes a run's events to standard output, one JSON document a line.
pub struct EventStream {
    run_id: String,
    pending: String,
    batches: SyncSender<String>,
    writer: JoinHandle<io::Result<()>>,
    stop: Stop,
}

#[derive(Serialize, JsonSchema)]
struct Stamped<'a, Decision> {
    run_id: &'a str,
    timestamp: String,
    #[serde(flatten)]
    event: &'a Event<'a, Decision>,
}

/// The last line of a command that could not finish.
#[derive(Serialize, JsonSchema)]
struct ErrorEvent<'a> {
    #[serde(rename = "type")]
    #[schemars(extend("const" = "error"))]
    name: &'static str,
    #[schemars(extend("enum" = ["configuration", "run_stopped", "evidence", "internal"]))]
    kind: &'a str,
    message: &'a str,
    exit_code: u8,
}

pub fn error_event(kind: &str, message: &str, exit_code: u8) -> String {
    json_line(&ErrorEvent { name: "error", kind, message, exit_code })
}

pub fn event_schema() -> Value {
    let settings = SchemaSettings::draft07().for_serialize();
    let mut generator =
        settings.with(|settings| settings.inline_subschemas = true).into_generator();
    json!({"anyOf": [generator.subschema_for::<Stamped<GateDecision>>(), generator.subschema_for::<crate::app::Ranking>(), generator.subschema_for::<ErrorEvent>()]})
}

impl EventStream {
    pub fn start(run_id: &str, stop: &Stop) -> Self {
        let (batches, queue) = mpsc::sync_channel(BACKLOG);
        let stop_run = stop.clone();
        let writer = thread::spawn(move || {
            write_all(&queue).inspect_err(|error| {
                stop_run.request(match error.kind() {
                    io::ErrorKind::BrokenPipe => StopCause::OutputClosed,
                    _ => StopCause::Error(format!("cannot write the events: {error}")),
                });
            })
        });
        Self { run_id: run_id.into(), pending: String::new(), batches, writer, stop: stop.clone() }
    }

    pub fn event(&mut self, event: &Event) {
        let timestamp = format!("{:.6}", Timestamp::now());
        self.pending += &json_line(&Stamped { run_id: &self.run_id, timestamp, event });
    }

    pub fn flush(&mut self) {
        let stop = self.stop.clone();
        self.hand_over(|| stop.cause().is_some());
    }

    fn hand_over(&mut self, mut give_up: impl FnMut() -> bool) {
        while !self.pending.is_empty() {
            let Err(TrySendError::Full(batch)) =
                self.batches.try_send(std::mem::take(&mut self.pending))
            else {
                return;
            };
            self.pending = batch;
            if give_up() {
                return;
            }
            thread::sleep(PAUSE);
        }
    }

    /// Writes what is left, then `last_line`.
    pub fn finish(mut self, last_line: &str) -> Result<()> {
        self.pending += last_line;
        let (stop, mut stopped_at) = (self.stop.clone(), None);
        let mut give_up = || {
            stop.cause().is_some()
                && stopped_at.get_or_insert_with(Instant::now).elapsed() > PATIENCE
        };
        self.hand_over(&mut give_up);
        drop(self.batches);
        while !self.writer.is_finished() {
            if give_up() {
                return Ok(());
            }
            thread::sleep(PAUSE);
        }
        match self.writer.join() {
            Ok(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(error).context("cannot write the events")
            }
            _ => Ok(()),
        }
    }
}

fn write_all(queue: &Receiver<String>) -> io::Result<()> {
    loop {
        match queue.recv_timeout(PIPE_CHECK) {
            Ok(batch) => io::stdout().write_all(batch.as_bytes())?,
            // The next write would detect this too, but the next case may be minutes away.
            Err(RecvTimeoutError::Timeout) if reader_is_gone() => {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}

#[cfg(unix)]
fn reader_is_gone() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let stdout = io::stdout();
    let mut watched = [PollFd::new(&stdout, PollFlags::OUT)];
    poll(&mut watched, Some(&Timespec::default())).is_ok()
        && watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

#[cfg(not(unix))]
fn reader_is_gone() -> bool {
    false
}
