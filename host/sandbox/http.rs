//! A guest's `wasi:http`, and the limits on all the requests of one call.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use http::{HeaderMap, Method, header};
use http_body_util::{BodyExt, Full};
use tokio::sync::{Notify, Semaphore};
use url::Url;
use wasmtime_wasi_http::{Error as HttpError, RequestOptions, WasiBody, WasiHttpHooks};

use super::limits::{BODY_CHUNK_BYTES, LARGEST_BODY_BYTES, MOST_IN_FLIGHT, MOST_TRAFFIC_BYTES};
use super::log::Log;
use super::{Egress, ProviderReply};
use crate::evidence::{Failure, FailureKind, HttpRequest, HttpResponse, TransportError, shortened};
use crate::platform::locked;

/// Counts and limits the requests of one call. It is shared, since the requests run as tasks of
/// their own, which cannot reach the wasmtime store.
pub struct Traffic {
    pub egress: Arc<dyn Egress>,
    log: Log,
    most_requests: u32,
    in_flight: Semaphore,
    tally: Mutex<Tally>,
    breached: Notify,
}

#[derive(Default)]
struct Tally {
    requests: u32,
    bytes: usize,
    breach: Option<Failure>,
    first_error: Option<String>,
}

impl Traffic {
    pub fn new(egress: Arc<dyn Egress>, log: Log, most_requests: u32) -> Arc<Self> {
        Arc::new(Self {
            egress,
            log,
            most_requests,
            in_flight: Semaphore::new(MOST_IN_FLIGHT),
            tally: Mutex::default(),
            breached: Notify::new(),
        })
    }

    /// Returns once the guest has gone over a limit. That ends the call: a guest that saw only a
    /// refusal could give an answer that depends on the limit.
    pub async fn ends(&self) {
        self.breached.notified().await;
    }

    /// The first limit that the guest went over, or the first reply that was kept from it.
    pub fn breach(&self) -> Option<Failure> {
        self.tally().breach.clone()
    }

    /// The error of the first request that was denied or got no response.
    pub fn first_error(&self) -> Option<String> {
        self.tally().first_error.clone()
    }

    pub fn has_requests(&self) -> bool {
        self.tally().requests > 0
    }

    pub fn note_error(&self, words: String) {
        self.log.note(&words);
        self.tally().first_error.get_or_insert(words);
    }

    /// Counts a request, and returns whether it is within `max_requests`.
    pub fn count_request(&self) -> bool {
        let count = {
            let mut tally = self.tally();
            tally.requests = tally.requests.saturating_add(1);
            tally.requests
        };
        self.require(count <= self.most_requests, || {
            format!("more than {} requests (`max_requests`)", self.most_requests)
        })
    }

    fn count_bytes(&self, bytes: usize) -> bool {
        let total = {
            let mut tally = self.tally();
            tally.bytes += bytes;
            tally.bytes
        };
        self.require(total <= MOST_TRAFFIC_BYTES, || {
            format!("more than {} MB of traffic", MOST_TRAFFIC_BYTES >> 20)
        })
    }

    fn require(&self, holds: bool, breach: impl FnOnce() -> String) -> bool {
        if !holds {
            let message = format!("went over a resource limit: {}", breach());
            self.end_call(Failure::new(FailureKind::ResourceLimit, message));
        }
        holds
    }

    fn end_call(&self, breach: Failure) {
        self.tally().breach.get_or_insert(breach);
        self.breached.notify_one();
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        locked(&self.tally)
    }

