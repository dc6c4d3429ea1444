//! Formats a judge's validation status, and its agreement with people's labels.

use serde::Serialize;

use crate::decision::{JudgeThresholds, Unit};
use crate::evidence::{Criterion, Digest, ValidationStatus, count_of, printable};
use crate::stats::{Agreement, Counts, Interval};

/// What `oloproof evaluators` shows for one evaluator.
#[derive(Serialize)]
pub struct JudgeView<'a> {
    criterion: &'a str,
    version: Digest,
    status: &'static str,
    labels: u64,
    counts: Agreement,
    agreement: Figure,
    kappa: Option<f64>,
    bias: Figure,
    sensitivity: Figure,
    specificity: Figure,
}

#[derive(Serialize)]
struct Figure {
    estimate: Option<f64>,
    interval: Option<Interval>,
}

impl Figure {
    fn text(&self, unit: Unit) -> String {
        let both = self.estimate.zip(self.interval);
        both.map_or("unknown".into(), |(estimate, interval)| {
            format!("{} {}", unit.estimate(estimate), unit.interval(interval))
        })
    }
}

impl<'a> JudgeView<'a> {
    pub fn new(
        criterion: &'a Criterion,
        status: Option<ValidationStatus>,
        counts: Agreement,
        confidence: f64,
    ) -> Self {
        let rate = |counts: Counts| Figure {
            estimate: counts.estimate(),
            interval: counts.interval(confidence),
        };
        Self {
            criterion: &criterion.name,
            version: criterion.digest,
            status: match status {
                Some(ValidationStatus::Validated(_)) => "validated",
                Some(ValidationStatus::Refused(_)) => "refused",
                Some(ValidationStatus::Retired) => "retired",
                None if criterion.needs_validation => "unvalidated",
                None => "deterministic",
            },
            labels: counts.agreed().observed(),
            agreement: rate(counts.agreed()),
            kappa: counts.kappa(),
            bias: Figure { estimate: counts.bias(), interval: counts.bias_interval(confidence) },
            sensitivity: rate(counts.sensitivity()),
            specificity: rate(counts.specificity()),
            counts,
        }
    }

    pub fn text(&self, thresholds: JudgeThresholds) -> String {
        let Self { status, labels, .. } = self;
        let version = &self.version.to_string()[.."sha256:".len() + 12];
        let mut lines = vec![format!(
            "{}: {status}, version {version}, {}",
            printable(self.criterion),
            count_of(*labels, "label")
        )];
        if *labels > 0 {
            let (least, most) = (
                Unit::Percent.threshold(thresholds.least_agreement),
                Unit::Points.threshold(thresholds.most_bias),
            );
            lines.extend([
                format!(
                    "  agreement    {}, which must be shown to reach {least}",
                    self.agreement.text(Unit::Percent)
                ),
                format!(
                    "  bias         {}, which must be shown to be within {most}",
                    self.bias.text(Unit::Points)
                ),
                format!(
                    "  kappa        {}",
                    self.kappa.map_or("undefined".into(), |kappa| format!("{kappa:.2}"))
                ),
                format!(
                    "  sensitivity  {} of what people passed",
                    self.sensitivity.text(Unit::Percent)
                ),
                format!(
                    "  specificity  {} of what people failed",
                    self.specificity.text(Unit::Percent)
                ),
            ]);
        }
        if *status == "refused" {
            lines.push(
                "Improve the judge or, if only the intervals fall short, label more answers."
                    .into(),
            );
        }
        lines.join("\n") + "\n"
    }
}
