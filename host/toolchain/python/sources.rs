//! Finding a project's own Python files.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// The Python files in a folder, in order, apart from installed packages.
pub fn own_sources(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let is_own = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_installed = || {
            ["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"]
                .iter()
                .any(|mark| entry.path().join(mark).exists())
        };
        entry.depth() == 0
            || !(name.starts_with('.')
                || name == "node_modules"
                || (entry.file_type().is_dir() && is_installed()))
    };

    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_own);
    (entries.flatten().map(DirEntry::into_path))
        .filter(|path| path.extension().is_some_and(|it| it == "py") && path.is_file())
}
