//! The address of a component that is fetched: a URL with a digest, or a reference to a registry.

use oci_client::Reference;
use url::{Position, Url};

use super::{Code, Target};
use crate::evidence::{BadInput, Digest};
use crate::files::NamedPath;

/// A component to fetch, and the origin that has it.
#[derive(Clone)]
pub struct Remote {
    pub address: Address,
    pub target: Target,
}

#[derive(Clone)]
pub enum Address {
    /// A file to download, with the digest that it must have.
    Url(Url, Digest),
    Registry(Reference),
}

impl Code {
    /// Reads a path, `URL#sha256=DIGEST` or `oci://REFERENCE`.
    pub fn of_component(named: NamedPath) -> Result<Self, BadInput> {
        // Errors do not quote a URL, which may hold a password or a signature.
        let refuse = |problem: &str, fix| BadInput::new(&named.place, problem, fix);
        if let Some(reference) = named.written.strip_prefix("oci://") {
            let fix = "write `oci://REGISTRY/REPOSITORY:TAG`, or end it with `@sha256:DIGEST`";
            let unreadable = || refuse("this `oci://` reference cannot be read", fix);
            let reference: Reference = reference.parse().map_err(|_| unreadable())?;
            let url = Url::parse(&format!("https://{}", reference.resolve_registry()))
                .map_err(|_| unreadable())?;
            let target = Target { private: true, ..Target::bare(&url, named.place.clone()) };
            return Ok(Self::Remote {
                named,
                remote: Remote { address: Address::Registry(reference), target }.into(),
            });
        } else if !named.written.contains("://") {
            return Ok(Self::Component { file: named, source: None });
        }
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
        };
        let mut url = Url::parse(&named.written).ok().filter(is_plain).ok_or_else(|| {
            refuse(
                "this is not the address of a component",
                "write a path, `oci://...`, or an `https://` URL with no user name or password",
            )
        })?;
        let sha256 = url
            .fragment()
            .and_then(|fragment| sha256(fragment.strip_prefix("sha256=")?))
            .ok_or_else(|| {
                refuse(
                    "a component's URL needs its SHA-256 digest",
                    "end it with `#sha256=` and the 64 digits that `sha256sum` prints for the file",
                )
            })?;
        url.set_fragment(None);
        Ok(Self::of_url(url, sha256, false, named.place))
    }

    pub(super) fn of_url(url: Url, sha256: Digest, private: bool, place: String) -> Self {
        let target = Target { private, ..Target::bare(&url, place.clone()) };
        // Errors show the URL without its query, which may be a signature.
        let named = NamedPath { written: url[..Position::AfterPath].into(), place };
        Self::Remote { named, remote: Remote { address: Address::Url(url, sha256), target }.into() }
    }
}

/// Reads a digest as `sha256sum` prints it, or with `sha256:` before it.
pub(super) fn sha256(text: &str) -> Option<Digest> {
    Digest::parse(&format!("sha256:{}", text.trim_start_matches("sha256:").to_lowercase()))
}
