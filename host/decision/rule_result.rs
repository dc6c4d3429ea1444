//! Each rule's state, before the policy says what to do about it.

use super::early_stopping::EarlyStopping;
use super::obstacles::{self, Obstacle};
use super::outlook::Outlook;
use super::{
    Corrected, EarlyDecision, Metric, MetricSet, Policy, Requirement, Rule, RunResults, State,
};
use crate::stats::{Interval, holm, with_share_of_error};

pub(super) struct RuleResult<'a> {
    pub rule: &'a Rule,
    pub metric: &'a Metric,
    pub state: State,
    pub obstacles: Vec<Obstacle>,
    /// The interval that the rule was tested on, at the level `confidence`.
    pub interval: Option<Interval>,
    pub confidence: f64,
    pub early: Option<EarlyDecision>,
    /// Whether the rule failed on its own, but not after the correction for its family.
    pub is_withheld: bool,
}

/// Tests each rule that applies.
pub(super) fn rule_results<'a>(
    results: &RunResults,
    policy: &'a Policy,
    figures: &'a MetricSet,
) -> Vec<RuleResult<'a>> {
    let mut early_stopping = EarlyStopping::new(results, policy);
    early_stopping.as_mut().map(|early_stopping| early_stopping.advance(results));
    let confidence = early_stopping.as_ref().map_or(policy.confidence(), |early_stopping| {
        early_stopping.mode.final_confidence(policy.confidence())
    });
    let find = |rule: &'a Rule| {
        let metric = figures.of_rule(rule);
        let result = |state, obstacles, interval, confidence, early| RuleResult {
            rule,
            metric,
            state,
            obstacles,
            interval,
            confidence,
            early,
            is_withheld: false,
        };
        let early =
            early_stopping.as_ref().and_then(|early_stopping| early_stopping.decision(rule));
        // An early decision makes no allowance for a judge's errors, so one that needed every case gives way.
        let cases = results.observations.cases as u64;
        if let Some(early) = early.filter(|it| metric.corrected.is_none() || it.after_cases < cases)
        {
            return result(early.state, Vec::new(), early.interval, early.confidence, Some(early));
        }
        let obstacles = obstacles::all(rule, metric, results, policy);
        let interval = interval_at(metric, confidence)
            .filter(|_| !obstacles.contains(&Obstacle::TooSmallSlice));
        let state = match (obstacles.first(), rule.requirement) {
            (Some(obstacle), _) => obstacle.state(),
            (None, Requirement::MaxFailures(most)) => {
                Requirement::test_count(most, metric.observed_failures, metric.possible_failures)
            }
            (None, requirement) => {
                interval.map_or(State::InsufficientEvidence, |interval| requirement.test(interval))
            }
        };
        result(state, obstacles, interval, confidence, None)
    };
    let mut rule_results: Vec<RuleResult> = results.rules(policy).into_iter().map(find).collect();
    for result in rule_results.iter_mut().filter(|result| result.state == State::Pass) {
        if let Some(obstacle) = obstacles::to_passing(result.metric) {
            (result.state, result.obstacles, result.early) =
                (obstacle.state(), vec![obstacle], None);
        }
    }
    policy.families.iter().for_each(|family| correct(family, &mut rule_results));
    rule_results
}

/// The interval that a rule reads: the metric's own, widened for any judge's errors.
fn interval_at(metric: &Metric, confidence: f64) -> Option<Interval> {
    let judged = metric
        .interval
        .filter(|_| confidence == metric.confidence_level)
        .or_else(|| metric.evidence.interval(confidence))?;
    Some(metric.corrected.map_or(judged, |corrected| corrected.widen(judged, confidence)))
}

/// Applies Holm's correction to a family of rules. Only FAILs are corrected: a gate needs every
/// rule to pass, so its false PASSes do not add up.
fn correct(family: &[String], rule_results: &mut [RuleResult]) {
    let mut members: Vec<&mut RuleResult> =
        rule_results.iter_mut().filter(|result| family.contains(&result.rule.id)).collect();
    let stands = holm(members.len(), |member, share| {
        let RuleResult { rule, metric, state, confidence, .. } = *members[member];
        let fails_on = |interval| rule.requirement.test(interval) == State::Fail;
        state == State::Fail
            && interval_at(metric, with_share_of_error(confidence, share)).is_some_and(fails_on)
    });
    for (member, stands) in members.iter_mut().zip(stands) {
        if member.state == State::Fail && !stands {
            (member.state, member.is_withheld) = (State::InsufficientEvidence, true);
        }
    }
}

impl RuleResult<'_> {
    /// The correction for a judge's errors, if the rule was tested with one.
    pub fn correction(&self) -> Option<Corrected> {
        let is_count = matches!(self.rule.requirement, Requirement::MaxFailures(_));
        self.metric.corrected.filter(|_| self.early.is_none() && !is_count)
    }

    pub fn reasons(&self) -> Vec<&'static str> {
        let is_unbounded =
            self.interval.is_some_and(|ends| ends.lower.is_none() || ends.upper.is_none());
        match self.state {
            // If an obstacle calls for manual review, only such obstacles are listed.
            _ if !self.obstacles.is_empty() => self
                .obstacles
                .iter()
                .filter(|obstacle| obstacle.state() == self.state)
                .map(|obstacle| obstacle.code())
                .collect(),
            _ if self.is_withheld => vec!["family_correction_withheld"],
            State::InsufficientEvidence if is_unbounded => vec!["interval_unbounded"],
            state => vec![self.rule.requirement.reason(state)],
        }
    }

    /// What it would take to decide the rule. Returns `None` unless more evidence is all it needs.
    pub fn outlook(&self) -> Option<Outlook> {
        let is_open = self.state == State::InsufficientEvidence
            && self.obstacles.is_empty()
            && !self.is_withheld;
        is_open.then(|| Outlook::of(self.rule.requirement, self.metric, self.confidence))
    }

    /// One sentence of advice, or `None` if the rule is decided. `outlook` is [`Self::outlook`].
    pub fn advice(&self, outlook: Option<&Outlook>) -> Option<String> {
        if self.is_withheld {
            return Some("it fails alone, but among its family's rules that could be chance; add cases to settle it".into());
        }
        let obstacle = self.obstacles.first().map(|obstacle| obstacle.advice(self.metric).into());
        obstacle.or(outlook.map(|outlook| outlook.advice(self.metric)))
    }
}
