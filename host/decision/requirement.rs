//! What a rule requires, and how an interval or a count is tested against it.

use serde::Serialize;

use super::State;
use crate::stats::Interval;

#[derive(Clone, Copy, Debug, Serialize)]
pub enum Requirement {
    /// A limit on the failures in this suite alone. It is a count, with no interval.
    MaxFailures(u64),
    /// A threshold for the metric in the population that the suite is drawn from.
    Bound(Side),
    /// This and the next two are about the candidate's value minus the baseline's.
    Superiority(Side),
    NonInferiority(Side),
    Equivalence(f64),
}

/// The claim that a value lies on one side of a threshold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Side {
    Above(f64),
    Below(f64),
}

impl Side {
    pub fn threshold(self) -> f64 {
        match self {
            Self::Above(threshold) | Self::Below(threshold) => threshold,
        }
    }

    pub fn opposite(self) -> Self {
        match self {
            Self::Above(threshold) => Self::Below(threshold),
            Self::Below(threshold) => Self::Above(threshold),
        }
    }

    /// Whether the interval lies on this side of the threshold. An unbounded end shows nothing.
    fn is_shown(self, Interval { lower, upper }: Interval, strictly: bool) -> bool {
        let distance = match self {
            Self::Above(threshold) => lower.map(|lower| lower - threshold),
            Self::Below(threshold) => upper.map(|upper| threshold - upper),
        };
        distance.is_some_and(|distance| distance > 0.0 || (distance == 0.0 && !strictly))
    }
}

impl Requirement {
    pub fn is_comparison(self) -> bool {
        !matches!(self, Self::MaxFailures(_) | Self::Bound(_))
    }

    /// The one-sided claims that must all hold for the requirement to hold. `MaxFailures` has none.
    pub fn sides(self) -> Vec<Side> {
        match self {
            Self::MaxFailures(_) => Vec::new(),
            Self::Bound(side) | Self::Superiority(side) | Self::NonInferiority(side) => vec![side],
            Self::Equivalence(margin) => vec![Side::Above(-margin), Side::Below(margin)],
        }
    }

    /// Tests the requirement against an interval. For `MaxFailures`, use [`Self::test_count`].
    pub fn test(self, interval: Interval) -> State {
        let strictly = matches!(self, Self::Superiority(_) | Self::Equivalence(_));
        let sides = self.sides();
        if sides.iter().all(|side| side.is_shown(interval, strictly)) {
            State::Pass
        } else if sides.iter().any(|side| side.opposite().is_shown(interval, !strictly)) {
            State::Fail
        } else {
            State::InsufficientEvidence
        }
    }

    /// Tests a limit of `most` failures. `failures` are known, and `unknown` more cases might be
    /// failures too.
    pub fn test_count(most: u64, failures: u64, unknown: u64) -> State {
        match failures {
            _ if failures > most => State::Fail,
            _ if failures + unknown > most => State::InsufficientEvidence,
            _ => State::Pass,
        }
    }

    /// The reason code for a state that testing this requirement gave.
    pub fn reason(self, state: State) -> &'static str {
        use Side::{Above, Below};
        let [pass, fail, open] = match self {
            Self::MaxFailures(_) => [
                "observed_failures_within_limit",
                "observed_failures_exceed_limit",
                "missing_could_change_outcome",
            ],
            Self::Bound(Above(_)) => [
                "lower_bound_meets_minimum",
                "upper_bound_below_minimum",
                "interval_overlaps_threshold",
            ],
            Self::Bound(Below(_)) => [
                "upper_bound_meets_maximum",
                "lower_bound_above_maximum",
                "interval_overlaps_threshold",
            ],
            Self::Superiority(Above(_)) => {
                ["difference_above_zero", "difference_below_zero", "interval_overlaps_zero"]
            }
            Self::Superiority(Below(_)) => {
                ["difference_below_zero", "difference_above_zero", "interval_overlaps_zero"]
            }
            Self::NonInferiority(Above(_)) => {
                ["lower_bound_above_margin", "upper_bound_below_margin", "interval_overlaps_margin"]
            }
            Self::NonInferiority(Below(_)) => {
                ["upper_bound_below_margin", "lower_bound_above_margin", "interval_overlaps_margin"]
            }
            Self::Equivalence(_) => {
                ["interval_within_margins", "interval_outside_margins", "interval_overlaps_margins"]
            }
        };
        match state {
            State::Pass => pass,
            State::Fail => fail,
            _ => open,
        }
    }

    pub fn kind(self) -> &'static str {
        match self {
            Self::MaxFailures(_) => "observed_count",
            Self::Bound(_) => "threshold",
            Self::Superiority(_) => "superiority",
            Self::NonInferiority(_) => "non_inferiority",
            Self::Equivalence(_) => "equivalence",
        }
    }
}
