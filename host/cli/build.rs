//! `oloproof build`.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::shared::DEFAULT_CONFIG;
use crate::decision::exit_code;
use crate::evidence::{BadInput, Criterion, printable};
use crate::files::NamedPath;
use crate::platform::user_dirs;
use crate::project::{Code, Config, GuestConfig, LocatedCode, LocatedGuest};
use crate::report::Channel;
use crate::sandbox::{ComponentFile, append_file};
use crate::toolchain::{Build, Options, Program, Setup, Target, python};

#[derive(Args)]
#[command(after_help = "This runs cargo, npm or clang on the project, outside the sandbox.")]
pub struct Arguments {
    /// The project's file
    #[arg(long, value_name = "PATH", default_value = DEFAULT_CONFIG)]
    config: PathBuf,
    /// The Rust target [default: the first of these that is installed]
    #[arg(long)]
    target: Option<Target>,
    /// Build even what has not changed
    #[arg(long)]
    force: bool,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let config = Config::load(&arguments.config)?;
    let can_be_built = |guest: &GuestConfig| {
        matches!(
            guest.code,
            Code::Component { source: Some(_), .. } | Code::Python { native: false, .. }
        )
    };
    if !config.guests().any(|(_, guest)| can_be_built(guest)) {
        let fix = "add `source: FOLDER` beside `component`";
        return Err(
            BadInput::new(arguments.config.display(), "there is nothing to build", fix).into()
        );
    }
    let options = Options { target: arguments.target, force: arguments.force };
    super::block_on(async {
        for (criterion, guest) in config.guests().filter(|(_, guest)| can_be_built(guest)) {
            match &guest.code {
                Code::Python { .. } => build_python(&config, guest, criterion).await?,
                _ => build_source(&config, guest, options).await?,
            }
        }
        Ok(exit_code::OK)
    })
}

/// Does nothing for a guest that has no `source`.
pub async fn build_source(project: &Config, guest: &GuestConfig, options: Options) -> Result<()> {
    let Code::Component { file, source: Some(named) } = &guest.code else { return Ok(()) };
    if !file.written.ends_with(".wasm") {
        return Err(file.error("would be overwritten", "give a name that ends in .wasm").into());
    }
    let source = (project.root.join(&named.written).canonicalize())
        .map_err(|error| named.error(format!("cannot be opened: {error}"), "name a folder"))?;
    let previous = ComponentFile::read(&project.root.join(&file.written), file).ok();
    let previous = previous.as_ref();
    let build = Build { project, role: guest.role, named, source: &source, previous, options };
    match build.run().await? {
        Some(bytes) => deliver(project, guest, file, &bytes).await,
        None => unchanged(file),
    }
}

/// The runtime with the function's modules in it.
async fn build_python(
    project: &Config,
    guest: &GuestConfig,
    criterion: Option<&Criterion>,
) -> Result<()> {
    let located = LocatedGuest::for_build(project, guest)?;
    let LocatedCode::Python(path) = &located.code else { return Ok(()) };
    let mut bundle = python::Bundle::gather(path, &located.files, Setup::Allowed).await?;
    let declared = Program::read(project, &located, Setup::Allowed).await?.verify().await?;
    let (name, version) =
        declared.map_or((None, None), |declared| (declared.name, declared.version));
    let system = &project.system;
    bundle.identify(
        guest.role,
        name.unwrap_or(system.name.clone()),
        version.or(system.version.clone()),
    );

    let mut bytes = python::runtime_component(&path.callable).await?.code;
    for files in [&bundle.files, &bundle.bytecode] {
        files.visit(|path, contents| append_file(&mut bytes, path, contents))?;
    }
    let written = match criterion {
        None => "dist/system.wasm".into(),
        Some(criterion) => format!("dist/judge-{}.wasm", file_name(&criterion.name)),
    };
    deliver(project, guest, &NamedPath { written, ..path.callable.clone() }, &bytes).await
}

/// Different names stay different.
fn file_name(name: &str) -> String {
    let spell = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"_-".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    name.bytes().map(spell).collect()
}

/// Writes a component, once it is seen to fit its role.
async fn deliver(
    project: &Config,
    guest: &GuestConfig,
    file: &NamedPath,
    bytes: &[u8],
) -> Result<()> {
    let path = project.root.join(&file.written);
    if fs::read(&path).is_ok_and(|old| old == bytes) {
        return unchanged(file);
    }
    let mut settings = guest.clone();
    settings.code = Code::Component { file: file.clone(), source: None };
    let program = Program::of_component(settings, ComponentFile::new(bytes, file)?);
    let stated = program.stated_name().await?.map_or(String::new(), |(name, version)| {
        format!("{name}{}, ", version.map(|version| format!(" {version}")).unwrap_or_default())
    });
    user_dirs::write_whole(&path, bytes)?;
    let line = format!("Built {} ({stated}{} KB)", file.written, bytes.len().div_ceil(1000));
    Channel::Stdout.print(&(printable(&line) + "\n"))
}

fn unchanged(file: &NamedPath) -> Result<()> {
    Channel::Stdout.print(&format!("Unchanged: {}\n", printable(&file.written)))
}
