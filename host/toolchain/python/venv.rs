//! Reads what is installed in a virtual environment. It is only ever read as data, and never run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use crate::files::RealPath;

/// The folder of installed packages of a virtual environment.
pub struct SitePackages(pub PathBuf);

/// One installed distribution.
pub struct Distribution {
    pub name: String,
    pub version: String,
    /// The names of those that it needs.
    pub required: Vec<String>,
    /// The names of those that only one of its extras needs.
    pub optional: Vec<String>,
    /// Its files, by their paths in the folder, without bytecode.
    pub files: Vec<String>,
}

impl SitePackages {
    /// Finds that of the active virtual environment, or else of the project's `.venv`.
    pub fn find(root: &Path) -> Option<Self> {
        let active =
            std::env::var_os("VIRTUAL_ENV").filter(|path| !path.is_empty()).map(PathBuf::from);
        let home = active.unwrap_or_else(|| root.join(".venv")).real_path().ok()?;
        let versions =
            home.join("lib").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let folders = versions
            .chain([home.join("Lib")])
            .filter_map(|lib| lib.join("site-packages").real_path().ok());
        // A stranger's project may hold a link in the place of either folder.
        let is_real =
            |folder: &PathBuf| folder.starts_with(&home) && home.join("pyvenv.cfg").is_file();
        folders.filter(is_real).max().map(Self)
    }

    /// The longest start of a dotted `name` that is a module or a package here.
    pub fn module_in(&self, name: &str) -> Option<String> {
        let (mut path, mut found) = (self.0.clone(), Vec::new());
        for part in
            name.split('.').take_while(|part| !part.is_empty() && !part.contains(['/', '\\', ':']))
        {
            path.push(part);
            if !path.is_dir() && !path.with_extension("py").is_file() {
                break;
            }
            found.push(part);
        }
        (!found.is_empty()).then(|| found.join("."))
    }

    /// Every distribution, by its normalised name.
    pub fn distributions(&self) -> BTreeMap<String, Distribution> {
        let folders = self.0.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        (folders.filter(|path| path.extension().is_some_and(|it| it == "dist-info")))
            .filter_map(|folder| Distribution::read(&folder))
            .map(|distribution| (distribution.name.clone(), distribution))
            .collect()
    }
}

impl Distribution {
    fn read(folder: &Path) -> Option<Self> {
        let read = |name: &str| {
            String::from_utf8(crate::files::read_limited(&folder.join(name), 64).ok()?).ok()
        };
        let metadata = read("METADATA")?;
        let field = |name: &'static str| {
            metadata
                .lines()
                .take_while(|line| !line.is_empty())
                .filter_map(move |line| line.strip_prefix(name))
                .map(str::trim)
        };
        let (optional, required): (Vec<&str>, Vec<&str>) =
            field("Requires-Dist:").partition(|line| {
                line.split_once(';').is_some_and(|(_, marker)| marker.contains("extra"))
            });
        let record = read("RECORD")?;
        let rows = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .from_reader(record.as_bytes())
            .into_records();
        let is_inside = |path: &String| {
            Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
        };
        Some(Self {
            name: normalised(field("Name:").next()?),
            version: field("Version:").next()?.into(),
            required: required.into_iter().map(normalised).collect(),
            optional: optional.into_iter().map(normalised).collect(),
            files: (rows.filter_map(|row| Some(row.ok()?.get(0)?.to_owned())))
                .filter(|path| !path.ends_with(".pyc"))
                .filter(is_inside)
                .collect(),
        })
    }

    /// The top-level modules and packages that it installs.
    pub fn top_level(&self) -> BTreeSet<&str> {
        let code = self.files.iter().filter(|path| path.ends_with(".py") || is_native(path));
        code.filter_map(|path| path.split(['/', '.']).next()).collect()
    }

    /// Whether it has a native module with no Python source to stand in for it.
    pub fn needs_native_code(&self) -> bool {
        let has_source = |path: &String| {
            let stem = path.rfind('/').map_or(0, |at| at + 1);
            let source = format!("{}.py", &path[..stem + path[stem..].find('.').unwrap_or(0)]);
            path.contains("__mypyc") || self.files.contains(&source)
        };
        !self.files.iter().filter(|path| is_native(path)).all(has_source)
    }
}

pub fn is_native(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.split('.').skip(1).any(|part| matches!(part, "so" | "pyd" | "dylib" | "dll"))
}

/// The name that a requirement starts with, in the form by which names are compared.
fn normalised(requirement: &str) -> String {
    let name = requirement
        .split(|letter: char| !(letter.is_ascii_alphanumeric() || "-_.".contains(letter)))
        .next();
    name.unwrap_or_default().to_lowercase().replace(['_', '.'], "-")
}
