//! Timing a call without the time that it spends waiting for a core, a rate limit or a retry.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::locked;

/// How much of a call's waiting for rate limits is left out of its time.
const LONGEST_QUEUEING: Duration = Duration::from_secs(600);

/// The clock for the latency and the timeout of one call to a system or a judge. Waiting for a rate
/// limit or a retry is left out, and the stored time of a reused reply is counted in. It also
/// counts the model calls that are under way.
#[derive(Default)]
pub struct CallClock(Mutex<State>, watch::Sender<u32>);

#[derive(Default)]
struct State {
    /// The number of active pauses. A guest may have several requests queued at once.
    pauses: u32,
    paused_since: Option<Instant>,
    /// Whether the call is ready to go on, and waits for a core. This is one of the pauses.
    is_queued: bool,
    left_out: Duration,
    replayed: Duration,
}

impl State {
    fn stop(&mut self) {
        self.pauses += 1;
        self.paused_since.get_or_insert_with(Instant::now);
    }

    fn start(&mut self) {
        self.pauses -= 1;
        if self.pauses == 0 {
            self.left_out +=
                self.paused_since.take().map_or(Duration::ZERO, |since| since.elapsed());
        }
    }
}

impl CallClock {
    /// Stops the clock until the returned value is dropped.
    pub fn pause(&self) -> Pause<'_> {
        self.state().stop();
        Pause(self)
    }

    /// Stops the clock while the call waits for a core, and starts it again once it has one.
    pub fn set_queued(&self, is_queued: bool) {
        let mut state = self.state();
        match (std::mem::replace(&mut state.is_queued, is_queued), is_queued) {
            (false, true) => state.stop(),
            (true, false) => state.start(),
            _ => {}
        }
    }

    /// Subtracts time that turned out not to belong to the call.
    pub fn leave_out(&self, time: Duration) {
        self.state().left_out += time;
    }

    /// Adds the time that a reused reply took when it was first requested.
    pub fn replay(&self, time: Duration) {
        self.state().replayed += time;
    }

    /// Marks the start of a request that may overlap others, for [`Self::replay_from`].
    pub fn mark(&self) -> Duration {
        self.state().replayed
    }

    /// Like [`Self::replay`], but the time of requests that were sent together counts only once.
    pub fn replay_from(&self, mark: Duration, time: Duration) {
        let mut state = self.state();
        state.replayed = state.replayed.max(mark + time);
    }

    /// Counts a model call as under way until the returned value is dropped.
    pub fn model_call(&self) -> ModelCallGuard<'_> {
        self.1.send_modify(|count| *count += 1);
        ModelCallGuard(self)
    }

    /// Waits until no model call is under way.
    pub async fn model_calls_end(&self) {
        let _ = self.1.subscribe().wait_for(|count| *count == 0).await;
    }

    pub fn stopwatch(&self) -> Stopwatch<'_> {
        Stopwatch { clock: self, started: Instant::now(), at_start: self.adjustments() }
    }

    /// The time that has been left out, and the time that has been replayed.
    fn adjustments(&self) -> (Duration, Duration) {
        let state = self.state();
        let pause = state.paused_since.map_or(Duration::ZERO, |since| since.elapsed());
        (state.left_out + pause, state.replayed)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.0)
    }
}

/// Keeps a [`CallClock`] stopped.
pub struct Pause<'a>(&'a CallClock);

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.state().start();
    }
}

/// Keeps a model call counted as under way.
pub struct ModelCallGuard<'a>(&'a CallClock);

impl Drop for ModelCallGuard<'_> {
    fn drop(&mut self) {
        self.0.1.send_modify(|count| *count -= 1);
    }
}

/// Measures the time that passes on a [`CallClock`].
pub struct Stopwatch<'a> {
    clock: &'a CallClock,
    started: Instant,
    at_start: (Duration, Duration),
}

impl Stopwatch<'_> {
    pub fn elapsed(&self) -> Duration {
        self.elapsed_leaving_out(Duration::MAX)
    }

    /// Returns once `limit` has passed. Up to `LONGEST_QUEUEING` of waiting does not count.
    ///
    /// A model call is never cut short, since only its end shows whether the provider failed, which
    /// makes the case missing, or the system was too slow, which is a result.
    pub async fn reaches(&self, limit: Duration) {
        let mut model_calls = self.clock.1.subscribe();
        loop {
            let _ = model_calls.wait_for(|count| *count == 0).await;
            let left = limit.saturating_sub(self.elapsed_leaving_out(LONGEST_QUEUEING));
            if left.is_zero() {
                return;
            }
            let _ = tokio::time::timeout(left, model_calls.changed()).await;
        }
    }

    /// The time that has passed, with no more than `most` of the waiting left out.
    fn elapsed_leaving_out(&self, most: Duration) -> Duration {
        let (left_out, replayed) = self.clock.adjustments();
        let left_out = left_out.saturating_sub(self.at_start.0).min(most);
        (self.started.elapsed() + (replayed - self.at_start.1)).saturating_sub(left_out)
    }
}

/// A duration in milliseconds, to the microsecond.
pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}
