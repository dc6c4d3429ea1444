//! A quantile, bounded by order statistics. It assumes nothing about the distribution.

use super::rate::binomial_tail;
use super::{Interval, Sample, SampleBuilder, Span, error_per_side, first_true};

/// Sorted observations and a count of missing ones, for estimating one quantile.
#[derive(Clone, Debug)]
pub struct Ranked {
    sorted: Vec<f64>,
    missing: u64,
    /// The quantile to estimate, above 0 and below 1.
    pub quantile: f64,
}

impl Ranked {
    pub fn new(mut observed: Vec<f64>, missing: u64, quantile: f64) -> Self {
        observed.sort_unstable_by(f64::total_cmp);
        Self { sorted: observed, missing, quantile }
    }

    /// The observed value at `rank`, counting from 1.
    fn at_rank(&self, rank: u64) -> Option<f64> {
        self.sorted.get(rank.checked_sub(1)? as usize).copied()
    }

    pub fn estimate(&self) -> Option<f64> {
        Self::nearest(&self.sorted, self.quantile)
    }

    /// The least of the `sorted` values that has this share of them at or below it.
    pub fn nearest(sorted: &[f64], share: f64) -> Option<f64> {
        // As a decimal, 0.07 of 100 is 7. In floats it is a little more.
        let rank = (share * sorted.len() as f64 * (1.0 - 1e-12)).ceil() as usize;
        sorted.get(rank.checked_sub(1)?).copied()
    }

    /// The quantile's confidence interval. Missing cases count as below all others for the lower
    /// bound, and as above them for the upper.
    pub fn interval(&self, confidence: f64) -> Option<Interval> {
        let (cases, error) = (self.sorted.len() as u64 + self.missing, error_per_side(confidence));
        let rank_above =
            |share| first_true(1..cases + 1, |rank| binomial_tail(rank, cases, share) <= error);
        let lower = cases + 1 - rank_above(1.0 - self.quantile);
        (!self.sorted.is_empty()).then(|| Interval {
            lower: self.at_rank(lower.saturating_sub(self.missing)),
            upper: self.at_rank(rank_above(self.quantile)),
        })
    }

    /// The fewest cases that give an upper bound. For a lower bound, pass `1 - quantile`.
    pub fn cases_for_a_bound(quantile: f64, confidence: f64) -> u64 {
        (error_per_side(confidence).ln() / quantile.ln()).ceil() as u64
    }

    /// A sample that is 1 where a value satisfies `holds`, and 0 where it does not. It turns a
    /// claim about a quantile into one about the share of values on one side of a threshold.
    pub fn share_where(&self, holds: impl Fn(f64) -> bool) -> Sample {
        let hits = self.sorted.iter().filter(|value| holds(**value)).count() as u64;
        let mut sample = SampleBuilder::default();
        sample.add(Span::at(1.0), 1, hits);
        sample.add(Span::at(0.0), 1, self.sorted.len() as u64 - hits);
        sample.add(Span::over([0.0, 1.0]), 1, self.missing);
        sample.build([0.0, 1.0])
    }
}
