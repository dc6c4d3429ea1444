//! How well a judge's verdicts agree with a person's labels.

use serde::{Deserialize, Serialize};

use super::{Counts, Interval, SampleBuilder, Span};

/// Counts of cases, by whether the judge, the person, both or neither passed them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Agreement {
    pub both_pass: u64,
    pub only_judge: u64,
    pub only_human: u64,
    pub both_fail: u64,
}

impl Agreement {
    pub fn add(&mut self, judge_passed: bool, human_passed: bool) {
        *match (judge_passed, human_passed) {
            (true, true) => &mut self.both_pass,
            (true, false) => &mut self.only_judge,
            (false, true) => &mut self.only_human,
            (false, false) => &mut self.both_fail,
        } += 1;
    }

    /// Counts each agreement as a pass and each disagreement as a failure.
    pub fn agreed(self) -> Counts {
        Counts {
            passed: self.both_pass + self.both_fail,
            failed: self.only_judge + self.only_human,
            missing: 0,
        }
    }

    /// The judge's verdicts on the cases that the person passed. Agreement counts as a pass.
    pub fn sensitivity(self) -> Counts {
        Counts { passed: self.both_pass, failed: self.only_human, missing: 0 }
    }

    /// The judge's verdicts on the cases that the person failed. Agreement counts as a pass.
    pub fn specificity(self) -> Counts {
        Counts { passed: self.both_fail, failed: self.only_judge, missing: 0 }
    }

    /// The judge's pass rate minus the person's, or `None` if there are no cases.
    pub fn bias(self) -> Option<f64> {
        let cases = self.agreed().observed();
        (cases > 0).then(|| (self.only_judge as f64 - self.only_human as f64) / cases as f64)
    }

    pub fn bias_interval(self, confidence: f64) -> Option<Interval> {
        let mut differences = SampleBuilder::default();
        for (difference, times) in
            [(1.0, self.only_judge), (-1.0, self.only_human), (0.0, self.agreed().passed)]
        {
            differences.add(Span::at(difference), 1, times);
        }
        differences.build([-1.0, 1.0]).interval(confidence)
    }

    /// Cohen's kappa (1960). Returns `None` if there are no cases, or if chance alone would give
    /// full agreement.
    pub fn kappa(self) -> Option<f64> {
        let share = |count: u64| count as f64 / self.agreed().observed() as f64;
        let (judge, human) =
            (share(self.both_pass + self.only_judge), share(self.both_pass + self.only_human));
        let by_chance = judge * human + (1.0 - judge) * (1.0 - human);
        self.agreed()
            .estimate()
            .filter(|_| by_chance < 1.0)
            .map(|agreed| (agreed - by_chance) / (1.0 - by_chance))
    }
}
