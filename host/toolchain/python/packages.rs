//! Chooses the installed packages that a project's code needs, and copies them for the sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use serde::Serialize;

use super::runtime::Runtime;
use super::venv::{Distribution, SitePackages, is_native};
use crate::evidence::{BadInput, Digest, Hasher};
use crate::files::{NamedPath, RealPath, digest_of_contents};
use crate::platform::{Ui, user_dirs};

/// The native packages whose wheels for Emscripten are known to work in the sandbox.
const CONVERTED: [&str; 5] = ["jiter", "pydantic-core", "rpds-py", "uuid-utils", "xxhash"];
/// Packages that do without their native part.
const WITH_FALLBACK: [&str; 13] = [
    "charset-normalizer",
    "frozenlist",
    "markupsafe",
    "msgpack",
    "multidict",
    "propcache",
    "protobuf",
    "pyyaml",
    "simplejson",
    "sqlalchemy",
    "websockets",
    "wrapt",
    "yarl",
];
/// Native packages that are often imported and not used. Importing them works, and using them fails.
const UNUSABLE: [&str; 2] = ["regex", "tiktoken"];
/// Native packages that the packages which require them do without.
const DISPENSABLE: [&str; 6] =
    ["brotli", "greenlet", "meteorjson", "orjson", "uvloop", "zstandard"];

/// The installed packages that a guest may import.
pub struct Packages {
    pub settings: Settings,
    /// The runtime that has their native modules.
    pub runtime: Runtime,
    site: PathBuf,
    files: BTreeSet<String>,
}

/// What the runtime is told about them. `packages.py` reads it.
#[derive(Clone, Serialize)]
pub struct Settings {
    /// The modules that the project imports.
    imports: BTreeSet<String>,
    unusable: BTreeSet<String>,
}

/// The copy of some packages in the user's cache.
#[derive(Clone)]
pub struct PackageFiles {
    pub folder: PathBuf,
    /// The digest of their contents.
    pub digest: Digest,
}

/// The names that a project's code imports and that are not its own.
#[derive(Default)]
pub struct Imports {
    pub all: BTreeSet<String>,
    /// Those that it cannot start without.
    pub required: BTreeSet<String>,
    /// The project's own modules, in which they were found.
    pub own_files: BTreeSet<PathBuf>,
}

impl Packages {
    /// Chooses what `imports` need. Returns `None` if nothing that is installed is imported. It
    /// fails, naming them all, if required packages cannot work.
    pub fn choose(
        site: &SitePackages,
        imports: &Imports,
        needed_by: &NamedPath,
    ) -> Result<Option<Self>, BadInput> {
        let modules: BTreeSet<String> =
            imports.all.iter().filter_map(|name| site.module_in(name)).collect();
        if modules.is_empty() {
            return Ok(None);
        }
        let installed = site.distributions();
        let owners_of = |names: &BTreeSet<String>| {
            let tops: BTreeSet<&str> =
                names.iter().filter_map(|name| name.split('.').next()).collect();
            Vec::from_iter(installed.values().filter(|it| !it.top_level().is_disjoint(&tops)))
        };
        let mut obstacles = BTreeMap::new();
        for owner in owners_of(&imports.required) {
            obstacles.extend(
                obstacles_to(owner, &installed).into_iter().map(|name| (name, &owner.name)),
            );
        }
        if !obstacles.is_empty() {
            let line = |(name, owner): (&str, &String)| {
                if name == owner { name.into() } else { format!("{name}, which {owner} needs") }
            };
            let fix =
                "do without them, or add `native: true` to run the system outside the sandbox";
            let error = needed_by
                .error("imports packages whose native code cannot run in the sandbox:", fix);
            return Err(error.listing(obstacles.into_iter().map(line)));
        }

        let (mut chosen, mut waiting) = (BTreeMap::new(), owners_of(&modules));
        while let Some(next) = waiting.pop() {
            if !chosen.contains_key(&next.name) && obstacles_to(next, &installed).is_empty() {
                chosen.insert(&next.name, next);
                let needed =
                    next.required.iter().chain(&next.optional).filter(|_| !next.is_in(&UNUSABLE));
                waiting.extend(needed.filter_map(|name| installed.get(name)));
            }
        }
        let (unusable, usable): (Vec<&Distribution>, Vec<_>) =
            chosen.into_values().partition(|it| it.is_in(&UNUSABLE));
        let is_read = |path: &&String| {
            !is_native(path)
                && (!path.contains(".dist-info/")
                    || path.ends_with("/METADATA")
                    || path.ends_with("/entry_points.txt"))
        };
        Ok((!unusable.is_empty() || !usable.is_empty()).then(|| Self {
            settings: Settings {
                imports: modules,
                unusable: unusable.iter().flat_map(|it| it.top_level()).map(Into::into).collect(),
            },
            runtime: Runtime::with(
                usable
                    .iter()
                    .filter(|it| it.is_in(&CONVERTED))
                    .map(|it| format!("{}=={}", it.name, it.version))
                    .collect(),
            ),
            files: usable.iter().flat_map(|it| &it.files).filter(is_read).cloned().collect(),
            site: site.0.clone(),
        }))
    }

