//! `oloproof build`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::shared::DEFAULT_CONFIG;
use crate::decision::exit_code;
use crate::error::BadInput;
use crate::evidence::{printable, shortened};
use crate::project::{Config, SystemConfig};
use crate::report::Channel;
use crate::sandbox::{ComponentFile, Grants, SystemGuest};
use crate::toolchain::{self, Target};

#[derive(Args)]
#[command(after_help = "This runs cargo, and so the crate's build scripts, outside the sandbox.")]
pub struct Arguments {
    /// The project's file
    #[arg(long, value_name = "PATH", default_value = DEFAULT_CONFIG)]
    config: PathBuf,
    /// The Rust target [default: the first of these that is installed]
    #[arg(long)]
    target: Option<Target>,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let config = Config::load(&arguments.config)?;
    let system = &config.system;
    let named = system.source.as_ref().ok_or_else(|| {
        let fix = "add `source: FOLDER` under `system`, naming a Rust crate";
        BadInput::new(arguments.config.display(), "there is nothing to build", fix)
    })?;
    let source = (config.root.join(&named.written).canonicalize()).map_err(|error| {
        named.error(format!("cannot be opened: {error}"), "name the folder of a Rust crate")
    })?;
    if !system.component.written.ends_with(".wasm") {
        return Err(system
            .component
            .error("would be overwritten", "give a name that ends in .wasm")
            .into());
    }

    let (mut bytes, target) = toolchain::build(&source, named, arguments.target)?;
    toolchain::stamp(&mut bytes, &config, &source)?;
    let component = ComponentFile::new(bytes, &system.component)?;
    let identity = super::block_on(identity(&component, system))?;

    let path = config.root.join(&system.component.written);
    let is_new = !fs::read(&path).is_ok_and(|old| old == component.bytes());
    if is_new {
        replace(&path, component.bytes())
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Channel::Stdout.print(&format!(
        "{} {} ({identity}{} KB, {})\n",
        if is_new { "Built" } else { "Unchanged:" },
        printable(&system.component.written),
        component.bytes().len().div_ceil(1000),
        target.triple(),
    ))?;
    Ok(exit_code::OK)
}

/// Shows that the component starts as a system, and gives the name and version that it states.
async fn identity(component: &ComponentFile, system: &SystemConfig) -> Result<String> {
    let grants = Grants { env: Vec::new(), folder: None, limits: system.limits };
    let stated =
        SystemGuest::load(component, grants).await?.describe().await?.map_err(|failure| {
            system.component.error(
                format!("does not start: it {}", failure.message),
                "fix the code that runs at start-up",
            )
        })?;
    let words = stated.map(|identity| {
        [Some(identity.name), identity.version].into_iter().flatten().collect::<Vec<_>>()
    });
    Ok(words.map_or(String::new(), |words| printable(&shortened(&words.join(" "), 80)) + ", "))
}

/// By renaming, so that a run which starts meanwhile never reads half a file.
fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().context("it has no folder")?;
    fs::create_dir_all(folder)?;
    let mut draft =
        tempfile::Builder::new().make_in(folder, |draft| fs::File::create_new(draft))?;
    draft.write_all(bytes)?;
    draft.persist(path)?;
    Ok(())
}
