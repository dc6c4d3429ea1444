//! A rule's decision, as it is shown and stored.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::outlook::Outlook;
use super::rule_result::RuleResult;
use super::{Action, Policy, Requirement, RunResults, Side, State};
use crate::evidence::{Digest, GLOBAL, Look, count_of};
use crate::stats::{Interval, error_per_side, percent};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RuleDecision {
    pub rule_id: String,
    pub kind: String,
    pub metric: String,
    pub scope: String,
    pub state: State,
    pub words: String,
    pub reasons: Vec<String>,
    pub release_action: Action,
    pub direction: Option<String>,
    /// For a comparison, the limit on the difference.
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
    /// Set if early stopping decided it.
    pub decided_after: Option<u64>,
    pub details: Vec<String>,
    /// For a rule on a validated judge: what the judge's errors mean for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judge_note: Option<String>,
    pub advice: Option<String>,
    pub more_cases: Option<u64>,
    /// Which test of this rule on this system it is, from 1. Absent if nothing was tested.
    pub look: Option<u32>,
    /// Set if that is more than the policy allows for.
    pub notice: Option<String>,
    #[serde(skip)]
    pub look_identity: Option<Look>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CaseCounts {
    pub observed: u64,
    pub eligible: u64,
    pub missing: u64,
    pub excluded: u64,
}

impl RuleDecision {
    pub(super) fn new(result: &RuleResult, results: &RunResults, policy: &Policy) -> Self {
        let RuleResult { rule, metric, state, interval, early, .. } = *result;
        let (direction, threshold, max_failures) =
            match (rule.requirement, &rule.requirement.sides()[..]) {
                (Requirement::MaxFailures(most), _) => (Some("max"), None, Some(most)),
                (_, [Side::Above(least)]) => (Some("min"), Some(*least), None),
                (_, [Side::Below(most)]) => (Some("max"), Some(*most), None),
                (_, sides) => (None, sides.last().map(|side| side.threshold()), None),
            };
        let (estimate, observed, missing, excluded) = match early {
            Some(early) => (early.estimate, early.observed, early.missing, early.excluded),
            None => (
                metric.estimate,
                metric.n_observed,
                metric.n_missing,
                metric.n_total - metric.n_eligible,
            ),
        };
        let (judged, estimate) = (estimate, result.correction().map_or(estimate, |it| it.estimate));
        let outlook = result.outlook();
        let suite = results.run.manifest.suite.digest;
        let baseline = results.baseline.as_ref().filter(|_| rule.requirement.is_comparison());
        let systems = (
            results.run.manifest.system_digest,
            baseline.map(|baseline| baseline.run.manifest.system_digest),
        );
        Self {
            rule_id: rule.id.clone(),
            kind: rule.requirement.kind().into(),
            metric: rule.metric.clone(),
            scope: max_failures
                .filter(|_| rule.scope == GLOBAL)
                .map_or(rule.scope.clone(), |_| format!("observed_suite:{suite}")),
            state,
            words: match state {
                State::Pass => "shown to hold".into(),
                State::Fail => "shown not to hold".into(),
                State::InsufficientEvidence => "not shown either way".into(),
                State::ManualReview => "left to a person".into(),
            },
            reasons: result.reasons().into_iter().map(Into::into).collect(),
            release_action: match policy.warn_on.contains(&state) {
                _ if policy.block_on.contains(&state) => Action::Block,
                _ if result.obstacles.iter().any(|obstacle| obstacle.always_blocks()) => {
                    Action::Block
                }
                true => Action::Warn,
                false => Action::Allow,
            },
            direction: direction.map(Into::into),
            threshold,
            threshold_display: threshold.map(|threshold| metric.unit.threshold(threshold)),
            max_failures,
            observed_failures: max_failures.and(Some(metric.observed_failures)),
            estimate,
            interval,
            confidence_level: result.confidence,
            estimate_display: estimate.map(|estimate| metric.unit.estimate(estimate)),
            interval_display: interval.map(|interval| metric.unit.interval(interval)),
            method: early
                .filter(|early| early.is_sequential)
                .map(|_| "betting_sequence@1")
                .or(metric.method)
                .map(Into::into),
            cases: CaseCounts { observed, eligible: observed + missing, missing, excluded },
            decided_after: early.map(|early| early.after_cases),
            details: vec![detail(result)],
            judge_note: judge_note(result, results),
            advice: result.advice(outlook.as_ref()),
            more_cases: match outlook {
                Some(Outlook::Passing { total, .. }) => Some(total - metric.n_eligible),
                Some(Outlook::Judged(remedy)) => remedy.more_cases,
                _ => None,
            },
            look: None,
            notice: None,
            look_identity: (result.obstacles.is_empty() && max_failures.is_none()).then(|| Look {
                subject: Digest::of_json(
                    "look/v1",
                    &json!([systems, rule.id, rule.metric, rule.scope]),
                ),
                evidence: Digest::of_json(
                    "evidence/v1",
                    &json!([suite, judged, observed, missing]),
                ),
            }),
        }
    }

    /// Records which look this is, and adds a notice if the policy allows for fewer.
    pub fn set_look(&mut self, look: u32, policy: &Policy) {
        self.look = Some(look);
        let each = percent::threshold((error_per_side(policy.confidence()) * 1e5).round() / 1e5);
        self.notice = (look > policy.looks).then(|| {
            format!(
                "look {look} at this rule for this system, each on other evidence: the error may be up to {look} x \
                 {each}; declare `looks` in the policy beforehand"
            )
        });
    }
}

fn judge_note(result: &RuleResult, results: &RunResults) -> Option<String> {
    let measure = &results.measures[results.measure_of(result.rule)];
    let is_judged = measure.criteria.iter().any(|(_, criterion)| criterion.needs_validation);
    match result.correction().zip(result.interval) {
        Some((corrected, widened)) => Some(corrected.in_words(result.rule.requirement, widened)),
        None => (is_judged && result.obstacles.is_empty())
            .then(|| "this is about the judge's verdicts, with no allowance for its errors".into()),
    }
}

fn detail(result: &RuleResult) -> String {
    let metric = result.metric;
    let limit = |value: f64| metric.unit.threshold(value);
    let against = match result.rule.requirement {
        Requirement::MaxFailures(most) => {
            let failures = count_of(metric.observed_failures, "failure");
            return format!(
                "{failures} and {} missing against a limit of {most}",
                metric.possible_failures
            );
        }
        Requirement::Bound(Side::Above(least)) => format!("a minimum of {}", limit(least)),
        Requirement::Bound(Side::Below(most)) => format!("a maximum of {}", limit(most)),
        Requirement::Superiority(_) => "no difference".into(),
        Requirement::NonInferiority(side) => {
            format!("a margin of {}", limit(side.threshold().abs()))
        }
        Requirement::Equivalence(margin) => format!("a margin of {} each way", limit(margin)),
    };
    let interval =
        result.interval.map_or("no interval".into(), |interval| metric.unit.interval(interval));
    let when = result.early.map(|early| format!(", after {}", count_of(early.after_cases, "case")));
    format!("{interval} against {against}{}", when.unwrap_or_default())
}