    /// Copies the files to the user's cache, unless none has changed since they were last copied.
    /// That is told from their sizes and times, since reading them all would slow every start.
    pub async fn copy(&self, ui: &dyn Ui) -> Result<PackageFiles> {
        let mut state = Hasher::new("installed/v1");
        state.add_field(self.site.as_os_str().as_encoded_bytes());
        for name in &self.files {
            let Ok(file) = self.site.join(name).metadata() else { continue };
            state.add_field(name);
            state.add(file.len().to_le_bytes());
            state.add(
                file.modified()?
                    .duration_since(UNIX_EPOCH)
                    .unwrap_or_default()
                    .as_nanos()
                    .to_le_bytes(),
            );
        }
        let cache = user_dirs::cache("packages")?;
        let note = cache.join(state.finish().hex()).with_extension("json");
        let copied = |digest: Digest| PackageFiles { folder: cache.join(digest.hex()), digest };
        let earlier = fs::read(&note).ok().and_then(|json| serde_json::from_slice(&json).ok());
        if let Some(files) = earlier.map(copied).filter(|files| files.folder.is_dir()) {
            return Ok(files);
        }
        let _activity = ui.activity("Copying the installed packages, once");
        let draft = tempfile::tempdir_in(&cache)?;
        let files =
            copied(self.copy_to(draft.path()).context("cannot copy the installed packages")?);
        let _turn = user_dirs::lock(&files.folder).await?;
        if !files.folder.is_dir() {
            fs::rename(&draft, &files.folder)?;
        }
        user_dirs::write_whole(&note, &serde_json::to_vec(&files.digest)?)?;
        Ok(files)
    }

    fn copy_to(&self, folder: &Path) -> Result<Digest> {
        let mut digest = Hasher::new("packages/v1");
        for name in &self.files {
            // A link in a stranger's environment could lead to any of the user's files.
            let real = self.site.join(name).real_path().ok();
            let Some(real) = real.filter(|real| real.starts_with(&self.site) && real.is_file())
            else {
                continue;
            };
            let (contents, copy) = (fs::read(real)?, folder.join(name));
            digest.add_field(name);
            digest.add(digest_of_contents(&contents[..])?.0);
            fs::create_dir_all(copy.parent().unwrap_or(folder))?;
            fs::write(copy, contents)?;
        }
        Ok(digest.finish())
    }
}

impl Distribution {
    fn is_in(&self, names: &[&str]) -> bool {
        names.contains(&self.name.as_str())
    }
}

/// The packages that cannot work in the sandbox, among `start` and all that it cannot do without.
fn obstacles_to<'a>(
    start: &'a Distribution,
    installed: &'a BTreeMap<String, Distribution>,
) -> Vec<&'a str> {
    let (mut seen, mut waiting, mut obstacles) = (BTreeSet::new(), vec![start], Vec::new());
    while let Some(next) = waiting.pop() {
        if !seen.insert(&next.name) || next.is_in(&UNUSABLE) {
        } else if next.is_in(&CONVERTED) || next.is_in(&WITH_FALLBACK) || !next.needs_native_code()
        {
            let required = next.required.iter().filter_map(|name| installed.get(name));
            waiting.extend(required.filter(|it| !it.is_in(&DISPENSABLE)));
        } else {
            obstacles.push(next.name.as_str());
        }
    }
    obstacles
}
