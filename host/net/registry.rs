//! Pulls a component from an OCI registry.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use futures_util::TryStreamExt;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::manifest::{ImageIndexEntry, OciDescriptor, WASM_LAYER_MEDIA_TYPE};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use url::Url;

use super::addresses::is_loopback;
use super::client::{LONGEST_CONNECT, Settings};
use crate::evidence::Digest;

const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// The name under which `docker login` stores credentials for Docker Hub.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

/// A component in a registry, whose manifest has been read.
pub struct RegistryComponent {
    client: Client,
    layer: OciDescriptor,
    /// The reference, with the manifest's digest in place of any tag.
    pub pinned: Reference,
    /// The digest of the component's file.
    pub sha256: Digest,
}

impl RegistryComponent {
    pub async fn resolve(reference: &Reference) -> Result<Self> {
        let url = Url::parse(&format!("https://{}", reference.resolve_registry()))?;
        // As with Docker, a registry on this machine needs no TLS.
        let is_local = url.host().as_ref().is_some_and(is_loopback);
        let authorities = Settings::read()?.authorities.into_iter();
        let client = Client::try_from(ClientConfig {
            protocol: if is_local { ClientProtocol::Http } else { ClientProtocol::Https },
            extra_root_certificates: authorities
                .map(|it| Certificate { encoding: CertificateEncoding::Der, data: it.to_vec() })
                .collect(),
            platform_resolver: Some(Box::new(|entries| {
                let is_wasm = |entry: &&ImageIndexEntry| {
                    entry.platform.as_ref().is_some_and(|it| it.architecture.to_string() == "wasm")
                };
                Some(entries.iter().find(is_wasm)?.digest.clone())
            })),
            connect_timeout: Some(LONGEST_CONNECT),
            read_timeout: Some(LONGEST_SILENCE),
            ..ClientConfig::default()
        })?;
        let (manifest, digest) =
            client.pull_image_manifest(reference, &credentials(reference)?).await?;
        let is_wasm = |layer: &OciDescriptor| {
            ["application/wasm", WASM_LAYER_MEDIA_TYPE].contains(&layer.media_type.as_str())
        };
        let mut layers = manifest.layers.into_iter().filter(is_wasm);
        let (Some(layer), None) = (layers.next(), layers.next()) else {
            bail!("it does not have exactly one layer of the type application/wasm");
        };
        Ok(Self {
            client,
            pinned: reference.clone_with_digest(digest),
            sha256: Digest::parse(&layer.digest).context("its layer has no SHA-256 digest")?,
            // Its `urls` could lead anywhere.
            layer: OciDescriptor { urls: None, ..layer },
        })
    }

    pub async fn download(&self, most_bytes: usize) -> Result<Vec<u8>> {
        let too_large = || format!("it is larger than {} MiB", most_bytes >> 20);
        ensure!(self.layer.size <= most_bytes as i64, too_large());
        let (mut chunks, mut bytes) =
            (self.client.pull_blob_stream(&self.pinned, &self.layer).await?, Vec::new());
        while let Some(chunk) = chunks.try_next().await? {
            bytes.extend(chunk);
            ensure!(bytes.len() <= most_bytes, too_large());
        }
        Ok(bytes)
    }
}

/// What `docker login` has stored for the registry, if anything.
fn credentials(reference: &Reference) -> Result<RegistryAuth> {
    let server =
        if reference.registry() == "docker.io" { DOCKER_HUB } else { reference.registry() };
    match docker_credential::get_credential(server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        Ok(DockerCredential::IdentityToken(_)) => bail!(
            "Docker has an identity token for it, which is not supported; log in with a password or an access token"
        ),
        Err(CredentialRetrievalError::CredentialDecodingError) => {
            bail!("Docker's credentials for it cannot be read; run `docker login` again")
        }
        // A credential helper also fails when it has nothing for the registry.
        Err(_) => Ok(RegistryAuth::Anonymous),
    }
}
