//! What a release must meet.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::stats::Interval;

/// A checked `release.yaml`.
#[derive(Debug, Serialize)]
pub struct Policy {
    pub confidence_level: f64,
    pub rules: Vec<Rule>,
    pub block_on: Vec<State>,
    pub warn_on: Vec<State>,
    pub block_on_partial_run: bool,
    pub require_approval: bool,
    pub require_validated_evaluators: bool,
}

impl Policy {
    pub const DEFAULT_CONFIDENCE: f64 = 0.95;
}

#[derive(Debug, Serialize)]
pub struct Rule {
    pub id: String,
    pub metric: String,
    pub requirement: Requirement,
    pub max_missing_fraction: Option<f64>,
    pub requires_manual_review: bool,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub enum Requirement {
    /// About the population that the suite stands for.
    Bound(Bound),
    /// About this suite alone: a count, with no interval.
    MaxFailures(u64),
}

#[derive(Clone, Copy, Debug, Serialize)]
pub enum Bound {
    Min(f64),
    Max(f64),
}

impl Bound {
    pub fn threshold(self) -> f64 {
        match self {
            Self::Min(threshold) | Self::Max(threshold) => threshold,
        }
    }

    /// The state that an interval gives, and the reason. An absent end satisfies no condition.
    pub fn test(self, Interval { lower, upper }: Interval) -> (State, &'static str) {
        match self {
            Self::Min(least) if lower.is_some_and(|lower| lower >= least) => {
                (State::Pass, "lower_bound_meets_minimum")
            }
            Self::Min(least) if upper.is_some_and(|upper| upper < least) => {
                (State::Fail, "upper_bound_below_minimum")
            }
            Self::Max(most) if upper.is_some_and(|upper| upper <= most) => {
                (State::Pass, "upper_bound_meets_maximum")
            }
            Self::Max(most) if lower.is_some_and(|lower| lower > most) => {
                (State::Fail, "lower_bound_above_maximum")
            }
            _ if lower.is_none() || upper.is_none() => {
                (State::InsufficientEvidence, "interval_unbounded")
            }
            _ => (State::InsufficientEvidence, OVERLAPS),
        }
    }
}

/// The one reason for an undecided rule that more cases can remove.
pub(super) const OVERLAPS: &str = "interval_overlaps_threshold";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    Pass,
    Fail,
    InsufficientEvidence,
    ManualReview,
}

/// In order of severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Action {
    Allow,
    Warn,
    Block,
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

#[cfg(test)]
mod tests {
    use super::Bound::{Max, Min};
    use super::State::{Fail, InsufficientEvidence as Undecided, Pass};
    use super::*;

    #[test]
    fn rules_at_and_around_their_boundaries() {
        let (low, high) = (Some(0.8), Some(0.9));
        for (bound, lower, upper, state) in [
            (Min(0.7), low, high, Pass),
            (Min(0.8), low, high, Pass),
            (Min(0.85), low, high, Undecided),
            (Min(0.9), low, high, Undecided),
            (Min(0.95), low, high, Fail),
            (Min(0.7), low, None, Pass),
            (Min(0.85), low, None, Undecided),
            (Min(0.95), None, high, Fail),
            (Max(0.7), low, high, Fail),
            (Max(0.8), low, high, Undecided),
            (Max(0.85), low, high, Undecided),
            (Max(0.9), low, high, Pass),
            (Max(0.95), low, high, Pass),
            (Max(0.7), low, None, Fail),
            (Max(0.85), low, None, Undecided),
            (Max(0.95), None, high, Pass),
        ] {
            let interval = Interval { lower, upper };
            assert_eq!(bound.test(interval).0, state, "{bound:?} on {interval:?}");
        }
    }
}
