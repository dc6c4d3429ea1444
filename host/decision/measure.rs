//! Computing the value of each case for a metric.

use super::Unit;
use crate::evidence::{
    Analysis, Criterion, MetricKind, Observations, OnError, Outcome, Source, Suite,
};
use crate::stats::Span;

/// The definition of a metric: a criterion, or an entry of `metrics`.
#[derive(Clone, PartialEq)]
pub struct Measure {
    pub name: String,
    pub shape: Shape,
    /// The criteria that it is computed from, with their indexes in the run.
    pub criteria: Vec<(usize, Criterion)>,
    /// What a case without an answer counts as, where a criterion does not say `fail`.
    on_execution_error: OnError,
    over_replicates: Combination,
}

/// The kind of a metric: a pass rate, a mean of scores in a range, or a quantile.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Rate,
    Mean([f64; 2]),
    Quantile(Source, f64),
}

#[derive(Clone, Copy, PartialEq)]
enum Combination {
    Average,
    /// The chance that `k` replicates, drawn from those that were run, all pass. `None` draws them all.
    Every(Option<u32>),
    /// The chance that at least one of them passes.
    Any(Option<u32>),
}

/// The chance that `k` draws without replacement from `among` items all hit some `hits` of them.
fn chance_of_all(hits: f64, among: usize, k: Option<u32>) -> f64 {
    let draws = k.map_or(among, |k| k as usize);
    (0..draws).map(|drawn| (hits - drawn as f64).max(0.0) / (among - drawn) as f64).product()
}

/// The value of one case for a metric.
#[derive(Clone, Copy)]
pub enum CaseValue {
    /// The metric does not apply to the case. Holds the index of the reason.
    Excluded(u32),
    Observed(f64),
    /// The value is unknown, but lies within this span.
    Missing(Span),
}

impl CaseValue {
    pub fn span(self) -> Option<Span> {
        match self {
            Self::Excluded(_) => None,
            Self::Observed(value) => Some(Span::at(value)),
            Self::Missing(span) => Some(span),
        }
    }
}

impl Shape {
    pub fn range(self) -> [f64; 2] {
        match self {
            Self::Rate => [0.0, 1.0],
            Self::Mean(range) => range,
            Self::Quantile(..) => [0.0, f64::INFINITY],
        }
    }

    /// The range of one run's value minus another's.
    pub fn range_of_differences(self) -> [f64; 2] {
        let [lowest, highest] = self.range();
        [lowest - highest, highest - lowest]
    }

    pub fn unit(self, is_difference: bool) -> Unit {
        match self {
            Self::Rate if is_difference => Unit::Points,
            Self::Rate => Unit::Percent,
            Self::Mean(_) => Unit::Number(""),
            Self::Quantile(Source::LatencyMs, _) => Unit::Number(" ms"),
            Self::Quantile(Source::CostUsd, _) => Unit::Number(" USD"),
            Self::Quantile(Source::AgentSteps, _) => Unit::Number(" steps"),
            Self::Quantile(Source::AgentToolCalls, _) => Unit::Number(" calls"),
            Self::Quantile(..) => Unit::Number(" tokens"),
        }
    }
}

impl Measure {
    /// Builds a measure for each criterion, and then for each entry of `metrics`.
    pub fn all(criteria: &[Criterion], analysis: &Analysis) -> Vec<Self> {
        let measure = |name: &str, shape, names: &[String]| Self {
            name: name.into(),
            shape,
            criteria: criteria
                .iter()
                .cloned()
                .enumerate()
                .filter(|(_, known)| names.contains(&known.name))
                .collect(),
            on_execution_error: OnError::Missing,
            over_replicates: Combination::Average,
        };
        let of_one = |name: &str, shape, criterion: &String| {
            measure(name, shape, std::slice::from_ref(criterion))
        };
        let own = criteria.iter().map(|Criterion { name, score_range, .. }| {
            of_one(name, score_range.map_or(Shape::Rate, Shape::Mean), name)
        });
        let mut all = Vec::from_iter(own);
        for spec in &analysis.metrics {
            let repeated = |name: &String, over_replicates| {
                let once = all.iter().find(|earlier| earlier.name == *name).cloned();
                Self {
                    name: spec.id.clone(),
                    over_replicates,
                    ..once.unwrap_or_else(|| of_one(name, Shape::Rate, name))
                }
            };
            all.push(match &spec.kind {
                MetricKind::Quantile { source, quantile } => {
                    measure(&spec.id, Shape::Quantile(*source, *quantile), &[])
                }
                MetricKind::EveryCriterion { criteria, on_execution_error } => Self {
                    on_execution_error: *on_execution_error,
                    ..measure(&spec.id, Shape::Rate, criteria)
                },
                MetricKind::EveryReplicate { criterion, k } => {
                    repeated(criterion, Combination::Every(*k))
                }
                MetricKind::AnyReplicate { criterion, k } => {
                    repeated(criterion, Combination::Any(*k))
                }
            });
        }
        all
    }

