//! How progress and questions reach the user.

use anyhow::Result;

use super::Stop;
use crate::evidence::{Event, Run, Totals};

/// The person or script that a command works for. `cli` implements it, so that nothing below
/// `report` prints.
pub trait Ui: Send + Sync {
    /// Shows a message that is not part of the command's result. `text` ends with a line break.
    fn note(&self, text: &str) -> Result<()>;

    /// Shows that slow set-up is under way, until the returned value is dropped.
    fn activity(&self, words: &str) -> Box<dyn Send>;

    /// Asks a yes-or-no question. With nobody to ask, the answer is no.
    fn confirm(&self, question: &str) -> Result<bool>;

    /// Starts catching the user's interrupts, and returns the [`Stop`] that they trigger.
    fn catch_interrupts(&self) -> Stop;

    /// Starts showing a run whose cases are about to be called.
    fn observe(&self, run: &Run, role: RunRole) -> Box<dyn Observer>;
}

/// Why a command makes a run.
#[derive(Clone, Copy, PartialEq)]
pub enum RunRole {
    /// The run that the user asked for.
    Candidate,
    /// A run that is made for the candidate to be compared with.
    Baseline,
}

/// Follows the events of one run.
pub trait Observer {
    fn event(&mut self, event: &Event);

    /// Called when no more events are ready for now.
    fn flush(&mut self) {}

    /// Called when the last case has ended, before the run is analysed.
    fn cases_ended(&mut self) {}

    /// Called after the run's last event.
    fn close(&mut self, _run: &Run, _totals: Totals) -> Result<()> {
        Ok(())
    }
}

/// Ignores a run's events.
impl Observer for () {
    fn event(&mut self, _event: &Event) {}
}
