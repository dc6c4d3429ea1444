//! What the engine knows of anything that it calls: a system, or a judge that is not built in.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;

use super::CallContext;
use super::Task;
use crate::evidence::{Attempt, Case, Digest};

/// A system or a judge, as the engine calls it.
///
/// An `Err` from a method is bad input, a halt or the host's failure, and ends the run. The
/// callee's own failures are part of an [`Attempt`].
#[async_trait]
pub trait Callee: Send + Sync {
    /// A digest of all that can change a reply, and of nothing else.
    fn digest(&self) -> Digest;

    /// The digest that its executions are cached under. It may change without making it another
    /// callee, whose validations would be lost.
    fn cache_digest(&self) -> Digest {
        self.digest()
    }

    /// A digest of the limits, which can turn a reply into a crash.
    fn limits_digest(&self) -> Digest {
        Digest([0; 32])
    }

    /// Whether its own failures, such as an exception, are results that later runs reuse. If they
    /// were not, each rerun would draw again for the failures alone, until the gate passed.
    fn keeps_failures(&self) -> bool {
        false
    }

    /// Whether it calls models, and reaches nothing else. An estimate may then run it on the cached
    /// model calls, since that has no effect anywhere.
    fn calls_only_models(&self) -> bool {
        false
    }

    /// For a system: whether it may spend money. An answer from it that has no usage then has an
    /// unknown cost, and is not taken to be free.
    fn should_report_usage(&self) -> bool {
        false
    }

    /// Checks that it can be called at all.
    async fn verify(&self) -> Result<()> {
        Ok(())
    }

    /// For a system: returns why `input` cannot be sent to it, or `None` if it can.
    fn validate_input(&self, _input: &Value) -> Option<String> {
        None
    }

    /// For a system: returns why it cannot be run on `case`, or `None` if it can.
    fn validate_for(&self, case: &Case) -> Option<String> {
        self.validate_input(&case.input)
    }

    /// For a system: returns the text that it is sent for a case. Cases with the same text share a
    /// call.
    fn input_for(&self, case: &Case) -> String {
        case.input.to_string()
    }

    /// Starts a session for one case. The first session also does any costly set-up, such as
    /// compiling, so a run that is served from the cache skips it.
    async fn session(&self, task: &Task) -> Result<Box<dyn Session + '_>>;
}

/// The attempts at one case.
#[async_trait]
pub trait Session: Send {
    /// Makes one attempt at the context's task.
    async fn attempt(&mut self, context: &Arc<CallContext>) -> Result<Attempt>;
}
