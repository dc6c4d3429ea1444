//! The results of a run and of any baseline, and the metrics that are computed from them.

use std::collections::HashMap;

use super::measure::{CaseValue, Measure};
use super::metric::MetricBuilder;
use super::{DifferenceMethod, Evidence, Metric, Policy, Rule, Validation};
use crate::evidence::{GLOBAL, Observations, Run, RunStatus};
use crate::stats::{JudgeErrors, benjamini_yekutieli};

/// The false discovery rate for marking slices as standing out.
const FALSE_MARKS: f64 = 0.1;

/// The results that rules are decided on: those of a run, and of its baseline if it has one.
pub struct RunResults {
    pub run: Run,
    pub observations: Observations,
    pub measures: Vec<Measure>,
    pub baseline: Option<Baseline>,
    /// Whether rules about the run alone are decided too.
    pub decides_run: bool,
    /// What people's labels show about each judge, by the name of its criterion.
    pub validations: HashMap<String, Validation>,
}

/// The results of the run that a candidate is compared with.
pub struct Baseline {
    pub run: Run,
    pub observations: Observations,
    /// The baseline's measure for each of the candidate's, in the same order.
    pub measures: Vec<Measure>,
    /// For each of the candidate's cases, its position in the baseline.
    pub positions: Vec<u32>,
}

/// A run's metrics and their differences from the baseline, slices included. A list is empty if
/// rules of its kind are not being decided.
#[derive(Default)]
pub struct MetricSet {
    pub metrics: Vec<Metric>,
    pub differences: Vec<Metric>,
}

impl MetricSet {
    pub fn of_rule(&self, rule: &Rule) -> &Metric {
        let kind = if rule.requirement.is_comparison() { &self.differences } else { &self.metrics };
        let found =
            kind.iter().find(|metric| metric.metric == rule.metric && metric.scope == rule.scope);
        found.expect("there are figures for each rule that applies")
    }
}

