//! Setting up the engine that runs JavaScript with no build step, once for each user.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{RUNTIME, SDK, SEE_ESBUILD, TOOLS, Tools, install_tools};
use crate::evidence::Digest;
use crate::files::NamedPath;
use crate::platform::user_dirs;
use crate::sandbox::{Compiled, ComponentFile};
use crate::toolchain::tool::NODE;
use crate::toolchain::{Setup, embedded};

/// Where the engine's component is kept. The file with the extension `json` holds its digest, so
/// that its compiled form is found without reading it.
fn path() -> Result<PathBuf> {
    Ok(user_dirs::cache("javascript")?
        .join(embedded::digest("engine", &[SDK, RUNTIME, TOOLS, "wit"]).hex()))
}

fn installed_digest() -> Option<Digest> {
    serde_json::from_slice(&fs::read(path().ok()?.with_extension("json")).ok()?).ok()
}

pub async fn compiled_engine(needed_by: &NamedPath, setup: &Setup) -> Result<Compiled> {
    match installed_digest().map(Compiled::cached).transpose()?.flatten() {
        Some(compiled) => Ok(compiled),
        None => Compiled::of(&engine_component(needed_by, setup).await?, &*setup.ui).await,
    }
}

/// Returns the engine's component, building it if it is missing or damaged.
pub async fn engine_component(needed_by: &NamedPath, setup: &Setup) -> Result<ComponentFile> {
    let (path, named) =
        (path()?, NamedPath { written: "the JavaScript engine".into(), ..needed_by.clone() });
    let _turn = user_dirs::lock(&path).await?;
    if let Some(component) =
        ComponentFile::read(&path, &named).ok().filter(|it| Some(it.digest) == installed_digest())
    {
        return Ok(component);
    }
    ensure!(setup.may_install, "the JavaScript engine is not set up");
    let tools = Tools { modules: install_tools(needed_by, &*setup.ui).await?, named: needed_by };
    let (scratch, _activity) =
        (tempfile::tempdir()?, setup.ui.activity("Setting up the JavaScript engine, once"));
    embedded::unpack(SDK, &scratch.path().join("src"))?;
    embedded::unpack(RUNTIME, &scratch.path().join("runtime"))?;
    let mut command =
        tools.esbuild(scratch.path(), "runtime/engine.ts", &scratch.path().join("guest.js"));
    command.args(["--external:wasi:*", "--external:oloproof:*"]).env("NODE_PATH", &tools.modules);
    NODE.build(&mut command, needed_by, SEE_ESBUILD)?;
    let bytes = tools.componentize("engine", scratch.path())?;
    let component = ComponentFile::new(&bytes, &named)?;
    user_dirs::write_whole(&path, &bytes)?;
    user_dirs::write_whole(&path.with_extension("json"), &serde_json::to_vec(&component.digest)?)?;
    Ok(component)
}
