//! Answers the requests that an app makes with a provider's own SDK. Each becomes an ordinary model
//! call, so the app never holds the key, and can do nothing with it but inference.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use url::Url;

use super::CallError;
use super::model_config::with_route;
use super::providers::{EMBEDDINGS, RESPONSES, STREAM, is_filtered_prompt};
use super::{CallContext, Model, Provider};
use crate::evidence::{
    Digest, HttpRequest, HttpResponse, ModelCall, parse_json, shortened, stream_events,
};
use crate::net::Network;
use crate::platform::locked;
use crate::project::{GATEWAY_ORIGIN, ModelConfig, ProviderGrant};
use crate::sandbox::ProviderReply;

/// The one header of an app's that is passed on. Others could choose an account, or differ by run.
const FEATURES: HeaderName = HeaderName::from_static("anthropic-beta");
/// The most models whose connections are kept, since an app may name any number.
const MOST_MODELS: usize = 64;
/// The fields by which a request reaches beyond the model.
const HOSTED_FIELDS: [&str; 7] = [
    "mcp_servers",
    "container",
    "web_search_options",
    "plugins",
    "data_sources",
    "conversation",
    "prompt",
];

/// The providers that one app may call. By default, none.
#[derive(Default)]
pub struct Gateway {
    grants: Vec<ProviderGrant>,
    network: Arc<Network>,
    /// The models that have been called, by their address and their name.
    models: Mutex<HashMap<(String, String), Arc<Model>>>,
}

/// A request that is allowed.
pub struct Allowed {
    model: Arc<Model>,
    body: Value,
    /// Whether the stream will have a chunk of usage that the app did not ask for.
    hides_usage: bool,
}

impl Gateway {
    pub fn new(grants: &[ProviderGrant], network: &Arc<Network>) -> Self {
        Self { grants: grants.into(), network: network.clone(), models: Mutex::default() }
    }

    pub fn grants(&self) -> &[ProviderGrant] {
        &self.grants
    }

    /// See [`Route::with_settings`](crate::net::Route::with_settings).
    pub fn with_settings(&self, digest: Digest) -> Digest {
        let route = |grant: &ProviderGrant| self.network.route(grant.endpoint.keyed_target(), "");
        self.grants.iter().map(route).fold(digest, |digest, route| route.with_settings(digest))
    }

    pub fn serves(&self, url: &Url) -> bool {
        self.grant_for(url).is_some()
    }

    /// Finds a grant by the address that the app was given, or by the provider's real one.
    fn grant_for(&self, url: &Url) -> Option<&ProviderGrant> {
        let origin = url.origin().ascii_serialization();
        self.grants.iter().find(|grant| match origin == GATEWAY_ORIGIN {
            true => url.path().split('/').nth(1) == Some(grant.sdk),
            false => origin == grant.endpoint.target.origin,
        })
    }

    /// Answers a request. `context` is that of the case which makes it, if any.
    ///
    /// The call goes on in a task of its own, so that it is counted even if the app gives up on it.
    pub async fn answer(
        self: Arc<Self>,
        request: HttpRequest,
        context: Option<Arc<CallContext>>,
    ) -> ProviderReply {
        let (sender, receiver) = oneshot::channel();
        tokio::spawn(async move {
            let _under_way = context.as_ref().map(|context| context.clock().model_call());
            let retries = context.as_ref().map(|context| context.retry_count());
            let (reply, call) = self.call(request, context.as_deref()).await;
            let has_hung_up = sender.send(reply).is_err();
            if let Some((context, call)) = context.as_ref().zip(call)
                && (has_hung_up || context.has_returned())
            {
                // From the cache it would come at once, so running again would beat the app's deadline.
                context.discard(&call);
                if Some(context.retry_count()) > retries {
                    let message = "the app gave up on a model call while it was being retried";
                    context.reject_reply(CallError::outage(message.into()).failure);
                }
            }
        });
        receiver
            .await
            .unwrap_or_else(|_| error(StatusCode::SERVICE_UNAVAILABLE, "the run has ended"))
    }

