//! Decides when a request may start.
//!
//! When a server asks one request to wait, all requests to that origin are held back. After the
//! hold, retries go first and fewer requests are in flight, so that no case uses up its attempts on
//! a limit that the others keep hitting. The window then grows as TCP's does: by one for each
//! window that succeeds.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::evidence::TransportError;
use crate::platform::locked;

/// The first hold if the server names no wait. Limits are seldom counted over less than a second,
/// and an earlier try would waste some call's attempt.
const FIRST_HOLD: Duration = Duration::from_secs(1);
const LONGEST_OWN_HOLD: Duration = Duration::from_secs(8);

/// The rate limits of one command, which all its runs share.
#[derive(Default)]
pub struct RateLimits {
    /// The queue and hold of each origin.
    endpoints: Mutex<HashMap<String, Arc<Endpoint>>>,
    /// The pace of each origin and model.
    paces: Mutex<HashMap<(String, String), Arc<Pace>>>,
}

impl RateLimits {
    pub(super) fn of(&self, origin: &str, model: &str) -> (Arc<Endpoint>, Arc<Pace>) {
        let endpoint = locked(&self.endpoints).entry(origin.into()).or_default().clone();
        (endpoint, locked(&self.paces).entry((origin.into(), model.into())).or_default().clone())
    }
}

/// Enforces `requests_per_minute` by spacing requests evenly.
#[derive(Default)]
pub struct Pace {
    spacing: Mutex<Duration>,
    last_start: tokio::sync::Mutex<Option<Instant>>,
}

impl Pace {
    /// Sets the limit, unless a stricter one is already set.
    pub fn limit_to(&self, requests_per_minute: f64) {
        let mut spacing = locked(&self.spacing);
        *spacing = spacing.max(Duration::from_secs_f64(60.0 / requests_per_minute));
    }
}

/// The queue of requests to one origin, with its hold and its window.
#[derive(Default)]
pub struct Endpoint {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    held_until: Option<Instant>,
    /// Whether the hold in force is for a rate limit.
    is_limited: bool,
    /// The most requests in flight. There is no limit until the server shows one.
    window: Option<f64>,
    in_flight: u32,
    /// Since the last hold ended: the most requests in flight, and how many were not refused.
    peak: u32,
    accepted: u32,
    /// The number of holds in a row after which nothing was accepted.
    fruitless: u32,
    line: BTreeSet<(Reverse<u32>, u64)>,
    tickets: u64,
}

impl Endpoint {
    /// Waits for a permit to send a request, which is in flight until the permit is dropped. A
    /// later `attempt` goes before an earlier one.
    pub async fn admit(
        &self,
        attempt: u32,
        pace: &Pace,
        longest: Duration,
    ) -> Result<impl Drop + '_, TransportError> {
        let spacing = *locked(&pace.spacing);
        let mut last_start =
            if spacing.is_zero() { None } else { Some(pace.last_start.lock().await) };
        if let Some(Some(last)) = last_start.as_deref() {
            sleep_until(*last + spacing).await;
        }

        let ticket = self.change(|state| {
            state.tickets += 1;
            let ticket = (Reverse(attempt), state.tickets);
            state.line.insert(ticket);
            ticket
        });
        let _in_line = OnDrop(|| _ = self.change(|state| state.line.remove(&ticket)));
        loop {
            let changed = self.changed.notified();
            let held_until = {
                let mut state = locked(&self.state);
                if state.try_start(ticket) {
                    break;
                }
                state.held_until
            };
            match held_until.map(|until| (until, until - Instant::now())) {
                Some((_, asked)) if asked > longest => {
                    return Err(TransportError::WaitTooLong { asked, longest });
                }
                Some((until, _)) => _ = tokio::time::timeout_at(until, changed).await,
                None => changed.await,
            }
        }
        if let Some(last) = &mut last_start {
            **last = Some(Instant::now());
        }
        Ok(OnDrop(|| self.change(|state| state.in_flight -= 1)))
    }

    /// Widens the window after a successful response.
    pub fn succeeded(&self) {
        self.change(|state| state.window = state.window.map(|window| window + 1.0 / window));
    }

    /// Holds back all requests, after the server asked for a wait or reported a rate limit.
    pub fn refused(&self, asked: Option<Duration>, is_rate_limit: bool, longest: Duration) {
        self.change(|state| {
            let own = FIRST_HOLD.saturating_mul(1 << state.fruitless.min(8)).min(LONGEST_OWN_HOLD);
            let until = Instant::now() + asked.unwrap_or(own.min(longest));
            state.held_until = state.held_until.max(Some(until));
            state.is_limited |= is_rate_limit;
            state.accepted = state.accepted.saturating_sub(1);
        });
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut locked(&self.state));
        self.changed.notify_waiters();
        result
    }
}

impl State {
    fn try_start(&mut self, ticket: (Reverse<u32>, u64)) -> bool {
        if self.held_until.take_if(|until| *until <= Instant::now()).is_some() {
            if std::mem::take(&mut self.is_limited) {
                self.window = Some(f64::from((self.peak / 2).min(self.accepted).max(1)));
            }
            self.fruitless = if self.accepted == 0 { self.fruitless + 1 } else { 0 };
            (self.peak, self.accepted) = (self.in_flight, 0);
        }
        let has_room = self.window.is_none_or(|window| f64::from(self.in_flight + 1) <= window);
        let may_start = self.held_until.is_none() && has_room && self.line.first() == Some(&ticket);
        if may_start {
            self.in_flight += 1;
            self.accepted += 1;
            self.peak = self.peak.max(self.in_flight);
        }
        may_start
    }
}

/// Runs an action when dropped, since a call can be cancelled at any `await`.
struct OnDrop<Action: FnMut()>(Action);

impl<Action: FnMut()> Drop for OnDrop<Action> {
    fn drop(&mut self) {
        self.0();
    }
}
