//! Finds the build tools and the caches on this machine, for `doctor` and `clean`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use walkdir::WalkDir;

use super::tool::{CARGO, CLANG, GO, NODE, NPM, PYTHON, RUSTC, Tool};
use super::{Target, c, javascript, python};
use crate::platform::user_dirs;
use crate::toolchain::Interpreter;

const CACHES: [(&str, &str); 8] = [
    ("compiled", "compiled components"),
    ("files", "copies of the files that guests see"),
    ("downloads", "components fetched by their digest"),
    ("python", "the Python runtime"),
    ("bytecode", "compiled Python modules"),
    ("javascript", "the JavaScript toolchain"),
    ("inputs", "copies of the files that cases name"),
    ("packages", "copies of installed Python packages"),
];

#[derive(Serialize)]
pub struct DoctorReport {
    pub tools: Vec<ToolStatus>,
    pub caches: Vec<Cache>,
    pub consent: PathBuf,
}

#[derive(Serialize)]
pub struct ToolStatus {
    pub language: &'static str,
    pub name: &'static str,
    /// What was found, such as the tool's version. `None` if the tool is missing.
    pub found: Option<String>,
    /// How to get the tool. `None` if it is installed.
    pub fix: Option<String>,
}

/// One folder of the user's cache, with its size.
#[derive(Serialize)]
pub struct Cache {
    pub path: PathBuf,
    pub holds: &'static str,
    pub bytes: u64,
}

/// Checks which build tools are installed, and measures the caches.
pub fn survey() -> Result<DoctorReport> {
    let finding = |language, name, found: Option<String>, fix: &str| ToolStatus {
        fix: found.is_none().then(|| fix.into()),
        language,
        name,
        found,
    };
    let program = |language, tool: Tool| {
        finding(language, tool.program, tool.ask(&["--version"]), tool.install)
    };
    let installed = |is_there: bool| is_there.then(|| "installed".to_owned());
    let has_target = |target: &Target| {
        let folder = RUSTC.ask(&["--print", "target-libdir", "--target", target.triple()]);
        folder.is_some_and(|folder| Path::new(&folder).is_dir())
    };
    let targets: Vec<&str> =
        [Target::Wasip2, Target::Bare].into_iter().filter(has_target).map(Target::triple).collect();
    let has_libc = (CLANG.ask(&[c::TARGET, "-print-file-name=crt1-reactor.o"]))
        .is_some_and(|path| Path::new(&path).is_absolute());
    let tools = vec![
        program("Python", PYTHON),
        finding(
            "Python",
            "runtime",
            installed(python::Runtime::default().installed_digest().is_some()),
            "the first run sets it up",
        ),
        program("JavaScript", NODE),
        program("JavaScript", NPM),
        finding(
            "JavaScript",
            "componentize-js",
            installed(javascript::tools_folder()?.exists()),
            "the first build installs it",
        ),
        program("Rust", CARGO),
        finding(
            "Rust",
            "wasm target",
            (!targets.is_empty()).then(|| targets.join(", ")),
            "run `rustup target add wasm32-wasip2`",
        ),
        program("C", CLANG),
        finding("C", "wasi-libc", installed(has_libc), CLANG.install),
        finding("Go", GO.program, GO.ask(&["version"]), GO.install),
    ];
    Ok(DoctorReport { tools, caches: caches()?, consent: user_dirs::data("consent")? })
}

impl Cache {
    /// Deletes the cache. It is moved aside first, since a half-deleted toolchain would pass for a
    /// whole one.
    pub fn empty(&self) -> Result<()> {
        let empty = || {
            let aside = tempfile::tempdir_in(self.path.with_file_name("."))?;
            std::fs::rename(&self.path, aside.path().join("old"))?;
            aside.close()
        };
        empty().with_context(|| format!("cannot remove {}", self.path.display()))
    }
}

pub fn caches() -> Result<Vec<Cache>> {
    let measure = |(name, holds)| {
        let path = user_dirs::cache(name)?;
        let files =
            WalkDir::new(&path).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
        let bytes = files.filter(|file| file.is_file()).map(|file| file.len()).sum();
        Ok(Cache { path, holds, bytes })
    };
    CACHES.into_iter().map(measure).collect()
}
