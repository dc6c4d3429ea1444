//! Builds the reqwest client for an origin.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::Result;
use reqwest::{Client, redirect, retry};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use url::Url;

use super::addresses::{Resolver, is_loopback, looks_private};
use crate::evidence::BadInput;
use crate::files::read_limited;

const CA_FILE: &str = "OLOPROOF_CA_FILE";
const RESOLVE: &str = "OLOPROOF_RESOLVE";
pub const LONGEST_CONNECT: Duration = Duration::from_secs(10);

/// Extra certificate authorities and DNS overrides. They come from the user's environment, and
/// never from a project.
pub struct Settings {
    pub authorities: Vec<CertificateDer<'static>>,
    overrides: Vec<(String, IpAddr)>,
}

impl Settings {
    pub fn read() -> Result<Self, BadInput> {
        let mut authorities = Vec::new();
        if let Some(path) = std::env::var_os(CA_FILE).filter(|path| !path.is_empty()) {
            let bad = |problem| BadInput::new(CA_FILE, problem, "name a file of PEM certificates");
            let pem = read_limited(path.as_ref(), 16)
                .map_err(|error| bad(format!("cannot be read: {error}")))?;
            authorities = (CertificateDer::pem_slice_iter(&pem)
                .collect::<Result<Vec<_>, _>>()
                .ok()
                .filter(|found| !found.is_empty()))
            .ok_or_else(|| bad("holds no certificate".into()))?;
        }
        let entry = |entry: &str| {
            let (name, address) = entry.split_once('=')?;
            Some((name.trim().to_lowercase(), address.trim().parse().ok()?))
        };
        let written = std::env::var(RESOLVE).unwrap_or_default();
        let overrides = (written.split_terminator(',').map(entry).collect::<Option<_>>())
            .ok_or_else(|| {
                BadInput::new(
                    RESOLVE,
                    "cannot be read",
                    "write `NAME=ADDRESS`, with commas between",
                )
            })?;
        Ok(Self { authorities, overrides })
    }
}

/// Builds a client for the origin of `url`. `private` lets its name resolve to any address.
pub fn for_origin(url: &Url, private: bool) -> Result<Client> {
    let Settings { authorities, overrides } = Settings::read()?;
    let host = url.host();
    let may_be_private = private || host.as_ref().is_some_and(looks_private);
    let public_only = url.host_str().filter(|_| !may_be_private).map(Into::into);
    let mut builder = Client::builder()
        .user_agent(concat!("oloproof/", env!("CARGO_PKG_VERSION")))
        // A redirect would take the secrets to an origin that nobody consented to.
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .connect_timeout(LONGEST_CONNECT)
        .dns_resolver(Resolver { public_only, overrides });
    if host.as_ref().is_some_and(is_loopback) {
        builder = builder.no_proxy();
    }
    // Loading the system's authorities is slow, and fails on a machine that has none.
    builder = match url.scheme() {
        "https" if authorities.is_empty() => builder,
        "https" => builder.tls_backend_preconfigured(super::tls::trusting(authorities)?),
        _ => builder.tls_certs_only([]),
    };
    Ok(builder.build()?)
}
