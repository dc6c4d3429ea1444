//! Setting up the Python runtime, once for each user.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::evidence::Digest;
use crate::files::NamedPath;
use crate::platform::{machine, user_dirs};
use crate::sandbox::{Compiled, ComponentFile};
use crate::toolchain::tool::PYTHON;
use crate::toolchain::{Setup, embedded};

const BUILDER: &str = "componentize-py==0.25.1";
pub(super) const SDK: &str = "guest-sdk/python/oloproof";
const RUNTIME: &str = "guest-sdk/python/runtime";
const COMPONENT: &str = "runtime.wasm";
/// The file that holds the component's digest, so that its compiled form is found without reading
/// it. It is written last.
const DIGEST: &str = "digest.json";

/// Identifies the runtime in the cache keys of Python guests and the versions of Python judges. It
/// is fixed, so that editing a comment empties nobody's cache. Put a new digest here when the
/// interpreter or the SDK changes in a way that can change an answer, and say so in the changelog.
pub fn behaviour_id() -> Digest {
    const ID: &str = "sha256:ce8cef5b3b0780115a0fd4941521e2916380e8a06c911f842eecffc164d11a1e";
    Digest::parse(ID).expect("it is a digest")
}

/// Identifies a build of the runtime by its sources and versions, since no two builds give the same
/// bytes.
pub fn runtime_id() -> Digest {
    embedded::digest(BUILDER, &[SDK, RUNTIME, "wit"])
}

fn folder() -> Result<PathBuf> {
    Ok(user_dirs::cache("python")?.join(runtime_id().hex()))
}

fn installed_digest() -> Option<Digest> {
    serde_json::from_slice(&fs::read(folder().ok()?.join(DIGEST)).ok()?).ok()
}

pub fn is_installed() -> bool {
    installed_digest().is_some()
}

/// Returns the compiled runtime, setting it up first if it is missing and `setup` allows.
pub async fn compiled_runtime(needed_by: &NamedPath, setup: &Setup) -> Result<Compiled> {
    let has_room = machine::address_space().is_none_or(|bytes| bytes >= 1_000_000_000);
    ensure!(has_room, "Python needs 1 GB of address space; raise `ulimit -v`");
    if let Some(compiled) = installed_digest().map(Compiled::cached).transpose()?.flatten() {
        return Ok(compiled);
    }
    ensure!(setup.may_install, "the Python runtime is not set up");
    Compiled::of(&runtime_component(needed_by, setup).await?, &*setup.ui).await
}

/// Returns the runtime's component, building it if it is missing or damaged.
pub async fn runtime_component(needed_by: &NamedPath, setup: &Setup) -> Result<ComponentFile> {
    let folder = folder()?;
    let named = NamedPath { written: "the Python runtime".into(), ..needed_by.clone() };
    let read = || {
        let component = ComponentFile::read(&folder.join(COMPONENT), &named).ok();
        component.filter(|component| Some(component.digest) == installed_digest())
    };
    if let Some(component) = read() {
        return Ok(component);
    }
    let _activity = setup.ui.activity("Setting up the Python runtime, once");
    let _turn = user_dirs::lock(&folder).await?;
    if let Some(component) = read() {
        return Ok(component);
    }
    let (build_folder, needed_by) = (folder.join("build_folder"), needed_by.clone());
    let bytes = tokio::task::spawn_blocking(move || build(&build_folder, &needed_by)).await??;
    let component = ComponentFile::new(&bytes, &named)?;
    user_dirs::write_whole(&folder.join(COMPONENT), &bytes)?;
    user_dirs::write_whole(&folder.join(DIGEST), &serde_json::to_vec(&component.digest)?)?;
    Ok(component)
}

/// Builds the runtime with componentize-py. Every step runs in `build_folder`, since in the
/// project's folder Python would import the project's code.
fn build(build_folder: &Path, needed_by: &NamedPath) -> Result<Vec<u8>> {
    // An interrupted set-up may have left the folder behind.
    let _ = fs::remove_dir_all(build_folder);
    embedded::unpack(RUNTIME, &build_folder.join("source"))?;
    embedded::unpack(SDK, &build_folder.join("source/oloproof"))?;
    embedded::unpack("wit", &build_folder.join("source/deps"))?;
    let scripts = build_folder.join("venv").join(if cfg!(windows) { "Scripts" } else { "bin" });
    let step = |mut command: Command, arguments: &str, problem: &str, fix: &str| {
        let command = command.args(arguments.split(' ')).current_dir(build_folder);
        PYTHON.quietly(
            command,
            needed_by,
            &format!("needs the Python runtime, and {problem}:"),
            fix,
        )
    };

    step(PYTHON.command(), "-I -m venv venv", "`venv` failed", PYTHON.install)?;
    step(
        Command::new(scripts.join("python")),
        &format!(
            "-I -m pip install --quiet --no-input --disable-pip-version-check --only-binary :all: {BUILDER}"
        ),
        &format!("pip cannot install {BUILDER}"),
        "connect to PyPI for this one set-up, or name a mirror in PIP_INDEX_URL",
    )?;
    // The runtime is a snapshot that gets handed to others, so it is shown none of our variables.
    let mut componentize = Command::new(scripts.join("componentize-py"));
    componentize
        .env_clear()
        .env("VIRTUAL_ENV", build_folder.join("venv"))
        .envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, build_folder)));
    componentize.envs(
        std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH" || name == "SYSTEMROOT"),
    );
    step(
        componentize,
        &format!("-d source -w whole componentize -p source oloproof_runtime -o {COMPONENT}"),
        "componentize-py cannot build it",
        "check that there is 1 GB of free disk and 2 GB of memory, and run again",
    )?;

    let bytes = fs::read(build_folder.join(COMPONENT)).context("componentize-py wrote nothing")?;
    fs::remove_dir_all(build_folder)?;
    Ok(bytes)
}
