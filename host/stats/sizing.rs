//! How many cases it takes to show that a mean is above a threshold.

use super::rate::{binomial_tail, exact_lower_bound};
use super::{Pairs, Sample, Values, error_per_side, first_true, gaffke, normal_quantile};

/// The largest sizes that are searched: for a rate, and then for a mean.
const LARGEST_SIZE: u64 = 100_000;
const LARGEST_SIZE_FOR_A_MEAN: u64 = 10_000_000;

/// The claim that a mean is above a threshold. For the other direction, negate both.
pub struct Upward {
    pub sample: Sample,
    pub threshold: f64,
}

impl Upward {
    /// Prepares to compute how many cases would show the claim. Returns `None` unless the mean,
    /// with unknown values at their least, is above the threshold.
    pub fn sizing(&self, confidence: f64) -> Option<Sizing> {
        let (values, threshold) = (&self.sample.least, self.threshold);
        match values.as_pairs() {
            Some(Pairs { gained, lost, agreed: 0 }) => {
                let (rate, threshold) =
                    (gained as f64 / (gained + lost) as f64, values.scaled(threshold));
                // Mirroring a threshold leaves float noise in it.
                (rate > threshold + 1e-12).then_some(Sizing::Rate(RateSizing {
                    rate,
                    threshold,
                    confidence,
                }))
            }
            _ => (values.mean() > threshold).then(|| {
                Sizing::Mean(MeanSizing { values: values.clone(), threshold, confidence })
            }),
        }
    }
}

/// A sample size calculation, for a pass rate or for any other mean.
pub enum Sizing {
    Rate(RateSizing),
    Mean(MeanSizing),
}

/// In these methods, `sides` is the number of claims that the rule makes. A rule with two passes
/// only if both hold, so each may take only half of the risk.
impl Sizing {
    /// The size that passes about half the time. It is always above `already_run`.
    pub fn even_odds(&self, already_run: u64, sides: usize) -> Option<u64> {
        match self {
            Self::Rate(sizing) if sides == 1 => sizing.even_odds(already_run),
            _ => self.with_power(0.5, sides).map(|size| size.max(already_run + 1)),
        }
    }

    pub fn with_power(&self, power: f64, sides: usize) -> Option<u64> {
        let power = if sides == 1 { power } else { (1.0 + power) / 2.0 };
        match self {
            Self::Rate(sizing) => sizing.with_power(power),
            Self::Mean(sizing) => sizing.with_power(power),
        }
    }
}

pub struct MeanSizing {
    values: Values,
    threshold: f64,
    confidence: f64,
}

impl MeanSizing {
    /// The size at which the observed distribution would pass with probability `power`: it passes
    /// even if its mean falls short by as much as it does one time in `1 / (1 - power)`.
    fn with_power(&self, power: f64) -> Option<u64> {
        let (mean, cases) = (self.values.mean(), self.values.cases() as f64);
        let shares = || self.values.counted().map(|(value, times)| (value, times as f64 / cases));
        let deviation =
            shares().map(|(value, share)| share * (value - mean).powi(2)).sum::<f64>().sqrt();
        let suffices = |size: u64| {
            let target = self.threshold + normal_quantile(power) * deviation / (size as f64).sqrt();
            let terms = shares().map(|(value, share)| (value - target, share * size as f64));
            let terms: Vec<_> = terms.chain([(self.values.range[0] - target, 1.0)]).collect();
            target < mean && gaffke::approximate_tail(&terms) <= error_per_side(self.confidence)
        };
        Some(first_true(1..LARGEST_SIZE_FOR_A_MEAN + 1, suffices))
            .filter(|size| *size <= LARGEST_SIZE_FOR_A_MEAN)
    }
}

/// A sample size calculation for showing that a true `rate` is above `threshold`.
#[derive(Clone, Copy, Debug)]
pub struct RateSizing {
    pub rate: f64,
    pub threshold: f64,
    pub confidence: f64,
}

impl RateSizing {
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
            *(if self.clears(middle) { &mut high } else { &mut low }) = middle;
        }
        // Rounding makes `clears` non-monotonic, so a size that has already proved too small may
        // clear.
        (high.max(already_run + 1)..=LARGEST_SIZE).find(|&size| self.clears(size))
    }

    fn clears(self, size: u64) -> bool {
        let hits = (self.rate * size as f64).round_ties_even() as u64;
        exact_lower_bound(hits, size, error_per_side(self.confidence)) >= self.threshold
    }

    /// The size from which on the exact test succeeds with probability `power` or more. Power is
    /// saw-toothed in the size, so every size is tried, up to twice the normal approximation.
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
