//! How progress and questions reach the user.

use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::Stop;
use crate::decision::Unit;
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

    /// Shows how the systems of a ranking are doing, until the returned value is dropped.
    fn show_standings(&self, standings: Arc<Mutex<Standings>>) -> Box<dyn Send>;
}

/// The progress of a ranking. Nothing is decided on its numbers.
pub struct Standings {
    pub metric: String,
    pub unit: Unit,
    pub lower_is_better: bool,
    pub cases: u64,
    pub systems: Vec<Standing>,
}

/// The progress of one system in a ranking.
#[derive(Default)]
pub struct Standing {
    pub name: String,
    /// What it is doing, in a word or two.
    pub state: &'static str,
    pub finished: u64,
    pub observed: u64,
    pub missing: u64,
    /// The sum of the observed cases' values.
    pub sum: f64,
}

/// Why a command makes a run.
#[derive(Clone, Copy, PartialEq)]
pub enum RunRole {
    /// The run that the user asked for.
    Candidate,
    /// A run that is made for the candidate to be compared with.
    Baseline,
    /// One of the runs of a ranking.
    Entrant,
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
