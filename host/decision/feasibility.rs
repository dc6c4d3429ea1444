//! What a suite is able to decide, before any case has run.

use serde::Serialize;

use super::measure::{Measure, Shape};
use super::{Requirement, Rule, Side, State};
use crate::evidence::{Analysis, GLOBAL, Suite, count_of};
use crate::stats::{Counts, Ranked, SampleBuilder, Span, first_true};

const MOST_CASES: u64 = 10_000_000;

/// Which results could decide one rule, on a suite of a given size.
#[derive(Serialize)]
pub struct Feasibility {
    pub rule_id: String,
    pub metric: String,
    /// The number of cases that the rule's metric is not known to exclude.
    pub cases: u64,
    /// For a pass rate: the least and the most passes that give each state, with no case missing.
    pub pass: Option<[u64; 2]>,
    pub fail: Option<[u64; 2]>,
    /// For other metrics: the fewest cases on which the most favourable results would pass.
    pub fewest_cases: Option<u64>,
    pub words: String,
}

impl Feasibility {
    pub fn of(
        rule: &Rule,
        measure: &Measure,
        (suite, analysis): (&Suite, &Analysis),
        cases: u64,
        confidence: f64,
    ) -> Self {
        let (rule_id, metric) = (rule.id.clone(), rule.metric.clone());
        let mut reach = Self {
            rule_id,
            metric,
            cases,
            pass: None,
            fail: None,
            fewest_cases: None,
            words: String::new(),
        };
        let is_count = matches!(rule.requirement, Requirement::MaxFailures(_));
        let is_plain_rate = measure.shape == Shape::Rate
            && !measure.averages(analysis.replicates as usize)
            && !rule.requirement.is_comparison();
        let has_no_interval = measure.has_no_interval(suite);
        reach.words = if rule.requires_manual_review || (has_no_interval && !is_count) {
            "MANUAL_REVIEW, whatever the results".into()
        } else if let Requirement::MaxFailures(most) = rule.requirement
            && rule.scope != GLOBAL
        {
            format!("PASS if at most {most} of the cases in its slice fail or are missing")
        } else if is_count || (is_plain_rate && !suite.is_grouped) {
            (reach.pass, reach.fail) = deciding_counts(rule.requirement, cases, confidence);
            let side = |state: &str, counts: Option<[u64; 2]>| match counts {
                None => format!("no count gives {state}"),
                Some([least, most]) if least == most => format!("{state} at {least}"),
                Some([least, most]) => format!("{state} from {least} to {most}"),
            };
            let (pass, fail) = (side("PASS", reach.pass), side("FAIL", reach.fail));
            format!("of {} that may pass {}, {pass}; {fail}", count_of(cases, "case"), rule.metric)
        } else {
            let (fewest, condition) = fewest_cases(rule.requirement, measure.shape, confidence);
            let support = rule.min_support.unwrap_or(analysis.min_slice_support);
            let fewest = fewest
                .map(|fewest| if rule.scope == GLOBAL { fewest } else { fewest.max(support) });
            reach.fewest_cases = fewest;
            let units = if suite.is_grouped { "group" } else { "case" };
            let here = match fewest {
                _ if rule.scope != GLOBAL => ", all in its slice".into(),
                _ if suite.is_grouped => String::new(),
                Some(fewest) if fewest > cases => format!(", and the suite has only {cases}"),
                _ => format!("; the suite has {cases}"),
            };
            match fewest {
                Some(fewest) => format!(
                    "PASS takes {} at the least, {condition}{here}",
                    count_of(fewest, units)
                ),
                None => "no number of cases gives PASS; move the threshold".into(),
            }
        };
        if measure.sole_criterion().is_some_and(|criterion| criterion.needs_validation) && !is_count
        {
            reach.words += " (before the interval is widened for the judge's errors)";
        }
        reach
    }
}

type CountRange = Option<[u64; 2]>;

/// The range of pass counts that gives PASS, and the range that gives FAIL.
fn deciding_counts(
    requirement: Requirement,
    cases: u64,
    confidence: f64,
) -> (CountRange, CountRange) {
    let state = |passed| match requirement {
        Requirement::MaxFailures(most) => {
            (cases > 0).then(|| Requirement::test_count(most, cases - passed, 0))
        }
        _ => Counts { passed, failed: cases - passed, missing: 0 }
            .interval(confidence)
            .map(|interval| requirement.test(interval)),
    };
    let from_the_top = |wanted| {
        let least = first_true(0..cases + 1, |passed| state(passed) == Some(wanted));
        (least <= cases).then_some([least, cases])
    };
    let from_the_bottom = |wanted| {
        let beyond = first_true(0..cases + 1, |passed| state(passed) != Some(wanted));
        beyond.checked_sub(1).map(|most| [0, most])
    };
    match requirement {
        Requirement::Bound(Side::Below(_)) => {
            (from_the_bottom(State::Pass), from_the_top(State::Fail))
        }
        _ => (from_the_top(State::Pass), from_the_bottom(State::Fail)),
    }
}

/// The fewest cases on which the requirement could pass, and words for the results that this
/// assumes.
fn fewest_cases(
    requirement: Requirement,
    shape: Shape,
    confidence: f64,
) -> (Option<u64>, &'static str) {
    let sides = requirement.sides();
    if let Shape::Quantile(_, quantile) = shape {
        let share = |side: &Side| if let Side::Below(_) = side { quantile } else { 1.0 - quantile };
        let needed =
            sides.iter().map(|side| Ranked::cases_for_a_bound(share(side), confidence)).max();
        return (needed, "if none is beyond the limit");
    }
    let range =
        if requirement.is_comparison() { shape.range_of_differences() } else { shape.range() };
    let best = if let [Side::Below(_)] = sides[..] { range[0] } else { range[1] };
    let (value, condition) = match requirement {
        Requirement::Bound(_) => (best, "if each is perfect"),
        Requirement::Superiority(_) => (best, "if each is fixed"),
        _ => (0.0, "if the two systems agree on each"),
    };
    let passes = |cases| {
        let mut sample = SampleBuilder::default();
        sample.add(Span::at(value), 1, cases);
        sample
            .build(range)
            .interval(confidence)
            .is_some_and(|interval| requirement.test(interval) == State::Pass)
    };
    (Some(first_true(1..MOST_CASES, passes)).filter(|cases| *cases < MOST_CASES), condition)
}
