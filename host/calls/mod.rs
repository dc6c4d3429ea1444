//! Making calls: what the engine knows of a system or a judge, and the one path by which any of
//! them reaches a model.

mod api;
mod api_error;
mod callee;
mod context;
mod egress;
mod gateway;
mod keys;
mod loopback;
mod meter;
mod model;
mod model_config;
mod providers;
mod tools;
mod truncation;

pub use api::{ApiClient, ApiReply, CallError, ReplyReader};
pub use callee::{Callee, Session};
pub use context::{CallContext, Notice, RunContext, Task};
pub use egress::{Granted, Peer};
pub use gateway::Gateway;
pub use keys::ExecutionKey;
pub use loopback::{Loopback, Pass};
pub use meter::Meter;
pub use model::{Completion, Model, named_files};
pub use model_config::{model_keys, read_model, read_models};
pub use providers::{PROVIDERS, Provider, has_bad_ending};
pub use tools::Tools;
#[cfg(test)]
pub use {
    api_error::ApiError,
    loopback::tool_call_in,
    providers::{EMBEDDINGS, RESPONSES, strict_if_possible},
    truncation::truncation,
};
