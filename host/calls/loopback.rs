//! Serves a [`Gateway`] and an environment's tools on a loopback port, to processes outside the
//! sandbox. Each process has a key of its own, which says whose case is calling and keeps everyone else out.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use ulid::Ulid;
use url::Url;

use super::gateway::{error, respond};
use super::{CallContext, Gateway};
use crate::evidence::{Digest, HttpRequest, HttpResponse, as_text, parse_json};
use crate::platform::locked;
use crate::project::GATEWAY_ORIGIN;
use crate::sandbox::ProviderReply;

const LARGEST_REQUEST_BYTES: usize = 64 << 20;

const TOOLS_PATH: &str = "/tools";

/// A gateway that listens until it is dropped. One with no providers and no tools opens no port.
pub struct Loopback {
    shared: Arc<Shared>,
    server: Option<(u16, JoinHandle<()>)>,
}

struct Shared {
    gateway: Arc<Gateway>,
    has_tools: bool,
    /// The case that each process is working on, by the digest of its key. Comparing digests takes
    /// a time that tells nothing about a key.
    cases: Mutex<HashMap<Digest, Option<Arc<CallContext>>>>,
}

/// The right of one process to call the gateway. It ends when this is dropped.
pub struct Pass {
    shared: Arc<Shared>,
    digest: Digest,
    /// The variables that lead the process to the gateway.
    pub environment: Vec<(String, String)>,
}

impl Loopback {
    pub async fn start(gateway: Gateway, has_tools: bool) -> Result<Self> {
        let shared =
            Arc::new(Shared { gateway: gateway.into(), has_tools, cases: Mutex::default() });
        if shared.gateway.grants().is_empty() && !has_tools {
            return Ok(Self { shared, server: None });
        }
        let listener =
            TcpListener::bind("127.0.0.1:0").await.context("cannot open a loopback port")?;
        let port = listener.local_addr()?.port();
        Ok(Self { server: Some((port, tokio::spawn(serve(listener, shared.clone())))), shared })
    }

    pub fn pass(&self) -> Pass {
        // Two ULIDs hold 160 bits from a secure generator.
        let key = format!("oloproof-{}{}", Ulid::generate(), Ulid::generate());
        let mut environment = Vec::new();
        if let Some((port, _)) = &self.server {
            let origin = format!("http://127.0.0.1:{port}");
            environment.extend(
                self.shared.gateway.grants().iter().flat_map(|it| it.environment(&origin, &key)),
            );
            if self.shared.has_tools {
                environment.extend([
                    ("OLOPROOF_TOOLS_URL".into(), format!("{origin}{TOOLS_PATH}")),
                    ("OLOPROOF_TOOLS_KEY".into(), key.clone()),
                ]);
            }
            let names = ["no_proxy", "NO_PROXY"];
            let direct = names.iter().find_map(|name| std::env::var(name).ok()).unwrap_or_default();
            let direct = if direct == "*" {
                direct
            } else {
                format!("127.0.0.1,{direct}").trim_end_matches(',').into()
            };
            environment.extend(names.map(|name| (name.into(), direct.clone())));
        }
        let pass = Pass {
            shared: self.shared.clone(),
            digest: Digest::of_bytes(key.as_bytes()),
            environment,
        };
        pass.set_case(None);
        pass
    }
}

impl Drop for Loopback {
    fn drop(&mut self) {
        self.server.iter().for_each(|(_, server)| server.abort());
    }
}

impl Pass {
    /// Says which case the process's requests are for from now on.
    pub fn set_case(&self, context: Option<&Arc<CallContext>>) {
        self.shared.cases().insert(self.digest, context.cloned());
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.shared.cases().remove(&self.digest);
    }
}

async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // The process is out of files for the moment.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let (shared, _) = (shared.clone(), stream.set_nodelay(true));
        let service = service_fn(move |request| shared.clone().respond(request));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

impl Shared {
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
        let HttpResponse { status, headers, body, .. } = self.answer(request).await?.response;
        let mut response = Response::new(body.into());
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<ProviderReply> {
        let (parts, body) = request.into_parts();
        let offered = [header::AUTHORIZATION.as_str(), "x-api-key"]
            .into_iter()
            .filter_map(|name| parts.headers.get(name));
        let mut keys = offered
            .map(|value| value.as_bytes().strip_prefix(b"Bearer ").unwrap_or(value.as_bytes()));
        let Some(context) = keys.find_map(|key| self.cases().get(&Digest::of_bytes(key)).cloned())
        else {
            let message =
                "this is oloproof's gateway; use the key that it has put in the environment";
            return Ok(error(StatusCode::UNAUTHORIZED, message));
        };
        let body = Limited::new(body, LARGEST_REQUEST_BYTES)
            .collect()
            .await
            .map_err(anyhow::Error::from_boxed)?;
        if let Some(context) = context.clone().filter(|_| parts.uri.path() == TOOLS_PATH) {
            // In a task of its own, so that the environment finishes even if the process hangs up.
            return Ok(tokio::spawn(serve_tools(context, parts.method, body.to_bytes())).await?);
        }
        let mut url = Url::parse(GATEWAY_ORIGIN)?;
        url.set_path(parts.uri.path());
        let request = HttpRequest {
            headers: parts.headers,
            body: body.to_bytes().into(),
            ..HttpRequest::json(parts.method, url, None, Duration::MAX, 0)
        };
        let mark = context.as_ref().map(|context| context.clock().mark());
        let reply = self.gateway.clone().answer(request, context.clone()).await;
        context
            .zip(mark)
            .inspect(|(context, mark)| context.clock().replay_from(*mark, reply.replayed));
        Ok(reply)
    }

    fn cases(&self) -> MutexGuard<'_, HashMap<Digest, Option<Arc<CallContext>>>> {
        locked(&self.cases)
    }
}

/// Lists the tools for a GET, and calls one for any other method.
async fn serve_tools(context: Arc<CallContext>, method: Method, body: Bytes) -> ProviderReply {
    let json = |value: Value| respond(StatusCode::OK, "application/json", value.to_string());
    if method == Method::GET {
        return json(json!(context.list_tools()));
    }
    let Some((name, arguments)) = tool_call_in(&body) else {
        return error(StatusCode::BAD_REQUEST, "send JSON with a `name` and `arguments`");
    };
    match context.call_tool(&name, &arguments).await.map_err(|halt| context.halt(halt)) {
        Ok(Some(output)) => json(json!({"content": output.content, "is_error": output.is_error})),
        _ => error(StatusCode::GONE, "the episode is over"),
    }
}

/// The name and the arguments in a request to call a tool.
pub fn tool_call_in(body: &[u8]) -> Option<(String, String)> {
    let call = parse_json(&String::from_utf8_lossy(body)).ok()?;
    Some((call["name"].as_str()?.into(), as_text(&call["arguments"]).into()))
}