    /// Checks and makes a call. Also returns the call, if it was paid for now.
    async fn call(
        &self,
        request: HttpRequest,
        context: Option<&CallContext>,
    ) -> (ProviderReply, Option<Arc<ModelCall>>) {
        // Outside a case, no budget would count the call and no store would keep it.
        let context = context.ok_or(
            "a model can be called only for a case; move the call into the function".to_owned(),
        );
        let (Allowed { model, body, hides_usage }, context) =
            match context.and_then(|context| Ok((self.allow(&request)?, context))) {
                Ok(allowed) => allowed,
                Err(reason) => {
                    let denial = format!("denied a request to a provider: {reason}");
                    return (
                        ProviderReply {
                            denial: Some(denial.clone()),
                            ..error(StatusCode::FORBIDDEN, &denial)
                        },
                        None,
                    );
                }
            };
        let unavailable = |why: &str| error(StatusCode::SERVICE_UNAVAILABLE, why);
        if context.is_lost() || context.has_returned() {
            return (unavailable("this case has ended, or an earlier call of it has failed"), None);
        }
        let features =
            request.headers.get_all(FEATURES).iter().map(|value| (FEATURES, value.clone()));
        let (call, replayed) = match model.send(body, features.collect(), context).await {
            Ok(sent) => sent,
            Err(halt) => {
                let reply = unavailable(&halt.to_string());
                context.halt(halt);
                return (reply, None);
            }
        };
        let reply = match &call.reply {
            Err(failure) if failure.is_outage => unavailable(&failure.message),
            Err(failure) => error(StatusCode::BAD_REQUEST, &failure.message),
            Ok(body) if is_filtered_prompt(body) => {
                respond(StatusCode::BAD_REQUEST, "application/json", body.to_string())
            }
            Ok(body) => match body[STREAM].as_str() {
                Some(events) if hides_usage => {
                    respond(StatusCode::OK, "text/event-stream", without_usage(events))
                }
                Some(events) => respond(StatusCode::OK, "text/event-stream", events.into()),
                None => respond(StatusCode::OK, "application/json", body.to_string()),
            },
        };
        // The app's own timeout is held against the provider's time alone, whether or not that is stored.
        // For a stream it is about the pause between pieces, which is not known.
        let took = Duration::try_from_secs_f64(call.latency_ms / 1000.0).unwrap_or_default();
        let is_late =
            took > request.timeout && call.reply.as_ref().is_ok_and(|body| body[STREAM].is_null());
        let is_paid = replayed.is_zero();
        if is_late && is_paid {
            context.clock().leave_out(took - request.timeout);
        }
        let replayed = if is_late { replayed.min(request.timeout) } else { replayed };
        (ProviderReply { replayed, is_late, ..reply }, is_paid.then_some(call))
    }

    /// Checks a request. What is sent on is the parsed body, so the provider reads what was checked.
    pub fn allow(&self, request: &HttpRequest) -> Result<Allowed, String> {
        let grant = self.grant_for(&request.url).ok_or("it is not in `providers`")?;
        let own = Provider::named(grant.endpoint.provider).expect("it was read from the table");
        let formats =
            if grant.sdk == "openai" { &[own, RESPONSES, EMBEDDINGS][..] } else { &[own] };
        let format = (formats.iter().find(|format| request.url.path().ends_with(format.route)))
            .filter(|_| request.method == Method::POST)
            .ok_or_else(|| {
                format!(
                    "only inference is allowed, and `{} {}` is not",
                    request.method,
                    shortened(request.url.path(), 80)
                )
            })?;
        let body = str::from_utf8(&request.body).ok().and_then(|text| parse_json(text).ok());
        let mut body = body
            .filter(|body| body["model"].is_string())
            .ok_or("its body is not JSON with a `model`")?;
        let name = body["model"].as_str().unwrap_or_default().to_owned();
        if let Some(listed) = &grant.models {
            if !listed.contains(&name) {
                return Err(format!(
                    "to allow the model `{}`, add it to the provider's `models`",
                    shortened(&name, 80)
                ));
            } else if let Some(field) =
                ["models", "fallbacks"].iter().find(|field| !body[field].is_null())
            {
                return Err(format!("its `{field}` could call a model that is not listed"));
            }
        }
        if body["background"] == true {
            return Err("a reply in the background cannot be counted; remove `background`".into());
        } else if let Some(feature) = hosted_feature(&body).filter(|_| !grant.hosted_tools) {
            return Err(format!(
                "to allow `{}`, add `hosted_tools: true` to the provider",
                shortened(feature, 80)
            ));
        }
        // A stream of Chat Completions reports its usage only if it is asked to.
        let hides_usage = format.route == "/chat/completions"
            && body["stream"] == true
            && body["stream_options"]["include_usage"] != true;
        if hides_usage {
            body["stream_options"] = json!({"include_usage": true});
        }
        Ok(Allowed { model: self.model(grant, format, name), body, hides_usage })
    }

