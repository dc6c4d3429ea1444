//! Whoever is following a run: a person at a terminal, or a reader of its events.

use std::io::{self, IsTerminal};

use anyhow::Result;

use super::failure::RUN_STOPPED;
use crate::decision::exit_code;
use crate::engine::Observer;
use crate::evidence::{Event, Run, RunStatus, Suite};
use crate::platform::Stop;
use crate::report::{EventStream, LiveView, error_event};

pub struct Reporters {
    live: Option<LiveView>,
    stream: Option<EventStream>,
}

impl Reporters {
    pub fn gather(run: &Run, stop: &Stop, json: bool) -> Self {
        // Events that scroll through the same screen would tear the view.
        let screen_is_free = !(json && io::stdout().is_terminal());
        let mut reporters = Self {
            live: screen_is_free.then(|| LiveView::start(&run.manifest)).flatten(),
            stream: json.then(|| EventStream::start(&run.id, stop)),
        };
        let Suite { digest, cases, .. } = run.manifest.suite;
        reporters.event(&Event::RunPhaseChanged { status: RunStatus::Running });
        reporters.event(&Event::RunStarted { suite_digest: digest, cases });
        reporters
    }

    pub fn end_live_view(&mut self) {
        self.live = None;
    }

    pub fn dismiss(self, run: &Run) -> Result<()> {
        let error = (run.stop_cause.as_ref())
            .map(|cause| error_event(RUN_STOPPED, cause, exit_code::INCOMPLETE));
        self.stream.map_or(Ok(()), |stream| stream.finish(&error.unwrap_or_default()))
    }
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
}
