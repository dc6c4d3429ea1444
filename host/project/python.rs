//! Finds a project's Python modules, as Python's own import would.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::files::{GrantedFile, MOST_ENTRIES, guest_path, is_private};
use super::paths::Resolver;
use crate::evidence::BadInput;
use crate::files::{NamedPath, RealPath};

/// Where the imports of a guest that is not built are looked for. For JavaScript, whose bundler
/// does the looking, it only says what the guest may see.
#[derive(Clone)]
pub struct SearchPath {
    pub callable: NamedPath,
    /// The folders to search: the project's own, those of `python_path`, and then `src`.
    roots: Vec<Root>,
    /// The files that hold expected answers.
    withheld: Vec<PathBuf>,
    /// The entry modules of the project's guests. Each is included only where it is imported by
    /// name, so that editing a judge does not rerun a system in the same package.
    entries: BTreeSet<PathBuf>,
}

#[derive(Clone)]
struct Root {
    /// The folder on the host, with links resolved.
    host_path: PathBuf,
    /// The folder's path in the sandbox: empty, or ending in a slash.
    guest_prefix: String,
    /// Whether all its files are included, and not only the modules that are imported.
    is_whole: bool,
}

/// A module's file or a package's folder: the index of its root, and its path from there.
type Found = (usize, PathBuf);

impl SearchPath {
    /// Resolves the search path of `callable`. `callables` are those of all the Python guests.
    pub(super) fn resolve(
        callable: &NamedPath,
        folders: &[NamedPath],
        callables: &[&NamedPath],
        resolver: &mut Resolver,
        withheld: &[PathBuf],
    ) -> Result<Self, BadInput> {
        let mut roots = vec![Root {
            host_path: resolver.root.into(),
            guest_prefix: String::new(),
            is_whole: false,
        }];
        for named in folders {
            let host_path = resolver.folder(named)?;
            if roots.iter().any(|root| root.host_path == host_path) {
                continue;
            }
            let name = guest_path(Path::new(&named.written)).unwrap_or_default();
            let name = if name.is_empty() { "parent".into() } else { name };
            let guest_prefix = format!("{name}/");
            if roots.iter().any(|root| root.guest_prefix == guest_prefix) {
                let problem = format!("gives a second folder the name `{name}` in the sandbox");
                return Err(named.error(problem, "rename or move one of the two"));
            }
            roots.push(Root { host_path, guest_prefix, is_whole: true });
        }
        let source = resolver.root.join("src");
        if is_source_layout(&source) && roots.iter().all(|root| root.guest_prefix != "src/") {
            roots.push(Root { host_path: source, guest_prefix: "src/".into(), is_whole: false });
        }
        let mut path = Self {
            callable: callable.clone(),
            roots,
            withheld: withheld.into(),
            entries: BTreeSet::new(),
        };
        path.entries = (callables.iter())
            .filter_map(|callable| path.find(module_of(callable)).pop())
            .map(|(root, file)| path.roots[root].host_path.join(file))
            .filter(|file| file.is_file())
            .collect();
        Ok(path)
    }

    /// The folders of `sys.path` in the sandbox.
    pub fn guest_roots(&self) -> impl Iterator<Item = &str> {
        self.roots.iter().map(|root| root.guest_prefix.as_str())
    }

    /// The folders of `sys.path` on the host.
    pub fn host_roots(&self) -> impl Iterator<Item = &Path> {
        self.roots.iter().map(|root| root.host_path.as_path())
    }

    /// Fails if the callable's module cannot be found.
    pub fn require_entry(&self) -> Result<(), BadInput> {
        let module = module_of(&self.callable);
        let depth = module.split('.').count();
        if self.find(module).iter().any(|(_, found)| found.iter().count() == depth) {
            return Ok(());
        }
        Err(self.callable.error(
            format!(
                "names the module `{module}`, and the project has no {}.py",
                module.replace('.', "/")
            ),
            "check the name, or add its folder to a `python_path` beside this `callable`",
        ))
    }

    /// Whether the project has something at this path that could be granted.
    pub fn could_grant(&self, path: &str) -> bool {
        let root = &self.roots[0].host_path;
        let real = root.join(path).real_path().ok().filter(|real| real.starts_with(root));
        path.split('/').all(|name| is_plain(name) && !matches!(name, "." | ".." | "__pycache__"))
            && real.is_some_and(|real| !self.withheld.contains(&real) && !is_private(&real))
    }

    /// Corrects the runtime's advice to grant a file. In the sandbox every path starts at the project,
    /// so the runtime cannot know that the code meant a file elsewhere on this machine.
    pub fn correct_advice(&self, message: &mut String) {
        const ADVICE: &str = "add `files: [";
        if let Some((before, rest)) = message.split_once(ADVICE)
            && let Some((path, _)) = rest.split_once("]`")
            && !self.roots[0].host_path.join(path).exists()
            && Path::new("/").join(path).exists()
        {
            message.insert(before.len() + ADVICE.len(), '/');
        }
    }

    /// The files to start from: the callable's module, and everything in `python_path`.
    pub fn first_files(&self) -> Result<Vec<GrantedFile>, BadInput> {
        self.require_entry()?;
        let mut files = self.files_for(module_of(&self.callable), &mut BTreeSet::new())?;
        for root in (0..self.roots.len()).filter(|root| self.roots[*root].is_whole) {
            files.extend(self.whole(root, Path::new(""))?);
        }
        Ok(files)
    }

