//! Bounded values, some of them unknown, and the interval for their mean.

use std::collections::HashMap;

use super::rate::{binomial_tail, exact_lower_bound};
use super::{Capital, Interval, Pairs, error_per_side, gaffke, last_holding, last_with_tail};

const MOST_FOR_EXACT_TAIL: u64 = 1000;

/// The least and the greatest value that a case can have. They are equal if the value is known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub least: f64,
    pub most: f64,
}

impl Span {
    pub fn at(value: f64) -> Self {
        Self { least: value, most: value }
    }

    pub fn over([least, most]: [f64; 2]) -> Self {
        Self { least, most }
    }

    pub fn minus(self, other: Self) -> Self {
        Self { least: self.least - other.most, most: self.most - other.least }
    }
}

/// The values of independent units, each a case or a group of cases.
#[derive(Clone, Debug)]
pub struct Values {
    /// The distinct units, sorted so that the order of the cases changes no sum.
    units: Vec<Unit>,
    pub range: [f64; 2],
}

#[derive(Clone, Copy, Debug)]
struct Unit {
    sum: f64,
    size: u64,
    times: u64,
}

/// A sample in two versions: with each unknown value at its least, and at its greatest.
#[derive(Clone, Debug)]
pub struct Sample {
    pub least: Values,
    pub most: Values,
}

/// Builds a [`Sample`]. Equal units are counted together, so a million verdicts take two entries.
#[derive(Clone, Default)]
pub struct SampleBuilder {
    /// Counts of units, keyed by the bits of their sum and by their size. The first map is for the
    /// least values, and the second for the greatest.
    counts: [HashMap<(u64, u64), u64>; 2],
}

impl SampleBuilder {
    /// Adds `times` units, each of `size` cases whose values add up to `sum`.
    pub fn add(&mut self, sum: Span, size: u64, times: u64) {
        for (counts, sum) in self.counts.iter_mut().zip([sum.least, sum.most]).filter(|_| times > 0)
        {
            *counts.entry(((sum + 0.0).to_bits(), size)).or_default() += times;
        }
    }

    pub fn build(&self, range: [f64; 2]) -> Sample {
        let [least, most] = self.counts.each_ref().map(|counts| {
            let unit = |(&(sum, size), &times)| Unit { sum: f64::from_bits(sum), size, times };
            let mut units: Vec<Unit> = counts.iter().map(unit).collect();
            units.sort_unstable_by(|left, right| {
                left.sum.total_cmp(&right.sum).then(left.size.cmp(&right.size))
            });
            Values { units, range }
        });
        Sample { least, most }
    }
}

impl Sample {
    pub fn negated(&self) -> Self {
        Self { least: self.most.negated(), most: self.least.negated() }
    }

    /// Gaffke's interval, which on passes and failures is that of Clopper and Pearson.
    pub fn interval(&self, confidence: f64) -> Option<Interval> {
        self.both_ends(|values| values.lower_bound(error_per_side(confidence)))
    }

    /// The betting interval. It is wider than Gaffke's, but valid however often it is looked at.
    /// The units must be single cases, not groups.
    pub fn betting_interval(&self, confidence: f64) -> Option<Interval> {
        self.both_ends(|values| {
            last_holding(values.range, 60, |mean| {
                values.capital(mean).rejects(error_per_side(confidence))
            })
        })
    }

    fn both_ends(&self, lower_bound: impl Fn(&Values) -> f64) -> Option<Interval> {
        let has_cases = !self.least.units.is_empty();
        has_cases.then(|| {
            Interval::between(lower_bound(&self.least), -lower_bound(&self.most.negated()))
        })
    }

    /// The two-sided p-value for the claim that the true mean is `mean`.
    pub fn p_value(&self, mean: f64) -> f64 {
        (2.0 * self.least.tail(mean).min(self.most.negated().tail(-mean))).min(1.0)
    }
}

impl Values {
    pub fn negated(&self) -> Self {
        let units = self.units.iter().rev().map(|unit| Unit { sum: -unit.sum, ..*unit }).collect();
        Self { units, range: [-self.range[1], -self.range[0]] }
    }

    pub fn cases(&self) -> u64 {
        self.units.iter().map(|unit| unit.size * unit.times).sum()
    }

    /// The mean over cases, not over units.
    pub fn mean(&self) -> f64 {
        self.units.iter().map(|unit| unit.sum * unit.times as f64).sum::<f64>()
            / self.cases() as f64
    }

    /// Each distinct value with its count. The units must be single cases, not groups.
    pub(super) fn counted(&self) -> impl Iterator<Item = (f64, u64)> {
        self.units.iter().map(|unit| (unit.sum, unit.times))
    }

    /// Rescales `value` so that the range runs from 0 to 1.
    pub(super) fn scaled(&self, value: f64) -> f64 {
        (value - self.range[0]) / (self.range[1] - self.range[0])
    }

    /// Counts the cases at the top, the bottom and the middle of the range. Returns `None` if any
    /// case is elsewhere or in a group of several.
    pub(super) fn as_pairs(&self) -> Option<Pairs> {
        let mut pairs = Pairs::default();
        for unit in &self.units {
            *match (unit.size, self.scaled(unit.sum)) {
                (1, 1.0) => &mut pairs.gained,
                (1, 0.5) => &mut pairs.agreed,
                (1, 0.0) => &mut pairs.lost,
                _ => return None,
            } += unit.times;
        }
        Some(pairs)
    }

    /// The p-value for the claim that the true mean is `mean` or less. It rises with `mean`.
    pub fn tail(&self, mean: f64) -> f64 {
        let share = self.scaled(mean);
        match self.as_pairs() {
            _ if share >= 1.0 => 1.0,
            _ if share < 0.0 => 0.0,
            Some(Pairs { gained, lost, agreed: 0 }) => binomial_tail(gained, gained + lost, share),
            Some(pairs) => pairs.tail(2.0 * share - 1.0),
            None => {
                let largest = self.units.iter().map(|unit| unit.size).max().unwrap_or(1);
                // One more unit, as bad as any can be, stands for all that has not been seen.
                let unseen = ((self.range[0] - mean) * largest as f64, 1.0);
                let term = |unit: &Unit| (unit.sum - mean * unit.size as f64, unit.times as f64);
                let terms: Vec<_> = self.units.iter().map(term).chain([unseen]).collect();
                match self.units.iter().map(|unit| unit.times).sum::<u64>() <= MOST_FOR_EXACT_TAIL {
                    true => gaffke::exact_tail(&terms),
                    false => gaffke::approximate_tail(&terms),
                }
            }
        }
    }

    pub fn lower_bound(&self, error: f64) -> f64 {
        let [lowest, highest] = self.range;
        match self.as_pairs() {
            Some(Pairs { gained, lost, agreed: 0 }) => {
                lowest + (highest - lowest) * exact_lower_bound(gained, gained + lost, error)
            }
            _ => last_with_tail(self.range, error, |mean| self.tail(mean)),
        }
    }

    pub(super) fn capital(&self, mean: f64) -> Capital {
        let mut capital = Capital::against(mean, self.range[0]);
        self.counted().for_each(|(value, times)| capital.add(value, times));
        capital
    }
}
