//! Tests of rule boundaries and early stopping, on more outcomes than real runs could supply.

use serde_json::json;

use super::early_stopping::rule::RuleEarlyStopping;
use super::*;
use crate::stats::tests::{number, vectors};
use crate::stats::{Counts, Interval, Span};

const RATE: [f64; 2] = [0.0, 1.0];

fn rule(requirement: Requirement) -> Rule {
    let (id, metric, scope) = Default::default();
    Rule {
        id,
        metric,
        scope,
        requirement,
        max_missing_fraction: None,
        min_support: None,
        requires_manual_review: false,
    }
}

fn watched<'a>(
    rule: &'a Rule,
    outcomes: &str,
    mode: EarlyStoppingMode,
    confidence: f64,
) -> RuleEarlyStopping<'a> {
    let mut watch = RuleEarlyStopping::new(rule, RATE, outcomes.len() as u64, mode, confidence);
    for outcome in outcomes.chars() {
        watch.add(match outcome {
            'M' => CaseValue::Missing(Span::over(RATE)),
            _ => CaseValue::Observed(f64::from(outcome == 'P')),
        });
    }
    watch
}

#[test]
fn boundaries() {
    for row in vectors("decision") {
        let requirement = match row["rule"].as_str().unwrap() {
            "min" => Requirement::Bound(Side::Above(number(&row["threshold"]))),
            "max" => Requirement::Bound(Side::Below(number(&row["threshold"]))),
            "superiority" => Requirement::Superiority(Side::Above(0.0)),
            "non_inferiority" => Requirement::NonInferiority(Side::Above(-number(&row["margin"]))),
            _ => Requirement::Equivalence(number(&row["margin"])),
        };
        let interval = Interval { lower: row["lower"].as_f64(), upper: row["upper"].as_f64() };
        assert_eq!(json!(requirement.test(interval)), row["decision"], "{row}");
    }
}

#[test]
fn stopping_points() {
    for row in vectors("early_stop") {
        let (rule, outcomes) = (
            rule(Requirement::Bound(Side::Above(number(&row["min"])))),
            row["outcomes"].as_str().unwrap(),
        );
        let mode = serde_json::from_value(row["mode"].clone()).unwrap();
        let found = match watched(&rule, outcomes, mode, number(&row["confidence"])).decision {
            Some(early) => json!([
                early.state,
                early.after_cases,
                if early.is_sequential { "sequential" } else { "settled" }
            ]),
            None => json!([State::InsufficientEvidence, outcomes.len(), "settled"]),
        };
        assert_eq!(found, json!([row["decision"], row["stop_after"], row["by"]]), "{row}");
    }
}

#[test]
fn curtailing_agrees_with_the_full_run() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..200 {
        let (rate, threshold) = (random.f64(), random.f64());
        let draw = |chance: f64| {
            if chance < 0.05 {
                'M'
            } else if chance < rate {
                'P'
            } else {
                'F'
            }
        };
        let outcomes: String = (0..random.u64(5..80)).map(|_| draw(random.f64())).collect();
        let [passed, failed, missing] =
            ['P', 'F', 'M'].map(|outcome| outcomes.matches(outcome).count() as u64);
        let interval = Counts { passed, failed, missing }.interval(0.95).unwrap();
        for side in [Side::Above(threshold), Side::Below(threshold)] {
            let rule = rule(Requirement::Bound(side));
            let early = watched(&rule, &outcomes, EarlyStoppingMode::Curtail, 0.95).decision;
            assert_eq!(
                early.map_or(State::InsufficientEvidence, |early| early.state),
                rule.requirement.test(interval)
            );
        }
    }
}

#[test]
fn sequential_errs_at_most_one_time_in_forty_on_a_side() {
    for (cases, threshold) in [(40, 0.5), (120, 0.7), (200, 0.8), (200, 0.9)] {
        let rule = rule(Requirement::Bound(Side::Above(threshold)));
        // Undecided paths with as many passes are in the same state, so they merge.
        let start = RuleEarlyStopping::new(&rule, RATE, cases, EarlyStoppingMode::Sequential, 0.95);
        let mut open = std::collections::BTreeMap::from([(0, (start, 1.0))]);
        let mut errors = [0.0; 2];
        for _ in 0..cases {
            for (passes, (watch, so_far)) in std::mem::take(&mut open) {
                for (passed, chance) in [(1, so_far * threshold), (0, so_far * (1.0 - threshold))] {
                    let mut next = watch.clone();
                    next.add(CaseValue::Observed(passed.into()));
                    match next.decision {
                        Some(early) => errors[usize::from(early.state == State::Fail)] += chance,
                        None => open.entry(passes + passed).or_insert((next, 0.0)).1 += chance,
                    }
                }
            }
        }
        assert!(
            errors.iter().all(|error| (0.005..=0.025).contains(error)),
            "{errors:?} of {cases} at {threshold}"
        );
    }
}
