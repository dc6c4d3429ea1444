//! Compiling Python modules and listing their imports. It happens in the sandbox, runs none of the
//! source, and is cached for the user.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream};

use super::runtime::{Runtime, runtime_id};
use crate::calls::Granted;
use crate::evidence::{BadInput, Hasher, count_of};
use crate::files::NamedPath;
use crate::platform::{machine, user_dirs};
use crate::project::{Limits, Role};
use crate::sandbox::{Grants, Guest};
use crate::toolchain::{Interpreter, Setup};

const LIMITS: Limits =
    Limits { timeout: Duration::from_secs(60), memory_mb: 1024, output_mb: 64, ..Limits::DEFAULT };
/// The number of modules from which compiling takes long enough to tell the user.
const MANY_MODULES: usize = 50;

pub struct Module {
    pub guest_path: String,
    pub source: Vec<u8>,
}

/// The result of compiling one module.
pub struct Scan {
    /// The names that the module imports, with a leading dot for each relative level.
    pub imports: Vec<String>,
    /// The module's bytecode. Empty if the source has a syntax error.
    pub bytecode: Vec<u8>,
}

pub struct Scanner<'a> {
    needed_by: &'a NamedPath,
    setup: &'a Setup,
    cache: PathBuf,
    /// Any runtime will do, so it is the one that the guest will need anyway.
    runtime: Runtime,
    guest: Option<Arc<Guest>>,
}

impl<'a> Scanner<'a> {
    pub fn new(runtime: Runtime, needed_by: &'a NamedPath, setup: &'a Setup) -> Result<Self> {
        let cache = user_dirs::cache("bytecode")?.join(runtime_id().hex());
        Ok(Self { needed_by, setup, cache, runtime, guest: None })
    }

    pub async fn scan(&mut self, modules: Vec<Module>) -> Result<Vec<(Module, Scan)>> {
        let (mut scanned, mut new) = (Vec::new(), Vec::new());
        for module in modules {
            let mut digest = Hasher::new("python-source/v1");
            digest.add(&module.source);
            let path = self.cache.join(digest.finish().hex());
            match Scan::read(&path) {
                Some(scan) => scanned.push((module, scan)),
                None => new.push((module, path)),
            }
        }
        if new.is_empty() {
            return Ok(scanned);
        }
        let runtime = self.runtime().await?;
        let _activity = (new.len() >= MANY_MODULES).then(|| {
            self.setup.ui.activity(&format!(
                "Compiling {}, once",
                count_of(new.len() as u64, "Python module")
            ))
        });
        let mut tasks = stream::iter(new)
            .map(|(module, path)| tokio::spawn(compile(runtime.clone(), module, path)))
            .buffer_unordered(cores()? as usize);
        while let Some(task) = tasks.next().await {
            scanned.push(task??);
        }
        Ok(scanned)
    }

    async fn runtime(&mut self) -> Result<Arc<Guest>> {
        if let Some(runtime) = &self.guest {
            return Ok(runtime.clone());
        }
        let compiled = self.runtime.compiled(self.needed_by, self.setup).await?;
        let grants = Grants::none(LIMITS);
        let runtime = Guest::link(&compiled, self.needed_by, Role::System, grants, cores()?)?;
        Ok(self.guest.insert(runtime.into()).clone())
    }
}

fn cores() -> Result<u32> {
    Ok(machine::cores().try_into()?)
}

/// Compiles a module and caches the result. Each gets an instance of its own, so that no module can
/// affect the bytecode of another.
async fn compile(runtime: Arc<Guest>, module: Module, cache: PathBuf) -> Result<(Module, Scan)> {
    let compiled = runtime
        .compile_python(module.source.clone(), Arc::new(Granted::default()).egress(None))
        .await?
        .map_err(|failure| {
            let problem = format!("it cannot be compiled: Python {}", failure.message);
            BadInput::new(
                &module.guest_path,
                problem,
                "make the module smaller or less deeply nested",
            )
        })?;
    let scan = Scan { imports: compiled.imports, bytecode: compiled.bytecode.unwrap_or_default() };
    user_dirs::write_sealed(&cache, scan.to_bytes()?)?;
    Ok((module, scan))
}

/// The cache's format: the imports as a line of JSON, and then the bytecode.
impl Scan {
    fn read(path: &Path) -> Option<Self> {
        let bytes = user_dirs::read_sealed(path).ok()?;
        let (imports, bytecode) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n')? + 1);
        Some(Self { imports: serde_json::from_slice(imports).ok()?, bytecode: bytecode.into() })
    }

    fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok([&serde_json::to_vec(&self.imports)?, &b"\n"[..], &self.bytecode].concat())
    }
}