    /// Also returns the time that the response took at first, if it has come from the cache.
    async fn send(
        &self,
        request: http::Request<WasiBody>,
        timeout: Duration,
    ) -> Result<(HttpResponse, Duration), HttpError> {
        let (parts, body) = request.into_parts();
        let url =
            Url::parse(&parts.uri.to_string()).map_err(|_| HttpError::HttpRequestUriInvalid)?;
        let origin = shortened(&url.origin().ascii_serialization(), 300);
        if let Some(reason) = self.denial(&url, &origin, &parts.method) {
            self.note_error(format!("denied a request to {origin}: {reason}"));
            return Err(HttpError::HttpRequestDenied);
        }
        let body = self.collect(body).await?;
        let _slot = self.in_flight.acquire().await;
        let request = HttpRequest {
            method: parts.method,
            headers: without_framing(parts.headers),
            input: serde_json::Value::Null,
            most_bytes: LARGEST_BODY_BYTES,
            is_for_guest: true,
            url,
            body,
            timeout,
        };
        let sent = match self.egress.is_provider(&request.url) {
            true => {
                let mark = self.egress.clock().mark();
                let ProviderReply { response, denial, is_late, replayed } =
                    self.egress.call_provider(request).await;
                denial.into_iter().for_each(|denial| self.note_error(denial));
                if is_late {
                    self.egress.clock().replay_from(mark, replayed);
                    return Err(HttpError::HttpResponseTimeout);
                }
                Ok((response, replayed))
            }
            false => self.egress.send(request).await.map(|response| (response, Duration::ZERO)),
        };
        let (response, replayed) = sent.map_err(|error| {
            let words = format!("{origin} {error}");
            self.require(!matches!(error, TransportError::TooLarge(_)), || words.clone());
            if matches!(error, TransportError::SecretInPieces) {
                self.end_call(Failure::new(FailureKind::Malformed, &words));
            }
            self.note_error(words);
            match error {
                TransportError::Timeout(_) => HttpError::HttpResponseTimeout,
                TransportError::Private(_) => HttpError::DestinationIpProhibited,
                TransportError::Unresolved(_) => HttpError::DestinationNotFound,
                TransportError::Unreachable(_) => HttpError::ConnectionRefused,
                TransportError::Tls(_) => HttpError::TlsProtocolError,
                TransportError::Dropped(_) => HttpError::ConnectionTerminated,
                TransportError::TooLarge(_) => HttpError::HttpResponseBodySize(None),
                TransportError::SecretInPieces => HttpError::HttpResponseIncomplete,
                TransportError::WaitTooLong { .. } => HttpError::DestinationUnavailable,
                TransportError::Unsendable(_) => HttpError::ConfigurationError,
            }
        })?;
        self.count_bytes(response.body.len())
            .then_some((response, replayed))
            .ok_or(HttpError::HttpResponseBodySize(None))
    }

    /// Why a request may not be sent, if it may not.
    fn denial(&self, url: &Url, origin: &str, method: &Method) -> Option<String> {
        // CONNECT would open a tunnel, and TRACE asks for the secrets to be echoed.
        if ["CONNECT", "TRACE"].iter().any(|banned| method.as_str().eq_ignore_ascii_case(banned)) {
            Some("that method is never allowed".into())
        } else if !url.username().is_empty() || url.password().is_some() {
            Some("a URL must not hold a user name".into())
        } else {
            (!self.egress.allows(url) && !self.egress.is_provider(url)).then(|| {
                match url.host_str() {
                    Some("api.openai.com") => "to allow it, add `providers: [openai]`".into(),
                    Some("api.anthropic.com") => "to allow it, add `providers: [anthropic]`".into(),
                    _ => format!("to allow it, add `network: [\"{origin}\"]`"),
                }
            })
        }
    }

    async fn collect(&self, mut body: WasiBody) -> Result<Vec<u8>, HttpError> {
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let chunk = frame?.into_data().unwrap_or_default();
            let breach = || format!("a request of more than {} MB", LARGEST_BODY_BYTES >> 20);
            if !(self.require(bytes.len() + chunk.len() <= LARGEST_BODY_BYTES, breach)
                && self.count_bytes(chunk.len()))
            {
                return Err(HttpError::HttpRequestBodySize(None));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}

/// Removes `Host` and the framing headers. Bodies are passed on whole, and redaction may have
/// changed their length.
fn without_framing(mut headers: HeaderMap) -> HeaderMap {
    for name in [header::HOST, header::CONTENT_LENGTH, header::TRANSFER_ENCODING] {
        headers.remove(name);
    }
    headers
}

/// The hooks through which `wasi:http` sends every request.
pub struct Hooks(pub Arc<Traffic>);

type Pending<T> = Box<dyn Future<Output = Result<T, HttpError>> + Send>;

impl WasiHttpHooks for Hooks {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _response_handled: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        let traffic = self.0.clone();
        let (is_allowed, mark) = (traffic.count_request(), traffic.egress.clock().mark());
        // If the guest sets no timeout, the request ends with the guest's call.
        let timeout =
            options.and_then(|options| options.first_byte_timeout).unwrap_or(Duration::MAX);
        Box::new(async move {
            if !is_allowed {
                return Err(HttpError::ConnectionLimitReached);
            }
            let (HttpResponse { status, headers, body, .. }, replayed) =
                traffic.send(request, timeout).await?;
            // Not before the guest reads it, since until then it may send others beside this one.
            let replay = move |frame| {
                traffic.egress.clock().replay_from(mark, replayed);
                frame
            };
            let body = Full::new(body.into())
                .map_frame(replay)
                .map_err(|never| match never {})
                .boxed_unsync();
            let mut response = http::Response::new(body);
            (*response.status_mut(), *response.headers_mut()) = (status, without_framing(headers));
            Ok((response, Box::new(async { Ok(()) }) as Pending<()>))
        })
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BODY_CHUNK_BYTES
    }
}