    /// Whether a case's value is an average of replicates, and so can lie between a pass and a
    /// failure.
    pub fn averages(&self, replicates: usize) -> bool {
        replicates > 1
            && !matches!(self.over_replicates, Combination::Every(None) | Combination::Any(None))
    }

    /// Whether the suite's cases depend on each other in a way that no interval for this allows for.
    pub fn has_no_interval(&self, suite: &Suite) -> bool {
        suite.is_time_ordered || (suite.is_grouped && matches!(self.shape, Shape::Quantile(..)))
    }

    /// Whether a case without an answer counts as 0, which is the best value if lower is better.
    pub fn counts_errors(&self) -> bool {
        let of_criteria = self.criteria.iter().map(|(_, criterion)| criterion.on_execution_error);
        of_criteria.chain([self.on_execution_error]).any(|it| it == OnError::Fail)
    }

    /// The criterion, if this is just the pass rate of one.
    pub fn sole_criterion(&self) -> Option<&Criterion> {
        match (&self.criteria[..], self.shape, self.over_replicates) {
            ([(_, criterion)], Shape::Rate, Combination::Average) => Some(criterion),
            _ => None,
        }
    }

    /// Whether this measures the same thing as `other`, from another run. `has_same_replicates`
    /// says whether the two runs have the same number of replicates.
    pub fn matches(&self, other: &Self, has_same_replicates: bool) -> bool {
        let rests_on =
            |criterion: &Criterion| other.criteria.iter().any(|(_, theirs)| theirs == criterion);
        (self.shape, self.on_execution_error, self.over_replicates, self.criteria.len())
            == (other.shape, other.on_execution_error, other.over_replicates, other.criteria.len())
            && self.criteria.iter().all(|(_, criterion)| rests_on(criterion))
            && (has_same_replicates || self.over_replicates == Combination::Average)
    }

    /// The value of one case, with its replicates combined.
    pub fn read(&self, observations: &Observations, case: usize) -> CaseValue {
        let range @ [lowest, highest] = self.shape.range();
        if let Shape::Quantile(source, _) = self.shape {
            return observations
                .cost(case, source)
                .map_or(CaseValue::Missing(Span::over(range)), CaseValue::Observed);
        }
        let first = self.of_replicate(observations, case, 0);
        if observations.replicates == 1 {
            return first;
        }
        let later = (1..observations.replicates)
            .map(|replicate| self.of_replicate(observations, case, replicate));
        let readings: Vec<CaseValue> = [first].into_iter().chain(later).collect();
        if readings.iter().all(|reading| reading.span().is_none()) {
            return first;
        }
        // An unknown replicate makes only its own share of the case unknown.
        let combine = |end: fn(Span) -> f64| {
            let sum: f64 = readings
                .iter()
                .map(|reading| end(reading.span().unwrap_or(Span::over(range))))
                .sum();
            let count = readings.len();
            match self.over_replicates {
                Combination::Average => (sum / count as f64).clamp(lowest, highest),
                Combination::Every(k) => chance_of_all(sum, count, k),
                Combination::Any(k) => 1.0 - chance_of_all(count as f64 - sum, count, k),
            }
        };
        match (combine(|span| span.least), combine(|span| span.most)) {
            (least, most) if least == most => CaseValue::Observed(least),
            (least, most) => CaseValue::Missing(Span { least, most }),
        }
    }

    /// The value of one replicate. With several criteria, any failure makes it a failure, and a
    /// criterion that excludes the case is ignored.
    pub fn of_replicate(
        &self,
        observations: &Observations,
        case: usize,
        replicate: usize,
    ) -> CaseValue {
        let mut combined = None;
        for (index, criterion) in &self.criteria {
            let fails =
                [criterion.on_execution_error, self.on_execution_error].contains(&OnError::Fail);
            let reading = match observations.outcome(case, replicate, *index) {
                Outcome::Excluded(reason) => CaseValue::Excluded(reason),
                Outcome::Value(value) => CaseValue::Observed(value),
                Outcome::NoAnswer if fails => CaseValue::Observed(0.0),
                Outcome::NoAnswer | Outcome::Missing => {
                    CaseValue::Missing(Span::over(self.shape.range()))
                }
            };
            combined = Some(match (combined, reading) {
                (Some(earlier), CaseValue::Excluded(_))
                | (Some(earlier @ CaseValue::Observed(0.0)), _) => earlier,
                (Some(earlier @ CaseValue::Missing(_)), CaseValue::Observed(1.0)) => earlier,
                _ => reading,
            });
        }
        combined.expect("a rate or a mean rests on a criterion")
    }
}
