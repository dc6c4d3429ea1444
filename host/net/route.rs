//! Sends requests to one origin, adding its secrets and redacting the responses.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use reqwest::Client;
use serde_json::json;
use tokio::sync::OnceCell;
use tracing::{debug, info};
use url::Url;

use super::rate_limit::{Endpoint, Pace};
use super::retry_after::asked_wait;
use super::{Network, Redactor, client};
use crate::evidence::{Digest, HttpRequest, HttpResponse, TransportError};
use crate::platform::CallClock;
use crate::project::{Target, Template, Variables};

/// The way to send requests to one origin that the user has consented to.
pub struct Route {
    pub target: Target,
    network: Arc<Network>,
    endpoint: Arc<Endpoint>,
    pace: Arc<Pace>,
    client: OnceCell<Client>,
}

impl Route {
    pub fn redactor(&self) -> &Redactor {
        &self.network.redactor
    }

    pub(super) fn new(
        network: Arc<Network>,
        target: Target,
        endpoint: Arc<Endpoint>,
        pace: Arc<Pace>,
    ) -> Self {
        Self { target, network, endpoint, pace, client: OnceCell::new() }
    }

    /// Extends the `digest` that replies on this route are cached under with the values of its
    /// variables that are no credentials. Such a value may choose a tenant or a deployment.
    pub fn with_settings(&self, digest: Digest) -> Digest {
        let settings: Vec<&String> = (self.target.headers.iter().chain(&self.target.params))
            .filter(|(field, _)| !is_credential(field))
            .flat_map(|(_, template)| template.variables())
            .filter(|name| !is_credential(name))
            .filter_map(|name| {
                self.network
                    .secrets
                    .get(name)
                    .filter(|value| Variables::secrets_in(name, value).is_empty())
            })
            .collect();
        if settings.is_empty() {
            digest
        } else {
            Digest::of_json("settings/v1", &json!([digest, settings]))
        }
    }

    /// Whether `url` is on this route's origin and has no credentials. This is the one check of a
    /// guest's URL, and it is made on the same value that is then sent.
    pub fn leads_to(&self, url: &Url) -> bool {
        url.origin().ascii_serialization() == self.target.origin
            && url.username().is_empty()
            && url.password().is_none()
    }

