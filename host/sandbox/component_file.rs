//! Reads a component's file, and splits it into its code, its embedded files and its stamp.

use std::path::Path;

use wasmtime::Engine;

use super::{FileSet, sections};
use crate::evidence::{BadInput, Digest, shortened};
use crate::files::{NamedPath, read_limited};

pub const LARGEST_COMPONENT_MIB: u64 = 256;
const MAGIC: &[u8] = b"\0asm";

const MOST_FILES: usize = 100_000;
const BUILD_IT: &str =
    "build it with `oloproof build`, for WASI with a `main`, or against its world in wit/eval.wit";

/// A component or a core module, read once, so that what is hashed is what is compiled.
pub struct ComponentFile {
    /// The component without the sections that hold files or the stamp.
    pub code: Vec<u8>,
    /// The digest of `code`.
    pub digest: Digest,
    /// The digest of the whole file, as `sha256sum` prints it.
    pub sha256: Digest,
    /// The files that are embedded in the component.
    pub files: FileSet,
    pub stamp: Option<Vec<u8>>,
    pub named: NamedPath,
}

impl ComponentFile {
    pub fn read(path: &Path, named: &NamedPath) -> Result<Self, BadInput> {
        let bytes = read_limited(path, LARGEST_COMPONENT_MIB)
            .map_err(|error| named.error(format!("cannot be read: {error}"), "check the file"))?;
        Self::new(&bytes, named)
    }

    pub fn new(bytes: &[u8], named: &NamedPath) -> Result<Self, BadInput> {
        if Engine::detect_precompiled(bytes).is_some() {
            let problem = "is precompiled native code, which would run outside the sandbox";
            return Err(named.error(problem, "name the .wasm file that it was compiled from"));
        }
        if bytes.starts_with(b"version https://git-lfs") {
            return Err(named.error("is a Git LFS pointer", "fetch the file with `git lfs pull`"));
        }
        if !bytes.starts_with(MAGIC) {
            return Err(named.error("is not a WebAssembly file", BUILD_IT));
        }
        if bytes.len() as u64 > LARGEST_COMPONENT_MIB << 20 {
            return Err(named.error(
                format!("is larger than {LARGEST_COMPONENT_MIB} MiB"),
                "grant it fewer `files`",
            ));
        }
        let parts = sections::split(bytes);
        Ok(Self {
            digest: Digest::of_bytes(&parts.code),
            sha256: Digest::of_bytes(bytes),
            code: parts.code,
            files: carried_files(&parts.files)
                .map_err(|cause| unfit(named, "carries files that cannot be used", &cause))?,
            stamp: parts.stamp.map(Vec::from),
            named: named.clone(),
        })
    }

    /// The file's bytes, less the files that it carries.
    pub fn without_files(mut self) -> Vec<u8> {
        self.stamp.inspect(|stamp| sections::append_stamp(&mut self.code, stamp));
        self.code
    }
}

/// Reads the embedded files. Their paths are checked, since they are untrusted and the host writes
/// to them.
fn carried_files(sections: &[&[u8]]) -> Result<FileSet, String> {
    if sections.len() > MOST_FILES {
        return Err(format!("there are more than {MOST_FILES}"));
    }
    let is_name = |name: &str| {
        !matches!(name, "" | "." | "..") && name.len() <= 255 && !name.contains(['\\', ':'])
    };
    let mut files = FileSet::default();
    for section in sections {
        let end = section.iter().position(|&byte| byte == 0).ok_or("a path has no end")?;
        let path = String::from_utf8_lossy(&section[..end]);
        if path.len() > 1024 || !path.split('/').all(is_name) {
            return Err(format!("`{path}` is not a plain relative path"));
        }
        files.add(&path, &section[end + 1..]);
    }
    Ok(files)
}

/// The error for an unusable component. `problem` follows the file's name. `cause` is shortened,
/// since it may quote the component.
pub(super) fn unfit(named: &NamedPath, problem: &str, cause: &str) -> BadInput {
    let cause = shortened(&cause.split_whitespace().collect::<Vec<_>>().join(" "), 400);
    named.error(format!("{problem}: {cause}"), BUILD_IT)
}
