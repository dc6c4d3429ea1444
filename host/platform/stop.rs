//! Requests to stop a run early, and their causes.

use std::fmt;

use tokio::sync::watch;

use crate::evidence::RunStatus;

/// Why a run ends before its last case.
#[derive(Clone, Debug)]
pub enum StopCause {
    Signal(&'static str),
    OutputClosed,
    /// Early stopping decided the run. After this and `Budget`, the calls in flight may finish,
    /// since they are already paid for.
    Decided,
    Budget(String),
    /// The host failed, or an endpoint would fail every call. This says nothing about any case.
    Error(String),
}

impl StopCause {
    pub fn status(&self) -> RunStatus {
        match self {
            Self::Decided => RunStatus::DecidedEarly,
            Self::Signal(_) | Self::Budget(_) => RunStatus::Cancelled,
            Self::OutputClosed | Self::Error(_) => RunStatus::RunError,
        }
    }
}

impl fmt::Display for StopCause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Signal(name) => write!(out, "interrupted by {name}"),
            Self::Decided => out.write_str("the other cases could not change the decision"),
            Self::OutputClosed => out.write_str("the reader of standard output went away"),
            Self::Budget(message) | Self::Error(message) => out.write_str(message),
        }
    }
}

/// A stop signal, shared by all who may request a stop or must obey one. The first cause is kept.
#[derive(Clone, Default)]
pub struct Stop(watch::Sender<Request>);

#[derive(Default)]
struct Request {
    cause: Option<StopCause>,
    abandons_calls: bool,
    /// The stops that a request is passed on to.
    parts: Vec<Stop>,
}

impl Stop {
    pub fn request(&self, cause: StopCause) {
        self.0.send_modify(|request| {
            request.abandons_calls |= !matches!(cause, StopCause::Decided | StopCause::Budget(_));
            request.parts.iter().for_each(|part| part.request(cause.clone()));
            request.cause.get_or_insert(cause);
        });
    }

    /// Returns a stop for a part of the work. It obeys this one, and can also be requested alone.
    pub fn part(&self) -> Self {
        let part = Self::default();
        self.0.send_modify(|request| request.parts.push(part.clone()));
        self.cause().into_iter().for_each(|cause| part.request(cause));
        part
    }

    /// Returns once a stop has been requested.
    pub async fn is_requested(&self) {
        let _ = self.0.subscribe().wait_for(|request| request.cause.is_some()).await;
    }

    pub fn cause(&self) -> Option<StopCause> {
        self.0.borrow().cause.clone()
    }

    /// Returns once the calls in flight are to be dropped.
    pub async fn abandons(&self) {
        // Waiting fails only without a sender, and `self` is one.
        let _ = self.0.subscribe().wait_for(|request| request.abandons_calls).await;
    }
}
