//! Expands the patterns of `files` into the files that a guest may see.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;
use walkdir::WalkDir;

use super::paths::Resolver;
use crate::evidence::BadInput;
use crate::files::{CHECK_THE_PATH, NamedPath, RealPath};

/// The most files and folders in one search. It is bounded because it happens before consent.
pub(super) const MOST_ENTRIES: usize = 100_000;

/// A file that a guest may read.
#[derive(Clone)]
pub struct GrantedFile {
    /// The path as written, less any leading `/` or `../`.
    pub guest_path: String,
    pub host_path: PathBuf,
}

impl GrantedFile {
    pub fn unreadable(&self, error: &std::io::Error) -> BadInput {
        let problem = format!("cannot be read: {error}");
        BadInput::new(self.host_path.display(), problem, "check the file and its permissions")
    }
}

/// Returns the files that `patterns` grant, sorted by guest path. Private files are left out, and
/// so are those in `withheld`, which must have their links resolved.
pub fn expand(
    patterns: &[NamedPath],
    resolver: &mut Resolver,
    withheld: &[PathBuf],
) -> Result<Vec<GrantedFile>, BadInput> {
    let mut granted: BTreeMap<String, PathBuf> = BTreeMap::new();
    for pattern in patterns {
        let (mut any_granted, mut any_withheld) = (false, false);
        for path in matching(pattern, resolver.root)? {
            // A broken link, a pipe or a device is not a file to grant.
            let real = resolver.root.join(&path).real_path().ok();
            let Some(real) = real.filter(|real| real.is_file()) else { continue };
            if withheld.contains(&real) || is_private(&path) || is_private(&real) {
                any_withheld = true;
                continue;
            }
            resolver.note(&real, pattern);
            let name = guest_path(&path).ok_or_else(|| {
                pattern.error(format!("matches {path:?}, whose name is not UTF-8"), "rename it")
            })?;
            if granted.insert(name.clone(), real.clone()).is_some_and(|other| other != real) {
                let problem = format!("gives a second file the name `{name}` in the sandbox");
                return Err(pattern.error(problem, "rename or move one of the two"));
            }
            any_granted = true;
        }
        match (any_granted, any_withheld) {
            (true, _) => {}
            (false, false) => return Err(pattern.error("matches no regular file", CHECK_THE_PATH)),
            (false, true) => {
                let problem = "is never shown to a guest: it is the dataset, labels, the store, `.git` or `.env`";
                return Err(pattern.error(problem, "remove it from the list"));
            }
        }
    }
    let files =
        granted.into_iter().map(|(guest_path, host_path)| GrantedFile { guest_path, host_path });
    Ok(files.collect())
}

/// The paths that a pattern matches, relative to `root` if the pattern is. A folder matches all
/// that is below it.
fn matching(pattern: &NamedPath, root: &Path) -> Result<Vec<PathBuf>, BadInput> {
    let written = Path::new(&pattern.written);
    let is_literal =
        |part: &Component| !part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{']);
    let base: PathBuf = match root.join(written).exists() {
        true => written.into(),
        false => written.components().take_while(is_literal).collect(),
    };
    if !root.join(&base).is_dir() {
        return Ok(if base == written { vec![base] } else { Vec::new() });
    }
    let wildcards: Vec<_> = (written.components().skip(base.components().count()))
        .map(|part| part.as_os_str().to_string_lossy())
        .collect();
    let glob = if wildcards.is_empty() { "**".into() } else { wildcards.join("/") };
    let matcher = (GlobBuilder::new(&glob).literal_separator(true).build())
        .map_err(|error| {
            pattern.error(format!("is not a pattern: {}", error.kind()), "close every `[` and `{`")
        })?
        .compile_matcher();

    // As in a shell, only a pattern that writes the dot matches a hidden name.
    let wants_hidden = wildcards.iter().any(|part| part.starts_with('.'));
    let entries = WalkDir::new(root.join(&base))
        .min_depth(1)
        .max_depth(if glob.contains("**") { usize::MAX } else { wildcards.len() })
        .into_iter()
        .filter_entry(|entry| {
            wants_hidden || !entry.file_name().as_encoded_bytes().starts_with(b".")
        });
    let mut paths = Vec::new();
    for (count, entry) in entries.enumerate() {
        if count == MOST_ENTRIES {
            let problem = format!("searches more than {MOST_ENTRIES} files and folders");
            return Err(pattern.error(problem, "name a smaller folder"));
        }
        let entry = entry.map_err(|error| {
            pattern.error(format!("cannot be searched: {error}"), "check the folder's permissions")
        })?;
        if matcher.is_match(entry.relative_path()) {
            paths.push(base.join(entry.relative_path()));
        }
    }
    Ok(paths)
}

/// Whether a path must be hidden from guests: `.env` files, `.git`, and the store, which holds the
/// expected answers.
pub(super) fn is_private(path: &Path) -> bool {
    let lower = |name: &std::ffi::OsStr| name.to_string_lossy().to_lowercase();
    let name = path.file_name().map(lower).unwrap_or_default();
    name == ".env"
        || name.starts_with(".env.")
        || name.starts_with("evidence.db")
        || path.iter().any(|part| matches!(lower(part).as_str(), ".oloproof" | ".git"))
}

/// Returns a path's name in the sandbox, or `None` if it is not UTF-8.
pub(super) fn guest_path(path: &Path) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => parts.push(name.to_str()?),
            Component::ParentDir => drop(parts.pop()),
            Component::CurDir | Component::RootDir | Component::Prefix(_) => {}
        }
    }
    Some(parts.join("/"))
}
