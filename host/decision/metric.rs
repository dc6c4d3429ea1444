//! Computing a metric's estimate and interval from the values of its cases.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::measure::{CaseValue, Measure, Shape};
use super::{Corrected, DifferenceMethod, Evidence, Unit};
use crate::evidence::{GLOBAL, Observations};
use crate::stats::{Interval, JudgeErrors, Pairs, Ranked, SampleBuilder, Span};

/// A metric's estimate, interval and case counts, for one run or for the difference of two.
#[derive(Debug, Serialize)]
pub struct Metric {
    pub metric: String,
    pub scope: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub estimate: Option<f64>,
    /// The confidence interval. It is `None` for a slice that is too small, even though `evidence`
    /// could give one.
    pub interval: Option<Interval>,
    /// For a validated judge's pass rate: the figures after allowing for the judge's errors.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub corrected: Option<Corrected>,
    pub confidence_level: f64,
    pub n_total: u64,
    pub n_eligible: u64,
    pub n_observed: u64,
    pub n_missing: u64,
    /// For a rate: the cases that are known to have failed, in any replicate.
    pub observed_failures: u64,
    pub exclusions: Vec<Exclusion>,
    pub method: Option<&'static str>,
    pub n_clusters: Option<u64>,
    #[serde(flatten)]
    pub signs: Option<Signs>,
    /// For a slice: whether it differs from the whole run by more than chance explains.
    pub stands_out: bool,
    pub display: MetricDisplay,
    /// For a rate: the cases that are not known to have failed, and may have.
    #[serde(skip)]
    pub possible_failures: u64,
    #[serde(skip)]
    pub unit: Unit,
    #[serde(skip)]
    pub evidence: Evidence,
}

/// Counts of the positive, negative and zero differences.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Signs {
    pub candidate_only: u64,
    pub baseline_only: u64,
    pub concordant: u64,
}

/// The number of cases that were excluded for one reason.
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

/// Builds the [`Metric`]s of one measure.
pub(super) struct MetricBuilder<'a> {
    pub measure: &'a Measure,
    pub observations: &'a Observations,
    /// The method for differences, if the values are differences from a baseline.
    pub difference: Option<DifferenceMethod>,
    /// Whether a case's value can be a fraction of a pass.
    pub averages: bool,
    pub is_time_ordered: bool,
    pub confidence: f64,
    /// The errors to correct for, if the values are a validated judge's verdicts.
    pub judge_errors: Option<JudgeErrors>,
}

#[derive(Default)]
struct CaseValues {
    observed: Vec<f64>,
    missing: Vec<Span>,
    /// The sum and the size of each group.
    groups: HashMap<u32, (Span, u64)>,
    /// The number of excluded cases, by the index of the reason.
    exclusions: BTreeMap<u32, u64>,
}

impl Metric {
    /// The corrected estimate and interval as text, if the metric has them and shows an interval.
    pub fn corrected_display(&self) -> Option<[String; 2]> {
        let Corrected { estimate, interval, .. } =
            self.corrected.filter(|_| self.interval.is_some())?;
        Some([
            estimate.map(|it| self.unit.estimate(it)).unwrap_or_default(),
            self.unit.interval(interval),
        ])
    }
}

impl CaseValues {
    /// The mean, with the missing cases at their least and at their greatest.
    fn mean(&self) -> Span {
        let (known, cases) =
            (self.observed.iter().sum::<f64>(), self.observed.len() + self.missing.len());
        let with = |end: fn(&Span) -> f64| {
            (known + self.missing.iter().map(end).sum::<f64>()) / cases as f64
        };
        Span { least: with(|span| span.least), most: with(|span| span.most) }
    }
}