    /// Waits, with `clock` stopped, for a permit from the origin's rate limit. The request is in
    /// flight until the permit is dropped.
    pub async fn permit(
        &self,
        attempt: u32,
        clock: &CallClock,
    ) -> Result<impl Drop + '_, TransportError> {
        let _pause = clock.pause();
        self.endpoint.admit(attempt, &self.pace, self.network.longest_wait).await
    }

    /// Sends a request that has a [`permit`](Self::permit). Returns the response, redacted,
    /// whatever its status.
    pub async fn send(&self, mut request: HttpRequest) -> Result<HttpResponse, TransportError> {
        if !self.leads_to(&request.url) {
            return Err(TransportError::Unsendable("the URL is of another origin".into()));
        }
        self.add_settings(&mut request).map_err(TransportError::Unsendable)?;
        let HttpRequest { method, url, headers, body, timeout, most_bytes, is_for_guest, .. } =
            request;
        let client =
            (self.client.get_or_try_init(async || client::for_origin(&url, self.target.private)))
                .await
                .map_err(|error| TransportError::Unsendable(format!("{error:#}")))?;
        let exchange = async {
            let response = client.request(method, url).headers(headers).body(body).send().await?;
            let (status, headers) = (response.status(), self.redacted(response.headers()));
            debug!(origin = self.target.origin, status = status.as_u16(), "response");
            self.heed(status, &headers);
            let mut body = read_body(response, most_bytes).await?;
            if !is_for_guest {
                body = as_utf8(body, &headers).await?;
            }
            let is_redacted = self.network.redactor.response(&mut body, is_for_guest)?;
            Ok(HttpResponse { status, headers, body, is_redacted })
        };
        tokio::time::timeout(timeout, exchange)
            .await
            .unwrap_or(Err(TransportError::Timeout(timeout)))
    }

    /// Adds the target's headers and parameters, replacing any of the same name.
    fn add_settings(&self, request: &mut HttpRequest) -> Result<(), String> {
        let secret = |name: &str| self.network.secrets.get(name).cloned().unwrap_or_default();
        let fill = |template: &Template| template.fill(&request.input, secret);
        for (name, template) in &self.target.headers {
            let unfit = || format!("the header {name} is not valid");
            let mut value = HeaderValue::try_from(fill(template)?).map_err(|_| unfit())?;
            value.set_sensitive(true);
            request.headers.insert(HeaderName::try_from(name).map_err(|_| unfit())?, value);
        }
        if !self.target.params.is_empty() {
            let own = request.url.query_pairs().into_owned();
            let mut pairs: Vec<_> =
                own.filter(|(name, _)| !self.target.params.contains_key(name)).collect();
            for (name, template) in &self.target.params {
                pairs.push((name.clone(), fill(template)?));
            }
            request.url.query_pairs_mut().clear().extend_pairs(pairs);
        }
        // An echo of a secret could not be found in a body that is in pieces, or compressed in a way
        // that the client does not undo.
        request.headers.remove(header::ACCEPT_ENCODING);
        if self.target.variables().next().is_some() {
            request.headers.remove(header::RANGE);
        }
        Ok(())
    }

    /// Updates the origin's rate limit from a response.
    fn heed(&self, status: StatusCode, headers: &HeaderMap) {
        let is_rate_limit = status == StatusCode::TOO_MANY_REQUESTS;
        let asked = asked_wait(headers).filter(|_| status.as_u16() >= 400);
        if is_rate_limit || asked.is_some() {
            info!(origin = self.target.origin, ?asked, "holding requests back");
            self.endpoint.refused(asked, is_rate_limit, self.network.longest_wait);
        } else if status.is_success() {
            self.endpoint.succeeded();
        }
    }

    /// Holds back requests, for a rate limit that shows only in the body of a reply.
    pub fn slow_down(&self, asked: Option<std::time::Duration>) {
        self.endpoint.refused(asked, true, self.network.longest_wait);
    }

    fn redacted(&self, headers: &HeaderMap) -> HeaderMap {
        let scrub = |bytes: &[u8]| self.network.redactor.bytes(bytes.into());
        let clean = |(name, value): (&HeaderName, &HeaderValue)| {
            Some((
                HeaderName::try_from(scrub(name.as_ref())).ok()?,
                scrub(value.as_bytes()).try_into().ok()?,
            ))
        };
        headers.iter().filter_map(clean).collect()
    }
}

/// Whether a header, a parameter or a variable has a word in its name that marks a credential.
fn is_credential(name: &str) -> bool {
    let name = name.to_lowercase();
    name.split(|letter: char| !letter.is_alphabetic()).any(|word| {
        ["auth", "key", "keys", "pass", "sig"].contains(&word)
            || [
                "apikey",
                "authentication",
                "authorization",
                "cookie",
                "password",
                "secret",
                "signature",
                "token",
            ]
            .iter()
            .any(|ending| word.ends_with(ending))
    })
}

pub(super) async fn read_body(
    mut response: reqwest::Response,
    most_bytes: usize,
) -> Result<Vec<u8>, TransportError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > most_bytes {
            return Err(TransportError::TooLarge(most_bytes));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Converts a body from the character set that its headers declare.
async fn as_utf8(body: Vec<u8>, headers: &HeaderMap) -> Result<Vec<u8>, TransportError> {
    let mut response = http::Response::new(body);
    response.headers_mut().extend(
        headers.get(header::CONTENT_TYPE).map(|value| (header::CONTENT_TYPE, value.clone())),
    );
    Ok(reqwest::Response::from(response).text().await?.into())
}
