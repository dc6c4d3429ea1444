//! A Python system that runs outside the sandbox, in the user's own interpreter.
//!
//! Anything on the machine can change its answers, so they are never reused. Its digest only tells
//! whether a run, or a shard, is of the project's present code.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;
use walkdir::{DirEntry, WalkDir};

use super::LoadContext;
use crate::calls::{CallContext, Callee, Meter, Session, Task};
use crate::evidence::{
    Artifact, Attempt, Digest, Failure, FailureKind, TransportError, Usage, parse_json, shortened,
};
use crate::files::digest_of_file;

use crate::net::{Loopback, Redactor};
use crate::project::{GuestConfig, LocatedCode, LocatedGuest, Variables};
use crate::sandbox::{self, FileSet};

use crate::toolchain::python::Server;

/// A system that answers through a Python server process on this machine.
pub struct NativeSystem {
    digest: Digest,
    settings: GuestConfig,
    root: PathBuf,
    folders: Vec<PathBuf>,
    /// Variables that are added to the user's own environment.
    environment: BTreeMap<String, String>,
    redactor: Redactor,

    /// The Python process. It is started on first use, and again if it dies.
    server: Mutex<Option<Arc<Server>>>,
}

/// A reply from `native_server.py`.
#[derive(Deserialize)]
struct Reply {
    /// The answer, as JSON text.
    output: Option<String>,
    error: Option<ReplyError>,
    usage: Vec<Usage>,
    artifacts: Vec<(String, String)>,
    log: String,
}

#[derive(Deserialize)]
struct ReplyError {
    message: String,
    is_transient: bool,
    /// How long to wait before a retry, or `None` if the call must not be retried.
    retry_after_ms: Option<u64>,
}

impl NativeSystem {
    pub fn new(guest: &GuestConfig, context: &LoadContext) -> Result<Self> {
        let LoadContext { label, loader, .. } = context;
        let (root, variables) = (&loader.config.root, loader.variables);
        let located @ LocatedGuest { code: LocatedCode::Python(path), .. } =
            loader.paths.guest(guest)
        else {
            unreachable!("a native system is a callable");
        };
        let settings = located.config.clone();
        path.require_entry()?;
        let mut declared = FileSet::default();
        located.files.iter().try_for_each(|file| declared.add_from_disk(file))?;
        let mut environment = variables.from_file.clone();
        environment.retain(|name, _| std::env::var_os(name).is_none());
        let inherited = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let secrets: Vec<String> = (inherited.chain(variables.from_file.clone()))
            .filter_map(|(name, value)| Variables::secret_in(&name, value.trim()))
            .collect();
        let redactor = Redactor::new(secrets.iter().map(String::as_str));
        let settings_from_file: BTreeMap<&String, String> = (variables.from_file.keys())
            .map(|name| (name, redactor.text(&variables.get(name).unwrap_or_default())))
            .collect();
        let identity = json!({
            "dotenv": settings_from_file,
            "label": label,
            "callable": path.callable.written,
            "python_path": path.guest_roots().collect::<Vec<_>>(),
            "files": declared.digest(),
            "sources": path.host_roots().map(sources_in).collect::<Vec<_>>(),
            "env": settings.env,
            "config": json!(settings.config).to_string(),
        });
        let mut folders: Vec<PathBuf> = path.host_roots().map(Into::into).collect();
        // Otherwise an editable install would make every checkout import the same copy.
        let source = root.join("src");
        if source.is_dir() && !source.join("__init__.py").exists() && !folders.contains(&source) {
            folders.push(source);
        }
        environment.extend(settings.env.clone());
        Ok(Self {
            digest: Digest::of_json("native-system/v2", &identity),
            redactor,
            folders,
            root: root.into(),
            server: Mutex::default(),
            settings,
            environment,
        })
    }

    async fn server(&self) -> Result<Arc<Server>> {
        let mut server = self.server.lock().await;
        if let Some(running) = server.as_ref().filter(|server| server.is_running()) {
            return Ok(running.clone());
        }
        let started = Server::start(
            &self.settings,
            &self.root,
            &self.folders,
            &self.environment,
            &self.redactor,
        );
        Ok(server.insert(started.await?.into()).clone())
    }

    fn attempt_from(&self, reply: Reply, meter: &Meter) -> Attempt {
        let Reply { output, error, usage, artifacts, log } = reply;
        usage.iter().for_each(|usage| meter.record(usage));
        let retry_after =
            error.as_ref().and_then(|error| error.retry_after_ms).map(Duration::from_millis);
        let answer = error.map_or(Ok(()), |ReplyError { message, is_transient, .. }| {
            let kind = if is_transient { FailureKind::Transient } else { FailureKind::Failed };
            Err(Failure::new(kind, shortened(&message, 4000)))
        });
        let artifacts = (artifacts.into_iter())
            .filter_map(|(kind, payload)| {
                Some(Artifact { kind, payload: parse_json(&payload).ok()? })
            })
            .collect();
        Attempt { retry_after, usage, artifacts, log, ..Attempt::of(answer) }.and_then(|()| {
            parse_json(&output.unwrap_or_default())
                .map_err(|error| format!("its answer is not JSON: {error}"))
                .and_then(|answer| self.redactor.reject_if_redacted(answer))
        })
    }
}

/// The path and the digest of each Python file in a folder, apart from installed packages.
fn sources_in(folder: &Path) -> Vec<(String, Digest)> {
    let is_own = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_installed = || {
            ["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"]
                .iter()
                .any(|mark| entry.path().join(mark).exists())
        };
        entry.depth() == 0
            || !(name.starts_with('.')
                || name == "node_modules"
                || (entry.file_type().is_dir() && is_installed()))
    };
    let source = |entry: DirEntry| {
        let path = entry.path().strip_prefix(folder).ok()?.to_string_lossy().replace('\\', "/");
        (path.ends_with(".py") && entry.path().is_file()).then_some(())?;
        Some((path, digest_of_file(entry.path()).ok()?))
    };
    WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_own)
        .flatten()
        .filter_map(source)
        .collect()
}

#[async_trait]
impl Callee for NativeSystem {
    fn digest(&self) -> Digest {
        self.digest
    }

    fn limits_digest(&self) -> Digest {
        self.settings.limits.digest()
    }

    fn keeps_failures(&self) -> bool {
        true
    }

    async fn verify(&self) -> Result<()> {
        self.server().await.map(drop)
    }

    async fn session(&self) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Session for &NativeSystem {
    async fn attempt(&mut self, context: &Arc<CallContext>) -> Result<Attempt> {
        let (Task { input, replicate, .. }, number) = (&context.task, context.attempt());
        let pause = context.clock().pause();
        let server = self.server().await?;
        drop(pause);
        context.meter().count_call()?;
        let limits = &self.settings.limits;
        let body = json!({"input": input, "config": self.settings.config, "attempt": number, "replicate": replicate});
        let Server { port, token, .. } = &*server;
        Ok(match Loopback::post(*port, token, &body, limits).await {
            Ok(reply) => self
                .attempt_from(serde_json::from_slice(&self.redactor.body(reply))?, context.meter()),
            Err(TransportError::Timeout(_)) => Attempt::of(Err(sandbox::timed_out(limits))),
            Err(TransportError::TooLarge(_)) => Attempt::of(Err(sandbox::output_too_large(limits))),
            // Another case may have killed the process, so this one is retried.
            Err(_) => Attempt {
                retry_after: Some(Duration::ZERO),
                log: self.redactor.text(&server.last_words().await),
                ..Attempt::of(Err(Failure::new(FailureKind::Transient, "the Python process died")))
            },
        })
    }
}
