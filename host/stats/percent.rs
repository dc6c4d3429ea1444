//! Formats rates as percentages. Bounds round outwards, so that a printed interval never claims too
//! much.

use super::Interval;

/// A tenth of a percent, in the units of `trillionths`.
const STEP: u64 = 1_000_000_000;

/// Converts a rate to whole trillionths. Rounding here first keeps float noise from moving a figure
/// by a whole step.
fn trillionths(rate: f64) -> u64 {
    (rate * 1e12).round() as u64
}

fn tenths(steps: u64) -> String {
    format!("{}.{}%", steps / 10, steps % 10)
}

/// Formats an estimate to the nearest tenth of a percent, with ties to even.
pub fn estimate(rate: f64) -> String {
    tenths((trillionths(rate) as f64 / STEP as f64).round_ties_even() as u64)
}

pub fn interval(interval: Interval) -> String {
    let lower = interval.lower.map(|rate| trillionths(rate) / STEP);
    let upper = interval.upper.map(|rate| trillionths(rate).div_ceil(STEP));
    let [lower, upper] = [lower, upper].map(|steps| steps.map_or("no bound".into(), tenths));
    format!("[{lower}, {upper}]")
}

/// Formats a threshold with all the digits that it was given.
pub fn threshold(rate: f64) -> String {
    format!("{:?}%", trillionths(rate) as f64 / 1e10)
}