impl RunResults {
    /// The rules of `policy` that apply to these results.
    pub fn rules<'a>(&self, policy: &'a Policy) -> Vec<&'a Rule> {
        let applies = |rule: &&Rule| {
            if rule.requirement.is_comparison() {
                self.baseline.is_some()
            } else {
                self.decides_run
            }
        };
        policy.rules.iter().filter(applies).collect()
    }

    /// The index of the rule's measure. The policy must have been checked to name known metrics.
    pub fn measure_of(&self, rule: &Rule) -> usize {
        self.measures
            .iter()
            .position(|measure| measure.name == rule.metric)
            .expect("a rule's metric exists")
    }

    pub fn is_complete(&self) -> bool {
        self.run.status.is_complete()
            && self.baseline.as_ref().is_none_or(|baseline| baseline.run.status.is_complete())
    }

    pub fn has_stopped_early(&self) -> bool {
        let mut runs =
            [&self.run].into_iter().chain(self.baseline.iter().map(|baseline| &baseline.run));
        runs.any(|run| run.status == RunStatus::DecidedEarly)
    }

    /// Whether the candidate ran only a part of its dataset. A baseline has the same cases, however they were chosen.
    pub fn is_subset(&self) -> bool {
        self.run.manifest.is_subset
    }

    /// The candidate's and the baseline's values for a case, or `None` if there is no baseline.
    pub fn pair(&self, measure: usize, case: usize) -> Option<[CaseValue; 2]> {
        let Baseline { observations, measures, positions, .. } = self.baseline.as_ref()?;
        let theirs = measures[measure].read(observations, positions[case] as usize);
        Some([self.measures[measure].read(&self.observations, case), theirs])
    }

    /// A case's value or, if `is_difference`, the candidate's value minus the baseline's.
    pub fn reading(&self, measure: usize, case: usize, is_difference: bool) -> CaseValue {
        let Some([ours, theirs]) = self.pair(measure, case).filter(|_| is_difference) else {
            return self.measures[measure].read(&self.observations, case);
        };
        match (ours, theirs, ours.span().zip(theirs.span())) {
            (CaseValue::Observed(ours), CaseValue::Observed(theirs), _) => {
                CaseValue::Observed(ours - theirs)
            }
            (_, _, Some((ours, theirs))) => CaseValue::Missing(ours.minus(theirs)),
            (CaseValue::Excluded(_), _, _) => ours,
            _ => CaseValue::Excluded(Observations::EXCLUDED_IN_BASELINE),
        }
    }

    /// Computes the metrics, at the policy's confidence level or, without a policy, at the run's.
    pub fn figures(&self, policy: Option<&Policy>) -> MetricSet {
        let confidence = policy.map_or(self.run.manifest.confidence_level, Policy::confidence);
        let level = policy.map_or(confidence, |policy| policy.confidence_level);
        let judges: Vec<_> =
            self.measures.iter().map(|measure| self.errors_of(measure, level)).collect();
        let mut figures = MetricSet::default();
        let scopes = |is_comparison: bool| {
            let rules = policy.iter().flat_map(|policy| &policy.rules);
            Vec::from_iter(
                rules
                    .filter(|rule| rule.requirement.is_comparison() == is_comparison)
                    .map(|rule| &*rule.scope),
            )
        };
        if self.decides_run {
            figures.metrics = self.all_metrics(None, confidence, &judges, &scopes(false));
            mark_slices(&mut figures.metrics);
        }
        if self.baseline.is_some() {
            let method = policy.map(|policy| policy.difference_method).unwrap_or_default();
            figures.differences =
                self.all_metrics(Some(method), confidence, &judges, &scopes(true));
        }
        figures
    }

    /// The errors to correct `measure` for, if it is the pass rate of one judge that is shown to
    /// tell good answers from bad.
    fn errors_of(&self, measure: &Measure, confidence: f64) -> Option<JudgeErrors> {
        let errors = self.validations.get(&measure.sole_criterion()?.name)?.errors;
        errors.tells_apart(confidence).then_some(errors)
    }

    /// Computes the metrics of the whole run, and then of each slice. A scope in `scopes` that has
    /// no case gets empty metrics.
    fn all_metrics(
        &self,
        difference: Option<DifferenceMethod>,
        confidence: f64,
        judges: &[Option<JudgeErrors>],
        scopes: &[&str],
    ) -> Vec<Metric> {
        let Self { observations, run, .. } = self;
        let mut slices: std::collections::BTreeMap<&str, &[u32]> = scopes
            .iter()
            .filter(|scope| **scope != GLOBAL)
            .map(|scope| (*scope, &[][..]))
            .collect();
        slices.extend(
            observations
                .layout
                .slices
                .iter()
                .map(|(scope, cases)| (scope.as_str(), cases.as_slice())),
        );
        let their_replicates = self
            .baseline
            .as_ref()
            .filter(|_| difference.is_some())
            .map(|baseline| baseline.observations.replicates);
        let replicates = observations.replicates.max(their_replicates.unwrap_or(1));

        let metric =
            |index: usize, scope: &str, cases: &mut dyn Iterator<Item = usize>, support| {
                let measure = &self.measures[index];
                let (averages, is_time_ordered) =
                    (measure.averages(replicates), run.manifest.suite.is_time_ordered);
                let builder = MetricBuilder {
                    measure,
                    observations,
                    difference,
                    averages,
                    is_time_ordered,
                    confidence,
                    judge_errors: judges[index],
                };
                builder.metric(
                    scope,
                    cases.map(|case| (case, self.reading(index, case, difference.is_some()))),
                    support,
                )
            };
        let measures = || 0..self.measures.len();
        let mut metrics: Vec<Metric> = measures()
            .map(|index| metric(index, GLOBAL, &mut (0..observations.cases), 0))
            .collect();
        let support = run.manifest.analysis.min_slice_support;
        for (scope, cases) in slices {
            metrics.extend(measures().map(|index| {
                metric(index, scope, &mut cases.iter().map(|&case| case as usize), support)
            }));
        }
        metrics
    }
}

fn mark_slices(metrics: &mut [Metric]) {
    let (whole, slices) =
        metrics.split_at_mut(metrics.partition_point(|metric| metric.scope == GLOBAL));
    let p_value = |slice: &Metric| {
        let overall = whole.iter().find(|metric| metric.metric == slice.metric)?.estimate?;
        match &slice.evidence {
            Evidence::Cases(sample) | Evidence::Groups(sample, _) if slice.interval.is_some() => {
                Some(sample.p_value(overall))
            }
            _ => None,
        }
    };
    let (tested, p_values): (Vec<&mut Metric>, Vec<f64>) = slices
        .iter_mut()
        .filter_map(|slice| p_value(slice).map(|p_value| (slice, p_value)))
        .unzip();
    for (slice, is_marked) in tested.into_iter().zip(benjamini_yekutieli(&p_values, FALSE_MARKS)) {
        slice.stands_out = is_marked;
    }
}
