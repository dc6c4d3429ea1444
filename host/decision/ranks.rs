//! The ranks that the evidence allows each of several systems on the same cases.

use std::collections::HashMap;

use super::{CaseValue, Measure};
use crate::stats::{Sample, SampleBuilder, Span, holm};

/// The metric that systems are ranked by.
#[derive(Clone)]
pub struct Yardstick {
    pub measure: Measure,
    pub lower_is_better: bool,
}

impl Yardstick {
    /// A case's value on a scale from 0, the worst, to 1, the best. `None` if it is excluded.
    pub fn merit(&self, value: CaseValue) -> Option<Span> {
        let (Span { least, most }, [lowest, highest]) = (value.span()?, self.measure.shape.range());
        let [least, most] = [least, most].map(|value| (value - lowest) / (highest - lowest));
        Some(if self.lower_is_better {
            Span { least: 1.0 - most, most: 1.0 - least }
        } else {
            Span { least, most }
        })
    }

    /// The mean of a run's cases, with each missing case at its worst.
    pub fn mean_at_worst(&self, values: impl Iterator<Item = CaseValue>) -> Option<f64> {
        let worst = |span: Span| if self.lower_is_better { span.most } else { span.least };
        let mut ends = Vec::from_iter(values.filter_map(|value| value.span().map(worst)));
        // Sorted, so that the order of the cases changes no sum, and equal systems tie.
        ends.sort_unstable_by(f64::total_cmp);
        (!ends.is_empty()).then(|| ends.iter().sum::<f64>() / ends.len() as f64)
    }
}

/// Returns the best and the worst rank of each system. All hold at once with this `confidence`.
///
/// `merits` has each system's [`Yardstick::merit`] on each case, and `groups` each case's group, or
/// nothing. `entrants` also counts the systems that a race has dropped, since the same cases chose
/// the rest.
pub fn rank_intervals(
    merits: &[Vec<Option<Span>>],
    groups: &[u32],
    entrants: usize,
    confidence: f64,
) -> Vec<[usize; 2]> {
    let mut tests = Vec::new();
    for (first, ours) in merits.iter().enumerate() {
        for (second, theirs) in merits.iter().enumerate().skip(first + 1) {
            let sample = differences(ours, theirs, groups);
            for (pair, values) in
                [([first, second], sample.least), ([second, first], sample.most.negated())]
            {
                tests.push((pair, if values.mean() > 0.0 { values.tail(0.0) } else { 1.0 }));
            }
        }
    }
    let holds = |test: usize, share: f64| {
        tests.get(test).is_some_and(|(_, p_value)| *p_value <= (1.0 - confidence) * share)
    };
    let mut ranks = vec![[1, merits.len()]; merits.len()];
    let shown = holm(entrants * entrants.saturating_sub(1), holds);
    for (&([winner, loser], _), _) in tests.iter().zip(shown).filter(|(_, is_shown)| *is_shown) {
        ranks[loser][0] += 1;
        ranks[winner][1] -= 1;
    }
    ranks
}

fn differences(ours: &[Option<Span>], theirs: &[Option<Span>], groups: &[u32]) -> Sample {
    const COMMONEST: [f64; 3] = [0.0, 1.0, -1.0];
    let (mut sample, mut counts, mut by_group) = (SampleBuilder::default(), [0; 3], HashMap::new());
    for (case, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
        let Some(difference) = ours.zip(*theirs).map(|(ours, theirs)| ours.minus(theirs)) else {
            continue;
        };
        if let Some(group) = groups.get(case) {
            let (sum, size) = by_group.entry(group).or_insert((Span::at(0.0), 0));
            (sum.least, sum.most, *size) =
                (sum.least + difference.least, sum.most + difference.most, *size + 1);
        } else if let Some(index) =
            COMMONEST.iter().position(|&value| difference == Span::at(value))
        {
            counts[index] += 1;
        } else {
            sample.add(difference, 1, 1);
        }
    }
    COMMONEST
        .into_iter()
        .zip(counts)
        .for_each(|(value, times)| sample.add(Span::at(value), 1, times));
    by_group.into_values().for_each(|(sum, size)| sample.add(sum, size, 1));
    sample.build([-1.0, 1.0])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn simulated(
        rates: &[f64],
        cases: usize,
        random: &mut fastrand::Rng,
    ) -> Vec<Vec<Option<Span>>> {
        let mut system = |rate: &f64| {
            (0..cases).map(|_| Some(Span::at((random.f64() < *rate).into()))).collect()
        };
        rates.iter().map(&mut system).collect()
    }

    #[test]
    fn tied_systems_are_told_apart_no_more_often_than_promised() {
        let mut random = fastrand::Rng::with_seed(7);
        // A low confidence, so that a thousand trials show both too many errors and none at all.
        let is_wrong = |_: &u32| {
            rank_intervals(&simulated(&[0.6; 5], 150, &mut random), &[], 5, 0.8) != [[1, 5]; 5]
        };
        let errors = (0..1000).filter(is_wrong).count();
        assert!((50..=200).contains(&errors), "{errors}");
    }

    #[test]
    fn missing_cases_beat_nobody_and_lose_to_nobody() {
        let [pass, fail, missing] =
            [Span::at(1.0), Span::at(0.0), Span::over([0.0, 1.0])].map(|it| vec![Some(it); 40]);
        assert_eq!(rank_intervals(&[pass, missing, fail], &[], 3, 0.95), [[1, 2], [1, 3], [2, 3]]);
    }

    #[test]
    fn cases_of_one_group_count_once() {
        let merits = [1.0, 0.0].map(|value| vec![Some(Span::at(value)); 40]);
        assert_eq!(rank_intervals(&merits, &[], 2, 0.95), [[1, 1], [2, 2]]);
        let groups = Vec::from_iter((0..40).map(|case| case % 3));
        assert_eq!(rank_intervals(&merits, &groups, 2, 0.95), [[1, 2], [1, 2]]);
    }
}
