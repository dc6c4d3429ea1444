//! One request to one origin.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use reqwest::Client;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use super::rate_limit::{Endpoint, Pace, Turn};
use super::retry_after::asked_wait;
use super::{Network, TransportError, client};
use crate::project::{Target, Template};

pub struct Route {
    pub target: Target,
    pub network: Arc<Network>,
    endpoint: Arc<Endpoint>,
    pace: Arc<Pace>,
    client: OnceCell<Client>,
    /// The cause that the latest calls all failed of, and how many they are.
    pub(super) streak: Mutex<(String, u32)>,
}

pub struct Outgoing {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Fills the target's `params`.
    pub input: Value,
    /// For the whole exchange, once it is the request's turn.
    pub timeout: Duration,
    pub most_bytes: usize,
}

/// Without any secret.
pub struct Incoming {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Outgoing {
    pub fn json(
        method: Method,
        url: Url,
        body: Option<&Value>,
        timeout: Duration,
        most_mb: u32,
    ) -> Self {
        let json = HeaderValue::from_static("application/json");
        Self {
            headers: body.map(|_| (header::CONTENT_TYPE, json)).into_iter().collect(),
            body: body.map(|body| body.to_string().into()).unwrap_or_default(),
            input: Value::Null,
            most_bytes: (most_mb as usize) << 20,
            method,
            url,
            timeout,
        }
    }
}

impl Route {
    pub fn redactor(&self) -> &super::Redactor {
        &self.network.redactor
    }

    pub(super) fn new(
        network: Arc<Network>,
        target: Target,
        endpoint: Arc<Endpoint>,
        pace: Arc<Pace>,
    ) -> Self {
        Self { target, network, endpoint, pace, client: OnceCell::new(), streak: Mutex::default() }
    }

    /// The one test of a guest's URL. It is made on the very value that is then sent.
    pub fn leads_to(&self, url: &Url) -> bool {
        url.origin().ascii_serialization() == self.target.origin
            && url.username().is_empty()
            && url.password().is_none()
    }

    /// For a guest, which is given whatever response comes.
    pub async fn exchange(
        &self,
        request: Outgoing,
        turn: &Turn,
    ) -> Result<Incoming, TransportError> {
        let _in_flight = self.admit(turn).await?;
        self.send(request).await
    }

    pub(super) async fn admit(&self, turn: &Turn) -> Result<impl Drop + '_, TransportError> {
        self.endpoint.admit(turn, &self.pace, self.network.longest_wait).await
    }

    pub(super) async fn send(&self, mut request: Outgoing) -> Result<Incoming, TransportError> {
        if !self.leads_to(&request.url) {
            return Err(TransportError::Unsendable("the URL is of another origin".into()));
        }
        self.add_settings(&mut request).map_err(TransportError::Unsendable)?;
        let Outgoing { method, url, headers, body, timeout, most_bytes, .. } = request;
        let client =
            (self.client.get_or_try_init(async || client::for_origin(&url, self.target.private)))
                .await
                .map_err(|error| TransportError::Unsendable(format!("{error:#}")))?;
        let exchange = async {
            let response = client.request(method, url).headers(headers).body(body).send().await?;
            let (status, headers) = (response.status(), self.redacted(response.headers()));
            self.heed(status, &headers);
            let body = self.network.redactor.body(read_body(response, most_bytes).await?);
            Ok(Incoming { status, headers, body })
        };
        tokio::time::timeout(timeout, exchange)
            .await
            .unwrap_or(Err(TransportError::Timeout(timeout)))
    }

    /// The target's headers and parameters replace any of the same name.
    fn add_settings(&self, request: &mut Outgoing) -> Result<(), String> {
        let secret = |name: &str| self.network.secrets.get(name).cloned().unwrap_or_default();
        let fill =
            |template: &Template| template.fill(&request.input, secret, |text| Ok(text.into()));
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
        // An echo of a secret could not be found in a body that is compressed or in pieces.
        request.headers.remove(header::ACCEPT_ENCODING);
        if self.target.variables().next().is_some() {
            request.headers.remove(header::RANGE);
        }
        Ok(())
    }

    fn heed(&self, status: StatusCode, headers: &HeaderMap) {
        let is_rate_limit = status == StatusCode::TOO_MANY_REQUESTS;
        let asked = asked_wait(headers).filter(|_| status.as_u16() >= 400);
        if is_rate_limit || asked.is_some() {
            self.endpoint.refused(asked, is_rate_limit, self.network.longest_wait);
        } else if status.is_success() {
            self.endpoint.succeeded();
        }
    }

    /// For a limit that shows only in the body of a reply.
    pub(super) fn slow_down(&self) {
        self.endpoint.refused(None, true, self.network.longest_wait);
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
