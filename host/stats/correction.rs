//! Widens the interval of a judged pass rate, to allow for the judge's errors.
//!
//! A judge passes a share `s` of good answers and `f` of bad ones, so a system with the true rate
//! `t` is judged at `t s + (1 - t) f` (Rogan and Gladen 1978). The uncertainties of the three are
//! combined in the manner of Zou and Donner (2008).

use super::rate::exact_lower_bound;
use super::{Agreement, Interval, Span, error_per_side, last_holding};

/// What people's labels show about a judge's errors.
#[derive(Clone, Copy, Debug, Default)]
pub struct JudgeErrors {
    /// The counts of the labelled answers that the judge gave a verdict on.
    pub judged: Agreement,
    /// The answers that people passed, and that have no verdict.
    pub unjudged_good: u64,
    /// The answers that people failed, and that have no verdict.
    pub unjudged_bad: u64,
}

/// One side of a rate's interval: a centre, and the distance from there to the bound.
#[derive(Clone, Copy)]
struct Reach {
    centre: f64,
    distance: f64,
}

impl Reach {
    fn upward(hits: u64, trials: u64, confidence: f64) -> Self {
        let centre = (hits + 1) as f64 / (trials + 1) as f64;
        let bound = match trials - hits {
            0 => 1.0,
            misses => 1.0 - exact_lower_bound(misses, trials, error_per_side(confidence) / 2.0),
        };
        Self { centre, distance: bound - centre }
    }
}

impl JudgeErrors {
    /// The counts with each missing verdict taken as a disagreement.
    pub fn agreement(self) -> Agreement {
        Agreement {
            only_human: self.judged.only_human + self.unjudged_good,
            only_judge: self.judged.only_judge + self.unjudged_bad,
            ..self.judged
        }
    }

    /// How much more often the judge passes a good answer than a bad one, reaching downward.
    fn separation(self, confidence: f64) -> Reach {
        let Agreement { both_pass, only_judge, only_human, both_fail } = self.agreement();
        let rejected = Reach::upward(only_human, both_pass + only_human, confidence);
        let let_through = Reach::upward(only_judge, only_judge + both_fail, confidence);
        Reach {
            centre: 1.0 - rejected.centre - let_through.centre,
            distance: rejected.distance.hypot(let_through.distance),
        }
    }

    /// The lower bound of the judge's pass rate on good answers minus that on bad ones.
    pub fn least_separation(self, confidence: f64) -> f64 {
        let Reach { centre, distance } = self.separation(confidence);
        centre - distance
    }

    /// Whether the judge is shown to pass good answers more often than bad ones.
    pub fn tells_apart(self, confidence: f64) -> bool {
        self.least_separation(confidence) > 0.0
    }

    /// Estimates the true rate behind a judged one. The judge must tell good answers from bad.
    pub fn true_rate(self, judged: f64) -> f64 {
        let (of_good, of_bad) = self.pass_rates();
        ((judged - of_bad) / (of_good - of_bad)).clamp(0.0, 1.0)
    }

    /// Estimates the true difference behind a judged one.
    pub fn true_difference(self, judged: f64) -> f64 {
        let (of_good, of_bad) = self.pass_rates();
        (judged / (of_good - of_bad)).clamp(-1.0, 1.0)
    }

    fn pass_rates(self) -> (f64, f64) {
        let agreement = self.agreement();
        let [passed, caught] = [agreement.sensitivity(), agreement.specificity()]
            .map(|counts| counts.estimate().unwrap_or_default());
        (passed, 1.0 - caught)
    }

    /// Widens the `interval` of a judged rate. `judged` is the rate with its missing cases at their
    /// worst and at their best.
    pub fn widen_rate(self, judged: Span, interval: Interval, confidence: f64) -> Interval {
        let (lower, upper) = (interval.lower.unwrap_or(0.0), interval.upper.unwrap_or(1.0));
        Interval::between(
            self.least_rate(judged.least, lower, confidence),
            1.0 - self.swapped().least_rate(1.0 - judged.most, 1.0 - upper, confidence),
        )
    }

    /// The same counts, with the meanings of pass and fail exchanged.
    fn swapped(self) -> Self {
        let Agreement { both_pass, only_judge, only_human, both_fail } = self.judged;
        Self {
            judged: Agreement {
                both_pass: both_fail,
                only_judge: only_human,
                only_human: only_judge,
                both_fail: both_pass,
            },
            unjudged_good: self.unjudged_bad,
            unjudged_bad: self.unjudged_good,
        }
    }

    /// The lower bound of the true rate. It is lowest for a lenient judge, so every missing verdict
    /// is taken as a pass.
    fn least_rate(self, judged: f64, judged_lower: f64, confidence: f64) -> f64 {
        let Agreement { both_pass, only_judge, only_human, both_fail } = self.judged;
        let passes = |passed: u64, failed: u64| Reach::upward(passed, passed + failed, confidence);
        let good = passes(both_pass + self.unjudged_good, only_human);
        let bad = passes(only_judge + self.unjudged_bad, both_fail);
        let holds = |rate: f64| {
            let doubt = (rate * good.distance).hypot((1.0 - rate) * bad.distance);
            judged - rate * good.centre - (1.0 - rate) * bad.centre
                >= doubt.hypot(judged - judged_lower)
        };
        if holds(0.0) { last_holding([0.0, 1.0], 60, holds).min(judged_lower) } else { 0.0 }
    }

    /// Widens the `interval` of a judged difference. `judged` is as for [`Self::widen_rate`].
    pub fn widen_difference(self, judged: Span, interval: Interval, confidence: f64) -> Interval {
        let Reach { centre, distance } = self.separation(confidence);
        let least = |judged: f64, lower: f64| match lower >= 0.0 {
            // A judge's errors only shrink a difference, so a gain that it shows is real.
            true => lower,
            false => last_holding([-1.0, 0.0], 60, |difference| {
                judged - difference * centre >= (judged - lower).hypot(difference * distance)
            }),
        };
        Interval::between(
            least(judged.least, interval.lower.unwrap_or(-1.0)),
            -least(-judged.most, -interval.upper.unwrap_or(1.0)),
        )
    }

    /// The counts that `factor` times as many labels would give, if the shares stayed the same.
    pub fn times(self, factor: f64) -> Self {
        let scale = |count: u64| (count as f64 * factor).round() as u64;
        let Agreement { both_pass, only_judge, only_human, both_fail } = self.judged;
        Self {
            judged: Agreement {
                both_pass: scale(both_pass),
                only_judge: scale(only_judge),
                only_human: scale(only_human),
                both_fail: scale(both_fail),
            },
            unjudged_good: scale(self.unjudged_good),
            unjudged_bad: scale(self.unjudged_bad),
        }
    }
}
