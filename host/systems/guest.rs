//! A system that runs in the sandbox.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

use super::LoadContext;
use super::config::{Definition, Kind, Load};
use super::native::NativeSystem;
use crate::calls::{CallContext, Callee, Session, Task};
use crate::evidence::{Attempt, BadInput, Digest};
use crate::project::{GuestConfig, Needs, Role, Section};
use crate::sandbox::Request;
use crate::toolchain::{Lease, Program};

pub const CALLABLE: Kind = Kind { key: "callable", keys: GuestConfig::keys, read };
pub const COMPONENT: Kind = Kind { key: "component", keys: GuestConfig::keys, read };

fn read(section: Section) -> Result<Definition, BadInput> {
    GuestConfig::read(section, Role::System, section.required("name")?).map(define)
}

pub fn define(guest: GuestConfig) -> Definition {
    let needs = Needs { guests: vec![guest.clone()], ..Needs::default() };
    Definition { is_service: !guest.network.is_empty(), ..Definition::new(needs, guest) }
}

#[async_trait]
impl Load for GuestConfig {
    async fn load(&self, context: LoadContext<'_, '_>) -> Result<Arc<dyn Callee>> {
        if self.code.is_native() {
            return Ok(Arc::new(NativeSystem::new(self, &context).await?));
        }
        Ok(Arc::new(GuestSystem::new(&context.label, context.loader.program(self).await?)))
    }
}

/// A system that answers by calling a sandboxed program.
pub struct GuestSystem {
    digest: Digest,
    program: Arc<Program>,
}

impl GuestSystem {
    /// Creates the system. `label` is its name and version.
    pub fn new(label: &Value, program: Arc<Program>) -> Self {
        let identity = json!([label, program.digest]);
        // A guest with models does not reuse answers cached under `v1`, which may have been given
        // after it caught a provider's error.
        let domain =
            if program.settings.models.is_empty() { "guest-system/v1" } else { "guest-system/v2" };
        Self { digest: Digest::of_json(domain, &identity), program }
    }
}

#[async_trait]
impl Callee for GuestSystem {
    fn digest(&self) -> Digest {
        self.digest
    }

    fn cache_digest(&self) -> Digest {
        self.program.with_settings(self.digest)
    }

    fn limits_digest(&self) -> Digest {
        self.program.limits_digest
    }

    fn keeps_failures(&self) -> bool {
        true
    }

    fn calls_only_models(&self) -> bool {
        self.program.calls_only_models()
    }

    fn should_report_usage(&self) -> bool {
        let settings = &self.program.settings;
        !settings.network.is_empty() && !settings.calls_models()
    }

    async fn verify(&self) -> Result<()> {
        self.program.verify().await.map(drop)
    }

    async fn session(&self, task: &Task) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(Answering(self.program.lease(task).await?)))
    }
}

/// The attempts at one case, which share an instance.
struct Answering<'a>(Lease<'a>);

#[async_trait]
impl Session for Answering<'_> {
    async fn attempt(&mut self, context: &Arc<CallContext>) -> Result<Attempt> {
        let Lease { program, guest, instance, .. } = &mut self.0;
        let request = Request {
            input: context.task.input.clone(),
            config: program.config.clone(),
            replicate: context.task.replicate,
            attempt: context.attempt(),
        };
        guest.answer(instance, request, program.egress(context)).await
    }
}
