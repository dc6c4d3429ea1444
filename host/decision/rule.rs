//! Deciding one rule.

use serde::{Deserialize, Serialize};

use super::outlook::Outlook;
use super::policy::OVERLAPS;
use super::{Action, Bound, Metric, Policy, Requirement, Rule, State};
use crate::evidence::{Suite, count_of};
use crate::stats::{Interval, percent};

const NO_OBSERVATIONS: &str = "no_observations";
const TOO_MANY_MISSING: &str = "missingness_exceeds_policy";
const MISSING_COULD_CHANGE: &str = "missing_could_change_outcome";
const NOT_VALIDATED: &str = "evaluator_not_validated";
const NEEDS_REVIEW: &str = "policy_requires_review";
const DEPENDENT_CASES: &str = "unsupported_dependence_structure";

#[derive(Debug, Serialize, Deserialize)]
pub struct Decision {
    pub rule_id: String,
    pub metric: String,
    pub scope: String,
    pub state: State,
    pub words: String,
    pub reasons: Vec<String>,
    pub release_action: Action,
    pub direction: String,
    pub threshold: Option<f64>,
    pub threshold_display: Option<String>,
    pub max_failures: Option<u64>,
    pub observed_failures: Option<u64>,
    pub estimate: Option<f64>,
    pub interval: Option<Interval>,
    pub confidence_level: f64,
    pub estimate_display: Option<String>,
    pub interval_display: Option<String>,
    pub method: Option<String>,
    pub cases: CaseCounts,
    pub details: Vec<String>,
    pub advice: Option<String>,
    pub more_cases: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CaseCounts {
    pub observed: u64,
    pub eligible: u64,
    pub missing: u64,
    pub excluded: u64,
}

/// A rule's state, before the policy says what to do about it.
pub(super) struct Finding<'a> {
    pub rule: &'a Rule,
    pub metric: &'a Metric,
    pub state: State,
    reasons: Vec<&'static str>,
    pub outlook: Option<Outlook>,
}

/// The findings of all rules, whose metrics the policy was checked to have.
pub(super) fn findings<'a>(
    policy: &'a Policy,
    metrics: &'a [Metric],
    suite: &Suite,
) -> Vec<Finding<'a>> {
    let find = |rule: &'a Rule| {
        let metric = metrics.iter().find(|metric| metric.metric == rule.metric);
        Finding::new(rule, metric.expect("a rule's metric exists"), policy, suite)
    };
    policy.rules.iter().map(find).collect()
}

impl<'a> Finding<'a> {
    fn new(rule: &'a Rule, metric: &'a Metric, policy: &Policy, suite: &Suite) -> Self {
        let (state, reasons) = state_of(rule, metric, policy, suite);
        let outlook = match rule.requirement {
            Requirement::Bound(bound) if reasons == [OVERLAPS] => {
                Some(Outlook::of(bound, metric.counts(), metric.confidence_level))
            }
            _ => None,
        };
        Self { rule, metric, state, reasons, outlook }
    }

    /// Too little evidence blocks a release whatever `block_on` says, and whatever the state.
    pub fn lacks_evidence(&self) -> bool {
        !evidence_gaps(self.rule, self.metric).is_empty()
    }

    pub fn advice(&self) -> Option<String> {
        if let Some(outlook) = &self.outlook {
            return Some(outlook.advice());
        }
        let advice = match *self.reasons.last()? {
            NEEDS_REVIEW => "the policy leaves this rule to a person",
            NOT_VALIDATED => {
                "its judge is a model that has not been checked against people; read its verdicts \
                 with `inspect`, and to rely on them write `require_validated_evaluators: false` in \
                 the policy"
            }
            DEPENDENT_CASES => {
                "cases with a `group_id` or `time_order` are not independent, and this version \
                 has no interval for them"
            }
            NO_OBSERVATIONS | TOO_MANY_MISSING if self.metric.n_eligible == 0 => {
                "its criterion applies to no case; check `field` against the cases' `expected`"
            }
            NO_OBSERVATIONS | TOO_MANY_MISSING | MISSING_COULD_CHANGE => {
                "too many cases are missing; fix what stopped them and run again"
            }
            _ => return None,
        };
        Some(advice.into())
    }

