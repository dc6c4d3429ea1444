//! Builds a project's guests into components.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::ProjectFile;
use super::SystemChoice;
use crate::evidence::{BadInput, printable};
use crate::files::{NamedPath, RealPath};
use crate::platform::user_dirs;
use crate::project::{Code, Config, Consent, GuestConfig, LocatedCode, LocatedGuest, Role};
use crate::sandbox::{ComponentFile, FileSet, append_file};
use crate::toolchain::example::restamp;
use crate::toolchain::{Build, Interpreter, Language, Options, Program, Setup, javascript, python};

/// Builds components, and reports each one through a callback.
pub struct Builder {
    pub options: Options,
    pub setup: Setup,
    /// Called for each component as soon as it is done.
    pub on_built: fn(&Built) -> Result<()>,
}

/// The outcome of building one component.
pub enum Built<'a> {
    Unchanged(&'a NamedPath),
    Written {
        file: &'a NamedPath,
        /// The name and the version that a system gives itself.
        stated_name: Option<(String, Option<String>)>,
        bytes: usize,
        /// How many of the project's `files` it carries.
        granted_files: usize,
    },
}

impl Builder {
    /// Builds each guest that has a `source`, and each sandboxed function.
    pub async fn build_all(&self, path: &Path) -> Result<()> {
        let files = ProjectFile::load_each(path, &SystemChoice::default())?;
        let can_be_built = |guest: &&GuestConfig| {
            matches!(
                guest.code,
                Code::Component { source: Some(_), .. }
                    | Code::Python { native: false, .. }
                    | Code::JavaScript { .. }
            )
        };
        let mut guests = Vec::new();
        for (index, file) in files.iter().enumerate() {
            // Every system has the same judges.
            let is_new = |guest: &&GuestConfig| index == 0 || guest.role == Role::System;
            guests.extend(
                file.config.guests().filter(can_be_built).filter(is_new).map(|guest| (file, guest)),
            );
        }
        if guests.is_empty() {
            let fix = "add `source: FOLDER` beside `component`";
            return Err(BadInput::new(path.display(), "there is nothing to build", fix).into());
        }
        for (file, guest) in guests {
            match &guest.code {
                Code::Python { .. } => self.build_python(file, guest).await?,
                Code::JavaScript { .. } => self.build_javascript(&file.config, guest).await?,
                _ => self.build_source(&file.config, guest).await?,
            }
        }
        Ok(())
    }

    /// Compiles a guest's `source` folder. It does nothing for a guest that has none.
    pub(super) async fn build_source(&self, project: &Config, guest: &GuestConfig) -> Result<()> {
        let Code::Component { file, source: Some(named) } = &guest.code else { return Ok(()) };
        if !file.written.ends_with(".wasm") {
            return Err(file
                .error("would be overwritten", "give a name that ends in .wasm")
                .into());
        }
        let source = (project.root.join(&named.written).real_path())
            .map_err(|error| named.error(format!("cannot be opened: {error}"), "name a folder"))?;
        let previous = ComponentFile::read(&project.root.join(&file.written), file).ok();
        let build = Build {
            project,
            role: guest.role,
            named,
            source: &source,
            previous: previous.as_ref(),
            options: self.options,
            ui: &*self.setup.ui,
        };
        let bytes = match (build.run().await?, previous) {
            (Some(bytes), _) => bytes,
            (None, previous) => previous.map(ComponentFile::without_files).unwrap_or_default(),
        };
        self.write(project, guest, file, bytes, &[]).await
    }

    /// Makes a component of the Python runtime with the function's modules in it.
    async fn build_python(&self, file: &ProjectFile, guest: &GuestConfig) -> Result<()> {
        let (project, setup) = (&file.config, &self.setup);
        let located = LocatedGuest::for_build(project, guest)?;
        let LocatedCode::Python(path) = &located.code else { return Ok(()) };
        let site = python::SitePackages::find(&project.root);
        if let Some(name) = python::written_imports(path)?
            .required
            .iter()
            .find_map(|name| site.as_ref()?.module_in(name))
        {
            let problem = format!(
                "imports `{name}` from the virtual environment, which `build` cannot put into a component"
            );
            let fix = "if it is pure Python, install it with `pip install --target vendor` and add `python_path: [vendor]`";
            return Err(path.callable.error(problem, fix).into());
        }
        let mut bundle = python::Bundle::gather(path, &located.files, None, setup).await?;
        let declared = Program::read(project, &located, setup).await?.verify().await?;
        let (name, version) =
            declared.map_or((None, None), |declared| (declared.name, declared.version));
        let system = &file.system;
        bundle.identify(
            guest.role,
            name.unwrap_or(system.name.clone()),
            version.or(system.version.clone()),
        );

        let bytes = python::Runtime::default().component(&path.callable, setup).await?.code;
        self.write_to_dist(project, guest, bytes, &[&bundle.files, &bundle.bytecode]).await
    }

