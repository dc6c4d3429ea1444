//! Importing a Python guest's modules once, so that no case pays for them.
//!
//! Even the quickest import is worth it: it writes to pages that each case would have to reset.
//!
//! Installed packages get a snapshot that is kept in the user's cache. The project's own modules get
//! one on top of that for a single run, since what they compute, such as today's date, may change.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tracing::info;

use super::{Bundle, Runtime};
use crate::calls::Granted;
use crate::evidence::Digest;
use crate::platform::user_dirs;
use crate::project::{GuestConfig, Limits};
use crate::sandbox::{Compiled, Declared, Egress, Grants, Guest, Image};
use crate::toolchain::{Interpreter, Setup};

const WARMING: Limits =
    Limits { timeout: Duration::from_secs(900), memory_mb: 2048, ..Limits::DEFAULT };

/// A Python guest, ready to be linked.
pub struct Prepared {
    pub compiled: Compiled,
    /// What the function's decorator says, or why it cannot be imported.
    pub declared: Result<Declared, String>,
}

/// Imports the guest's function, and returns the runtime with the image that its cases start from.
pub async fn prepare(
    bundle: &Bundle,
    settings: &GuestConfig,
    grants: &Grants,
    egress: Arc<dyn Egress>,
    setup: &Setup,
) -> Result<Prepared> {
    let runtime =
        bundle.packages.as_ref().map(|(packages, _)| packages.runtime.clone()).unwrap_or_default();
    let mut compiled = with_packages(&runtime, bundle, settings, grants, setup).await?;
    let guest = Guest::link(&compiled, settings.code.named(), settings.role, grants.clone(), 0)?;
    let (mut slot, stopwatch) = (None, egress.clock().stopwatch());
    let declared = guest.load_python(&mut slot, egress.clone()).await?;
    let took = stopwatch.elapsed();
    info!(callable = settings.code.named().written, ?took, "imported");
    if declared.is_ok()
        && !settings.reuse_instances
        && let Some(memory) = guest.freeze_python(slot, egress.clone()).await?
    {
        info!(bytes = memory.len(), "making a snapshot");
        compiled.image = Some(Image::of_memory(memory, None)?);
    }
    Ok(Prepared { compiled, declared })
}

/// Returns the runtime with an image in which the installed packages are imported. They see none of
/// the project's files meanwhile, and reach nothing.
async fn with_packages(
    runtime: &Runtime,
    bundle: &Bundle,
    settings: &GuestConfig,
    grants: &Grants,
    setup: &Setup,
) -> Result<Compiled> {
    let named = settings.code.named();
    let Some((packages, files)) = &bundle.packages else {
        return runtime.compiled(named, setup).await;
    };
    let (mut compiled, digest) = runtime.code(named, setup).await?;
    // The interpreter reads its variables once, so the snapshot holds them.
    let key = Digest::of_json(
        "snapshot/v2",
        &json!([digest, files.digest, packages.settings, grants.env]),
    );
    let _turn = user_dirs::lock(key.hex().as_ref()).await?;
    compiled.image = Image::cached(key)?;
    if compiled.image.is_none() {
        let _activity = setup.ui.activity("Importing the installed packages, once");
        compiled = runtime.compiled(named, setup).await?;
        let grants = Grants {
            env: grants.env.clone(),
            packages: grants.packages.clone(),
            ..Grants::none(WARMING)
        };
        let guest = Guest::link(&compiled, named, settings.role, grants, 0)?;
        let nowhere = Arc::new(Granted::default()).egress(None);
        if let Some(memory) =
            guest.warm_up_python(json!(packages.settings).to_string(), nowhere).await?
        {
            compiled.image = Some(Image::of_memory(memory, Some(key))?);
        }
    }
    Ok(compiled)
}
