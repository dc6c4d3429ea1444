//! Confidence intervals, tests and sample sizes. `docs/statistics.md` gives the sources.

mod agreement;
mod betting;
mod correction;
mod gaffke;
mod multiplicity;
mod paired;
pub mod percent;
mod quantile;
mod rate;
mod sample;
mod sizing;
#[cfg(test)]
pub mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

pub use agreement::Agreement;
pub use betting::Capital;
pub use correction::JudgeErrors;
pub use multiplicity::{benjamini_yekutieli, holm};
pub use paired::Pairs;
pub use quantile::Ranked;
pub use rate::{Counts, wilson};
pub use sample::{Sample, SampleBuilder, Span, Values};
pub use sizing::{Sizing, Upward};

/// The ends of a two-sided interval. An absent end is no bound.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    pub lower: Option<f64>,
    pub upper: Option<f64>,
}

impl Interval {
    fn between(lower: f64, upper: f64) -> Self {
        // Adding zero turns -0 into 0.
        Self { lower: Some(lower + 0.0), upper: Some(upper + 0.0) }
    }
}

/// The error that a two-sided interval allows on each side.
pub fn error_per_side(confidence: f64) -> f64 {
    (1.0 - confidence) / 2.0
}

/// The confidence level whose error is `share` of the error at `confidence`.
pub fn with_share_of_error(confidence: f64, share: f64) -> f64 {
    if share == 1.0 { confidence } else { 1.0 - (1.0 - confidence) * share }
}

/// Finds by bisection the first value in `range` for which `holds` is true, or else returns the
/// range's end. Once true, `holds` must stay true.
pub fn first_true(range: std::ops::Range<u64>, holds: impl Fn(u64) -> bool) -> u64 {
    let (mut low, mut high) = (range.start, range.end);
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle) { high = middle } else { low = middle + 1 }
    }
    low
}

/// Finds by bisection the largest value in `[low, high]` for which `holds` is known to be true. It
/// must be true for all lower values too.
fn last_holding([mut low, mut high]: [f64; 2], steps: u32, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..steps {
        let middle = low.midpoint(high);
        if holds(middle) { low = middle } else { high = middle }
    }
    low
}

/// Finds the largest value in `[low, high]` whose `tail`, a chance that rises with it, is known to be at most
/// `error`. A tail's normal quantile is nearly a straight line, so false position (the Illinois method)
/// needs a quarter of the steps of bisection.
fn last_with_tail([mut low, mut high]: [f64; 2], error: f64, tail: impl Fn(f64) -> f64) -> f64 {
    let (close, goal) = ((high - low) * 1e-13, normal_quantile(error));
    let (mut below, mut above, mut last_held) = (f64::NEG_INFINITY, f64::INFINITY, None);
    for step in 0..80 {
        if high - low <= 2.0 * close {
            break;
        }
        // Bisection takes over where the tail is 0 or 1, and if it jumps.
        let point = match step < 30 && (above - below).is_normal() {
            true => {
                (low - below * (high - low) / (above - below)).max(low + close).min(high - close)
            }
            false => low.midpoint(high),
        };
        let chance = tail(point);
        let (holds, excess) = (
            chance <= error,
            normal_quantile(if chance < 1.0 { chance.max(0.0) } else { 1.0 }) - goal,
        );
        let damping = if last_held.replace(holds) == Some(holds) { 0.5 } else { 1.0 };
        match holds {
            true => (low, below, above) = (point, excess, above * damping),
            false => (high, above, below) = (point, excess, below * damping),
        }
    }
    low
}

fn normal_quantile(probability: f64) -> f64 {
    Normal::standard().inverse_cdf(probability)
}
