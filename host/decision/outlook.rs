//! What it would take to decide a rule whose interval holds its threshold.

use super::{Bound, State};
use crate::evidence::count_of;
use crate::stats::{Counts, LARGEST_SIZE, Sizing};

pub(super) enum Outlook {
    /// The missing cases alone could decide it, or decide which way it leans.
    RerunMissing(u64),
    /// It leans towards PASS. `total` is the even-odds size.
    Passing { sizing: Sizing, total: u64, more: u64 },
    /// It leans towards FAIL.
    Failing(Sizing),
    /// The estimate is on the threshold or very near it.
    TooClose,
    /// Only a perfect rate would pass, and no sample can show one.
    Unreachable,
}

impl Outlook {
    pub(super) fn of(bound: Bound, counts: Counts, confidence: f64) -> Self {
        let Counts { passed, failed, missing } = counts;
        let decides = |passed, failed| {
            let interval = Counts { passed, failed, missing: 0 }.interval(confidence);
            interval.is_some_and(|interval| bound.test(interval).0 != State::InsufficientEvidence)
        };
        if decides(passed + missing, failed) || decides(passed, failed + missing) {
            return Self::RerunMissing(missing);
        }

        // Missing cases count against whichever side is being sized.
        let cases = counts.eligible();
        let share = |hits: u64| hits as f64 / cases as f64;
        let threshold = bound.threshold();
        let above = (share(passed) > threshold).then_some(Sizing {
            rate: share(passed),
            threshold,
            confidence,
        });
        let below = (share(passed + missing) < threshold).then_some(Sizing {
            rate: share(failed),
            threshold: 1.0 - threshold,
            confidence,
        });
        let (passing, failing, perfect) = match bound {
            Bound::Min(_) => (above, below, 1.0),
            Bound::Max(_) => (below, above, 0.0),
        };
        match (passing, failing) {
            (Some(sizing), _) => match sizing.even_odds(cases) {
                Some(total) => Self::Passing { sizing, total, more: total - cases },
                None => Self::TooClose,
            },
            (_, Some(sizing)) => Self::Failing(sizing),
            _ if threshold == perfect => Self::Unreachable,
            _ if missing > 0 => Self::RerunMissing(missing),
            _ => Self::TooClose,
        }
    }

    pub(super) fn advice(&self) -> String {
        match self {
            Self::RerunMissing(missing) => format!(
                "its {} could change the outcome; fix what stopped them and run again before \
                 adding any",
                count_of(*missing, "missing case")
            ),
            Self::Passing { total, more, .. } => format!(
                "about {} would decide it, if the observed rate holds ({total} in total)",
                count_of(*more, "more case")
            ),
            Self::Failing(_) => {
                "the estimate is on the failing side, so more cases would likely confirm a FAIL; \
                 improve the system first"
                    .into()
            }
            Self::TooClose => format!(
                "the estimate is too close to the threshold for {LARGEST_SIZE} cases to decide \
                 it; improve the system or move the threshold"
            ),
            Self::Unreachable => {
                "no sample can show that a rate is perfect; move the threshold, or count failures \
                 with `max_failures`"
                    .into()
            }
        }
    }
}
