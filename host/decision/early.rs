//! Early stopping. Cases are read in the shuffled order, and never in that in which they finish:
//! failures are often slower, so the first to finish would flatter the system.

use super::measure::Shape;
use super::watch::{Early, Watch};
use super::{DifferenceMethod, EarlyStopping, Policy, Rule, State, Subject, obstacles};
use crate::evidence::GLOBAL;

/// The same readings give the same decisions, during the run and whenever it is decided again.
pub struct Monitor<'a> {
    pub mode: EarlyStopping,
    policy: &'a Policy,
    /// For each rule that applies, with the index of its measure. Absent if no case can decide it.
    watches: Vec<(&'a Rule, usize, Option<Watch<'a>>)>,
    cases_read: usize,
}

/// Why a policy's `early_stopping` is not used on this subject, if it is not.
pub fn why_every_case_runs(subject: &Subject, policy: &Policy) -> Option<&'static str> {
    let (rules, suite) = (subject.rules(policy), &subject.run.manifest.suite);
    let any = |holds: &dyn Fn(&Rule) -> bool| rules.iter().any(|rule| holds(rule));
    let reasons = [
        (rules.is_empty(), "no rule applies"),
        (suite.is_grouped || suite.is_time_ordered, "the cases are not independent"),
        (
            any(&|rule| {
                matches!(subject.measures[subject.measure_of(rule)].shape, Shape::Quantile(..))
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

impl<'a> Monitor<'a> {
    /// Absent unless the policy asks for it, the run was shuffled for it, and its rules allow it.
    pub fn new(subject: &Subject, policy: &'a Policy) -> Option<Self> {
        let mode = policy.early_stopping.filter(|_| subject.run.manifest.shuffle_seed.is_some())?;
        if why_every_case_runs(subject, policy).is_some() {
            return None;
        }
        let watch = |rule: &'a Rule| {
            let measure = subject.measure_of(rule);
            let shape = subject.measures[measure].shape;
            let range = if rule.requirement.is_comparison() {
                shape.range_of_differences()
            } else {
                shape.range()
            };
            let cases = subject.observations.cases as u64;
            let can_be_decided = obstacles::standing(rule, subject, policy).is_empty();
            (
                rule,
                measure,
                can_be_decided.then(|| Watch::new(rule, range, cases, mode, policy.confidence())),
            )
        };
        Some(Self {
            mode,
            policy,
            watches: subject.rules(policy).into_iter().map(watch).collect(),
            cases_read: 0,
        })
    }

    /// Reads on through the finished prefix. Returns whether the run may stop.
    pub fn advance(&mut self, subject: &Subject) -> bool {
        let observations = &subject.observations;
        while !self.is_over() {
            let next = observations.layout.order.get(self.cases_read).map(|&case| case as usize);
            let Some(case) = next.filter(|&case| observations.is_finished(case)) else {
                return false;
            };
            for (rule, measure, watch) in &mut self.watches {
                if let Some(watch) = watch {
                    watch.add(subject.reading(*measure, case, rule.requirement.is_comparison()));
                }
            }
            self.cases_read += 1;
        }
        true
    }

    pub fn decision(&self, rule: &Rule) -> Option<Early> {
        self.watches.iter().find(|(known, ..)| known.id == rule.id)?.2.as_ref()?.decision
    }

    fn is_over(&self) -> bool {
        let states =
            || self.watches.iter().map(|(.., watch)| Some(watch.as_ref()?.decision?.state));
        let a_failure_blocks = self.policy.block_on.contains(&State::Fail);
        states().all(|state| state.is_some())
            || (a_failure_blocks && states().any(|state| state == Some(State::Fail)))
    }
}
