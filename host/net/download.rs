//! Fetching a file whose digest is known. No secret goes with the request.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use http::header::LOCATION;
use url::Url;

use super::addresses::looks_private;
use super::client;
use super::route::read_body;
use crate::evidence::TransportError;

const MOST_REDIRECTS: usize = 5;
const LONGEST: Duration = Duration::from_secs(600);

/// Downloads a file. Release pages redirect to other hosts, so redirects are followed, but only
/// within the consented origin or to a public one over HTTPS. An error is the user's to act on.
pub async fn download(first: &Url, private: bool, most_bytes: usize) -> Result<Vec<u8>> {
    let mut url = first.clone();
    for _ in 0..=MOST_REDIRECTS {
        let is_consented = url.origin() == first.origin();
        let origin = url.origin().ascii_serialization();
        let is_public =
            url.scheme() == "https" && url.host().is_some_and(|host| !looks_private(&host));
        ensure!(
            is_consented || is_public,
            "it redirects to {origin}, which is not a public HTTPS origin"
        );
        let request =
            client::for_origin(&url, private && is_consented)?.get(url.clone()).timeout(LONGEST);
        let response =
            request.send().await.map_err(TransportError::from).context(origin.clone())?;
        let status = response.status();
        match response.headers().get(LOCATION) {
            Some(next) if status.is_redirection() => url = url.join(next.to_str()?)?,
            _ if status.is_success() => {
                return read_body(response, most_bytes).await.context(origin);
            }
            _ => bail!("{origin} answered {status}"),
        }
    }
    bail!("it redirects more than {MOST_REDIRECTS} times")
}
