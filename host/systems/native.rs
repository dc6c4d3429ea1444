//! A Python system that runs outside the sandbox, in the user's own interpreter.
//!
//! Anything on the machine can change its answers, so they are never reused. Its digest only tells
//! whether a run, or a shard, is of the project's present code.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::LoadContext;
use super::surroundings::Surroundings;
use crate::calls::{CallContext, Callee, Gateway, Loopback, Meter, Session, Task};
use crate::evidence::{
    Artifact, Attempt, Digest, Failure, FailureKind, Usage, parse_json, shortened,
};
use crate::files::digest_of_file;
use crate::net::reject_if_redacted;
use crate::platform::input_files;
use crate::project::{GuestConfig, LocatedCode, LocatedGuest, ProviderGrant};
use crate::sandbox::FileSet;
use crate::toolchain::python::{Launcher, Pool, Worker, own_sources};

/// A system that answers through Python processes on this machine.
pub struct NativeSystem {
    digest: Digest,
    pool: Pool,
}

/// A reply from `native_worker.py`.
#[derive(Deserialize)]
struct Reply {
    /// The answer, as JSON text.
    output: Option<String>,
    error: Option<ReplyError>,
    usage: Vec<Usage>,
    artifacts: Vec<(String, String)>,
}

#[derive(Deserialize)]
struct ReplyError {
    message: String,
    is_transient: bool,
    /// How long to wait before a retry, or `None` if the call must not be retried.
    retry_after_ms: Option<u64>,
}

impl NativeSystem {
    pub async fn new(guest: &GuestConfig, context: &LoadContext<'_, '_>) -> Result<Self> {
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
        let Surroundings { mut environment, redactor, settings_from_file } =
            Surroundings::of(variables);
        let mut identity = json!({
            "dotenv": settings_from_file,
            "label": label,
            "callable": path.callable.written,
            "python_path": path.guest_roots().collect::<Vec<_>>(),
            "files": declared.digest(),
            "sources": path.host_roots().map(sources_in).collect::<Vec<_>>(),
            "env": settings.env,
            "config": json!(settings.config).to_string(),
        });
        if !settings.providers.is_empty() {
            identity["providers"] =
                settings.providers.iter().map(ProviderGrant::identity).collect();
        }
        let gateway = Loopback::start(
            Gateway::new(&settings.providers, loader.network),
            loader.episode.environment.is_some(),
        )
        .await?;
        let folders = path.host_roots().map(Into::into).collect();
        environment.extend(settings.env.clone());
        Ok(Self {
            digest: Digest::of_json("native-system/v2", &identity),
            pool: Pool::new(Launcher {
                settings,
                root: root.into(),
                folders,
                environment,
                redactor,
                gateway,
            }),
        })
    }

    fn attempt_from(&self, reply: Reply, meter: &Meter) -> Attempt {
        let (Reply { output, error, usage, artifacts }, redactor) =
            (reply, &self.pool.launcher.redactor);
        let (mut is_redacted, mut refusal) = (false, None);
        let mut read = |json: String| {
            let mut json = json.into_bytes();
            is_redacted |=
                redactor.output(&mut json).inspect_err(|error| refusal = Some(error.clone()))?;
            parse_json(&String::from_utf8_lossy(&json))
                .map_err(|error| format!("its answer is not JSON: {error}"))
        };
        usage.iter().for_each(|usage| meter.record(usage));
        let retry_after =
            error.as_ref().and_then(|error| error.retry_after_ms).map(Duration::from_millis);
        let answer = error.map_or(Ok(()), |ReplyError { message, is_transient, .. }| {
            let kind = if is_transient { FailureKind::Transient } else { FailureKind::Failed };
            Err(Failure::new(kind, shortened(&redactor.text(&message), 4000)))
        });
        let artifacts = (artifacts.into_iter())
            .filter_map(|(kind, payload)| Some(Artifact { kind, payload: read(payload).ok()? }))
            .collect();
        let attempt = Attempt { retry_after, usage, artifacts, ..Attempt::of(answer) }
            .and_then(|()| read(output.unwrap_or_default()))
            .and_then(|answer| refusal.map_or(Ok(answer), Err));
        reject_if_redacted(attempt, is_redacted)
    }
}

/// The path and the digest of each of the project's Python files in a folder.
fn sources_in(folder: &Path) -> Vec<(String, Digest)> {
    let source = |path: PathBuf| {
        let name = path.strip_prefix(folder).ok()?.to_string_lossy().replace('\\', "/");
        Some((name, digest_of_file(&path).ok()?))
    };
    own_sources(folder).filter_map(source).collect()
}

#[async_trait]
impl Callee for NativeSystem {
    fn digest(&self) -> Digest {
        self.digest
    }

    fn limits_digest(&self) -> Digest {
        self.pool.launcher.settings.limits.digest()
    }

    fn keeps_failures(&self) -> bool {
        true
    }

    fn should_report_usage(&self) -> bool {
        self.pool.launcher.settings.providers.is_empty()
    }

    async fn verify(&self) -> Result<()> {
        self.pool.take().await.map(|worker| self.pool.release(Some(worker)))
    }

    async fn session(&self, _task: &Task) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(Answering { system: self, worker: None }))
    }
}

/// The attempts and turns of one case, which share a process for as long as it lives.
struct Answering<'a> {
    system: &'a NativeSystem,
    worker: Option<Worker>,
}

impl Drop for Answering<'_> {
    fn drop(&mut self) {
        if let Some(worker) = self.worker.take() {
            self.system.pool.release(Some(worker));
        }
    }
}

#[async_trait]
impl Session for Answering<'_> {
    async fn attempt(&mut self, context: &Arc<CallContext>) -> Result<Attempt> {
        let (Task { input, replicate, .. }, number) = (&context.task, context.attempt());
        let (system, Launcher { settings, redactor, .. }) =
            (self.system, &self.system.pool.launcher);
        // With `providers`, the calls that it makes are counted themselves.
        if settings.providers.is_empty() {
            context.meter().count_call()?;
        }
        let pause = context.clock().pause();
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => system.pool.take().await?,
        };
        drop(pause);
        let request = json!({"input": input_files::with_real_paths(input)?, "config": settings.config, "attempt": number, "replicate": replicate});
        let (reply, log) = worker.exchange(&request, &settings.limits, Some(context)).await;
        match reply {
            Ok(_) => self.worker = Some(worker),
            Err(_) => system.pool.release(None),
        }
        let attempt = match reply {
            Ok(reply) => system.attempt_from(serde_json::from_slice(&reply)?, context.meter()),
            Err(failure) => Attempt::of(Err(failure)),
        };
        Ok(Attempt { log: redactor.text(&log), ..attempt })
    }
}
