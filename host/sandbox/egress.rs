//! The trait behind a guest's imports that reach outside the sandbox.

use async_trait::async_trait;
use url::Url;

use crate::evidence::{
    Halt, HttpRequest, HttpResponse, ModelReply, ModelRequest, Tool, ToolOutput, TransportError,
    Usage,
};
use crate::platform::CallClock;

/// The way out of the sandbox, for one call to a guest. The sandbox bounds the number and the size
/// of the requests, and the implementation holds the grants and the secrets.
#[async_trait]
pub trait Egress: Send + Sync {
    /// The clock that measures the call against its timeout.
    fn clock(&self) -> &CallClock;

    /// The digests of the case's own files, which the guest may read.
    fn case_files(&self) -> Vec<&str>;

    /// Whether the guest is granted the origin of `url`.
    fn allows(&self, url: &Url) -> bool;

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, TransportError>;

    /// Whether `url` is an address of a provider that the guest is granted.
    fn is_provider(&self, url: &Url) -> bool;

    /// Answers a request from a provider's own SDK.
    async fn call_provider(&self, request: HttpRequest) -> ProviderReply;

    /// Calls the model that has this name in the project.
    async fn complete(&self, model: &str, request: ModelRequest) -> Result<ModelOutcome, Halt>;

    /// The tools of the case's environment.
    fn list_tools(&self) -> Vec<Tool>;

    /// Calls one of them. Returns `None` if the guest must stop.
    async fn call_tool(&self, name: &str, arguments: &str) -> Result<Option<ToolOutput>, Halt>;

    /// Records usage that the guest reports itself.
    fn record_usage(&self, usage: &Usage);

    /// Keeps the call from being reused, and from reusing any model call.
    fn avoid_the_cache(&self);
}

/// The result of a guest's call to a model.
pub enum ModelOutcome {
    Reply(ModelReply, Usage),
    NotGranted,
    /// The request was refused, for this reason. The guest is told, and may send another.
    Rejected(String),
    /// The model is unavailable, and the guest's call ends at once.
    Outage,
}

/// The answer to a request from a provider's own SDK.
pub struct ProviderReply {
    pub response: HttpResponse,
    /// Why the request was not allowed, if it was not.
    pub denial: Option<String>,
    /// Whether the provider took longer than the timeout that the guest set.
    pub is_late: bool,
    /// The time that it took at first, if it has come from the cache.
    pub replayed: std::time::Duration,
}
