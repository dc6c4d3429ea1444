//! Compiling a component, once for each user.
//!
//! Compilation has no limit of its own on time or memory, and a thread cannot be killed, so it
//! happens in a child process. The result is native code that nothing authenticates: it is kept in
//! the user's cache, where no project can put a file.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tracing::info;
use wasmtime::component::Component;
use wasmtime::{Engine, Module, Precompiled, ResourcesRequired};

use super::ComponentFile;
use super::component_file::unfit;
use super::engine::{engine, pooled};
use super::{core_module, snapshot};
use crate::evidence::Digest;
use crate::platform::{Ui, user_dirs};

/// The hidden command that runs [`serve_compile`].
pub const COMPILE_COMMAND: &str = "compile-component";
const LONGEST_COMPILE_S: u64 = 300;
const TIMEOUT_VARIABLE: &str = "OLOPROOF_COMPILE_TIMEOUT_S";
/// The size from which compiling takes long enough to tell the user.
const LARGE_BYTES: usize = 4 << 20;

/// An upper bound on what an instance of an interpreter has.
const RUNTIME_NEEDS: ResourcesRequired = ResourcesRequired {
    num_memories: 1,
    max_initial_memory_size: None,
    num_tables: 4,
    max_initial_table_size: None,
};

/// A component that has been compiled to native code.
#[derive(Clone)]
pub struct Compiled {
    code: Code,
    path: PathBuf,
    /// For a [linked](super::linking) interpreter, the memory that its instances start from.
    pub image: Option<Image>,
}

#[derive(Clone)]
pub(super) enum Code {
    Component(Component),
    /// A core module with a plain `main`, for WASI 0.1.
    Module(Module),
}

/// A compiled [image](super::snapshot).
#[derive(Clone)]
pub struct Image(Arc<File>);

impl Image {
    /// The image with this key, if it is in the user's cache.
    pub fn cached(key: Digest) -> Result<Option<Self>> {
        let path = path_of(key)?;
        user_dirs::check_seal(&path).is_ok().then(|| Self::open(&path)).transpose()
    }

    fn open(path: &Path) -> Result<Self> {
        // Windows maps a file as code only if it was opened with the right to execute it.
        let mut options = File::options();
        #[cfg(windows)]
        std::os::windows::fs::OpenOptionsExt::access_mode(&mut options, 0xA000_0000);
        Ok(Self(options.read(true).open(path)?.into()))
    }

    /// Compiles an image, and keeps it under `key` or, without one, until it is dropped. It has no
    /// code, so this needs no child process.
    pub fn compile(module: &[u8], key: Option<Digest>) -> Result<Self> {
        let compiled = engine()?.precompile_module(module)?;
        let Some(path) = key.map(path_of).transpose()? else {
            // The file loses its name before it is filled, so that a kill leaves nothing behind.
            let file = NamedTempFile::new_in(user_dirs::cache("compiled")?)?;
            let image = Self::open(file.path())?;
            file.into_file().write_all(&compiled).context("cannot write a snapshot")?;
            return Ok(image);
        };
        user_dirs::write_sealed(&path, compiled)?;
        Self::open(&path)
    }

    /// Makes an image from the `memory` of an instance. See [`Self::compile`] for `key`.
    pub fn of_memory(memory: Vec<u8>, key: Option<Digest>) -> Result<Self> {
        let module = snapshot::image_of(&memory);
        drop(memory);
        Self::compile(&module, key)
    }

    #[expect(unsafe_code, reason = "wasmtime cannot check native code")]
    pub(super) fn map(&self, engine: &Engine) -> Result<Module> {
        // SAFETY: as for a component. Only `Image::compile` writes these files.
        Ok(unsafe { Module::deserialize_open_file(engine, self.0.try_clone()?) }?)
    }
}

impl Compiled {
    /// Loads a component from the cache, compiling it first if it is not there.
    pub async fn of(file: &ComponentFile, ui: &dyn Ui) -> Result<Self> {
        if let Some(compiled) = Self::cached(file.digest)? {
            return Ok(compiled);
        }
        let _activity = (file.code.len() >= LARGE_BYTES)
            .then(|| ui.activity(&format!("Compiling {}, once", file.named.written)));
        let path = path_of(file.digest)?;
        let _turn = user_dirs::lock(&path).await?;
        if let Ok(compiled) = Self::load(&path) {
            return Ok(compiled);
        }
        info!(component = file.named.written, bytes = file.code.len(), "compiling");
        user_dirs::write_sealed(&path, compile_in_child(file).await?)?;
        Self::load(&path)
    }