    /// Makes a component of the JavaScript engine with the function's bundle in it.
    async fn build_javascript(&self, project: &Config, guest: &GuestConfig) -> Result<()> {
        let LocatedCode::JavaScript(path) = LocatedGuest::for_build(project, guest)?.code else {
            return Ok(());
        };
        let bundle = javascript::Bundle::gather(&project.root, &path, &self.setup).await?;
        let bytes = javascript::Engine.component(&path.callable, &self.setup).await?.code;
        self.write_to_dist(project, guest, bytes, &[&bundle.files]).await
    }

    /// Writes an interpreter's component to `dist`, with these sets of files in it.
    async fn write_to_dist(
        &self,
        project: &Config,
        guest: &GuestConfig,
        bytes: Vec<u8>,
        sets: &[&FileSet],
    ) -> Result<()> {
        let written = match guest.role {
            Role::System if project.is_entrant => format!("dist/{}.wasm", file_name(&guest.name)),
            Role::System => "dist/system.wasm".into(),
            Role::Environment | Role::User => format!("dist/{}.wasm", guest.name),
            Role::Judge => format!("dist/judge-{}.wasm", file_name(&guest.name)),
        };
        self.write(
            project,
            guest,
            &NamedPath { written, ..guest.code.named().clone() },
            bytes,
            sets,
        )
        .await
    }

    /// Puts the granted files and these `sets` into a component, checks that it fits its role, and
    /// writes it if it has changed.
    async fn write(
        &self,
        project: &Config,
        guest: &GuestConfig,
        file: &NamedPath,
        mut bytes: Vec<u8>,
        sets: &[&FileSet],
    ) -> Result<()> {
        let mut files = FileSet::default();
        match LocatedGuest::files_for_build(project, guest) {
            Ok(granted) => granted.iter().try_for_each(|file| files.add_from_disk(file))?,
            // Data that users fetch for themselves may not be here yet.
            Err(error) => self.setup.ui.note(&format!(
                "Warning: {} gets none of its `files`, so do not hand it over. {error}\n",
                printable(&file.written)
            ))?,
        }
        let granted_files = files.paths().count();
        sets.iter().for_each(|set| files.add_all(set));
        files.visit(|path, contents| append_file(&mut bytes, path, contents))?;

        let (path, bytes) = (project.root.join(&file.written), &bytes[..]);
        if fs::read(&path).is_ok_and(|old| old == bytes) {
            return (self.on_built)(&Built::Unchanged(file));
        }
        let code = Code::Component { file: file.clone(), source: None };
        let settings = GuestConfig { code, ..guest.clone() };
        let program =
            Program::of_component(settings, ComponentFile::new(bytes, file)?, &self.setup)?;
        let stated_name = program.stated_name().await?;
        user_dirs::write_whole(&path, bytes)?;
        (self.on_built)(&Built::Written { file, stated_name, bytes: bytes.len(), granted_files })
    }
}

/// Percent-encodes a name for use in a file name, so that different names stay different.
fn file_name(name: &str) -> String {
    let spell = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"_-".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    name.bytes().map(spell).collect()
}

/// Prepares a newly written example to run. Returns false if it still needs its data, a key or a
/// service.
pub async fn prepare_example(path: &Path, language: Language, builder: Builder) -> Result<bool> {
    let file = ProjectFile::load(path)?;
    restamp(&file.config)?;
    // These components are too large to ship prebuilt.
    if matches!(language, Language::Js | Language::Go) {
        for guest in file.config.guests() {
            if let Err(error) = builder.build_source(&file.config, guest).await {
                builder.setup.ui.note("The project is written, and needs `oloproof build`.\n")?;
                return Err(error);
            }
        }
    }
    // An example that lacks its data cannot be opened yet, so no consent is recorded for it.
    let is_self_contained = file.config.targets().is_empty();
    Ok(file.open(Consent::Granted, builder.setup).is_ok() && is_self_contained)
}
