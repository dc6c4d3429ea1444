//! Early stopping for one rule: tests it after each case, until the rest can no longer matter.

use super::{EarlyStoppingMode, Rule, State};
use crate::decision::{CaseValue, Requirement, Side};
use crate::stats::{Capital, Interval, SampleBuilder, Span, error_per_side, with_share_of_error};

/// The share of the error that `sequential` spends on early looks. The rest is kept for the end.
const EARLY_SHARE: f64 = 0.2;

impl EarlyStoppingMode {
    /// The confidence level of the final test, on the whole suite.
    pub fn final_confidence(self, confidence: f64) -> f64 {
        match self {
            Self::Curtail => confidence,
            Self::Sequential => with_share_of_error(confidence, 1.0 - EARLY_SHARE),
        }
    }
}

/// A decision that was reached on a prefix of the shuffled cases.
#[derive(Clone, Copy, Debug)]
pub struct EarlyDecision {
    pub state: State,
    pub after_cases: u64,
    /// Whether the sequential betting test decided it. If not, it was decided because the cases not
    /// yet run could not have changed it.
    pub is_sequential: bool,
    /// The interval that decided it, or `None` for a `max_failures` rule.
    pub interval: Option<Interval>,
    pub confidence: f64,
    pub estimate: Option<f64>,
    pub observed: u64,
    pub missing: u64,
    pub excluded: u64,
}

/// The early-stopping state of one rule.
#[derive(Clone)]
pub struct RuleEarlyStopping<'a> {
    rule: &'a Rule,
    range: [f64; 2],
    early_confidence: f64,
    final_confidence: f64,
    /// Each side that can be bet on, with the capital of the bets for it and against it.
    bets: Vec<(Side, [Capital; 2])>,
    seen: SampleBuilder,
    sum: Span,
    observed_sum: f64,
    counts: Counts,
    pub decision: Option<EarlyDecision>,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    observed: u64,
    missing: u64,
    excluded: u64,
    not_run: u64,
    failures: u64,
    possible_failures: u64,
}

impl<'a> RuleEarlyStopping<'a> {
    pub fn new(
        rule: &'a Rule,
        range: [f64; 2],
        cases: u64,
        mode: EarlyStoppingMode,
        confidence: f64,
    ) -> Self {
        let [lowest, highest] = range;
        let capital = |side| match side {
            Side::Above(threshold) => Capital::against(threshold, lowest),
            Side::Below(threshold) => Capital::against(-threshold, -highest),
        };
        let sides = rule.requirement.sides();
        let can_bet = mode == EarlyStoppingMode::Sequential
            && sides.iter().all(|side| lowest < side.threshold() && side.threshold() < highest);
        Self {
            bets: sides
                .into_iter()
                .filter(|_| can_bet)
                .map(|side| (side, [side, side.opposite()].map(capital)))
                .collect(),
            early_confidence: with_share_of_error(confidence, EARLY_SHARE),
            final_confidence: mode.final_confidence(confidence),
            seen: SampleBuilder::default(),
            sum: Span::at(0.0),
            observed_sum: 0.0,
            counts: Counts { not_run: cases, ..Counts::default() },
            decision: None,
            rule,
            range,
        }
    }

    /// Adds the next case in the shuffled order. A rule keeps its first decision.
    pub fn add(&mut self, reading: CaseValue) {
        if self.decision.is_some() {
            return;
        }
        self.counts.not_run -= 1;
        match reading {
            CaseValue::Excluded(_) => self.counts.excluded += 1,
            CaseValue::Missing(_) => self.counts.missing += 1,
            CaseValue::Observed(value) => {
                self.counts.observed += 1;
                self.observed_sum += value;
            }
        }
        if let Some(span) = reading.span() {
            self.seen.add(span, 1, 1);
            self.sum = Span { least: self.sum.least + span.least, most: self.sum.most + span.most };
            self.counts.failures += u64::from(span.most < 1.0);
            self.counts.possible_failures += u64::from(span.least < 1.0 && span.most == 1.0);
            for (side, capitals) in &mut self.bets {
                for (side, capital) in [*side, side.opposite()].into_iter().zip(capitals) {
                    capital.add(if let Side::Above(_) = side { span.least } else { -span.most }, 1);
                }
            }
        }
        if self.counts.observed > 0 {
            self.decision = self.won().or_else(|| self.settled());
        }
    }

