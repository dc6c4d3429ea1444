//! Fetches a component that is named by its URL and its digest.

use anyhow::{Result, ensure};

use super::Setup;
use crate::evidence::Digest;
use crate::files::{NamedPath, read_limited};
use crate::net;
use crate::platform::user_dirs;
use crate::project::Remote;
use crate::sandbox::{ComponentFile, LARGEST_COMPONENT_MIB};

/// Returns a remote component from the user's cache, or else downloads it. A download is cached
/// only after its digest is checked.
pub async fn fetch(remote: &Remote, named: &NamedPath, setup: &Setup) -> Result<ComponentFile> {
    let path = user_dirs::cache("downloads")?.join(remote.sha256.hex());
    let kept = read_limited(&path, LARGEST_COMPONENT_MIB).ok();
    if let Some(bytes) = kept.filter(|bytes| Digest::of_bytes(bytes) == remote.sha256) {
        return Ok(ComponentFile::new(&bytes, named)?);
    }
    ensure!(setup.may_install, "the component has not been fetched");
    let _activity = setup.ui.activity(&format!("Fetching {}, once", named.written));
    let most_bytes = (LARGEST_COMPONENT_MIB as usize) << 20;
    let bytes =
        (net::download(&remote.url, remote.target.private, most_bytes).await).map_err(|error| {
            named.error(
                format!("cannot be fetched: {error:#}"),
                "check the address and the connection",
            )
        })?;
    let found = Digest::of_bytes(&bytes);
    if found != remote.sha256 {
        let problem = format!("is not the file that `sha256` names: its digest is {}", found.hex());
        return Err(named.error(problem, "ask its author which is right").into());
    }
    let component = ComponentFile::new(&bytes, named)?;
    user_dirs::write_whole(&path, &bytes)?;
    Ok(component)
}
