//! Tests against the reference values in `tests/vectors`.

use serde_json::{Value, json};

use super::{number, vectors};
use crate::stats::*;

const DIFFERENCES: [f64; 2] = [-1.0, 1.0];

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn numbers(value: &Value) -> Vec<f64> {
    value.as_array().unwrap().iter().map(number).collect()
}

#[track_caller]
fn assert_close(found: Option<f64>, wanted: &Value, tolerance: f64, row: &Value) {
    let agrees = found
        .zip(wanted.as_f64())
        .map_or(found.is_none() && wanted.is_null(), |(found, wanted)| {
            (found - wanted).abs() <= tolerance
        });
    assert!(agrees, "{found:?} is not {wanted} in {row}");
}

#[track_caller]
fn assert_ends(found: Option<Interval>, row: &Value, prefix: &str, tolerance: f64) {
    assert_close(found.and_then(|ends| ends.lower), &row[format!("{prefix}lower")], tolerance, row);
    assert_close(found.and_then(|ends| ends.upper), &row[format!("{prefix}upper")], tolerance, row);
}

fn scores(row: &Value) -> Sample {
    let range = [0, 1].map(|end| number(&row["range"][end]));
    let mut sample = SampleBuilder::default();
    for (index, value) in numbers(&row["values"]).into_iter().enumerate() {
        sample.add(Span::at(value), 1, row["counts"][index].as_u64().unwrap_or(1));
    }
    sample.add(Span::over(range), 1, count(&row["missing"]));
    sample.build(range)
}

fn pairs(row: &Value, agreed: u64) -> (Pairs, SampleBuilder) {
    let pairs =
        Pairs { gained: count(&row["only_candidate"]), lost: count(&row["only_baseline"]), agreed };
    let mut sample = SampleBuilder::default();
    for (difference, times) in [(1.0, pairs.gained), (-1.0, pairs.lost), (0.0, agreed)] {
        sample.add(Span::at(difference), 1, times);
    }
    (pairs, sample)
}

#[test]
fn means() {
    for row in vectors("mean") {
        let (sample, confidence) = (scores(&row), number(&row["confidence"]));
        let width = sample.least.range[1] - sample.least.range[0];
        let tolerance = if sample.least.cases() > 1000 { 2e-5 } else { 1e-8 };
        assert_ends(sample.interval(confidence), &row, "", tolerance * width);
        assert_ends(sample.betting_interval(confidence), &row, "betting_", 1e-8 * width);
    }
}

#[test]
fn paired_rates() {
    let (unknown, passed, failed) = (Span::over([0.0, 1.0]), Span::at(1.0), Span::at(0.0));
    for row in vectors("paired_rate") {
        let (pairs, mut sample) = pairs(&row, count(&row["both"]) + count(&row["neither"]));
        let (mut blind, mut missing, confidence) = (sample.clone(), 0, number(&row["confidence"]));
        for (kind, difference) in [
            ("missing_both", unknown.minus(unknown)),
            ("candidate_missing_baseline_passed", unknown.minus(passed)),
            ("candidate_missing_baseline_failed", unknown.minus(failed)),
            ("baseline_missing_candidate_passed", passed.minus(unknown)),
            ("baseline_missing_candidate_failed", failed.minus(unknown)),
        ] {
            sample.add(difference, 1, count(&row[kind]));
            missing += count(&row[kind]);
        }
        blind.add(Span::over(DIFFERENCES), 1, missing);
        assert_ends(sample.build(DIFFERENCES).interval(confidence), &row, "", 1e-8);
        assert_ends(blind.build(DIFFERENCES).betting_interval(confidence), &row, "betting_", 1e-8);
        assert_ends(pairs.conditional_interval(missing, confidence), &row, "conditional_", 1e-8);
    }
}

#[test]
fn groups() {
    for row in vectors("cluster") {
        let mut sample = SampleBuilder::default();
        for (passed, size) in numbers(&row["passed"]).into_iter().zip(numbers(&row["size"])) {
            sample.add(Span::at(passed), size as u64, 1);
        }
        let sample = sample.build([0.0, 1.0]);
        assert_close(Some(sample.least.mean()), &row["estimate"], 1e-12, &row);
        assert_ends(sample.interval(number(&row["confidence"])), &row, "", 1e-8);
    }
}

#[test]
fn quantiles() {
    for row in vectors("quantile") {
        let values = (1..=count(&row["observed"])).rev().map(|value| value as f64).collect();
        let ranked = Ranked::new(values, count(&row["missing"]), number(&row["q"]));
        assert_close(ranked.estimate(), &row["estimate"], 0.0, &row);
        assert_ends(ranked.interval(number(&row["confidence"])), &row, "", 0.0);
    }
}

#[test]
fn published_rates() {
    for row in vectors("published") {
        let (passed, observed) = (count(&row["passed"]), count(&row["observed"]));
        let interval = match row["method"] == "wilson" {
            true => wilson(passed, observed, 0.95),
            false => Counts { passed, failed: observed - passed, missing: 0 }.interval(0.95),
        };
        assert_ends(interval, &row, "", 5e-5);
    }
}

#[test]
fn many_claims() {
    for row in vectors("multiplicity") {
        let p_values = numbers(&row["p_values"]);
        let stands =
            holm(p_values.len(), |claim, share| p_values[claim] <= share * number(&row["level"]));
        assert_eq!(json!(stands), row["holm_rejects"], "{row}");
        assert_eq!(
            json!(benjamini_yekutieli(&p_values, number(&row["fdr"]))),
            row["by_marks"],
            "{row}"
        );
    }
}

#[test]
fn judges() {
    for row in vectors("judge") {
        let agreement: Agreement = serde_json::from_value(row.clone()).unwrap();
        let confidence = number(&row["confidence"]);
        assert_close(agreement.agreed().estimate(), &row["agreement"], 1e-9, &row);
        assert_close(agreement.kappa(), &row["kappa"], 1e-9, &row);
        assert_close(agreement.bias(), &row["bias"], 1e-9, &row);
        for (name, interval) in [
            ("agreement_interval", agreement.agreed().interval(confidence)),
            ("bias_interval", agreement.bias_interval(confidence)),
            ("sensitivity_interval", agreement.sensitivity().interval(confidence)),
            ("specificity_interval", agreement.specificity().interval(confidence)),
        ] {
            assert_ends(interval, &json!({"lower": row[name][0], "upper": row[name][1]}), "", 1e-8);
        }
    }
}

#[test]
fn sizes_for_means_and_pairs() {
    let assert_size = |sample, threshold, row: &Value| {
        let sizing = Upward { sample, threshold }.sizing(number(&row["confidence"])).unwrap();
        assert_close(
            sizing.with_power(0.8, 1).map(|size| size as f64),
            &row["power80_total"],
            1.0,
            row,
        );
    };
    for row in vectors("plan_mean") {
        assert_size(scores(&row), number(&row["min"]), &row);
    }
    for row in vectors("plan_paired") {
        assert_size(
            pairs(&row, count(&row["concordant"])).1.build(DIFFERENCES),
            -number(&row["margin"]),
            &row,
        );
    }
}
