//! A process of the user's own interpreter that answers one case at a time, for `native: true`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use memchr::memmem;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::runtime::SDK;
use crate::calls::{CallContext, Loopback, Pass};
use crate::evidence::{Failure, FailureKind};
use crate::net::Redactor;
use crate::platform::processes::{GRACE, Process};
use crate::platform::{CallClock, user_dirs};
use crate::project::{GuestConfig, Limits};
use crate::sandbox::{self, Log};
use crate::toolchain::embedded;
use crate::toolchain::tool::PYTHON;

const SOURCE: &str = "guest-sdk/python/native";
const CHOICE: &str = "OLOPROOF_PYTHON";
/// What the worker writes to its log before each reply.
const END_OF_LOG: &[u8] = b"\xff\0oloproof\0\xff";
/// How long to wait for the rest of a log, or for an exit status.
const LONGEST_LAG: Duration = Duration::from_millis(500);
/// The room in a reply for its framing, beyond the output limit.
const OVERHEAD_BYTES: u64 = 1 << 20;

/// How to start a worker.
pub struct Launcher {
    pub settings: GuestConfig,
    pub root: PathBuf,
    /// The folders that go first on `sys.path`.
    pub folders: Vec<PathBuf>,
    /// Variables that are added to the user's own environment.
    pub environment: BTreeMap<String, String>,
    pub redactor: Redactor,
    pub gateway: Loopback,
}

/// A running worker. Dropping it kills it, and all that it has started.
pub struct Worker {
    process: Process,
    pass: Pass,
    /// The worker exits when this closes, however the host ended.
    requests: Option<ChildStdin>,
    replies: BufReader<ChildStdout>,
    printed: BufReader<ChildStderr>,
}

/// The first line that a worker writes.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Handshake {
    Ready { timeout_s: Option<f64> },
    Failed(String),
}

impl Launcher {
    /// Starts a worker, and waits until it has imported the function.
    pub async fn start(&self) -> Result<Worker> {
        let Self { settings, root, folders, environment, redactor, gateway } = self;
        let (callable, python) = (settings.code.named(), interpreter(root));
        let mut command = Command::new(&python);
        command.arg(unpacked().await?.join("native_worker.py")).current_dir(root).envs(environment);
        let pass = gateway.pass();
        let mut process =
            Process::start(command.envs(pass.environment.clone())).map_err(|error| {
                let fix = format!(
                    "{}, or name an interpreter in {CHOICE}",
                    PYTHON.install.replace("3.9", "3.11")
                );
                callable.error(
                    format!("needs `{}`, which cannot be run: {error}", python.display()),
                    fix,
                )
            })?;
        let (replies, printed) = process
            .child
            .stdout
            .take()
            .zip(process.child.stderr.take())
            .context("the worker has no pipes")?;
        let mut worker = Worker {
            pass,
            requests: process.child.stdin.take(),
            replies: BufReader::new(replies),
            // As large as the pipe, so that a read never splits the end of a log.
            printed: BufReader::with_capacity(64 << 10, printed),
            process,
        };

        let order = json!({"callable": callable.written, "folders": folders});
        let (reply, log) = worker.exchange(&order, &settings.limits, None).await;
        let report = match reply.map(|line| serde_json::from_slice(&line)) {
            Ok(Ok(Handshake::Ready { timeout_s })) => {
                settings.require_timeout(timeout_s)?;
                return Ok(worker);
            }
            Ok(Ok(Handshake::Failed(report))) => report,
            Err(failure) if failure.kind == FailureKind::Timeout => {
                format!("it took longer than `timeout_s`\n{log}")
            }
            _ => format!("Python ended\n{log}"),
        };
        let fix = format!(
            "make it import with `{}`, or name another interpreter in {CHOICE}",
            python.display()
        );
        Err(settings.cannot_import(&redactor.text(&report), &fix).into())
    }
}

