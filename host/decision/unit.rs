//! Formats figures with their units. Bounds round outwards, so that a printed interval never claims
//! too much.

use crate::stats::{Interval, percent};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Percent,
    /// A difference of two rates.
    Points,
    /// A plain number, with the suffix that follows it.
    Number(&'static str),
}

/// Writes a value, rounded by the given function.
type Rounded = fn(f64, fn(f64) -> f64) -> String;

impl Unit {
    pub fn estimate(self, value: f64) -> String {
        match self {
            Self::Percent => percent::estimate(value),
            Self::Points => format!("{} points", points(value, f64::round_ties_even)),
            Self::Number(suffix) => number(value, f64::round_ties_even) + suffix,
        }
    }

    pub fn interval(self, interval: Interval) -> String {
        let (end, suffix): (Rounded, _) = match self {
            Self::Percent => return percent::interval(interval),
            Self::Points => (points, ""),
            Self::Number(suffix) => (number, suffix),
        };
        let lower = interval.lower.map_or("no bound".into(), |value| end(value, f64::floor));
        let upper = interval.upper.map_or("no bound".into(), |value| end(value, f64::ceil));
        format!("[{lower}, {upper}]{suffix}")
    }

    /// Formats a threshold with all the digits that it was given.
    pub fn threshold(self, value: f64) -> String {
        match self {
            Self::Percent => percent::threshold(value),
            Self::Points => format!("{} points", (value * 1e12).round() / 1e10 + 0.0),
            Self::Number(suffix) => format!("{value}{suffix}"),
        }
    }
}

fn points(difference: f64, round: fn(f64) -> f64) -> String {
    format!("{:+.1}", to_decimals(difference * 100.0, 1, round))
}

/// Formats a value to four significant figures, or as a whole number if it has more digits.
fn number(value: f64, round: fn(f64) -> f64) -> String {
    let decimals =
        if value == 0.0 { 0.0 } else { (3.0 - value.abs().log10().floor()).clamp(0.0, 9.0) };
    format!("{:.*}", decimals as usize, to_decimals(value, decimals as i32, round))
}

/// Rounds to `decimals` places with `round`. Rounding finely first keeps float noise from moving a
/// figure by a whole step.
fn to_decimals(value: f64, decimals: i32, round: fn(f64) -> f64) -> f64 {
    let scale = 10_f64.powi(decimals);
    round((value * scale * 1e8).round() / 1e8) / scale + 0.0
}
