//! The outcomes of calls to systems and judges.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::TranscriptEntry;

/// The outcome of one attempt to call a system or a judge.
#[derive(Debug)]
pub struct Attempt<T = Value> {
    pub answer: Result<T, Failure>,
    /// The least time to wait before a retry, or `None` if there may be no retry.
    pub retry_after: Option<Duration>,
    pub usage: Vec<Usage>,
    pub artifacts: Vec<Artifact>,
    pub log: String,
    /// Whether the outcome may be cached. False if something outside the cache key affected it.
    pub is_reusable: bool,
}

impl<T> Attempt<T> {
    /// An attempt with this answer, no usage, artifacts or log, and no retry.
    pub fn of(answer: Result<T, Failure>) -> Self {
        Self {
            answer,
            retry_after: None,
            usage: Vec::new(),
            artifacts: Vec::new(),
            log: String::new(),
            is_reusable: true,
        }
    }

    /// Converts the answer with `read`. An error from `read` says how the answer breaks the
    /// contract, and becomes a `Malformed` failure.
    pub fn and_then<U>(self, read: impl FnOnce(T) -> Result<U, String>) -> Attempt<U> {
        let Self { answer, retry_after, usage, artifacts, log, is_reusable } = self;
        let malformed = |flaw| Failure::new(FailureKind::Malformed, flaw);
        let answer = answer.and_then(|answer| read(answer).map_err(malformed));
        Attempt { answer, retry_after, usage, artifacts, log, is_reusable }
    }
}

/// The outcome of calling a system or a judge on one input, over all attempts.
#[derive(Clone, Debug)]
pub struct Execution {
    pub answer: Result<Value, Failure>,
    /// The time of the last attempt alone, without queueing or backoff.
    pub latency_ms: f64,
    /// The attempts before the last.
    pub retries: Vec<Retry>,
    pub usage: Vec<Usage>,
    pub artifacts: Vec<Artifact>,
    pub log: String,
    /// The model calls that it made, in order. The store loads them only for a case that is shown
    /// in full.
    pub transcript: Vec<TranscriptEntry>,
    /// Whether a later run may take this outcome from the cache. Not read back from the store.
    pub is_reusable: bool,
}

impl Execution {
    pub fn status(&self) -> ExecutionStatus {
        match &self.answer {
            Ok(_) => ExecutionStatus::Ok,
            Err(failure) if failure.kind == FailureKind::Timeout => ExecutionStatus::Timeout,
            Err(_) => ExecutionStatus::Error,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ExecutionStatus {
    Ok,
    Error,
    Timeout,
}

impl fmt::Display for ExecutionStatus {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

/// Why a call has no answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// Whether a model's provider, the simulated user or the environment failed, or a server refused
    /// the credentials. None of these is the system's own error.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_outage: bool,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), is_outage: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Transient,
    Failed,
    /// The answer, an artifact or the usage broke the contract.
    Malformed,
    Timeout,
    MemoryLimit,
    OutputLimit,
    ResourceLimit,
    StackOverflow,
    Panic,
    Exit,
    Trap,
    /// The simulated user failed. Like the next, this is not the system's failure.
    SimulatedUser,
    Environment,
}

impl FailureKind {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Transient => "a transient error",
            Self::Failed => "an error that the system raised",
            Self::Malformed => "a malformed answer",
            Self::Timeout => "a timeout",
            Self::MemoryLimit => "the memory limit",
            Self::OutputLimit => "the output limit",
            Self::ResourceLimit => "a resource limit",
            Self::StackOverflow => "a stack overflow",
            Self::Panic => "a panic",
            Self::Exit => "an exit",
            Self::Trap => "a trap",
            Self::SimulatedUser => "a failure of the simulated user",
            Self::Environment => "a failure of the environment",
        }
    }

    /// Whether the guest was cut off, as opposed to returning.
    pub fn is_crash(self) -> bool {
        !matches!(
            self,
            Self::Transient
                | Self::Failed
                | Self::Malformed
                | Self::SimulatedUser
                | Self::Environment
        )
    }
}

/// An attempt that ended in a retryable error, and the wait after it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Retry {
    pub message: String,
    pub wait_ms: f64,
}

/// The tokens and the cost that were reported for a call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub model: Option<String>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub fn is_known(&self) -> bool {
        self.input_tokens.or(self.output_tokens).is_some() || self.cost_usd.is_some()
    }
}

/// Data that a system records beside its answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Artifact {
    pub kind: String,
    pub payload: Value,
}
