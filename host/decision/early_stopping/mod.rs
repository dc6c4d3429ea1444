//! Early stopping. Cases are read in the shuffled order, never in the order in which they finish:
//! failures are often slower, so the first to finish would flatter the system.

pub(super) mod rule;

pub use rule::EarlyDecision;

use super::measure::Shape;
use super::{DifferenceMethod, EarlyStoppingMode, Policy, Rule, RunResults, State, obstacles};
use crate::evidence::GLOBAL;
use rule::RuleEarlyStopping;

/// Tracks every rule as cases finish, to tell when the run may stop. The same case values give the
/// same decisions, during the run and whenever it is decided again.
pub struct EarlyStopping<'a> {
    pub mode: EarlyStoppingMode,
    policy: &'a Policy,
    /// Each rule that applies, with the index of its measure and its early-stopping state. The
    /// state is `None` if no case can decide the rule.
    rules: Vec<(&'a Rule, usize, Option<RuleEarlyStopping<'a>>)>,
    cases_read: usize,
}

/// Says why early stopping cannot be used for this run and policy. Returns `None` if it can.
pub fn why_every_case_runs(results: &RunResults, policy: &Policy) -> Option<&'static str> {
    let (rules, suite) = (results.rules(policy), &results.run.manifest.suite);
    let any = |holds: &dyn Fn(&Rule) -> bool| rules.iter().any(|rule| holds(rule));
    let reasons = [
        (rules.is_empty(), "no rule applies"),
        (suite.is_grouped || suite.is_time_ordered, "the cases are not independent"),
        (
            any(&|rule| {
                matches!(results.measures[results.measure_of(rule)].shape, Shape::Quantile(..))
            }),
            "a rule is about a quantile",
        ),
        (any(&|rule| rule.scope != GLOBAL), "a rule is about a slice"),
        (
            any(&|rule| policy.families.iter().any(|family| family.contains(&rule.id))),
            "a rule is in a family",
        ),
        (
            policy.difference_method != DifferenceMethod::Gaffke
                && any(&|rule| rule.requirement.is_comparison()),
            "the policy names a `difference_method`",
        ),
    ];
    reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
}

impl<'a> EarlyStopping<'a> {
    /// Sets up early stopping. Returns `None` unless the policy asks for it, the run was shuffled
    /// for it, and the rules allow it.
    pub fn new(results: &RunResults, policy: &'a Policy) -> Option<Self> {
        let mode = policy.early_stopping.filter(|_| results.run.manifest.shuffle_seed.is_some())?;
        if why_every_case_runs(results, policy).is_some() {
            return None;
        }
        let stopping = |rule: &'a Rule| {
            let measure = results.measure_of(rule);
            let shape = results.measures[measure].shape;
            let range = if rule.requirement.is_comparison() {
                shape.range_of_differences()
            } else {
                shape.range()
            };
            let cases = results.observations.cases as u64;
            let can_be_decided = obstacles::permanent(rule, results, policy).is_empty();
            (
                rule,
                measure,
                can_be_decided
                    .then(|| RuleEarlyStopping::new(rule, range, cases, mode, policy.confidence())),
            )
        };
        Some(Self {
            mode,
            policy,
            rules: results.rules(policy).into_iter().map(stopping).collect(),
            cases_read: 0,
        })
    }

    /// Reads further cases in the shuffled order, up to the first that is unfinished. Returns
    /// whether the run may stop.
    pub fn advance(&mut self, results: &RunResults) -> bool {
        let observations = &results.observations;
        while !self.is_over() {
            let next = observations.layout.order.get(self.cases_read).map(|&case| case as usize);
            let Some(case) = next.filter(|&case| observations.is_finished(case)) else {
                return false;
            };
            for (rule, measure, stopping) in &mut self.rules {
                if let Some(stopping) = stopping {
                    stopping.add(results.reading(*measure, case, rule.requirement.is_comparison()));
                }
            }
            self.cases_read += 1;
        }
        true
    }

    pub fn decision(&self, rule: &Rule) -> Option<EarlyDecision> {
        self.rules.iter().find(|(known, ..)| known.id == rule.id)?.2.as_ref()?.decision
    }

    fn is_over(&self) -> bool {
        let states =
            || self.rules.iter().map(|(.., stopping)| Some(stopping.as_ref()?.decision?.state));
        let a_failure_blocks = self.policy.block_on.contains(&State::Fail);
        states().all(|state| state.is_some())
            || (a_failure_blocks && states().any(|state| state == Some(State::Fail)))
    }
}
