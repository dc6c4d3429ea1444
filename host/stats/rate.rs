//! Intervals for a pass rate.

use statrs::function::beta::beta_reg;

use super::{Interval, error_per_side, last_holding, normal_quantile};

/// Counts of the cases that a criterion applies to.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    pub passed: u64,
    pub failed: u64,
    pub missing: u64,
}

impl Counts {
    pub fn observed(self) -> u64 {
        self.passed + self.failed
    }

    pub fn eligible(self) -> u64 {
        self.observed() + self.missing
    }

    /// The pass rate over the observed cases, or `None` if there are none.
    pub fn estimate(self) -> Option<f64> {
        (self.observed() > 0).then(|| self.passed as f64 / self.observed() as f64)
    }

    /// The exact interval of Clopper and Pearson (1934). Missing cases count as failures for the
    /// lower bound and as passes for the upper, so nothing is assumed about why they are missing.
    pub fn interval(self, confidence: f64) -> Option<Interval> {
        let (cases, error) = (self.eligible(), error_per_side(confidence));
        (cases > 0).then(|| Interval {
            lower: Some(exact_lower_bound(self.passed, cases, error)),
            upper: Some(1.0 - exact_lower_bound(self.failed, cases, error)),
        })
    }
}

/// The chance of `hits` or more in `trials`, each with probability `rate`.
pub(super) fn binomial_tail(hits: u64, trials: u64, rate: f64) -> f64 {
    match hits {
        0 => 1.0,
        _ if hits > trials => 0.0,
        _ => beta_reg(hits as f64, (trials - hits + 1) as f64, rate),
    }
}

/// The Clopper-Pearson lower bound of a rate. It is found by bisection, since the beta quantile of
/// `statrs` is inexact, or never returns, in a far tail.
pub(super) fn exact_lower_bound(hits: u64, trials: u64, error: f64) -> f64 {
    last_holding([0.0, hits as f64 / trials as f64], 100, |rate| {
        binomial_tail(hits, trials, rate) <= error
    })
}

/// The score interval of Wilson (1927), for the live view only.
pub fn wilson(passed: u64, observed: u64, confidence: f64) -> Option<Interval> {
    if observed == 0 {
        return None;
    }
    let (rate, cases) = (passed as f64 / observed as f64, observed as f64);
    let z = normal_quantile(1.0 - error_per_side(confidence));
    let weight = z * z / cases;
    let centre = rate + weight / 2.0;
    let reach = z * ((rate * (1.0 - rate) + weight / 4.0) / cases).sqrt();
    let bound = |value: f64| Some((value / (1.0 + weight)).clamp(0.0, 1.0));
    Some(Interval { lower: bound(centre - reach), upper: bound(centre + reach) })
}
