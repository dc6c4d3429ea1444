//! The local viewer: a web server on a loopback port, for the user who started it.
//!
//! Every address starts with a secret token. It is not a cookie, since a browser sends those to every
//! port of a host.

mod screens;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use ulid::Ulid;

use crate::app::Workspace;
use crate::evidence::{BadInput, Digest};
use crate::report::html::content_policy;
pub(crate) use screens::{Form, Reply, Screens};

const LARGEST_FORM_BYTES: usize = 16 << 20;
/// Each request may hold a whole run's results, so this bounds the memory.
const REQUESTS_AT_ONCE: usize = 3;

/// A viewer that has its port.
pub struct Viewer {
    listener: TcpListener,
    shared: Arc<Shared>,
}

struct Shared {
    port: u16,
    token: String,
    /// A token that works once, and leads to the real one. It is for a browser's command line, which other
    /// users of the machine can read.
    ticket: (String, AtomicBool),
    screens: Screens,
    turns: Semaphore,
}

impl Viewer {
    /// With `port` 0, the system chooses one.
    pub async fn bind(workspace: Workspace, port: u16) -> Result<Self> {
        workspace.store()?;
        let listener = (TcpListener::bind(("127.0.0.1", port)).await).map_err(|error| {
            BadInput::new(
                "--port",
                format!("cannot listen on it: {error}"),
                "choose another, or leave it out",
            )
        })?;
        // Two ULIDs hold 160 bits from a secure generator.
        let secret = || format!("{}{}", Ulid::generate(), Ulid::generate()).to_lowercase();
        let shared = Shared {
            port: listener.local_addr()?.port(),
            token: secret(),
            ticket: (secret(), false.into()),
            screens: Screens::new(workspace),
            turns: Semaphore::new(REQUESTS_AT_ONCE),
        };
        Ok(Self { listener, shared: shared.into() })
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.shared.port, self.shared.token)
    }

    pub fn open_in_browser(&self) -> std::io::Result<()> {
        open::that_detached(format!(
            "http://127.0.0.1:{}/{}/",
            self.shared.port, self.shared.ticket.0
        ))
    }

    /// Serves until the process ends.
    pub async fn serve(self) -> ! {
        loop {
            let Ok((stream, _)) = self.listener.accept().await else {
                // The process is out of files for the moment.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let (shared, _) = (self.shared.clone(), stream.set_nodelay(true));
            let service = service_fn(move |request| shared.clone().respond(request));
            tokio::spawn(
                http1::Builder::new()
                    .timer(TokioTimer::new())
                    .serve_connection(TokioIo::new(stream), service),
            );
        }
    }
}

impl Shared {
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
        let response = Response::builder()
            .header(header::CONTENT_SECURITY_POLICY, content_policy(true))
            .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
            .header(header::REFERRER_POLICY, "same-origin")
            .header(header::CACHE_CONTROL, "no-store")
            .header("cross-origin-resource-policy", "same-origin");
        Ok(match self.reply_to(request).await? {
            Reply::Content(status, media_type, body) => {
                response.status(status).header(header::CONTENT_TYPE, media_type).body(body.into())
            }
            Reply::SeeOther(address) => response
                .status(StatusCode::SEE_OTHER)
                .header(header::LOCATION, address)
                .body(Full::default()),
        }?)
    }

    async fn reply_to(self: Arc<Self>, request: Request<Incoming>) -> Result<Reply> {
        let (parts, body) = request.into_parts();
        let is_ours = |value: &HeaderValue, scheme: &str| {
            ["127.0.0.1", "localhost"]
                .iter()
                .any(|host| *value == format!("{scheme}{host}:{}", self.port))
        };
        // `Host` stops a site whose name has been pointed at this machine, and `Origin` one that sends a form here.
        let is_own_request = parts.headers.get(header::HOST).is_some_and(|host| is_ours(host, ""))
            && parts
                .headers
                .get(header::ORIGIN)
                .map_or(parts.method == Method::GET, |origin| is_ours(origin, "http://"));
        let (token, screen) =
            parts.uri.path().trim_start_matches('/').split_once('/').unwrap_or_default();
        // Comparing digests takes a time that tells nothing about a token.
        let is_given = |secret: &str| {
            is_own_request
                && Digest::of_bytes(token.as_bytes()) == Digest::of_bytes(secret.as_bytes())
        };
        if is_given(&self.ticket.0) && !self.ticket.1.swap(true, SeqCst) {
            return Ok(Reply::SeeOther(format!("/{}/", self.token)));
        } else if !is_given(&self.token) {
            let words = "Open the whole address that `oloproof view` printed.\n";
            return Ok(Reply::Content(StatusCode::FORBIDDEN, "text/plain", words.into()));
        }
        let body = Limited::new(body, LARGEST_FORM_BYTES)
            .collect()
            .await
            .map_err(anyhow::Error::from_boxed)?
            .to_bytes();
        let form = Form::of([parts.uri.query().unwrap_or_default().as_bytes(), &body]);
        let (_turn, shared, screen) =
            (self.turns.acquire().await?, self.clone(), screen.to_owned());
        Ok(tokio::task::spawn_blocking(move || shared.screens.reply(&parts.method, &screen, &form))
            .await?)
    }
}
