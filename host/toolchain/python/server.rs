//! Starting the SDK's server in the user's own interpreter, for `native: true`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::watch;

use super::runtime::SDK;
use crate::net::Redactor;
use crate::platform::user_dirs;
use crate::project::GuestConfig;
use crate::sandbox::Log;
use crate::toolchain::embedded;
use crate::toolchain::tool::PYTHON;

const SERVER: &str = "guest-sdk/python/native";
const CHOICE: &str = "OLOPROOF_PYTHON";

/// A Python process that serves a native function on a local port.
pub struct Server {
    pub port: u16,
    pub token: String,
    /// What it printed outside any case.
    log: Log,
    /// Closed once the process has closed its output.
    running: watch::Receiver<()>,
    _process: Child,
    /// The server's stdin. The server exits when it closes, however the host ended.
    _lifeline: ChildStdin,
}

/// The one line that the server prints.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Handshake {
    Ready { port: u16, token: String, timeout_s: Option<f64> },
    Failed(String),
}

impl Server {
    /// Starts the server and waits until it is ready. `folders` go first on `sys.path`, and
    /// `environment` is added to the user's.
    pub async fn start(
        settings: &GuestConfig,
        root: &Path,
        folders: &[PathBuf],
        environment: &BTreeMap<String, String>,
        redactor: &Redactor,
    ) -> Result<Self> {
        let (callable, python) = (settings.code.named(), interpreter(root));
        let mut command = Command::new(&python);
        command.arg(unpacked().await?.join("native_server.py")).current_dir(root).envs(environment);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        // Only the host should get Ctrl-C. Ending the server would look like the app's failure.
        #[cfg(unix)]
        command.process_group(0);
        let mut process = command.spawn().map_err(|error| {
            let fix = format!(
                "{}, or name an interpreter in {CHOICE}",
                PYTHON.install.replace("3.9", "3.11")
            );
            callable
                .error(format!("needs `{}`, which cannot be run: {error}", python.display()), fix)
        })?;
        let pipes = process.stdin.take().zip(process.stdout.take()).zip(process.stderr.take());
        let ((mut lifeline, stdout), mut stderr) = pipes.context("the server has no pipes")?;

        let (log, (is_running, running)) = (Log::default(), watch::channel(()));
        let kept = log.clone();
        tokio::spawn(async move {
            let mut chunk = [0; 8192];
            while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
                kept.append(&chunk[..length]);
            }
            drop(is_running);
        });
        let order = json!({"callable": callable.written, "folders": folders});
        // If it has died already, what it printed says why.
        let _ = lifeline.write_all(format!("{order}\n").as_bytes()).await;
        let mut line = String::new();
        let greeted = tokio::time::timeout(
            settings.limits.timeout,
            BufReader::new(stdout).read_line(&mut line),
        )
        .await;

        let mut server = Self {
            port: 0,
            token: String::new(),
            log,
            running,
            _process: process,
            _lifeline: lifeline,
        };
        let report = match serde_json::from_str(&line) {
            Ok(Handshake::Ready { port, token, timeout_s }) => {
                settings.require_timeout(timeout_s)?;
                (server.port, server.token) = (port, token);
                return Ok(server);
            }
            Ok(Handshake::Failed(report)) => report,
            Err(_) if greeted.is_err() => {
                format!("it took longer than `timeout_s`\n{}", server.log.take())
            }
            Err(_) => format!("Python ended\n{}", server.last_words().await),
        };
        let fix = format!(
            "make it import with `{}`, or name another interpreter in {CHOICE}",
            python.display()
        );
        Err(settings.cannot_import(&redactor.text(&report), &fix).into())
    }

    pub fn is_running(&self) -> bool {
        self.running.has_changed().is_ok()
    }

    /// Returns the log of a server that is believed dead, after up to 2 s for its output to close.
    pub async fn last_words(&self) -> String {
        let _ = tokio::time::timeout(Duration::from_secs(2), self.running.clone().changed()).await;
        self.log.take()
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

/// Unpacks the server into the cache, and returns its folder. The SDK goes beside it, so that it
/// comes before any installed copy.
async fn unpacked() -> Result<PathBuf> {
    let folder = user_dirs::cache("python")?.join(embedded::digest("native", &[SDK, SERVER]).hex());
    let _turn = user_dirs::lock(&folder).await?;
    if !folder.exists() {
        let draft = folder.with_extension("draft");
        embedded::unpack(SERVER, &draft)?;
        embedded::unpack(SDK, &draft.join("oloproof"))?;
        std::fs::rename(draft, &folder)?;
    }
    Ok(folder)
}
