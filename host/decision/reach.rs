//! Which pass counts would decide a rule, before any case has run.

use serde::Serialize;

use super::{Bound, Requirement, State};
use crate::stats::Counts;

/// The least and the most passes that give each state, with no case missing. Absent if none does.
#[derive(Serialize)]
pub struct Reach {
    pub cases: u64,
    pub pass: Option<[u64; 2]>,
    pub fail: Option<[u64; 2]>,
}

impl Reach {
    pub fn of(requirement: Requirement, cases: u64, confidence: f64) -> Self {
        let state = |passed| match requirement {
            Requirement::MaxFailures(most) if cases - passed > most => Some(State::Fail),
            Requirement::MaxFailures(_) => (cases > 0).then_some(State::Pass),
            Requirement::Bound(bound) => {
                let counts = Counts { passed, failed: cases - passed, missing: 0 };
                counts.interval(confidence).map(|interval| bound.test(interval).0)
            }
        };
        let from_the_top = |wanted| {
            let least = first(cases, |passed| state(passed) == Some(wanted));
            (least <= cases).then_some([least, cases])
        };
        let from_the_bottom = |wanted| {
            let beyond = first(cases, |passed| state(passed) != Some(wanted));
            beyond.checked_sub(1).map(|most| [0, most])
        };
        let (pass, fail) = match requirement {
            Requirement::Bound(Bound::Max(_)) => {
                (from_the_bottom(State::Pass), from_the_top(State::Fail))
            }
            _ => (from_the_top(State::Pass), from_the_bottom(State::Fail)),
        };
        Self { cases, pass, fail }
    }
}

/// The count from which `holds` is true, or `last + 1` if it never is.
fn first(last: u64, holds: impl Fn(u64) -> bool) -> u64 {
    let (mut low, mut high) = (0, last + 1);
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle) { high = middle } else { low = middle + 1 }
    }
    low
}
