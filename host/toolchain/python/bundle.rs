//! Gathering the modules that a Python function needs.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::imports::written_imports;
use super::packages::{Imports, PackageFiles, Packages, Settings};
use super::runtime::{Runtime, behaviour_id};
use super::scan::{Module, Scanner};
use super::venv::{SitePackages, is_native};
use crate::evidence::{BadInput, Digest};
use crate::files::{NamedPath, read_limited};
use crate::project::{GrantedFile, Role, SearchPath};
use crate::sandbox::{ComponentFile, FileSet};
use crate::toolchain::Setup;

pub const ENTRY: &str = ".oloproof/python.json";
const LARGEST_MODULE_MIB: u64 = 16;
/// The suffix of bytecode files for the interpreter in the runtime.
const BYTECODE_SUFFIX: &str = "cpython-314.pyc";
/// The runtime's own modules. It knows them by identity, so a project's copy must not replace them.
pub(super) const BUILT_IN: [&str; 3] = ["oloproof", "oloproof_runtime", "wit_world"];

/// The files that the Python runtime needs to run one function.
pub struct Bundle {
    /// The modules, the data files of packages, and the `ENTRY` file.
    pub files: FileSet,
    pub bytecode: FileSet,
    /// The installed packages that it imports, if any.
    pub packages: Option<(Packages, PackageFiles)>,
    entry: Entry,
}

/// The contents of the `ENTRY` file, which tells the runtime what to run. `project.py` reads it.
#[derive(Default, Serialize)]
struct Entry {
    callable: String,
    path: Vec<String>,
    /// The project's top-level module names, which take priority over the standard library's.
    own_modules: BTreeSet<String>,
    /// Native extension modules. They are left out, and listed so that an import can say why it
    /// fails.
    native_modules: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    packages: Option<Settings>,
    /// The role and the identity are set only in a built component.
    role: Option<&'static str>,
    identity: Option<Identity>,
}

#[derive(Serialize)]
struct Identity {
    name: String,
    version: Option<String>,
}

impl Bundle {
    /// Collects the callable's module and all that it imports. Modules among `granted` are followed
    /// too, which is how a computed import gets in. What is not the project's own comes from `site`.
    pub async fn gather(
        path: &SearchPath,
        granted: &[GrantedFile],
        site: Option<&SitePackages>,
        setup: &Setup,
    ) -> Result<Self> {
        path.require_entry()?;
        let choose = |imports: &Imports| {
            site.map_or(Ok(None), |site| Packages::choose(site, imports, &path.callable))
        };
        let mut imports = if site.is_some() { written_imports(path)? } else { Imports::default() };
        let mut packages = choose(&imports)?;
        let (runtime, written) =
            (packages.as_ref().map(|it| it.runtime.clone()).unwrap_or_default(), imports.all.len());
        let entry = Entry {
            callable: path.callable.written.clone(),
            path: path
                .guest_roots()
                .map(|root| format!("/{}", root.trim_end_matches('/')))
                .collect(),
            ..Entry::default()
        };
        let mut bundle =
            Self { files: FileSet::default(), bytecode: FileSet::default(), packages: None, entry };
        let mut scanner = Scanner::new(runtime, &path.callable, setup)?;
        let (mut seen, mut taken) = (BTreeSet::new(), BTreeSet::new());
        let mut waiting = path.first_files()?;
        waiting.extend(granted.iter().filter(|file| file.guest_path.ends_with(".py")).cloned());
        while !waiting.is_empty() {
            let mut modules = Vec::new();
            for file in waiting.drain(..).filter(|file| seen.insert(file.guest_path.clone())) {
                modules.extend(bundle.add(path, file)?);
            }
            for (module, scan) in scanner.scan(modules).await? {
                let package = from_root(path, &module.guest_path);
                for name in scan.imports.iter().filter_map(|name| absolute(name, package)) {
                    waiting.extend(path.files_for(&name, &mut taken)?);
                    if site.is_some()
                        && !path.has(&name)
                        && !BUILT_IN.iter().any(|ours| name.split('.').next() == Some(ours))
                    {
                        imports.all.insert(name);
                    }
                }
                bundle.add_bytecode(&module.guest_path, &scan.bytecode);
            }
        }
        if imports.all.len() > written {
            packages = choose(&imports)?;
        }
        if let Some(packages) = packages {
            let files = packages.copy(&*setup.ui).await?;
            bundle.entry.packages = Some(packages.settings.clone());
            bundle.packages = Some((packages, files));
        }
        bundle.write_entry();
        Ok(bundle)
    }

