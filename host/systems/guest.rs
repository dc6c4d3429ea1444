//! A system that runs in the sandbox.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

use super::LoadContext;
use super::config::{Definition, Kind, Load};
use super::native::NativeSystem;
use crate::calls::{Callee, Session};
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
    Definition::new(Needs { guests: vec![guest.clone()], ..Needs::default() }, guest)
}

#[async_trait]
impl Load for GuestConfig {
    async fn load(&self, context: LoadContext<'_, '_>) -> Result<Arc<dyn Callee>> {
        if self.code.is_native() {
            return Ok(Arc::new(NativeSystem::new(self, &context)?));
        }
        Ok(Arc::new(GuestSystem::new(&context.label, context.loader.program(self).await?)))
    }
}

pub struct GuestSystem {
    digest: Digest,
    program: Arc<Program>,
}

impl GuestSystem {
    /// `label` is its name and version.
    pub fn new(label: &Value, program: Arc<Program>) -> Self {
        let identity = json!([label, program.digest]);
        Self { digest: Digest::of_json("guest-system/v1", &identity), program }
    }
}

#[async_trait]
impl Callee for GuestSystem {
    fn digest(&self) -> Digest {
        self.digest
    }

    fn limits_digest(&self) -> Digest {
        self.program.limits_digest
    }

    /// With a network or models, an exception may come from an outage.
    fn keeps_failures(&self) -> bool {
        self.program.settings.targets().is_empty()
    }

    async fn verify(&self) -> Result<()> {
        self.program.verify().await.map(drop)
    }

    async fn session(&self, replicate: u32) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(Answering(self.program.lease().await?, replicate)))
    }
}

/// With the number of the replicate.
struct Answering<'a>(Lease<'a>, u32);

#[async_trait]
impl Session for Answering<'_> {
    async fn attempt(&mut self, input: &str, number: u32) -> Result<Attempt> {
        let config = self.0.program.config.clone();
        let request = Request { input: input.into(), config, replicate: self.1, attempt: number };
        self.0.guest.answer(&mut self.0.instance, request).await
    }
}
