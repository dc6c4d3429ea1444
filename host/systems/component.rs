//! A system that is a WebAssembly component.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::json;
use tokio::sync::OnceCell;

use super::{Session, System};
use crate::evidence::{Attempt, Digest};
use crate::project::{Limits, Project};
use crate::sandbox::{ComponentFile, FileSet, Grants, Instance, Request, SystemGuest};
use crate::toolchain;

pub struct ComponentSystem {
    digest: Digest,
    component: ComponentFile,
    files: FileSet,
    env: BTreeMap<String, String>,
    config: String,
    limits: Limits,
    limits_digest: Digest,
    guest: OnceCell<SystemGuest>,
    /// With `reuse_instances`, the instances that are between cases. A session lasts no longer
    /// than its slot, so there are never more instances than slots.
    idle: Option<Mutex<Vec<Instance>>>,
}

impl ComponentSystem {
    /// Reads and hashes the component and its files, and compiles nothing.
    pub fn new(project: &Project) -> Result<Self> {
        let system = &project.config.system;
        let component = ComponentFile::read(&project.component, &system.component)?;
        if let Some(source) = &project.source {
            toolchain::refuse_stale(&project.config, source, component.bytes())?;
        }
        let files = FileSet::read(&project.files)?;
        let config = json!(system.config).to_string();
        let identity = json!({
            "name": system.name,
            "version": system.version,
            "component": component.digest(),
            "files": files.digest(),
            "env": system.env,
            "config": config,
            "reuse_instances": system.reuse_instances,
        });
        Ok(Self {
            digest: Digest::of_json("component-system/v1", &identity),
            component,
            files,
            env: system.env.clone(),
            config,
            limits: system.limits,
            limits_digest: Digest::of_json("limits/v1", &json!(system.limits)),
            guest: OnceCell::new(),
            idle: system.reuse_instances.then(Mutex::default),
        })
    }

    async fn load(&self) -> Result<SystemGuest> {
        let grants = Grants {
            env: self.env.clone().into_iter().collect(),
            folder: self.files.snapshot()?,
            limits: self.limits,
        };
        SystemGuest::load(&self.component, grants).await
    }
}

#[async_trait]
impl System for ComponentSystem {
    fn digest(&self) -> Digest {
        self.digest
    }

    fn limits_digest(&self) -> Digest {
        self.limits_digest
    }

    async fn session(&self) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(ComponentSession {
            guest: self.guest.get_or_try_init(|| self.load()).await?,
            instance: self.idle.as_ref().and_then(|idle| idle.lock().ok()?.pop()),
            system: self,
        }))
    }
}

struct ComponentSession<'a> {
    system: &'a ComponentSystem,
    guest: &'a SystemGuest,
    instance: Option<Instance>,
}

#[async_trait]
impl Session for ComponentSession<'_> {
    async fn attempt(&mut self, input: &str, number: u32) -> Result<Attempt> {
        let request = Request {
            input: input.into(),
            config: self.system.config.clone(),
            replicate: 0,
            attempt: number,
        };
        self.guest.answer(&mut self.instance, &request).await
    }
}

impl Drop for ComponentSession<'_> {
    fn drop(&mut self) {
        if let Some(Ok(mut idle)) = self.system.idle.as_ref().map(Mutex::lock) {
            idle.extend(self.instance.take());
        }
    }
}