    /// Returns the files needed to import the absolute name `module`. A package is included whole.
    /// `taken` holds what earlier calls returned, which is skipped.
    pub fn files_for(
        &self,
        module: &str,
        taken: &mut BTreeSet<Found>,
    ) -> Result<Vec<GrantedFile>, BadInput> {
        let mut files = Vec::new();
        let mut is_covered = false;
        for (root, path) in self.find(module) {
            let is_package = self.roots[root].host_path.join(&path).is_dir();
            if taken.insert((root, path.clone())) {
                if !is_package {
                    files.extend(self.file(root, &path)?);
                } else if !self.roots[root].is_whole && !is_covered {
                    files.extend(self.whole(root, &path)?);
                }
            }
            is_covered |= is_package;
        }
        Ok(files)
    }

    /// Whether the file at the `real` path may be bundled: it is the project's own or a package's, and
    /// holds no answers or secrets.
    pub fn may_bundle(&self, real: &Path) -> bool {
        let root = &self.roots[0].host_path;
        let is_in_reach = real.starts_with(root)
            || root.ancestors().any(|above| real.starts_with(above.join("node_modules")));
        is_in_reach && !self.withheld.iter().any(|path| path == real) && !is_private(real)
    }

    pub fn entry_module(&self) -> &str {
        module_of(&self.callable)
    }

    /// Whether the project has the start of the absolute name `module`.
    pub fn has(&self, module: &str) -> bool {
        !self.find(module).is_empty()
    }

    /// Returns the modules that importing the absolute name `module` runs.
    pub fn modules_on_the_way_to(&self, module: &str) -> Result<Vec<GrantedFile>, BadInput> {
        let file = |(root, path): Found| match self.roots[root].host_path.join(&path).is_dir() {
            true => self.file(root, &path.join("__init__.py")),
            false => self.file(root, &path),
        };
        self.find(module).into_iter().map(file).filter_map(Result::transpose).collect()
    }

    /// Returns the packages on the way to `module`, and then its file.
    fn find(&self, module: &str) -> Vec<Found> {
        let in_root = |(index, root): (usize, &Root)| {
            let (mut found, mut path) = (Vec::new(), PathBuf::new());
            // The name may come from any string in the source.
            for name in module.split('.').take_while(|name| is_plain(name)) {
                let file = path.join(format!("{name}.py"));
                path.push(name);
                if root.host_path.join(&path).join("__init__.py").is_file() {
                    found.push((index, path.clone()));
                } else if root.host_path.join(&file).is_file() {
                    found.push((index, file));
                    break;
                }
            }
            found
        };
        self.roots
            .iter()
            .enumerate()
            .map(in_root)
            .find(|found| !found.is_empty())
            .unwrap_or_default()
    }

    /// Returns the files under `folder`, except hidden files, backups, caches and entry modules.
    fn whole(&self, root: usize, folder: &Path) -> Result<Vec<GrantedFile>, BadInput> {
        let base = self.roots[root].host_path.join(folder);
        self.refuse_outside(&base)?;
        let is_wanted = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            !(name.starts_with('.') || name.ends_with('~') || name == "__pycache__")
        };
        let mut files = Vec::new();
        let entries = WalkDir::new(&base).min_depth(1).into_iter().filter_entry(is_wanted);
        for (count, entry) in entries.enumerate() {
            let bad = |problem, fix| BadInput::new(base.display(), problem, fix);
            if count == MOST_ENTRIES {
                let problem = format!("it holds more than {MOST_ENTRIES} files and folders");
                return Err(bad(problem, "move what is not code out of it"));
            }
            let entry = entry.map_err(|error| {
                bad(format!("cannot be searched: {error}"), "check the folder's permissions")
            })?;
            if !entry.file_type().is_dir() && !self.entries.contains(entry.path()) {
                files.extend(self.file(root, &folder.join(entry.relative_path()))?);
            }
        }
        Ok(files)
    }

    /// Returns one file as a grant, or `None` if it is not a file that a guest may see.
    fn file(&self, root: usize, path: &Path) -> Result<Option<GrantedFile>, BadInput> {
        let Root { host_path, guest_prefix, .. } = &self.roots[root];
        let written = host_path.join(path);
        let real = written.real_path().ok().filter(|real| real.is_file());
        let (Some(real), Some(name)) = (real, guest_path(path)) else { return Ok(None) };
        if self.withheld.contains(&real) || is_private(path) || is_private(&real) {
            return Ok(None);
        }
        self.refuse_outside(&written)?;
        Ok(Some(GrantedFile { guest_path: format!("{guest_prefix}{name}"), host_path: real }))
    }

    /// Fails if `path` leads outside every root. Consent covers the roots, not where a link leads.
    fn refuse_outside(&self, path: &Path) -> Result<(), BadInput> {
        match path.real_path() {
            Ok(real) if !self.roots.iter().any(|root| real.starts_with(&root.host_path)) => {
                Err(BadInput::new(
                    path.display(),
                    format!("it is a link to {}, outside the project", real.display()),
                    "copy it in, or add the folder that it leads into to `python_path`",
                ))
            }
            _ => Ok(()),
        }
    }
}

/// Whether a folder holds Python packages, and is not a package or a link itself.
fn is_source_layout(folder: &Path) -> bool {
    let mut files = WalkDir::new(folder).max_depth(2).into_iter().flatten();
    !folder.is_symlink()
        && !folder.join("__init__.py").exists()
        && files.any(|file| file.path().extension().is_some_and(|it| it == "py"))
}

fn module_of(callable: &NamedPath) -> &str {
    callable.written.split(':').next().unwrap_or_default()
}

fn is_plain(name: &str) -> bool {
    !name.is_empty() && !name.contains(['/', '\\', ':'])
}
