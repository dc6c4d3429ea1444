use std::path::Path;

use wasmtime::Engine;

use crate::error::BadInput;
use crate::evidence::{Digest, shortened};
use crate::project::{NamedPath, read_limited};

const LARGEST_MIB: u64 = 256;
const MAGIC: &[u8] = b"\0asm";
const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";
const BUILD_IT: &str =
    "build it with `oloproof build`, or against the world `system` of wit/eval.wit";

/// A component's bytes, read once, so that what is hashed is what is compiled.
pub struct ComponentFile {
    bytes: Vec<u8>,
    digest: Digest,
    named: NamedPath,
}

impl ComponentFile {
    pub fn read(path: &Path, named: &NamedPath) -> Result<Self, BadInput> {
        let bytes = read_limited(path, LARGEST_MIB)
            .map_err(|error| named.error(format!("cannot be read: {error}"), "check the file"))?;
        Self::new(bytes, named)
    }

    pub fn new(bytes: Vec<u8>, named: &NamedPath) -> Result<Self, BadInput> {
        if Engine::detect_precompiled(&bytes).is_some() {
            let problem = "is precompiled native code, which would run outside the sandbox";
            return Err(named.error(problem, "name the .wasm file that it was compiled from"));
        }
        if bytes.starts_with(b"version https://git-lfs") {
            return Err(named.error("is a Git LFS pointer", "fetch the file with `git lfs pull`"));
        }
        if !bytes.starts_with(MAGIC) {
            return Err(named.error("is not a WebAssembly file", BUILD_IT));
        }
        if bytes.starts_with(CORE_MODULE) {
            return Err(named.error("is a core module, not a component", BUILD_IT));
        }
        Ok(Self { digest: Digest::of_bytes(&bytes), bytes, named: named.clone() })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// `problem` follows the file's name. `cause` may quote the component.
    pub(super) fn error(&self, problem: &str, cause: &str) -> BadInput {
        let cause = shortened(&cause.split_whitespace().collect::<Vec<_>>().join(" "), 400);
        self.named.error(format!("{problem}: {cause}"), BUILD_IT)
    }
}
