//! A metric's cases, in the form that its method needs.

use super::Side;
use crate::stats::{Interval, Pairs, Ranked, Sample, Upward};

/// The data that a metric's interval is computed from. The variant selects the method.
#[derive(Debug)]
pub enum Evidence {
    /// Independent cases.
    Cases(Sample),
    /// Independent groups of cases, and the number of groups.
    Groups(Sample, u64),
    /// This and `Conditional` are for a policy that names one of the Python Oloproof's methods.
    Betting(Sample),
    Conditional {
        pairs: Pairs,
        missing: u64,
    },
    Quantile(Ranked),
    /// Cases that depend on each other in a way that no method here allows for.
    Dependent,
}

impl Evidence {
    pub fn interval(&self, confidence: f64) -> Option<Interval> {
        match self {
            Self::Cases(sample) | Self::Groups(sample, _) => sample.interval(confidence),
            Self::Betting(sample) => sample.betting_interval(confidence),
            Self::Conditional { pairs, missing } => {
                pairs.conditional_interval(*missing, confidence)
            }
            Self::Quantile(ranked) => ranked.interval(confidence),
            Self::Dependent => None,
        }
    }

    /// Restates `side` as the claim that a mean is above a threshold. Returns `None` if no sample
    /// size can be computed for this method.
    pub fn upward(&self, side: Side) -> Option<Upward> {
        let (sample, threshold) = match (self, side) {
            (Self::Cases(sample), Side::Above(threshold)) => (sample.clone(), threshold),
            (Self::Cases(sample), Side::Below(threshold)) => (sample.negated(), -threshold),
            (Self::Quantile(ranked), Side::Above(limit)) => {
                (ranked.share_where(|value| value >= limit), 1.0 - ranked.quantile)
            }
            (Self::Quantile(ranked), Side::Below(limit)) => {
                (ranked.share_where(|value| value <= limit), ranked.quantile)
            }
            _ => return None,
        };
        Some(Upward { sample, threshold })
    }
}