impl MetricBuilder<'_> {
    /// Computes the metric over `cases`, each a position and a value. With fewer than `support`
    /// eligible cases there is no interval.
    pub fn metric(
        &self,
        scope: &str,
        cases: impl Iterator<Item = (usize, CaseValue)>,
        support: u64,
    ) -> Metric {
        let gathered = self.gather(cases);
        let CaseValues { observed, missing, exclusions, .. } = &gathered;
        let (n_observed, n_missing) = (observed.len() as u64, missing.len() as u64);
        let excluded: u64 = exclusions.values().sum();
        let count =
            |holds: fn(f64) -> bool| observed.iter().filter(|value| holds(**value)).count() as u64;
        let signs = self.difference.map(|_| Signs {
            candidate_only: count(|value| value > 0.0),
            baseline_only: count(|value| value < 0.0),
            concordant: count(|value| value == 0.0),
        });
        let is_rate = self.measure.shape == Shape::Rate && signs.is_none();
        let partly_failed = missing.iter().filter(|span| span.most < 1.0).count() as u64;
        let failures = if is_rate { count(|value| value < 1.0) + partly_failed } else { 0 };

        let (estimate, evidence) = self.evidence(&gathered, signs);
        let interval = (n_observed + n_missing >= support)
            .then(|| evidence.interval(self.confidence))
            .flatten();
        let corrected = self.judge_errors.and_then(|errors| {
            // A rule may accept a slice that is too small to be shown with an interval.
            let interval = interval.or_else(|| evidence.interval(self.confidence))?;
            Some(Corrected::new(
                errors,
                (estimate, interval),
                gathered.mean(),
                signs.is_some(),
                self.confidence,
            ))
        });
        let unit = self.measure.shape.unit(signs.is_some());
        let what = match (self.measure.shape, signs) {
            (Shape::Quantile(_, quantile), Some(_)) => {
                format!("{} of the differences of {n_observed} paired", percentile(quantile))
            }
            (Shape::Quantile(_, quantile), None) => {
                format!("{} of {n_observed} observed", percentile(quantile))
            }
            (_, Some(_)) => format!("{n_observed} paired"),
            (Shape::Rate, None) if !self.averages => {
                format!("{} / {n_observed} observed", n_observed - failures)
            }
            _ => format!("mean of {n_observed} observed"),
        };
        let mut exclusions: Vec<Exclusion> = (exclusions.iter())
            .map(|(reason, count)| Exclusion {
                reason: self.observations.reason(*reason).into(),
                count: *count,
            })
            .collect();
        exclusions.sort_by(|left, right| left.reason.cmp(&right.reason));
        Metric {
            metric: self.measure.name.clone(),
            scope: scope.into(),
            kind: match self.measure.shape {
                Shape::Rate => "BINARY_RATE",
                Shape::Mean(_) => "MEAN",
                Shape::Quantile(..) => "QUANTILE",
            },
            confidence_level: self.confidence,
            n_total: n_observed + n_missing + excluded,
            n_eligible: n_observed + n_missing,
            observed_failures: failures,
            possible_failures: if is_rate { n_missing - partly_failed } else { 0 },
            method: self.method(&evidence),
            n_clusters: if let Evidence::Groups(_, groups) = evidence {
                Some(groups)
            } else {
                None
            },
            stands_out: false,
            display: MetricDisplay {
                estimate: estimate.map(|estimate| unit.estimate(estimate)),
                interval: interval.map(|interval| unit.interval(interval)),
                denominator: format!("{what} · {n_missing} missing · {excluded} excluded"),
            },
            estimate,
            interval,
            corrected,
            n_observed,
            n_missing,
            exclusions,
            signs,
            unit,
            evidence,
        }
    }

    fn gather(&self, cases: impl Iterator<Item = (usize, CaseValue)>) -> CaseValues {
        let mut gathered = CaseValues::default();
        for (case, reading) in cases {
            match reading {
                CaseValue::Excluded(reason) => *gathered.exclusions.entry(reason).or_default() += 1,
                CaseValue::Observed(value) => gathered.observed.push(value),
                CaseValue::Missing(span) => gathered.missing.push(span),
            }
            if let (Some(group), Some(span)) =
                (self.observations.layout.groups.get(case), reading.span())
            {
                let (sum, size) = gathered.groups.entry(*group).or_insert((Span::at(0.0), 0));
                (sum.least, sum.most, *size) =
                    (sum.least + span.least, sum.most + span.most, *size + 1);
            }
        }
        // Sort, so that the order of the cases changes no sum.
        gathered.observed.sort_unstable_by(f64::total_cmp);
        gathered
    }

    /// Returns the estimate, which is over observed cases only, and the evidence for the interval.
    fn evidence(&self, gathered: &CaseValues, signs: Option<Signs>) -> (Option<f64>, Evidence) {
        let CaseValues { observed, missing, groups, .. } = gathered;
        let (shape, is_grouped) = (self.measure.shape, !self.observations.layout.groups.is_empty());
        if let Shape::Quantile(_, quantile) = shape {
            let ranked = Ranked::new(observed.clone(), missing.len() as u64, quantile);
            let is_dependent = is_grouped || self.is_time_ordered;
            return (
                ranked.estimate(),
                if is_dependent { Evidence::Dependent } else { Evidence::Quantile(ranked) },
            );
        }
        let estimate =
            (!observed.is_empty()).then(|| observed.iter().sum::<f64>() / observed.len() as f64);
        let range = if signs.is_some() { shape.range_of_differences() } else { shape.range() };
        let of_cases = |unknown: &dyn Fn(Span) -> Span| {
            let mut sample = SampleBuilder::default();
            observed
                .chunk_by(|left, right| left == right)
                .for_each(|equal| sample.add(Span::at(equal[0]), 1, equal.len() as u64));
            missing.iter().for_each(|span| sample.add(unknown(*span), 1, 1));
            sample.build(range)
        };
        let evidence = match (self.difference, signs) {
            _ if self.is_time_ordered => Evidence::Dependent,
            _ if is_grouped => {
                let mut sample = SampleBuilder::default();
                groups.values().for_each(|&(sum, size)| sample.add(sum, size, 1));
                Evidence::Groups(sample.build(range), groups.len() as u64)
            }
            (Some(DifferenceMethod::Betting), _) => {
                Evidence::Betting(of_cases(&|_| Span::over(range)))
            }
            (Some(DifferenceMethod::Conditional), Some(signs))
                if shape == Shape::Rate && !self.averages =>
            {
                let pairs = Pairs {
                    gained: signs.candidate_only,
                    lost: signs.baseline_only,
                    agreed: signs.concordant,
                };
                Evidence::Conditional { pairs, missing: missing.len() as u64 }
            }
            _ => Evidence::Cases(of_cases(&|span| span)),
        };
        (estimate, evidence)
    }

    fn method(&self, evidence: &Evidence) -> Option<&'static str> {
        Some(match (evidence, self.difference) {
            (Evidence::Cases(_), None) if self.measure.shape == Shape::Rate && !self.averages => {
                "clopper_pearson_missing_bounded@1"
            }
            (Evidence::Cases(_), _) => "gaffke@1",
            (Evidence::Groups(..), _) => "gaffke_over_groups@1",
            (Evidence::Betting(_), _) => "bounded_paired_difference@1",
            (Evidence::Conditional { .. }, _) => "conditional_exact_paired_difference@1",
            (Evidence::Quantile(_), None) => "order_statistic_quantile@1",
            (Evidence::Quantile(_), Some(_)) => "order_statistic_paired_difference@1",
            (Evidence::Dependent, _) => return None,
        })
    }
}

fn percentile(quantile: f64) -> String {
    format!("p{}", (quantile * 1e10).round() / 1e8)
}

/// What a list of runs, or a history, shows of one metric.
#[derive(Clone, Serialize, Deserialize)]
pub struct Figure {
    pub metric: String,
    pub estimate: Option<f64>,
    pub interval: Option<Interval>,
    pub n_missing: u64,
    /// The counts of its cases, in words.
    pub denominator: String,
}

impl Figure {
    /// The figures of the whole run among `metrics`.
    pub fn all(metrics: &[Metric]) -> Vec<Self> {
        let figure = |it: &Metric| Self {
            metric: it.metric.clone(),
            estimate: it.estimate,
            interval: it.interval,
            n_missing: it.n_missing,
            denominator: it.display.denominator.clone(),
        };
        metrics.iter().filter(|metric| metric.scope == GLOBAL).map(figure).collect()
    }
}
