//! Fetches a component from a URL or a registry.

use anyhow::{Result, ensure};

use super::Setup;
use crate::evidence::{Digest, shortened};
use crate::files::{NamedPath, read_limited};
use crate::net::{self, RegistryComponent};
use crate::platform::user_dirs;
use crate::project::{Address, Remote};
use crate::sandbox::{ComponentFile, LARGEST_COMPONENT_MIB};

const MOST_BYTES: usize = (LARGEST_COMPONENT_MIB as usize) << 20;

/// Returns a remote component, and an address that names no other. A tag may have moved, so a
/// registry is always asked for its manifest.
pub async fn fetch(
    remote: &Remote,
    named: &NamedPath,
    setup: &Setup,
) -> Result<(ComponentFile, String)> {
    match &remote.address {
        Address::Url(url, sha256) => {
            let download = net::download(url, remote.target.private, MOST_BYTES);
            Ok((cached(*sha256, download, named, setup).await?, named.written.clone()))
        }
        Address::Registry(reference) => {
            ensure!(setup.may_install, "the registry may not be asked");
            let found = RegistryComponent::resolve(reference).await.map_err(|error| {
                let cause = shortened(&format!("{error:#}"), 400);
                named.error(
                    format!("cannot be pulled: {cause}"),
                    "check the reference and the connection, and `docker login` if it is private",
                )
            })?;
            let component = cached(found.sha256, found.download(MOST_BYTES), named, setup).await?;
            Ok((component, format!("oci://{}", found.pinned)))
        }
    }
}

/// Returns a component from the user's cache, or else from `download`. A download is cached only
/// after its digest is checked.
async fn cached(
    sha256: Digest,
    download: impl Future<Output = Result<Vec<u8>>>,
    named: &NamedPath,
    setup: &Setup,
) -> Result<ComponentFile> {
    let path = user_dirs::cache("downloads")?.join(sha256.hex());
    let kept = read_limited(&path, LARGEST_COMPONENT_MIB).ok();
    if let Some(bytes) = kept.filter(|bytes| Digest::of_bytes(bytes) == sha256) {
        return Ok(ComponentFile::new(&bytes, named)?);
    }
    ensure!(setup.may_install, "the component has not been fetched");
    let _activity = setup.ui.activity(&format!("Fetching {}, once", named.written));
    let bytes = download.await.map_err(|error| {
        named.error(format!("cannot be fetched: {error:#}"), "check the address and the connection")
    })?;
    let found = Digest::of_bytes(&bytes);
    if found != sha256 {
        let problem = format!("is not the file that `sha256` names: its digest is {}", found.hex());
        return Err(named.error(problem, "ask its author which is right").into());
    }
    let component = ComponentFile::new(&bytes, named)?;
    user_dirs::write_whole(&path, &bytes)?;
    Ok(component)
}
