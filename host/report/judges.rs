//! Formats a judge's validation status, and its agreement with people's labels.

use serde::Serialize;

use crate::decision::{Disagreement, JudgeThresholds, Unit, Validation, ValidationStatus};
use crate::evidence::{Criterion, Digest, count_of, printable, shortened};
use crate::stats::{Agreement, Counts, Interval};

const DISAGREEMENTS_SHOWN: usize = 40;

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
    /// Whether it is shown to pass good answers more often than bad ones.
    tells_apart: bool,
    /// How many labelled answers this version has not been run on.
    unasked: u64,
    disagreements: &'a [Disagreement],
    #[serde(skip)]
    thresholds: JudgeThresholds,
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
        validation: &'a Validation,
        thresholds: JudgeThresholds,
        confidence: f64,
    ) -> Self {
        let counts = validation.errors.agreement();
        let rate = |counts: Counts| Figure {
            estimate: counts.estimate(),
            interval: counts.interval(confidence),
        };
        Self {
            criterion: &criterion.name,
            version: criterion.digest,
            status: match validation.status(thresholds, confidence) {
                ValidationStatus::Validated => "validated",
                ValidationStatus::Refused => "refused",
                ValidationStatus::Retired => "retired",
                ValidationStatus::Unvalidated if criterion.needs_validation => "unvalidated",
                ValidationStatus::Unvalidated => "deterministic",
            },
            tells_apart: validation.errors.tells_apart(confidence),
            unasked: validation.unasked,
            disagreements: &validation.disagreements,
            thresholds,
            labels: counts.agreed().observed(),
            agreement: rate(counts.agreed()),
            kappa: counts.kappa(),
            bias: Figure { estimate: counts.bias(), interval: counts.bias_interval(confidence) },
            sensitivity: rate(counts.sensitivity()),
            specificity: rate(counts.specificity()),
            counts,
        }
    }

    pub fn text(&self) -> String {
        let Self { status, labels, .. } = self;
        let version = &self.version.to_string()[.."sha256:".len() + 12];
        let mut lines = vec![format!(
            "{}: {status}, version {version}, {}",
            printable(self.criterion),
            count_of(*labels, "label")
        )];
        if self.unasked > 0 {
            lines.push(format!(
                "  It has not been run on {} of them. `oloproof evaluators validate` or the next run does that.",
                self.unasked
            ));
        }
        if *labels > self.unasked {
            lines.extend(self.figures());
            lines.extend(self.disagreement_lines());
        }
        lines.extend((*status == "refused").then(|| self.why_refused()));
        lines.join("\n") + "\n"
    }

    fn figures(&self) -> [String; 5] {
        let must = |words: &str, limit: Option<f64>, unit: Unit| {
            limit.map_or(String::new(), |it| {
                format!(", which must be shown to {words} {}", unit.threshold(it))
            })
        };
        let (least, most) = (
            must("reach", self.thresholds.least_agreement, Unit::Percent),
            must("be within", self.thresholds.most_bias, Unit::Points),
        );
        let (good, bad) = (self.counts.sensitivity(), self.counts.specificity());
        let kappa = self.kappa.map_or("undefined".into(), |kappa| format!("{kappa:.2}"));
        [
            format!(
                "  sensitivity  {}: it passed {} of the {} that people passed",
                self.sensitivity.text(Unit::Percent),
                good.passed,
                good.observed()
            ),
            format!(
                "  specificity  {}: it caught {} of the {} that people failed",
                self.specificity.text(Unit::Percent),
                bad.passed,
                bad.observed()
            ),
            format!("  agreement    {}{least}", self.agreement.text(Unit::Percent)),
            format!("  bias         {}{most}", self.bias.text(Unit::Points)),
            format!("  kappa        {kappa}"),
        ]
    }

    fn disagreement_lines(&self) -> Vec<String> {
        let line =
            |Disagreement { id, judge_passed, detail, passed_by, failed_by }: &Disagreement| {
                let people = [("passed", passed_by), ("failed", failed_by)]
                    .into_iter()
                    .filter(|(_, who)| !who.is_empty());
                let people: Vec<String> =
                    people.map(|(verb, who)| format!("{} {verb} it", who.join(", "))).collect();
                let judge = match judge_passed {
                    Some(true) => "passed it",
                    Some(false) => "failed it",
                    None => "gave no verdict",
                };
                let why = detail.as_deref().map(|detail| format!(": {}", shortened(detail, 160)));
                format!(
                    "  {}: {}; the judge {judge}{}",
                    shortened(id, 60),
                    people.join("; "),
                    why.unwrap_or_default()
                )
            };
        let hidden = self.disagreements.len().saturating_sub(DISAGREEMENTS_SHOWN);
        let heading = (!self.disagreements.is_empty()).then(|| "Disagreements".into());
        let shown =
            self.disagreements.iter().take(DISAGREEMENTS_SHOWN).map(|it| printable(&line(it)));
        let rest = (hidden > 0).then(|| format!("  And {hidden} more; --json lists all."));
        heading.into_iter().chain(shown).chain(rest).collect()
    }

    fn why_refused(&self) -> String {
        let (good, bad) =
            (self.counts.sensitivity().observed(), self.counts.specificity().observed());
        let fix = match good.min(bad) {
            _ if self.tells_apart => {
                return "It falls short of the policy's thresholds. Improve the judge or, if only the intervals fall short, label more answers.".into();
            }
            0..10 if bad <= good => "Label more bad answers, such as those of a weaker system.",
            0..10 => "Label more good answers.",
            _ => "Improve the judge, or label more answers.",
        };
        format!("It is not shown to tell good answers from bad. {fix}")
    }
}
