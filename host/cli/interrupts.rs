//! Handles SIGINT and SIGTERM.

use std::process;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;

use super::failure;
use crate::decision::exit_code;
use crate::evidence::Stopped;
use crate::platform::{Stop, StopCause};

const ECHO_WITHIN: Duration = Duration::from_millis(500);

/// The signal handler. Before a run starts, a signal ends the process at once, since there is
/// nothing to record. After that, the first signal asks the run to stop, and a second ends the
/// process.
#[derive(Default)]
pub struct Interrupts(Arc<OnceLock<Stop>>);

impl Interrupts {
    pub fn listen(json: bool) -> Result<Self> {
        let run: Arc<OnceLock<Stop>> = Arc::default();
        let heard = run.clone();
        let mut signals = Signals::new()?;
        tokio::spawn(async move {
            let cause = StopCause::Signal(signals.next().await);
            let Some(stop) = heard.get() else {
                let error = Stopped(format!("{cause} before the run began"));
                process::exit(failure::report(&error.into(), json).into());
            };
            stop.request(cause);
            // `timeout` and some supervisors send one signal twice: to the process and its group.
            let echoes = async {
                loop {
                    signals.next().await;
                }
            };
            let _ = tokio::time::timeout(ECHO_WITHIN, echoes).await;
            signals.next().await;
            process::exit(exit_code::INCOMPLETE.into());
        });
        Ok(Self(run))
    }

    /// Returns a [`Stop`] that a signal will request from now on, instead of ending the process.
    pub fn redirect(&self) -> Stop {
        self.0.get_or_init(Stop::default).clone()
    }
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) -> &'static str {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => "SIGINT",
            _ = terminate.recv() => "SIGTERM",
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> Result<Self> {
        Ok(Self(tokio::signal::windows::ctrl_c()?))
    }

    async fn next(&mut self) -> &'static str {
        self.0.recv().await;
        "Ctrl-C"
    }
}