    /// The component with this digest, if it has been compiled before.
    pub fn cached(digest: Digest) -> Result<Option<Self>> {
        Ok(Self::load(&path_of(digest)?).ok())
    }

    fn load(path: &Path) -> Result<Self> {
        user_dirs::check_seal(path)?;
        Ok(Self { code: map(engine()?, path)?, path: path.into(), image: None })
    }

    /// Returns the component in a pooled engine for `at_once` instances, or else in the shared one.
    pub(super) fn for_instances(&self, at_once: u32) -> Code {
        // Wasmtime cannot tell what a component needs if it imports a module.
        let needs = self.image.as_ref().map(|_| RUNTIME_NEEDS).or_else(|| match &self.code {
            Code::Component(component) => component.resources_required(),
            Code::Module(module) => Some(module.resources_required()),
        });
        let pool = needs.filter(|_| at_once > 0).and_then(|needs| pooled(&needs, at_once));
        pool.and_then(|pool| map(&pool, &self.path).ok()).unwrap_or_else(|| self.code.clone())
    }
}

#[expect(unsafe_code, reason = "wasmtime cannot check native code")]
fn map(engine: &Engine, path: &Path) -> Result<Code> {
    // SAFETY: only `Compiled::of` writes here, with our own compiler's output. A file appears
    // whole, by renaming, is never changed in place, and has been checked for damage.
    Ok(match Engine::detect_precompiled_file(path)? {
        Some(Precompiled::Module) => {
            Code::Module(unsafe { Module::deserialize_file(engine, path) }?)
        }
        _ => Code::Component(unsafe { Component::deserialize_file(engine, path) }?),
    })
}

fn path_of(digest: Digest) -> Result<PathBuf> {
    let mut settings = DefaultHasher::new();
    engine()?.precompile_compatibility_hash().hash(&mut settings);
    let name = format!("{}-{:016x}.cwasm", digest.hex(), settings.finish());
    Ok(user_dirs::cache("compiled")?.join(name))
}

async fn compile_in_child(file: &ComponentFile) -> Result<Vec<u8>> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args([COMPILE_COMMAND, &file.code.len().to_string()]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // Only the parent should get Ctrl-C. Killing the child would look like a bad component.
    #[cfg(unix)]
    command.process_group(0);
    let mut child = command.kill_on_drop(true).spawn().context("cannot start the compiler")?;
    // Stays open until the end: the child quits when it closes.
    let mut lifeline = child.stdin.take().context("the compiler has no input")?;
    let exchange = async {
        lifeline.write_all(&file.code).await?;
        child.wait_with_output().await
    };
    let asked = std::env::var(TIMEOUT_VARIABLE).ok().and_then(|seconds| seconds.parse().ok());
    let seconds = asked.unwrap_or(LONGEST_COMPILE_S);
    let Ok(output) = tokio::time::timeout(Duration::from_secs(seconds), exchange).await else {
        let cause = format!("it took more than {seconds} s ({TIMEOUT_VARIABLE})");
        return Err(unfit(&file.named, "cannot be compiled", &cause).into());
    };
    let output = output.context("cannot talk to the compiler")?;
    if !output.status.success() {
        let cause = match output.status.code() {
            Some(_) => String::from_utf8_lossy(&output.stderr).into_owned(),
            None => format!("the compiler died ({}), most likely out of memory", output.status),
        };
        return Err(unfit(&file.named, "cannot be compiled", &cause).into());
    }
    Ok(output.stdout)
}

/// Runs in the child: reads a component or a core module of `length` bytes from stdin, and writes
/// native code to stdout.
pub fn serve_compile(length: usize) -> Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, getrlimit, setrlimit};
        const MOST_MEMORY: u64 = 8 << 30;
        let mut limit = getrlimit(Resource::Data);
        limit.current = Some(limit.current.map_or(MOST_MEMORY, |now| now.min(MOST_MEMORY)));
        setrlimit(Resource::Data, limit)?;
    }
    let mut bytes = vec![0; length];
    io::stdin().read_exact(&mut bytes)?;
    std::thread::spawn(|| {
        // Returns when the parent has ended, for whatever reason.
        let _ = io::stdin().read(&mut [0]);
        process::exit(1);
    });
    let compiled = match bytes
        .starts_with(core_module::HEADER)
        .then(|| core_module::wrap(&bytes))
        .transpose()?
    {
        Some(None) => engine()?.precompile_module(&bytes)?,
        wrapped => engine()?.precompile_component(&wrapped.flatten().unwrap_or(bytes))?,
    };
    let mut stdout = io::stdout();
    stdout.write_all(&compiled)?;
    Ok(stdout.flush()?)
}
