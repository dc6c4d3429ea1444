//! What keeps a rule from being tested at all.

use super::{Metric, Policy, Requirement, Rule, RunResults, State, ValidationStatus};
use crate::evidence::artifacts::UNRECORDED_CONSTRAINTS;

/// A reason why a rule cannot be tested. They are reported in this order, and the first sets the
/// rule's state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    NeedsReview,
    DependentCases,
    Retired,
    NoObservations,
    TooManyMissing,
    NotValidated,
    BelowThreshold,
    NoInterval,
    TooFewGroups,
    TooSmallSlice,
    /// Applies only to a rule that would otherwise pass.
    UnrecordedConstraints,
}

impl Obstacle {
    pub fn code(self) -> &'static str {
        match self {
            Self::NeedsReview => "policy_requires_review",
            Self::DependentCases => "unsupported_dependence_structure",
            Self::Retired => "evaluator_retired",
            Self::NoObservations => "no_observations",
            Self::TooManyMissing => "missingness_exceeds_policy",
            Self::NotValidated => "evaluator_not_validated",
            Self::BelowThreshold => "evaluator_below_policy_bar",
            Self::NoInterval => "interval_unavailable",
            Self::TooFewGroups => "insufficient_clusters",
            Self::TooSmallSlice => "insufficient_support",
            Self::UnrecordedConstraints => "constraints_not_recorded",
        }
    }

    pub fn state(self) -> State {
        match self {
            Self::NeedsReview | Self::DependentCases | Self::Retired => State::ManualReview,
            _ => State::InsufficientEvidence,
        }
    }

    /// Whether this blocks a release whatever `block_on` says, as missing evidence does.
    pub fn always_blocks(self) -> bool {
        matches!(self, Self::NoObservations | Self::TooManyMissing | Self::UnrecordedConstraints)
    }

    pub fn advice(self, metric: &Metric) -> &'static str {
        match self {
            Self::NeedsReview => "the policy leaves this rule to a person",
            Self::DependentCases => {
                "no interval holds for cases in `time_order`, or for a quantile of grouped cases; have a person decide it"
            }
            Self::Retired => "its judge has been retired; change the judge, or validate it again",
            _ if metric.n_total == 0 => "no case is in this slice; check the rule's `scope`",
            Self::NoObservations | Self::NoInterval if metric.n_eligible == 0 => {
                "its criterion applies to no case; check `field` against the cases' `expected`"
            }
            Self::NoObservations | Self::NoInterval if metric.kind == "QUANTILE" => {
                "no case reported this quantity; have the system record its usage or steps, and give `pricing` for a cost"
            }
            Self::NoObservations | Self::TooManyMissing | Self::NoInterval => {
                "too many cases are missing; fix what stopped them and run again"
            }
            Self::NotValidated if metric.kind == "MEAN" => {
                "labels cannot check a model's scores; have the judge pass or fail each answer or, to trust it \
     unchecked, write `require_validated_evaluators: false` in the policy"
            }
            Self::NotValidated => {
                "its judge is a model that has not been checked against people; start with `oloproof labels export` \
                 or, if there are labels, run `oloproof evaluators validate`; to trust it unchecked, write \
                 `require_validated_evaluators: false` in the policy"
            }
            Self::BelowThreshold => {
                "the labels do not show that its judge is good enough; `oloproof evaluators list` says why"
            }
            Self::UnrecordedConstraints => {
                "some trajectories do not record the constraints to be checked; record them in every case"
            }
            Self::TooFewGroups => {
                "the suite has fewer groups than `min_clusters`; add cases from new groups"
            }
            Self::TooSmallSlice => {
                "the slice has fewer cases than its `min_support`; add cases to it"
            }
        }
    }
}

/// The obstacles to `rule` that no further case can remove.
pub fn permanent(rule: &Rule, results: &RunResults, policy: &Policy) -> Vec<Obstacle> {
    let (measure, suite) =
        (&results.measures[results.measure_of(rule)], &results.run.manifest.suite);
    let is_dependent = measure.has_no_interval(suite);
    let mut found = those_true([
        (rule.requires_manual_review, Obstacle::NeedsReview),
        (
            is_dependent && !matches!(rule.requirement, Requirement::MaxFailures(_)),
            Obstacle::DependentCases,
        ),
    ]);
    for (_, criterion) in &measure.criteria {
        let validation =
            results.validations.get(&criterion.name).filter(|_| criterion.needs_validation);
        let thresholds = policy.judge_thresholds.unwrap_or_default();
        found.extend(match validation.map(|it| it.status(thresholds, policy.confidence_level)) {
            Some(ValidationStatus::Retired) => Some(Obstacle::Retired),
            _ if !criterion.needs_validation || policy.judge_thresholds.is_none() => None,
            Some(ValidationStatus::Validated) => None,
            Some(ValidationStatus::Refused) => Some(Obstacle::BelowThreshold),
            Some(ValidationStatus::Unvalidated) | None => Some(Obstacle::NotValidated),
        });
    }
    found
}

/// Every obstacle to `rule`, in the order of [`Obstacle`]'s variants.
pub fn all(rule: &Rule, metric: &Metric, results: &RunResults, policy: &Policy) -> Vec<Obstacle> {
    let needs_interval = !matches!(rule.requirement, Requirement::MaxFailures(_));
    let support = rule.min_support.unwrap_or(results.run.manifest.analysis.min_slice_support);
    let mut found = permanent(rule, results, policy);
    found.extend(those_true([
        (metric.n_observed == 0, Obstacle::NoObservations),
        (rule.has_too_many_missing(metric.n_missing, metric.n_eligible), Obstacle::TooManyMissing),
        (metric.n_observed == 0 && metric.kind == "QUANTILE", Obstacle::NoInterval),
        (
            needs_interval
                && metric.n_clusters.is_some_and(|groups| Some(groups) < policy.min_clusters),
            Obstacle::TooFewGroups,
        ),
        (
            needs_interval && rule.scope != crate::evidence::GLOBAL && metric.n_eligible < support,
            Obstacle::TooSmallSlice,
        ),
    ]));
    found.sort_by_key(|obstacle| *obstacle as u8);
    found.dedup();
    found
}

/// The obstacle to a PASS on `metric`, if the system's own answers took cases out of it.
pub fn to_passing(metric: &Metric) -> Option<Obstacle> {
    let mut reasons = metric.exclusions.iter().map(|exclusion| exclusion.reason.as_str());
    reasons
        .any(|reason| UNRECORDED_CONSTRAINTS.contains(&reason))
        .then_some(Obstacle::UnrecordedConstraints)
}

fn those_true<const COUNT: usize>(conditions: [(bool, Obstacle); COUNT]) -> Vec<Obstacle> {
    conditions.into_iter().filter(|(holds, _)| *holds).map(|(_, obstacle)| obstacle).collect()
}

impl Rule {
    pub(super) fn has_too_many_missing(&self, missing: u64, eligible: u64) -> bool {
        self.max_missing_fraction.is_some_and(|most| missing as f64 / eligible.max(1) as f64 > most)
    }
}
