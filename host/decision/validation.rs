//! Checks a judge's verdicts against people's labels.

use std::collections::HashMap;

use serde::Serialize;

use super::{Requirement, Side, State};
use crate::evidence::{Digest, Judgment, JudgmentStatus, LabelledAnswer};
use crate::stats::{Agreement, Interval, JudgeErrors};

/// What is known about one version of a judge.
#[derive(Clone, Default)]
pub struct Validation {
    pub errors: JudgeErrors,
    /// How many labelled answers it has not been asked about yet.
    pub unasked: u64,
    pub disagreements: Vec<Disagreement>,
    pub is_retired: bool,
}

/// A labelled answer that counts against the judge.
#[derive(Clone, Serialize)]
pub struct Disagreement {
    pub id: String,
    /// Whether the judge passed it, or `None` if it gave no verdict.
    pub judge_passed: Option<bool>,
    /// The judge's rationale, or its error.
    pub detail: Option<String>,
    pub passed_by: Vec<String>,
    pub failed_by: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ValidationStatus {
    Validated,
    /// The labels do not show that the judge is good enough.
    Refused,
    /// There are no labels, or the judge has not been run on all of them.
    Unvalidated,
    Retired,
}

/// The further thresholds that a policy sets for a judge's agreement with people.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct JudgeThresholds {
    pub least_agreement: Option<f64>,
    pub most_bias: Option<f64>,
}

impl Validation {
    /// Compares the labels with the judge's `verdicts`, which are by the digest of the answer.
    pub fn new(
        answers: &[LabelledAnswer],
        verdicts: &HashMap<Digest, Judgment>,
        is_retired: bool,
    ) -> Self {
        let mut validation = Self { is_retired, ..Self::default() };
        for answer in answers {
            let judgment = verdicts.get(&answer.digest);
            let judge_passed = match judgment.map(|judgment| judgment.status) {
                Some(JudgmentStatus::Excluded) => continue,
                Some(JudgmentStatus::Passed) => Some(true),
                Some(JudgmentStatus::Failed) => Some(false),
                _ => None,
            };
            let (errors, people) = (&mut validation.errors, answer.passed());
            match judge_passed {
                // Where people disagree, the judge is taken to be wrong.
                Some(passed) => errors.judged.add(passed, people.unwrap_or(!passed)),
                None => {
                    errors.unjudged_good += u64::from(people != Some(false));
                    errors.unjudged_bad += u64::from(people != Some(true));
                }
            }
            let Some(judgment) = judgment else {
                validation.unasked += 1;
                continue;
            };
            if people.is_none() || judge_passed != people {
                let who = |passed: bool| {
                    let labels = answer.labels.iter().filter(|label| label.passed == passed);
                    labels.map(|label| label.by.clone()).collect()
                };
                validation.disagreements.push(Disagreement {
                    id: answer.labels[0].id.clone(),
                    detail: judgment.detail.clone(),
                    passed_by: who(true),
                    failed_by: who(false),
                    judge_passed,
                });
            }
        }
        validation
    }

    /// Forecasts how many more labels of good answers, and of bad ones, would validate the judge if it went
    /// on agreeing with people as it has. Returns `None` if no practical number would.
    pub fn labels_needed(&self, thresholds: JudgeThresholds, confidence: f64) -> Option<[u64; 2]> {
        const MOST_LABELS: usize = 600;
        let now = self.errors.agreement();
        let (kinds, mut more) = ([now.sensitivity(), now.specificity()], [0, 0]);
        for _ in 0..MOST_LABELS {
            let [(both_pass, only_human), (both_fail, only_judge)] = [0, 1].map(|kind| {
                let agreeing =
                    (more[kind] as f64 * kinds[kind].estimate().unwrap_or(1.0)).round() as u64;
                (kinds[kind].passed + agreeing, kinds[kind].failed + more[kind] - agreeing)
            });
            let errors = JudgeErrors {
                judged: Agreement { both_pass, only_judge, only_human, both_fail },
                ..JudgeErrors::default()
            };
            if (Self { errors, ..Self::default() }).status(thresholds, confidence)
                == ValidationStatus::Validated
            {
                return Some(more);
            }
            // A label of the rarer kind says more.
            more[usize::from(both_fail + only_judge <= both_pass + only_human)] += 1;
        }
        None
    }

    pub fn status(&self, thresholds: JudgeThresholds, confidence: f64) -> ValidationStatus {
        let agreement = self.errors.agreement();
        let shows = |requirement: Requirement, interval: Option<Interval>| {
            interval.is_some_and(|interval| requirement.test(interval) == State::Pass)
        };
        let is_good_enough = self.errors.tells_apart(confidence)
            && thresholds.least_agreement.is_none_or(|least| {
                shows(
                    Requirement::Bound(Side::Above(least)),
                    agreement.agreed().interval(confidence),
                )
            })
            && thresholds.most_bias.is_none_or(|most| {
                shows(Requirement::Equivalence(most), agreement.bias_interval(confidence))
            });
        if self.is_retired {
            ValidationStatus::Retired
        } else if is_good_enough {
            ValidationStatus::Validated
        } else if self.unasked > 0 || agreement.agreed().observed() == 0 {
            ValidationStatus::Unvalidated
        } else {
            ValidationStatus::Refused
        }
    }
}
