//! Intervals and power: numbers in, numbers out.

pub mod percent;
mod rate;
mod sizing;
#[cfg(test)]
mod vectors;

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

pub use rate::{Counts, wilson};
pub use sizing::{LARGEST_SIZE, Sizing};

/// The ends of a two-sided interval. An absent end is no bound.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    pub lower: Option<f64>,
    pub upper: Option<f64>,
}

/// To three decimals, or to three figures where that shows more.
pub fn mean_text(mean: f64) -> String {
    let decimals = if mean == 0.0 { 3.0 } else { 2.0 - mean.abs().log10().floor() };
    format!("{mean:.*}", decimals.clamp(3.0, 12.0) as usize)
}

/// The error that a two-sided interval allows on each side.
fn error_per_side(confidence: f64) -> f64 {
    (1.0 - confidence) / 2.0
}

fn normal_quantile(probability: f64) -> f64 {
    Normal::standard().inverse_cdf(probability)
}
