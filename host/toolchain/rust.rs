//! Building a Rust crate into a component, with cargo.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;
use wit_component::ComponentEncoder;

use crate::error::BadInput;
use crate::project::NamedPath;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Target {
    /// Gives a component directly, and has the whole standard library
    #[value(name = "wasm32-wasip2")]
    Wasip2,
    /// Gives a core module, which is then wrapped
    #[value(name = "wasm32-unknown-unknown")]
    Bare,
}

impl Target {
    pub fn triple(self) -> &'static str {
        match self {
            Self::Wasip2 => "wasm32-wasip2",
            Self::Bare => "wasm32-unknown-unknown",
        }
    }
}

/// The component, and the target that was used: the one asked for, or else the first installed.
pub fn build(source: &Path, named: &NamedPath, asked: Option<Target>) -> Result<(Vec<u8>, Target)> {
    let cargo = Cargo { source, named };
    let manifest = source.join("Cargo.toml");
    if !manifest.is_file() {
        return Err(named.error("has no Cargo.toml", "name the folder of a Rust crate").into());
    }
    let target = cargo.installed_target(asked)?;
    let flags = json!(cargo.flags_to_hide_paths(target)?);
    let messages = cargo.run(
        "cargo",
        &[
            "build",
            "--release",
            "--lib",
            "--target",
            target.triple(),
            "--message-format=json-render-diagnostics",
            "--config",
            &format!("build.rustflags={flags}"),
        ],
    )?;

    #[derive(Deserialize)]
    struct Artifact {
        manifest_path: PathBuf,
        filenames: Vec<PathBuf>,
    }
    let output = (messages.lines())
        .filter_map(|line| serde_json::from_str::<Artifact>(line).ok())
        .filter(|artifact| artifact.manifest_path == manifest)
        .flat_map(|artifact| artifact.filenames)
        .find(|file| file.extension().is_some_and(|extension| extension == "wasm"))
        .ok_or_else(|| {
            let fix = "add `crate-type = [\"cdylib\"]` under `[lib]` in its Cargo.toml";
            named.error("builds no WebAssembly library", fix)
        })?;
    let bytes = fs::read(&output).with_context(|| format!("cannot read {}", output.display()))?;
    if target == Target::Wasip2 {
        return Ok((bytes, target));
    }
    let wrapped = (ComponentEncoder::default().validate(true).module(&bytes))
        .and_then(|mut encoder| encoder.encode())
        .map_err(|error| {
            let fix = "drop any dependency that needs a browser (wasm-bindgen), or build for wasm32-wasip2";
            named.error(format!("cannot be made a component: {error:#}"), fix)
        })?;
    Ok((wrapped, target))
}

struct Cargo<'a> {
    source: &'a Path,
    named: &'a NamedPath,
}

impl Cargo<'_> {
    fn installed_target(&self, asked: Option<Target>) -> Result<Target> {
        let candidates = asked.map_or(vec![Target::Wasip2, Target::Bare], |target| vec![target]);
        for target in &candidates {
            let folder =
                self.run("rustc", &["--print", "target-libdir", "--target", target.triple()])?;
            if Path::new(folder.trim()).is_dir() {
                return Ok(*target);
            }
        }
        let triple = candidates[0].triple();
        let problem = format!("needs the Rust target {triple}, which is not installed");
        Err(self.named.error(problem, format!("run `rustup target add {triple}`")).into())
    }

    /// Panic messages hold the paths of source files. A component gets handed to others, so the
    /// folders around its dependencies, such as the builder's home, are left out.
    fn flags_to_hide_paths(&self, target: Target) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Metadata {
            packages: Vec<Package>,
        }
        #[derive(Deserialize)]
        struct Package {
            manifest_path: PathBuf,
        }
        let text = self.run(
            "cargo",
            &["metadata", "--format-version=1", "--filter-platform", target.triple()],
        )?;
        let Metadata { packages } =
            serde_json::from_str(&text).context("cannot read cargo's metadata")?;
        let around: BTreeSet<&Path> = (packages.iter())
            .filter(|package| !package.manifest_path.starts_with(self.source))
            .filter_map(|package| package.manifest_path.ancestors().nth(2))
            .collect();
        Ok(around
            .iter()
            .map(|folder| format!("--remap-path-prefix={}=crates", folder.display()))
            .collect())
    }

    /// Returns what the program prints. Its progress and errors go straight to the user.
    fn run(&self, program: &str, arguments: &[&str]) -> Result<String, BadInput> {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.source).stderr(Stdio::inherit());
        let output = command.output().map_err(|error| {
            self.named.error(
                format!("needs `{program}`, which cannot be run: {error}"),
                "install Rust from https://rustup.rs",
            )
        })?;
        if !output.status.success() {
            return Err(self
                .named
                .error(format!("does not build: `{program}` failed"), "see its messages above"));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