    fn won(&self) -> Option<EarlyDecision> {
        let wins = |bet: usize| {
            self.bets.iter().map(move |(_, capitals)| {
                capitals[bet].rejects(error_per_side(self.early_confidence))
            })
        };
        let state = match (wins(0).all(|has_won| has_won), wins(1).any(|has_won| has_won)) {
            _ if self.bets.is_empty() || self.may_have_too_many_missing() => return None,
            (true, _) => State::Pass,
            (_, true) => State::Fail,
            _ => return None,
        };
        let interval = self.seen.build(self.range).betting_interval(self.early_confidence);
        Some(EarlyDecision {
            is_sequential: true,
            confidence: self.early_confidence,
            ..self.early(state, interval)
        })
    }

    /// Decides on the whole suite, with the cases not yet run as missing. Returns `None` if they
    /// could still change the decision.
    fn settled(&self) -> Option<EarlyDecision> {
        let Counts { missing, not_run, failures, possible_failures, .. } = self.counts;
        let requirement = self.rule.requirement;
        let (state, interval) = match requirement {
            _ if self.may_have_too_many_missing() => return None,
            Requirement::MaxFailures(most) => {
                (Requirement::test_count(most, failures, possible_failures + not_run), None)
            }
            _ if !self.may_be_settled() => return None,
            _ => {
                let interval = self.with_the_rest().interval(self.final_confidence)?;
                (requirement.test(interval), Some(interval))
            }
        };
        (state != State::InsufficientEvidence)
            .then(|| EarlyDecision { missing: missing + not_run, ..self.early(state, interval) })
    }

    /// Whether too many cases would be missing if all those not yet run were. The cases so far say
    /// nothing sure about how many of the rest will be.
    fn may_have_too_many_missing(&self) -> bool {
        let Counts { observed, missing, not_run, .. } = self.counts;
        self.rule.has_too_many_missing(missing + not_run, observed + missing + not_run)
    }

    /// Whether `settled` might reach a decision, by two cheap tests. Computing an interval after
    /// every case would be slow.
    fn may_be_settled(&self) -> bool {
        let Counts { observed, missing, not_run, .. } = self.counts;
        let mean = |sum: f64, rest: f64| {
            (sum + rest * not_run as f64) / (observed + missing + not_run) as f64
        };
        let error = error_per_side(self.final_confidence) * (1.0 + 1e-6);
        let may_be_shown = |side: Side| match side {
            Side::Above(threshold) => {
                mean(self.sum.least, self.range[0]) >= threshold
                    && self.with_the_rest().least.tail(threshold) <= error
            }
            Side::Below(threshold) => {
                mean(self.sum.most, self.range[1]) <= threshold
                    && self.with_the_rest().most.negated().tail(-threshold) <= error
            }
        };
        let sides = self.rule.requirement.sides();
        sides.iter().copied().all(may_be_shown)
            || sides.into_iter().map(Side::opposite).any(may_be_shown)
    }

    fn with_the_rest(&self) -> crate::stats::Sample {
        let mut all = self.seen.clone();
        all.add(Span::over(self.range), 1, self.counts.not_run);
        all.build(self.range)
    }

    fn early(&self, state: State, interval: Option<Interval>) -> EarlyDecision {
        let Counts { observed, missing, excluded, .. } = self.counts;
        EarlyDecision {
            after_cases: observed + missing + excluded,
            is_sequential: false,
            confidence: self.final_confidence,
            estimate: Some(self.observed_sum / observed as f64),
            state,
            interval,
            observed,
            missing,
            excluded,
        }
    }
}
