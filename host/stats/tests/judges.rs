//! Tests of the correction for a judge's errors.

use serde_json::Value;
use statrs::distribution::{Binomial, Discrete};

use super::{number, vectors};
use crate::stats::*;

fn errors_in(row: &Value) -> JudgeErrors {
    JudgeErrors { judged: serde_json::from_value(row.clone()).unwrap(), ..JudgeErrors::default() }
}

#[track_caller]
fn assert_matches(row: &Value, found: &[(&str, f64)]) {
    for (name, value) in found {
        assert!((value - number(&row[name])).abs() < 1e-6, "{name} is {value} in {row}");
    }
}

fn widened(errors: JudgeErrors, counts: Counts) -> Interval {
    let share = |count: u64| count as f64 / counts.eligible() as f64;
    let judged = Span { least: share(counts.passed), most: 1.0 - share(counts.failed) };
    errors.widen_rate(judged, counts.interval(0.95).unwrap(), 0.95)
}

#[test]
fn corrected_rates() {
    for row in vectors("judge_corrected") {
        let errors = errors_in(&row);
        assert_matches(&row, &[("separation_lower", errors.least_separation(0.95))]);
        assert_eq!(errors.tells_apart(0.95), row["validated"], "{row}");
        if errors.tells_apart(0.95) {
            let [passed, failed, missing] =
                ["passed", "failed", "missing"].map(|name| row[name].as_u64().unwrap());
            let counts = Counts { passed, failed, missing };
            let Interval { lower, upper } = widened(errors, counts);
            let estimate = errors.true_rate(counts.estimate().unwrap());
            assert_matches(
                &row,
                &[("estimate", estimate), ("lower", lower.unwrap()), ("upper", upper.unwrap())],
            );
        }
    }
}

#[test]
fn corrected_differences() {
    for row in vectors("judge_corrected_paired") {
        let mut sample = SampleBuilder::default();
        for (difference, name) in
            [(1.0, "only_candidate"), (-1.0, "only_baseline"), (0.0, "concordant")]
        {
            sample.add(Span::at(difference), 1, row[name].as_u64().unwrap());
        }
        let sample = sample.build([-1.0, 1.0]);
        let (judged, interval) = (Span::at(sample.least.mean()), sample.interval(0.95).unwrap());
        let Interval { lower, upper } = errors_in(&row).widen_difference(judged, interval, 0.95);
        assert_matches(&row, &[("lower", lower.unwrap()), ("upper", upper.unwrap())]);
    }
}

/// Sums over every result of the labelling and of the run, for a system that is exactly at the
/// floor. Outcomes too rare to be worth testing count as wrong.
fn chance_of_a_wrong_pass([good, bad, cases]: [u64; 3], [s, f, rate]: [f64; 3]) -> f64 {
    let (of_good, of_bad) = (Binomial::new(s, good).unwrap(), Binomial::new(f, bad).unwrap());
    let of_run = Binomial::new(rate * s + (1.0 - rate) * f, cases).unwrap();
    let mut total = 0.0;
    for (both_pass, only_judge) in (0..=good).flat_map(|it| (0..=bad).map(move |bad| (it, bad))) {
        let (only_human, both_fail) = (good - both_pass, bad - only_judge);
        let judged = Agreement { both_pass, only_judge, only_human, both_fail };
        let errors = JudgeErrors { judged, ..JudgeErrors::default() };
        let chance = of_good.pmf(both_pass) * of_bad.pmf(only_judge);
        if chance < 1e-6 {
            total += chance;
        } else if errors.tells_apart(0.95) {
            let fewest = first_true(0..cases + 1, |passed| {
                let counts = Counts { passed, failed: cases - passed, missing: 0 };
                widened(errors, counts).lower >= Some(rate)
            });
            total += chance * (fewest..=cases).map(|passed| of_run.pmf(passed)).sum::<f64>();
        }
    }
    total
}

#[test]
fn an_imperfect_judge_gives_a_wrong_pass_at_most_one_time_in_forty() {
    let mut worst: f64 = 0.0;
    for sizes in [[40, 10, 100], [25, 25, 1000], [80, 20, 300]] {
        for [s, f] in [[1.0, 0.5], [0.97, 0.1], [0.9, 0.3], [1.0, 0.02], [1.0, 1.0]] {
            for rate in [0.5, 0.8, 0.95] {
                worst = worst.max(chance_of_a_wrong_pass(sizes, [s, f, rate]));
            }
        }
    }
    assert!((0.005..=0.025).contains(&worst), "{worst}");
}

#[test]
fn a_missing_verdict_on_a_label_never_narrows_the_interval() {
    let judged = Agreement { both_pass: 70, only_judge: 3, only_human: 6, both_fail: 20 };
    let counts = Counts { passed: 160, failed: 40, missing: 0 };
    for is_good in [true, false] {
        let (unjudged_good, unjudged_bad) = (is_good.into(), (!is_good).into());
        let unknown = widened(JudgeErrors { judged, unjudged_good, unjudged_bad }, counts);
        for verdict in [true, false] {
            let mut known = JudgeErrors { judged, ..JudgeErrors::default() };
            known.judged.add(verdict, is_good);
            let known = widened(known, counts);
            assert!(unknown.lower <= known.lower && unknown.upper >= known.upper);
        }
    }
}
