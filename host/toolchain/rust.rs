//! Building a Rust crate into a component, with cargo.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;
use wit_component::ComponentEncoder;

use super::language::{Build, BuildOutput};
use super::tool::{CARGO, RUSTC, Tool};
use crate::evidence::BadInput;
use crate::files::NamedPath;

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

/// Builds the crate for the target that is asked for, or else the first that is installed.
pub fn build(build: &Build) -> Result<BuildOutput> {
    let Build { source, named, .. } = *build;
    let cargo = Cargo { source, named };
    let manifest = source.join("Cargo.toml");
    let target = cargo.installed_target(build.options.target)?;
    let packages = cargo.packages(target)?;
    let flags = json!(flags_to_hide_paths(&packages, source));
    let own = packages.iter().filter(|package| package.manifest_path == manifest);
    let kinds = Vec::from_iter(
        own.flat_map(|package| &package.targets).flat_map(|it| &it.kind).map(String::as_str),
    );
    let is_command = kinds.contains(&"bin") && !kinds.contains(&"cdylib");
    if is_command && target == Target::Bare {
        return Err(named
            .error("has a `main`, which needs WASI", "run `rustup target add wasm32-wasip2`")
            .into());
    }
    let messages = cargo.run(
        CARGO,
        &[
            "build",
            "--release",
            if is_command { "--bins" } else { "--lib" },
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
    let outputs: Vec<PathBuf> = (messages.lines())
        .filter_map(|line| serde_json::from_str::<Artifact>(line).ok())
        .filter(|artifact| artifact.manifest_path == manifest)
        .flat_map(|artifact| artifact.filenames)
        .filter(|file| file.extension().is_some_and(|extension| extension == "wasm"))
        .collect();
    let [output] = &outputs[..] else {
        let fix = "give it one `main`, or add `crate-type = [\"cdylib\"]` under `[lib]` in its Cargo.toml";
        return Err(named.error("does not build exactly one WebAssembly file", fix).into());
    };
    let bytes = fs::read(output).with_context(|| format!("cannot read {}", output.display()))?;
    let component = match target {
        Target::Wasip2 => bytes,
        Target::Bare => wrap(&bytes, named)?,
    };
    let local = packages.iter().filter(|package| package.source.is_none());
    let inputs =
        local.filter_map(|package| package.manifest_path.parent()).map(Into::into).collect();
    Ok(BuildOutput { component, builder: target.triple().into(), inputs, bundle: None })
}

fn wrap(module: &[u8], named: &NamedPath) -> Result<Vec<u8>, BadInput> {
    (ComponentEncoder::default().validate(true).module(module))
        .and_then(|mut encoder| encoder.encode())
        .map_err(|error| {
            let fix = "drop any dependency that needs a browser (wasm-bindgen), or build for wasm32-wasip2";
            named.error(format!("cannot be made a component: {error:#}"), fix)
        })
}

#[derive(Deserialize)]
struct Package {
    manifest_path: PathBuf,
    /// The package's registry or repository. `None` for a path dependency.
    source: Option<String>,
    targets: Vec<PackageTarget>,
}

#[derive(Deserialize)]
struct PackageTarget {
    kind: Vec<String>,
}

/// Returns the rustc flags that hide the folders around dependencies, such as the user's home.
/// Panic messages hold the paths of source files, and a component gets handed to others.
fn flags_to_hide_paths(packages: &[Package], source: &Path) -> Vec<String> {
    let around: BTreeSet<&Path> = (packages.iter())
        .filter(|package| !package.manifest_path.starts_with(source))
        .filter_map(|package| package.manifest_path.ancestors().nth(2))
        .collect();
    around.iter().map(|folder| format!("--remap-path-prefix={}=crates", folder.display())).collect()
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
                self.run(RUSTC, &["--print", "target-libdir", "--target", target.triple()])?;
            if Path::new(folder.trim()).is_dir() {
                return Ok(*target);
            }
        }
        let triple = candidates[0].triple();
        let problem = format!("needs the Rust target {triple}, which is not installed");
        Err(self.named.error(problem, format!("run `rustup target add {triple}`")).into())
    }

    fn packages(&self, target: Target) -> Result<Vec<Package>> {
        #[derive(Deserialize)]
        struct Metadata {
            packages: Vec<Package>,
        }
        let arguments = ["metadata", "--format-version=1", "--filter-platform", target.triple()];
        let metadata: Metadata = serde_json::from_str(&self.run(CARGO, &arguments)?)
            .context("cannot read cargo's metadata")?;
        Ok(metadata.packages)
    }

    fn run(&self, tool: Tool, arguments: &[&str]) -> Result<String, BadInput> {
        let fix = format!("see the messages of `{}` above", tool.program);
        tool.build(tool.command().args(arguments).current_dir(self.source), self.named, &fix)
    }
}