    fn model(&self, grant: &ProviderGrant, format: &Provider, name: String) -> Arc<Model> {
        let mut models = locked(&self.models);
        if models.len() > MOST_MODELS {
            models.clear();
        }
        let url = with_route(&grant.endpoint.url, format.route);
        let new = || {
            let config = ModelConfig {
                provider: format.name,
                model: name.clone(),
                url: url.clone(),
                ..grant.endpoint.clone()
            };
            Model::new(&config, &self.network).into()
        };
        models.entry((url.clone(), name.clone())).or_insert_with(new).clone()
    }
}

/// Names something that a request asks of the provider beyond inference: one of its own tools, or
/// what is stored in the user's account.
fn hosted_feature(body: &Value) -> Option<&str> {
    fn stored_item(value: &Value) -> Option<&'static str> {
        match value {
            Value::Array(items) => items.iter().find_map(stored_item),
            _ if value["type"].is_string() && value["file_id"].is_string() => Some("file_id"),
            _ if value["file"]["file_id"].is_string() => Some("file_id"),
            _ if value["type"] == "item_reference" => Some("item_reference"),
            Value::Object(members) => ["content", "source", "output"]
                .iter()
                .find_map(|key| stored_item(members.get(*key)?)),
            _ => None,
        }
    }
    let kinds =
        body["tools"].as_array().into_iter().flatten().filter_map(|tool| tool["type"].as_str());
    (HOSTED_FIELDS.into_iter().find(|field| !body[field].is_null()))
        .or(kinds.into_iter().find(|kind| !matches!(*kind, "function" | "custom")))
        .or(stored_item(&body["messages"]))
        .or(stored_item(&body["input"]))
}

/// A stream without its chunk of usage, whose lack of choices an app may not expect.
fn without_usage(events: &str) -> String {
    let is_usage = |chunk: Value| chunk["choices"][0].is_null() && chunk["usage"].is_object();
    let kept = stream_events(events).filter(|event| !event.json().is_some_and(is_usage));
    kept.flat_map(|event| [event.text, "\n\n"]).collect()
}

/// An error in a shape that both SDKs read.
pub(super) fn error(status: StatusCode, message: &str) -> ProviderReply {
    let kind = if status.is_client_error() { "invalid_request_error" } else { "api_error" };
    let body = json!({"type": "error", "error": {"type": kind, "message": message}});
    respond(status, "application/json", body.to_string())
}

pub(super) fn respond(
    status: StatusCode,
    content_type: &'static str,
    body: String,
) -> ProviderReply {
    // The host has done all the retrying that is allowed.
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (HeaderName::from_static("x-should-retry"), "false"),
    ];
    let headers: HeaderMap =
        headers.into_iter().map(|(name, value)| (name, HeaderValue::from_static(value))).collect();
    let response = HttpResponse { status, headers, body: body.into(), is_redacted: false };
    ProviderReply { response, denial: None, is_late: false, replayed: Duration::ZERO }
}
