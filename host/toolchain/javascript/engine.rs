//! The engine that runs JavaScript with no build step.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::{RUNTIME, SDK, SEE_ESBUILD, TOOLS, Tools, install_tools};
use crate::calls::Granted;
use crate::files::NamedPath;
use crate::platform::user_dirs;
use crate::project::GuestConfig;
use crate::sandbox::{Compiled, Grants, Guest, Image};
use crate::toolchain::tool::NODE;
use crate::toolchain::{Interpreter, Setup, embedded};

pub struct Engine;

impl Engine {
    /// Returns the engine with the image that a guest's cases start from. In it, the top level of the
    /// bundle has run, unless that did something which a snapshot cannot hold.
    pub async fn prepare(
        &self,
        settings: &GuestConfig,
        grants: &Grants,
        setup: &Setup,
    ) -> Result<Compiled> {
        let named = settings.code.named();
        let mut compiled = self.compiled(named, setup).await?;
        if !settings.reuse_instances {
            let guest = Guest::link(&compiled, named, settings.role, grants.clone(), 0)?;
            let nowhere = Arc::new(Granted::default()).egress(None);
            if let Some(memory) = guest.freeze_javascript(nowhere).await? {
                compiled.image = Some(Image::of_memory(memory, None)?);
            }
        }
        Ok(compiled)
    }
}

#[async_trait]
impl Interpreter for Engine {
    /// The WASI adapter finds its handles through globals, which every instance starts without.
    const RESETS: &[&str] = &[];

    fn name(&self) -> &'static str {
        "the JavaScript engine"
    }

    fn folder(&self) -> Result<PathBuf> {
        Ok(user_dirs::cache("javascript")?
            .join(embedded::digest("engine", &[SDK, RUNTIME, TOOLS, "wit"]).hex()))
    }

    async fn build(&self, needed_by: &NamedPath, setup: &Setup) -> Result<Vec<u8>> {
        let tools =
            Tools { modules: install_tools(needed_by, &*setup.ui).await?, named: needed_by };
        let scratch = tempfile::tempdir()?;
        embedded::unpack(SDK, &scratch.path().join("src"))?;
        embedded::unpack(RUNTIME, &scratch.path().join("runtime"))?;
        let mut command =
            tools.esbuild(scratch.path(), "runtime/engine.ts", &scratch.path().join("guest.js"))?;
        command
            .args(["--external:wasi:*", "--external:oloproof:*"])
            .env("NODE_PATH", &tools.modules);
        NODE.build(&mut command, needed_by, SEE_ESBUILD)?;
        tools.componentize("engine", scratch.path())
    }
}