    /// Bundles one module that imports only the standard library and the SDK.
    pub async fn of_module(source: &[u8], needed_by: &NamedPath, setup: &Setup) -> Result<Self> {
        const PATH: &str = "oloproof_evaluator.py";
        let entry = Entry {
            callable: "oloproof_evaluator:answer".into(),
            path: vec!["/".into()],
            ..Entry::default()
        };
        let mut bundle =
            Self { files: FileSet::default(), bytecode: FileSet::default(), packages: None, entry };
        bundle.files.add(PATH, source);
        let module = Module { guest_path: PATH.into(), source: source.into() };
        for (_, scan) in
            Scanner::new(Runtime::default(), needed_by, setup)?.scan(vec![module]).await?
        {
            bundle.add_bytecode(PATH, &scan.bytecode);
        }
        bundle.write_entry();
        Ok(bundle)
    }

    /// Identifies the interpreter and the installed packages, for cache keys.
    pub fn code_digest(&self) -> Digest {
        match &self.packages {
            Some((_, files)) => Digest::of_json(
                "python-packages/v1",
                &serde_json::json!([behaviour_id(), files.digest]),
            ),
            None => behaviour_id(),
        }
    }

    /// Sets the role of a built component, and the name and version that it states.
    pub fn identify(&mut self, role: Role, name: String, version: Option<String>) {
        (self.entry.role, self.entry.identity) =
            (Some(role.world()), Some(Identity { name, version }));
        self.write_entry();
    }

    fn write_entry(&mut self) {
        self.files.add(ENTRY, serde_json::json!(self.entry).to_string().as_bytes());
    }

    /// Adds a file to the bundle. Returns it if it is a Python module, which must then be scanned.
    fn add(&mut self, path: &SearchPath, file: GrantedFile) -> Result<Option<Module>> {
        let from_root = from_root(path, &file.guest_path);
        if is_native(from_root) {
            let module = from_root.split('.').next().unwrap_or_default().replace('/', ".");
            self.entry.native_modules.insert(module);
            return Ok(None);
        }
        let Some(module) = from_root.strip_suffix(".py") else {
            self.files.add_from_disk(&file)?;
            return Ok(None);
        };
        let module = module.trim_end_matches("/__init__");
        if !module.contains('/') && !BUILT_IN.contains(&module) {
            self.entry.own_modules.insert(module.into());
        }
        // Read once, so that the bytecode is that of the source that is hashed.
        let source = read_limited(&file.host_path, LARGEST_MODULE_MIB)
            .map_err(|error| file.unreadable(&error))?;
        self.files.add(&file.guest_path, &source);
        Ok(Some(Module { guest_path: file.guest_path, source }))
    }

    fn add_bytecode(&mut self, module: &str, bytecode: &[u8]) {
        if !bytecode.is_empty() {
            let (folder, name) = module.split_at(module.rfind('/').map_or(0, |at| at + 1));
            let stem = name.strip_suffix(".py").unwrap_or(name);
            self.bytecode.add(&format!("{folder}__pycache__/{stem}.{BYTECODE_SUFFIX}"), bytecode);
        }
    }
}

/// Fails if a Python component was built for another role. The runtime has the exports of all
/// roles, so linking cannot tell.
pub fn refuse_other_role(component: &ComponentFile, role: Role) -> Result<(), BadInput> {
    let entry = component
        .files
        .contents(ENTRY)
        .and_then(|entry| serde_json::from_slice::<Value>(entry).ok());
    match entry.is_none_or(|entry| entry["role"] == role.world()) {
        true => Ok(()),
        false => Err(component.named.error(
            format!("is not {}", role.in_words()),
            "name the other file that `build` wrote",
        )),
    }
}

/// Returns `guest_path` relative to the nearest folder of `sys.path`.
pub(super) fn from_root<'a>(path: &SearchPath, guest_path: &'a str) -> &'a str {
    let inside = path.guest_roots().filter_map(|root| guest_path.strip_prefix(root));
    inside.min_by_key(|rest| rest.len()).unwrap_or(guest_path)
}

/// Returns the absolute name of `import` in the file at `importer`, or `None` if it climbs above
/// the root.
pub(super) fn absolute(import: &str, importer: &str) -> Option<String> {
    let name = import.trim_start_matches('.');
    let level = import.len() - name.len();
    if level == 0 {
        return Some(name.into());
    }
    let mut parts: Vec<&str> = importer.split('/').collect();
    parts.truncate(parts.len().checked_sub(level)?);
    parts.push(name);
    Some(parts.join("."))
}
