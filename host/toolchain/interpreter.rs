//! A language's interpreter as a component, set up once for each user.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde_json::json;

use super::Setup;
use crate::evidence::Digest;
use crate::files::NamedPath;
use crate::platform::{machine, user_dirs};
use crate::sandbox::{Compiled, ComponentFile, Image, linking, snapshot};

pub const COMPONENT: &str = "runtime.wasm";
/// The file that holds the component's digest, so that its compiled form is found without reading
/// it. It is written last.
const DIGEST: &str = "digest.json";

/// A component that runs the source among its files: the Python runtime, or the JavaScript engine.
#[async_trait]
pub trait Interpreter: Sync {
    /// The functions of its core modules that make them forget their handles before a snapshot.
    const RESETS: &[&str];

    /// What messages call it.
    fn name(&self) -> &'static str;

    /// Where it is kept, in the user's cache.
    fn folder(&self) -> Result<PathBuf>;

    async fn build(&self, needed_by: &NamedPath, setup: &Setup) -> Result<Vec<u8>>;

    /// The digest of its component, if it has been set up.
    fn installed_digest(&self) -> Option<Digest> {
        serde_json::from_slice(&fs::read(self.folder().ok()?.join(DIGEST)).ok()?).ok()
    }

    /// Returns its linked and compiled code, which has no image yet, and the digest of its component.
    async fn code(&self, needed_by: &NamedPath, setup: &Setup) -> Result<(Compiled, Digest)> {
        let has_room = machine::address_space().is_none_or(|bytes| bytes >= 1_000_000_000);
        ensure!(has_room, "{} needs 1 GB of address space; raise `ulimit -v`", self.name());
        if let Some(digest) = self.installed_digest()
            && let Some(compiled) = Compiled::cached(part_of(digest, "linked code"))?
        {
            return Ok((compiled, digest));
        }
        ensure!(setup.may_install, "{} is not set up", self.name());
        let whole = self.component(needed_by, setup).await?;
        let code = ComponentFile {
            code: linking::link(&whole.code, Self::RESETS)?,
            digest: part_of(whole.digest, "linked code"),
            ..whole
        };
        Ok((Compiled::of(&code, &*setup.ui).await?, whole.digest))
    }

    /// Returns it compiled, with the image that it was built with.
    async fn compiled(&self, needed_by: &NamedPath, setup: &Setup) -> Result<Compiled> {
        let (mut compiled, digest) = self.code(needed_by, setup).await?;
        let key = part_of(digest, "memory");
        compiled.image = Image::cached(key)?;
        if compiled.image.is_none() {
            let whole = self.component(needed_by, setup).await?;
            compiled.image = Some(Image::compile(&snapshot::first_image(&whole.code)?, Some(key))?);
        }
        Ok(compiled)
    }

    /// Returns its whole component, building it if it is missing or damaged.
    async fn component(&self, needed_by: &NamedPath, setup: &Setup) -> Result<ComponentFile> {
        let (folder, named) =
            (self.folder()?, NamedPath { written: self.name().into(), ..needed_by.clone() });
        let read = || {
            let component = ComponentFile::read(&folder.join(COMPONENT), &named).ok();
            component.filter(|component| Some(component.digest) == self.installed_digest())
        };
        if let Some(component) = read() {
            return Ok(component);
        }
        let _activity = setup.ui.activity(&format!("Setting up {}, once", self.name()));
        let _turn = user_dirs::lock(&folder).await?;
        if let Some(component) = read() {
            return Ok(component);
        }
        let bytes = self.build(needed_by, setup).await?;
        let component = ComponentFile::new(&bytes, &named)?;
        user_dirs::write_whole(&folder.join(COMPONENT), &bytes)?;
        user_dirs::write_whole(&folder.join(DIGEST), &serde_json::to_vec(&component.digest)?)?;
        Ok(component)
    }
}

/// The key under which a part of the interpreter with this digest is compiled.
fn part_of(interpreter: Digest, part: &str) -> Digest {
    Digest::of_json("runtime-part/v1", &json!([interpreter, part]))
}
