//! How many cases it takes to show that a rate is above a threshold.

use super::rate::{binomial_tail, exact_lower_bound};
use super::{error_per_side, normal_quantile};

/// No size is searched for beyond this.
pub const LARGEST_SIZE: u64 = 100_000;

/// A true `rate` above a `threshold`. For the other direction, mirror both.
#[derive(Clone, Copy, Debug)]
pub struct Sizing {
    pub rate: f64,
    pub threshold: f64,
    pub confidence: f64,
}

impl Sizing {
    /// The size at which the rate, observed exactly, would clear the threshold. A real suite of
    /// that size does so about half the time. It is always above `already_run`.
    pub fn even_odds(self, already_run: u64) -> Option<u64> {
        let mut high = 1;
        while !self.clears(high) {
            if high == LARGEST_SIZE {
                return None;
            }
            high = (high * 2).min(LARGEST_SIZE);
        }
        let mut low = high / 2;
        while high - low > 1 {
            let middle = low.midpoint(high);
            if self.clears(middle) {
                high = middle;
            } else {
                low = middle;
            }
        }
        // Rounding makes `clears` flicker, so a size that has already proved too small may clear.
        (high.max(already_run + 1)..=LARGEST_SIZE).find(|&size| self.clears(size))
    }

    fn clears(self, size: u64) -> bool {
        let hits = (self.rate * size as f64).round_ties_even() as u64;
        exact_lower_bound(hits, size, error_per_side(self.confidence)) >= self.threshold
    }

    /// The size from which on the exact test succeeds with at least this chance. Power is
    /// saw-toothed in the size, so every size is tried, to twice the normal approximation.
    pub fn with_power(self, power: f64) -> Option<u64> {
        let error = error_per_side(self.confidence);
        let spread = |rate: f64| (rate * (1.0 - rate)).sqrt();
        let distance = normal_quantile(1.0 - error) * spread(self.threshold)
            + normal_quantile(power) * spread(self.rate);
        let approximate = (distance / (self.rate - self.threshold)).powi(2);
        if self.rate <= self.threshold || approximate > LARGEST_SIZE as f64 {
            return None;
        }
        let (mut hits_needed, mut last_too_small) = (1, 0);
        for size in 1..=2 * approximate.ceil() as u64 + 100 {
            while binomial_tail(hits_needed, size, self.threshold) > error {
                hits_needed += 1;
            }
            if binomial_tail(hits_needed, size, self.rate) < power {
                last_too_small = size;
            }
        }
        Some(last_too_small + 1)
    }
}