    pub fn decision(&self, policy: &Policy, suite: &Suite) -> Decision {
        let Self { rule, metric, state, .. } = *self;
        let (direction, threshold, max_failures) = match rule.requirement {
            Requirement::Bound(Bound::Min(least)) => ("min", Some(least), None),
            Requirement::Bound(Bound::Max(most)) => ("max", Some(most), None),
            Requirement::MaxFailures(most) => ("max", None, Some(most)),
        };
        Decision {
            rule_id: rule.id.clone(),
            metric: rule.metric.clone(),
            scope: match max_failures {
                Some(_) => format!("observed_suite:{}", suite.digest),
                None => metric.scope.into(),
            },
            state,
            words: match state {
                State::Pass => "shown to hold".into(),
                State::Fail => "shown not to hold".into(),
                State::InsufficientEvidence => "not shown either way".into(),
                State::ManualReview => "left to a person".into(),
            },
            reasons: self.reasons.iter().map(ToString::to_string).collect(),
            release_action: if policy.block_on.contains(&state) || self.lacks_evidence() {
                Action::Block
            } else if policy.warn_on.contains(&state) {
                Action::Warn
            } else {
                Action::Allow
            },
            direction: direction.into(),
            threshold,
            threshold_display: threshold.map(percent::threshold),
            max_failures,
            observed_failures: max_failures.and(Some(metric.observed_failures)),
            estimate: metric.estimate,
            interval: metric.interval,
            confidence_level: metric.confidence_level,
            estimate_display: metric.display.estimate.clone(),
            interval_display: metric.display.interval.clone(),
            method: metric.method.map(String::from),
            cases: CaseCounts {
                observed: metric.n_observed,
                eligible: metric.n_eligible,
                missing: metric.n_missing,
                excluded: metric.n_total - metric.n_eligible,
            },
            details: vec![self.detail()],
            advice: self.advice(),
            more_cases: match self.outlook {
                Some(Outlook::Passing { more, .. }) => Some(more),
                _ => None,
            },
        }
    }

    fn detail(&self) -> String {
        let metric = self.metric;
        let against = |side: &str, threshold: f64| {
            let interval = metric.display.interval.as_deref().unwrap_or("no interval");
            format!("{interval} against a {side} of {}", percent::threshold(threshold))
        };
        match self.rule.requirement {
            Requirement::Bound(Bound::Min(least)) => against("minimum", least),
            Requirement::Bound(Bound::Max(most)) => against("maximum", most),
            Requirement::MaxFailures(most) => format!(
                "{} and {} missing against a limit of {most}",
                count_of(metric.observed_failures, "failure"),
                metric.n_missing
            ),
        }
    }
}

impl Rule {
    pub fn needs_review(&self, suite: &Suite) -> bool {
        !self.reasons_for_review(suite).is_empty()
    }

    fn reasons_for_review(&self, suite: &Suite) -> Vec<&'static str> {
        let needs_interval = matches!(self.requirement, Requirement::Bound(_));
        those_true([
            (self.requires_manual_review, NEEDS_REVIEW),
            (needs_interval && !suite.independent, DEPENDENT_CASES),
        ])
    }
}

fn state_of(
    rule: &Rule,
    metric: &Metric,
    policy: &Policy,
    suite: &Suite,
) -> (State, Vec<&'static str>) {
    let for_review = rule.reasons_for_review(suite);
    if !for_review.is_empty() {
        return (State::ManualReview, for_review);
    }
    let mut gaps = evidence_gaps(rule, metric);
    gaps.extend(
        (metric.unvalidated && policy.require_validated_evaluators).then_some(NOT_VALIDATED),
    );
    if !gaps.is_empty() {
        return (State::InsufficientEvidence, gaps);
    }
    let (state, reason) = match (rule.requirement, metric.interval) {
        (Requirement::Bound(bound), Some(interval)) => bound.test(interval),
        (Requirement::Bound(_), None) => (State::InsufficientEvidence, "interval_unavailable"),
        (Requirement::MaxFailures(most), _) => match metric.observed_failures {
            failures if failures > most => (State::Fail, "observed_failures_exceed_limit"),
            failures if failures + metric.n_missing > most => {
                (State::InsufficientEvidence, MISSING_COULD_CHANGE)
            }
            _ => (State::Pass, "observed_failures_within_limit"),
        },
    };
    (state, vec![reason])
}

fn evidence_gaps(rule: &Rule, metric: &Metric) -> Vec<&'static str> {
    let missing_share = metric.n_missing as f64 / metric.n_eligible.max(1) as f64;
    let too_many_missing = rule.max_missing_fraction.is_some_and(|most| missing_share > most);
    those_true([(metric.n_observed == 0, NO_OBSERVATIONS), (too_many_missing, TOO_MANY_MISSING)])
}

fn those_true(conditions: [(bool, &'static str); 2]) -> Vec<&'static str> {
    let holding = conditions.into_iter().filter(|(holds, _)| *holds);
    holding.map(|(_, reason)| reason).collect()
}
