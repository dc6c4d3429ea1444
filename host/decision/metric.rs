//! From counted judgments to pass rates and means.

use serde::Serialize;

use crate::evidence::{Criterion, Manifest, OnError, Suite, Tally};
use crate::stats::{Counts, Interval, mean_text, percent};

#[derive(Debug, Serialize)]
pub struct Metric {
    pub metric: String,
    pub scope: &'static str,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub estimate: Option<f64>,
    pub interval: Option<Interval>,
    pub confidence_level: f64,
    pub n_total: u64,
    pub n_eligible: u64,
    pub n_observed: u64,
    pub n_missing: u64,
    pub observed_failures: u64,
    pub exclusions: Vec<Exclusion>,
    pub method: Option<&'static str>,
    /// Whether a model judged it that nobody has validated.
    pub unvalidated: bool,
    pub display: MetricDisplay,
}

#[derive(Debug, Serialize)]
pub struct Exclusion {
    pub reason: String,
    pub count: u64,
}

#[derive(Debug, Serialize)]
pub struct MetricDisplay {
    pub estimate: Option<String>,
    pub interval: Option<String>,
    pub denominator: String,
}

/// One metric for each criterion. `tallies` are in the order of the manifest's criteria.
pub fn metrics(manifest: &Manifest, tallies: &[Tally], confidence: f64) -> Vec<Metric> {
    (manifest.criteria.iter().zip(tallies))
        .map(|(criterion, tally)| {
            let rate = Metric::rate(criterion, tally, &manifest.suite, confidence);
            if criterion.score_range.is_some() { rate.into_mean(tally) } else { rate }
        })
        .collect()
}

impl Metric {
    fn rate(criterion: &Criterion, tally: &Tally, suite: &Suite, confidence: f64) -> Self {
        let failed = match criterion.on_execution_error {
            OnError::Missing => tally.failed,
            OnError::Fail => tally.failed + tally.unanswered,
        };
        let (passed, excluded) = (tally.passed, tally.excluded());
        // Whatever has no verdict is missing, the cases that never ran included.
        let missing = suite.cases - excluded - passed - failed;
        let counts = Counts { passed, failed, missing };
        // On cases that depend on each other, this interval would be too narrow.
        let interval = counts.interval(confidence).filter(|_| suite.independent);
        let observed = counts.observed();
        Self {
            metric: criterion.name.clone(),
            scope: "global",
            kind: "BINARY_RATE",
            estimate: counts.estimate(),
            interval,
            confidence_level: confidence,
            n_total: suite.cases,
            n_eligible: counts.eligible(),
            n_observed: observed,
            n_missing: missing,
            observed_failures: failed,
            exclusions: (tally.exclusions.clone().into_iter())
                .map(|(reason, count)| Exclusion { reason, count })
                .collect(),
            method: suite.independent.then_some("clopper_pearson_missing_bounded@1"),
            unvalidated: criterion.needs_validation,
            display: MetricDisplay {
                estimate: counts.estimate().map(percent::estimate),
                interval: interval.map(percent::interval),
                denominator: format!(
                    "{passed} / {observed} observed · {missing} missing · {excluded} excluded"
                ),
            },
        }
    }

    /// A mean has no interval, so no rule may be about it.
    fn into_mean(self, tally: &Tally) -> Self {
        let (observed, missing) = (tally.scored, self.n_eligible - tally.scored);
        Self {
            kind: "MEAN",
            estimate: tally.mean_score(),
            interval: None,
            n_observed: observed,
            n_missing: missing,
            method: None,
            display: MetricDisplay {
                estimate: tally.mean_score().map(mean_text),
                interval: None,
                denominator: format!(
                    "{observed} observed · {missing} missing · {} excluded",
                    tally.excluded()
                ),
            },
            ..self
        }
    }

    pub(super) fn counts(&self) -> Counts {
        Counts {
            passed: self.n_observed - self.observed_failures,
            failed: self.observed_failures,
            missing: self.n_missing,
        }
    }
}
