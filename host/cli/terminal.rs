//! The command line's user interface: notes, prompts, the live view and the event stream.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, Weak};

use anyhow::Result;

use super::failure::RUN_STOPPED;
use super::interrupts::Interrupts;
use crate::decision::exit_code;
use crate::evidence::{Event, Run, Totals};
use crate::platform::{Observer, RunRole, Standings, Stop, Ui, locked};
use crate::report::run::baseline_line;
use crate::report::{
    Activity, Channel, EventStream, LiveView, StandingsView, confirm, error_event,
};

/// The one implementation of [`Ui`].
#[derive(Default)]
pub struct Terminal {
    /// Whether a run's events go to standard output.
    prints_events: bool,
    interrupts: Interrupts,
    /// The live view of a ranking, while there is one.
    standings: Mutex<Weak<StandingsView>>,
}

impl Terminal {
    /// Returns a terminal that handles signals, for a command that makes calls.
    pub fn interruptible(json: bool) -> Result<Self> {
        Ok(Self { prints_events: json, interrupts: Interrupts::listen(json)?, ..Self::default() })
    }

    /// Whether a live view may be drawn. Events or diagnostics that scroll through the same screen
    /// would tear it.
    fn is_screen_free(prints_events: bool) -> bool {
        !(prints_events && io::stdout().is_terminal() || tracing::enabled!(tracing::Level::INFO))
    }
}

impl Ui for Terminal {
    fn note(&self, text: &str) -> Result<()> {
        let print = || Channel::Stderr.print(text);
        locked(&self.standings).upgrade().map_or_else(print, |view| view.suspend(print))
    }

    fn activity(&self, words: &str) -> Box<dyn Send> {
        Box::new(locked(&self.standings).upgrade().is_none().then(|| Activity::start(words)))
    }

    fn confirm(&self, question: &str) -> Result<bool> {
        confirm(question)
    }

    fn catch_interrupts(&self) -> Stop {
        self.interrupts.redirect()
    }

    fn observe(&self, run: &Run, role: RunRole) -> Box<dyn Observer> {
        let json = self.prints_events && role != RunRole::Baseline;
        let has_view = role != RunRole::Entrant && Self::is_screen_free(json);
        Box::new(Reporters {
            live: has_view.then(|| LiveView::start(&run.manifest)).flatten(),
            stream: json.then(|| EventStream::start(&run.id, &self.catch_interrupts())),
            role,
        })
    }

    fn show_standings(&self, standings: Arc<Mutex<Standings>>) -> Box<dyn Send> {
        let view = Self::is_screen_free(self.prints_events)
            .then(|| StandingsView::start(standings))
            .flatten()
            .map(Arc::new);
        *locked(&self.standings) = view.as_ref().map(Arc::downgrade).unwrap_or_default();
        Box::new(view)
    }
}

/// Hands a run's events to the live view and to the stream of NDJSON.
struct Reporters {
    live: Option<LiveView>,
    stream: Option<EventStream>,
    role: RunRole,
}

impl Observer for Reporters {
    fn event(&mut self, event: &Event) {
        if let Some(live) = &self.live {
            live.event(event);
        }
        if let Some(stream) = &mut self.stream {
            stream.event(event);
        }
    }

    fn flush(&mut self) {
        if let Some(stream) = &mut self.stream {
            stream.flush();
        }
    }

    fn cases_ended(&mut self) {
        self.live = None;
    }

    fn close(&mut self, run: &Run, totals: Totals) -> Result<()> {
        if self.role == RunRole::Baseline {
            return Channel::Stderr.print(&baseline_line(run, totals));
        }
        // A ranking goes on, and says itself why one of its runs stopped.
        let error = (run.stop_cause.as_ref().filter(|_| self.role != RunRole::Entrant))
            .map(|cause| error_event(RUN_STOPPED, cause, exit_code::INCOMPLETE));
        self.stream.take().map_or(Ok(()), |stream| stream.finish(&error.unwrap_or_default()))
    }
}
