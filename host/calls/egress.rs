//! The host's side of a guest's requests: the origins and the models that it is granted.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use url::Url;

use super::Gateway;
use super::{CallContext, Completion, Model};
use crate::evidence::{
    Digest, Halt, HttpRequest, HttpResponse, InputFile, Message, ModelReply, ModelRequest, Tool,
    ToolOutput, TransportError, Usage,
};
use crate::net::{Network, Route};
use crate::platform::CallClock;
use crate::project::GuestConfig;
use crate::sandbox::{Egress, ModelOutcome, ProviderReply};

/// What one guest may reach. By default, nothing.
#[derive(Default)]
pub struct Granted {
    routes: Vec<Route>,
    /// The granted models, by the project's names for them.
    models: BTreeMap<String, Model>,
    gateway: Arc<Gateway>,
    peer: Option<Arc<dyn Peer>>,
}

/// Another guest, which one of our own asks as it would ask a model.
#[async_trait]
pub trait Peer: Send + Sync {
    /// Returns the reply to a message, or `None` if the guest has crashed.
    async fn ask(&self, message: String) -> anyhow::Result<Option<String>>;
}

impl Granted {
    pub fn new(guest: &GuestConfig, network: &Arc<Network>) -> Self {
        let model = |(name, model): (&String, _)| (name.clone(), Model::new(model, network));
        Self {
            routes: guest.network.iter().map(|target| network.route(target.clone(), "")).collect(),
            models: guest.models.iter().map(model).collect(),
            gateway: Gateway::new(&guest.providers, network).into(),
            peer: None,
        }
    }

    /// Grants only `peer`.
    pub fn with_peer(peer: Arc<dyn Peer>) -> Arc<Self> {
        Arc::new(Self { peer: Some(peer), ..Self::default() })
    }

    /// Extends a guest's `digest` for the cache. See [`Route::with_settings`].
    pub fn with_settings(&self, digest: Digest) -> Digest {
        let digest = self.routes.iter().fold(digest, |digest, route| route.with_settings(digest));
        self.models
            .values()
            .fold(self.gateway.with_settings(digest), |digest, model| model.with_settings(digest))
    }

    /// Makes the egress for one call to the guest. `context` is `None` outside a case, as at
    /// start-up.
    pub fn egress(self: &Arc<Self>, context: Option<&Arc<CallContext>>) -> Arc<dyn Egress> {
        Arc::new(GuestEgress {
            granted: self.clone(),
            context: context.cloned(),
            own_clock: CallClock::default(),
        })
    }
}

struct GuestEgress {
    granted: Arc<Granted>,
    context: Option<Arc<CallContext>>,
    /// The clock to use if there is no context.
    own_clock: CallClock,
}

/// Notes trouble in its context when it is dropped.
struct Trouble<'a>(Option<&'a CallContext>);

impl Drop for Trouble<'_> {
    fn drop(&mut self) {
        self.0.inspect(|context| context.note_trouble());
    }
}

impl GuestEgress {
    fn route_to(&self, url: &Url) -> Option<&Route> {
        self.granted.routes.iter().find(|route| route.leads_to(url))
    }
}

#[async_trait]
impl Egress for GuestEgress {
    fn clock(&self) -> &CallClock {
        self.context.as_ref().map_or(&self.own_clock, |context| context.clock())
    }

    fn case_files(&self) -> Vec<&str> {
        self.context.iter().flat_map(|context| InputFile::digests_in(&context.task.input)).collect()
    }

    fn allows(&self, url: &Url) -> bool {
        self.route_to(url).is_some()
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, TransportError> {
        let route = (self.route_to(&request.url))
            .ok_or_else(|| TransportError::Unsendable("the origin is not granted".into()))?;
        let attempt = self.context.as_ref().map_or(1, |context| context.attempt());
        let send = async {
            let _permit = route.permit(attempt, self.clock()).await?;
            route.send(request).await
        };
        // Also if the call ends first: a server that hangs is not the guest's own failure.
        let mut trouble = Trouble(self.context.as_deref());
        let sent = send.await;
        let may_pass = match &sent {
            Ok(response) => matches!(response.status.as_u16(), 401 | 408 | 429 | 500..),
            Err(error) => {
                !matches!(error, TransportError::TooLarge(_) | TransportError::SecretInPieces)
            }
        };
        if !may_pass {
            trouble.0 = None;
        }
        sent
    }

    fn is_provider(&self, url: &Url) -> bool {
        self.granted.gateway.serves(url) && self.route_to(url).is_none()
    }

    async fn call_provider(&self, request: HttpRequest) -> ProviderReply {
        self.granted.gateway.clone().answer(request, self.context.clone()).await
    }

    async fn complete(&self, model: &str, request: ModelRequest) -> Result<ModelOutcome, Halt> {
        if let (Some(peer), [Message::User(message)]) = (&self.granted.peer, &request.messages[..])
        {
            let _pause = self.clock().pause();
            let reply = peer
                .ask(message.clone())
                .await
                .map_err(|error| Halt::Hopeless(format!("{error:#}")))?;
            return Ok(reply.map_or(ModelOutcome::Outage, |text| {
                ModelOutcome::Reply(ModelReply { text, ..ModelReply::default() }, Usage::default())
            }));
        }
        let Some(model) = self.granted.models.get(model) else {
            return Ok(ModelOutcome::NotGranted);
        };
        // Outside a case, no budget would count the call and no store would keep it.
        let Some(context) = &self.context else {
            return Ok(ModelOutcome::Rejected("a model can be called only for a case".into()));
        };
        Ok(match model.complete(request, context).await? {
            Ok(Completion { reply, usage, .. }) => ModelOutcome::Reply(reply, usage),
            Err(error) if error.is_rejection => ModelOutcome::Rejected(error.failure.message),
            Err(_) => ModelOutcome::Outage,
        })
    }

    fn list_tools(&self) -> Vec<Tool> {
        self.context.iter().flat_map(|context| context.list_tools()).collect()
    }

    async fn call_tool(&self, name: &str, arguments: &str) -> Result<Option<ToolOutput>, Halt> {
        match &self.context {
            Some(context) => context.call_tool(name, arguments).await,
            None => Ok(Some(ToolOutput::error("a tool can be called only for a case"))),
        }
    }

    fn avoid_the_cache(&self) {
        self.context.iter().for_each(|context| context.avoid_the_cache());
    }

    fn record_usage(&self, usage: &Usage) {
        let Some(context) = &self.context else { return };
        match context.task.criterion {
            None if self.granted.routes.is_empty() => context.meter().record_claim(usage),
            _ => context.meter().record(usage),
        }
    }
}