impl Worker {
    /// Sends a request. Returns the reply and what was printed meanwhile. After a failure the
    /// worker is of no further use.
    pub async fn exchange(
        &mut self,
        request: &Value,
        limits: &Limits,
        case: Option<&Arc<CallContext>>,
    ) -> (Result<Vec<u8>, Failure>, String) {
        let Self { process, requests, replies, printed, pass } = self;
        let own_clock = CallClock::default();
        let clock = case.map_or(&own_clock, |context| context.clock());
        pass.set_case(case);
        let (log, mut reply) = (Log::default(), Vec::new());
        let most_bytes = limits.output_bytes() as u64 + OVERHEAD_BYTES;
        let mut is_log_whole = false;
        let stopwatch = clock.stopwatch();
        let talk = async {
            requests.as_mut()?.write_all(format!("{request}\n").as_bytes()).await.ok()?;
            replies.take(most_bytes).read_until(b'\n', &mut reply).await.ok()
        };
        let listen = async {
            read_log(printed, &log).await;
            is_log_whole = true;
            // A child of the app may keep the pipes open, so their end does not show a death.
            process.child.wait().await
        };
        let is_late = tokio::select! {
            biased;
            () = stopwatch.reaches(limits.timeout) => true,
            _ = talk => false,
            _ = listen => false,
        };
        pass.set_case(None);

        let outcome = if reply.ends_with(b"\n") {
            Ok(reply)
        } else if reply.len() as u64 == most_bytes {
            Err(sandbox::output_too_large(limits))
        } else {
            let lag = if is_late { Duration::ZERO } else { LONGEST_LAG };
            Err(match timeout(lag, self.process.child.wait()).await {
                Ok(Ok(status)) => {
                    Failure::new(FailureKind::Exit, format!("the Python process died ({status})"))
                }
                _ if is_late => sandbox::timed_out(limits),
                _ => Failure::new(FailureKind::Exit, "the Python process closed its output"),
            })
        };
        if outcome.is_err() {
            self.process.kill();
        }
        if !is_log_whole {
            let _ = timeout(LONGEST_LAG, read_log(&mut self.printed, &log)).await;
        }
        (outcome, log.take())
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.process.child.try_wait(), Ok(None))
    }

    /// Lets workers exit by themselves, so that their exit handlers run, and kills those that take
    /// too long.
    pub fn close_all(mut workers: Vec<Self>) {
        workers.iter_mut().for_each(|worker| worker.requests = None);
        let deadline = Instant::now() + GRACE;
        while workers.iter_mut().any(Self::is_running) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Adds to `log` what a worker prints, up to the end of its present case or of its output.
async fn read_log(printed: &mut BufReader<ChildStderr>, log: &Log) {
    while let Ok(chunk @ [_, ..]) = printed.fill_buf().await {
        let end = memmem::find(chunk, END_OF_LOG);
        log.append(&chunk[..end.unwrap_or(chunk.len())]);
        let length = end.map_or(chunk.len(), |end| end + END_OF_LOG.len());
        printed.consume(length);
        if end.is_some() {
            return;
        }
    }
}

/// Chooses the interpreter: `OLOPROOF_PYTHON`, an active environment's, the project's `.venv`, or
/// else the first on PATH.
fn interpreter(root: &Path) -> PathBuf {
    let own =
        root.join(if cfg!(windows) { ".venv/Scripts/python.exe" } else { ".venv/bin/python" });
    match std::env::var_os(CHOICE) {
        Some(choice) => choice.into(),
        None if std::env::var_os("VIRTUAL_ENV").is_none() && own.exists() => own,
        None => PYTHON.program.into(),
    }
}

/// Unpacks the worker into the cache, and returns its folder. The SDK goes beside it, so that it
/// comes before any installed copy.
async fn unpacked() -> Result<PathBuf> {
    let folder = user_dirs::cache("python")?.join(embedded::digest("native", &[SDK, SOURCE]).hex());
    let _turn = user_dirs::lock(&folder).await?;
    if !folder.exists() {
        let draft = folder.with_extension("draft");
        embedded::unpack(SOURCE, &draft)?;
        embedded::unpack(SDK, &draft.join("oloproof"))?;
        std::fs::rename(draft, &folder)?;
    }
    Ok(folder)
}
