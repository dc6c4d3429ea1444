//! The difference of two pass rates on the same cases.

use super::rate::exact_lower_bound;
use super::{Interval, error_per_side};

/// Counts of cases, by how the candidate's verdict compares with the baseline's.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pairs {
    /// Only the candidate passed.
    pub gained: u64,
    /// Only the baseline passed.
    pub lost: u64,
    pub agreed: u64,
}

impl Pairs {
    /// Gaffke's tail for a difference of `at`, in closed form. At 0 it is McNemar's exact p-value.
    pub(super) fn tail(self, at: f64) -> f64 {
        let Self { gained, lost, agreed } = self;
        match gained {
            0 if at > 0.0 => 1.0,
            _ if at > 0.0 => {
                1.0 - sum_at_most((lost + 1, (1.0 - at) / 2.0), (agreed, 1.0 - at), gained - 1)
            }
            _ => sum_at_most((gained, (1.0 + at) / 2.0), (agreed, 1.0 + at), lost),
        }
    }

    /// The Python Oloproof's "conditional exact" interval: the product of exact intervals for the
    /// share of pairs that differ and for the candidate's part of those, each at half the error.
    pub fn conditional_interval(self, missing: u64, confidence: f64) -> Option<Interval> {
        let (cases, error) =
            (self.gained + self.lost + self.agreed + missing, error_per_side(confidence) / 2.0);
        let lower = |gained: u64, lost: u64| {
            let differing = gained + lost;
            let lean = if differing == 0 {
                -1.0
            } else {
                2.0 * exact_lower_bound(gained, differing, error) - 1.0
            };
            match lean >= 0.0 {
                true => lean * exact_lower_bound(differing, cases, error),
                false => lean * (1.0 - exact_lower_bound(cases - differing, cases, error)),
            }
        };
        (cases > 0).then(|| {
            Interval::between(
                lower(self.gained, self.lost + missing),
                -lower(self.lost, self.gained + missing),
            )
        })
    }
}

/// The chance that two negative binomials add up to `most` or less. Each is given as its number of
/// successes and the chance of a success.
fn sum_at_most(first: (u64, f64), second: (u64, f64), most: u64) -> f64 {
    let mut so_far = 0.0;
    let cumulative: Vec<f64> = (masses(second).take(most as usize + 1))
        .map(|mass| {
            so_far += mass;
            so_far
        })
        .collect();
    masses(first).zip(cumulative.iter().rev()).map(|(mass, rest)| mass * rest).sum()
}

/// The probabilities of 0, 1, 2, ... failures under a negative binomial. They are computed in
/// logarithms, since the first may be too small for a float.
fn masses((successes, chance): (u64, f64)) -> impl Iterator<Item = f64> {
    let successes = successes as f64;
    let mut log_mass = if successes == 0.0 { 0.0 } else { successes * chance.ln() };
    (0_u64..).map(move |failures| {
        let (mass, failures) = (log_mass.exp(), failures as f64);
        log_mass += ((1.0 - chance) * (successes + failures) / (failures + 1.0)).ln();
        mass
    })
}
