//! Setting up the Python runtime, once for each user and each set of native packages.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use walkdir::WalkDir;

use super::extensions::{self, SUFFIX};
use crate::evidence::Digest;
use crate::files::{NamedPath, RealPath};
use crate::platform::user_dirs;
use crate::toolchain::interpreter::{COMPONENT, Interpreter};
use crate::toolchain::tool::PYTHON;
use crate::toolchain::{Setup, embedded};
use async_trait::async_trait;

const BUILDER: &str = "componentize-py==0.25.1";
pub(super) const SDK: &str = "guest-sdk/python/oloproof";
const RUNTIME: &str = "guest-sdk/python/runtime";
const PIP_INSTALL: &str =
    "-I -m pip install --quiet --no-input --disable-pip-version-check --only-binary :all:";
const FOR_EMSCRIPTEN: &str =
    "--python-version 3.14 --ignore-requires-python --platform pyemscripten_2026_0_wasm32";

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

/// A Python runtime. The default has no native packages.
#[derive(Clone, Default)]
pub struct Runtime {
    /// The native packages that are linked into it, each as `NAME==VERSION`.
    wheels: Vec<String>,
}

impl Runtime {
    pub fn with(wheels: Vec<String>) -> Self {
        Self { wheels }
    }

    fn id(&self) -> String {
        Digest::of_json("runtime/v1", &json!([runtime_id(), self.wheels])).hex()
    }

    /// Its component, if that was installed with this program. The wheel puts the plain runtime in
    /// `share`, beside `bin`, so that nobody has to build it.
    fn shipped(&self) -> Option<Vec<u8>> {
        let program = std::env::current_exe().ok()?.real_path().ok()?;
        fs::read(program.ancestors().nth(2)?.join("share/oloproof").join(self.id()).join(COMPONENT))
            .ok()
    }
}

#[async_trait]
impl Interpreter for Runtime {
    const RESETS: &[&str] = &["reset_adapter_state", "__wasilibc_reset_preopens"];

    fn name(&self) -> &'static str {
        if self.wheels.is_empty() {
            "the Python runtime"
        } else {
            "the Python runtime with your native packages"
        }
    }

    fn folder(&self) -> Result<PathBuf> {
        Ok(user_dirs::cache("python")?.join(self.id()))
    }

    async fn build(&self, needed_by: &NamedPath, _: &Setup) -> Result<Vec<u8>> {
        if let Some(bytes) = self.shipped() {
            return Ok(bytes);
        }
        let (folder, wheels, needed_by) =
            (self.folder()?.join("build_folder"), self.wheels.clone(), needed_by.clone());
        tokio::task::spawn_blocking(move || build(&folder, &wheels, &needed_by)).await?
    }
}

/// Builds the runtime with componentize-py. Every step runs in `build_folder`, since in the
/// project's folder Python would import the project's code.
fn build(build_folder: &Path, wheels: &[String], needed_by: &NamedPath) -> Result<Vec<u8>> {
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
        &format!("{PIP_INSTALL} {BUILDER}"),
        &format!("pip cannot install {BUILDER}"),
        "connect to PyPI for this one set-up, or name a mirror in PIP_INDEX_URL",
    )?;
    for wheel in wheels {
        // A version comes from the environment's files, which may be a stranger's.
        let is_plain =
            wheel.chars().all(|letter| letter.is_ascii_alphanumeric() || "=.-+".contains(letter));
        ensure!(is_plain, "an installed package has no valid version: {wheel:?}");
        let fetch = |requirement: &str| {
            step(
                Command::new(scripts.join("python")),
                &format!(
                    "{PIP_INSTALL} --target wheels --no-deps --no-compile {FOR_EMSCRIPTEN} {requirement}"
                ),
                &format!("pip cannot fetch the WebAssembly build of {wheel}"),
                "upgrade that package, since only recent versions have such a build, or add `native: true`",
            )
        };
        // A later version will do, except that pydantic works with only one version of its core.
        match fetch(wheel) {
            Err(_) if !wheel.starts_with("pydantic") => fetch(&wheel.replace("==", ">="))?,
            outcome => outcome?,
        }
    }
    link_wheels(build_folder, needed_by)?;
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
        &format!(
            "-d source -w whole componentize -p source -p native oloproof_runtime -o {COMPONENT}"
        ),
        "componentize-py cannot build it",
        "check that there is 1 GB of free disk and 2 GB of memory, and run again",
    )?;

    let bytes = fs::read(build_folder.join(COMPONENT)).context("componentize-py wrote nothing")?;
    fs::remove_dir_all(build_folder)?;
    Ok(bytes)
}

/// Converts the native modules in `wheels` into `native`, where componentize-py links them.
fn link_wheels(build_folder: &Path, needed_by: &NamedPath) -> Result<()> {
    let (wheels, native) = (build_folder.join("wheels"), build_folder.join("native"));
    fs::create_dir_all(&native)?;
    for entry in WalkDir::new(&wheels).into_iter().flatten() {
        let name = entry.file_name().to_string_lossy();
        let Some((module, _)) = name.split_once('.').filter(|_| name.ends_with(".so")) else {
            continue;
        };
        let converted = extensions::convert(&fs::read(entry.path())?).map_err(|error| {
            needed_by.error(
                format!("needs `{module}`, which cannot be converted: {error}"),
                "install another version of it, or add `native: true`",
            )
        })?;
        let path = native.join(entry.path().strip_prefix(&wheels)?);
        embedded::write(&path.with_file_name(format!("{module}.{SUFFIX}")), converted)?;
        embedded::write(
            &native.join(format!("_emscripten.{SUFFIX}")),
            extensions::support_library()?,
        )?;
    }
    Ok(())
}
