//! A judged metric with its interval widened for the judge's errors, and what would narrow it.

use serde::Serialize;

use super::{Requirement, Side, State, Unit};
use crate::evidence::count_of;
use crate::stats::{Interval, JudgeErrors, Span, first_true, percent};

/// The most further cases or labels that are worth suggesting.
const MOST_MORE: u64 = 1_000_000;

/// A pass rate or a difference of two, corrected for the errors of its judge.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Corrected {
    pub estimate: Option<f64>,
    #[serde(flatten)]
    pub interval: Interval,
    #[serde(skip)]
    errors: JudgeErrors,
    /// The judged mean, with missing cases at their worst and at their best.
    #[serde(skip)]
    judged: Span,
    #[serde(skip)]
    is_difference: bool,
}

/// What would decide a rule on a corrected metric. A number is absent if none would, by itself.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Remedy {
    pub helps_more: Help,
    pub more_cases: Option<u64>,
    pub more_labels: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Help {
    Cases,
    Labels,
    Both,
    Neither,
}

impl Corrected {
    /// Corrects a judged `estimate` and `interval`.
    pub(super) fn new(
        errors: JudgeErrors,
        (estimate, interval): (Option<f64>, Interval),
        judged: Span,
        is_difference: bool,
        confidence: f64,
    ) -> Self {
        let correct =
            if is_difference { JudgeErrors::true_difference } else { JudgeErrors::true_rate };
        let estimate = estimate.map(|estimate| correct(errors, estimate));
        let unwidened = Self { estimate, interval, errors, judged, is_difference };
        Self { interval: unwidened.widen(interval, confidence), ..unwidened }
    }

    /// Widens a judged interval, whose level is `confidence`.
    pub(super) fn widen(&self, interval: Interval, confidence: f64) -> Interval {
        let widen = if self.is_difference {
            JudgeErrors::widen_difference
        } else {
            JudgeErrors::widen_rate
        };
        widen(self.errors, self.judged, interval, confidence)
    }

    /// Says what the judge's errors mean for a rule, whose `widened` interval was tested.
    pub(super) fn in_words(&self, requirement: Requirement, widened: Interval) -> String {
        let agreement = self.errors.agreement();
        let (caught, passed) = (agreement.specificity(), agreement.sensitivity());
        let caught =
            format!("caught {} of {}", caught.passed, count_of(caught.observed(), "failure"));
        let passed =
            format!("passed {} of {}", passed.passed, count_of(passed.observed(), "good answer"));
        let (Some(lower), Some(upper)) = (widened.lower, widened.upper) else { return caught };
        let rounded = |rate: f64, round: fn(f64) -> f64| percent::estimate(round(rate * 1e3) / 1e3);
        match requirement {
            _ if self.is_difference => format!(
                "the judge {caught} and {passed}, so the true difference may be anywhere in {} points",
                Unit::Points.interval(widened)
            ),
            Requirement::Bound(Side::Below(_)) => format!(
                "the judge {passed}, so the true rate may be as high as {}",
                rounded(upper, f64::ceil)
            ),
            _ => format!(
                "the judge {caught}, so the true rate may be as low as {}",
                rounded(lower, f64::floor)
            ),
        }
    }

    /// Forecasts how many more cases, or labels, would make the rule pass if all the shares held.
    /// `interval` is the judged one, on `cases` cases.
    pub(super) fn remedy(
        &self,
        requirement: Requirement,
        interval: Interval,
        cases: u64,
        confidence: f64,
    ) -> Remedy {
        let labels = self.errors.agreement().agreed().observed();
        let passes = |more_cases: u64, more_labels: u64| {
            let narrowing = (cases as f64 / (cases + more_cases) as f64).sqrt();
            let towards = |centre: f64| move |end: f64| centre + (end - centre) * narrowing;
            let interval = Interval {
                lower: interval.lower.map(towards(self.judged.least)),
                upper: interval.upper.map(towards(self.judged.most)),
            };
            let errors = self.errors.times((labels + more_labels) as f64 / labels as f64);
            requirement.test(Self { errors, ..*self }.widen(interval, confidence)) == State::Pass
        };
        let fewest = |passes: &dyn Fn(u64) -> bool| {
            Some(first_true(1..MOST_MORE, passes)).filter(|more| *more < MOST_MORE)
        };
        let (more_cases, more_labels) =
            (fewest(&|more| passes(more, 0)), fewest(&|more| passes(0, more)));
        let helps_more = match (more_cases, more_labels) {
            (Some(cases), Some(labels)) if labels < cases => Help::Labels,
            (Some(_), _) => Help::Cases,
            (None, Some(_)) => Help::Labels,
            (None, None) if passes(MOST_MORE, MOST_MORE) => Help::Both,
            (None, None) => Help::Neither,
        };
        Remedy { helps_more, more_cases, more_labels }
    }
}

impl Remedy {
    pub(super) fn advice(self) -> String {
        let would = |more: Option<u64>, what: &str| match more {
            Some(more) => {
                format!("about {} would decide it", count_of(more, &format!("more {what}")))
            }
            None => format!("no number of {what}s alone would"),
        };
        let (cases, labels) = (would(self.more_cases, "case"), would(self.more_labels, "label"));
        match self.helps_more {
            Help::Cases => format!("cases would help more than labels: {cases}, and {labels}"),
            Help::Labels => format!("labels would help more than cases, above all labels of bad answers: {labels}, and {cases}"),
            Help::Both => "it needs both more cases and more labels, above all labels of bad answers".into(),
            Help::Neither => "allowing for the judge's errors, the estimate does not meet the threshold, so neither cases nor labels would give a PASS; improve the system".into(),
        }
    }
}
