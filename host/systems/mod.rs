//! What answers a case.

mod component;

use anyhow::Result;
use async_trait::async_trait;

pub use component::ComponentSystem;

use crate::evidence::{Attempt, Digest};

/// An `Err` from here is the host's failure and ends the run. The system's own failures are part
/// of an [`Attempt`].
#[async_trait]
pub trait System: Send + Sync {
    /// Covers all that can change an answer, and nothing else.
    fn digest(&self) -> Digest;

    /// Covers what can turn an answer into a crash.
    fn limits_digest(&self) -> Digest;

    /// Starts on a case. The first session also does the costly set-up, such as compiling, which
    /// a run that is served from the cache thus never does.
    async fn session(&self) -> Result<Box<dyn Session + '_>>;
}

/// The attempts at one case.
#[async_trait]
pub trait Session: Send {
    /// `input` is JSON, and `number` counts from 1.
    async fn attempt(&mut self, input: &str, number: u32) -> Result<Attempt>;
}
