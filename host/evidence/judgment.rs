//! The result of evaluating one case for one criterion, and counts of such results.

use serde::{Deserialize, Serialize};

use super::OnError;

/// How one case ended for one criterion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judgment {
    pub status: JudgmentStatus,
    /// Set if the status is `Scored`.
    pub score: Option<f64>,
    /// The rationale, the judge's error, or the reason for the exclusion.
    pub detail: Option<String>,
    /// Set on a `JudgeError` if the answer lacks the field to be judged. That is the system's
    /// error, so `on_execution_error` applies to it.
    #[serde(skip)]
    pub lacks_field: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JudgmentStatus {
    Passed,
    Failed,
    Scored,
    /// The criterion does not apply to the case, whatever the answer.
    Excluded,
    /// The judge could not reach a verdict.
    JudgeError,
    /// The system gave nothing to judge.
    NoAnswer,
    /// The system gave nothing to judge through no fault of its own: see
    /// [`Failure::is_outage`](super::Failure::is_outage). The case is missing, whatever `on_execution_error` says.
    Outage,
}

impl Judgment {
    pub fn scored(score: f64) -> Self {
        Self { score: Some(score), ..JudgmentStatus::Scored.into() }
    }

    /// The status that the statistics read: an answer without its field counts as no answer.
    pub fn counts_as(&self) -> JudgmentStatus {
        if self.lacks_field { JudgmentStatus::NoAnswer } else { self.status }
    }

    /// A pass if `holds`, or else a failure with `why_not` as its rationale.
    pub fn passes_if(holds: bool, why_not: impl FnOnce() -> String) -> Self {
        if holds {
            JudgmentStatus::Passed.into()
        } else {
            JudgmentStatus::Failed.because(why_not())
        }
    }
}

impl JudgmentStatus {
    pub fn because(self, detail: impl Into<String>) -> Judgment {
        Judgment { detail: Some(detail.into()), ..self.into() }
    }
}

impl From<JudgmentStatus> for Judgment {
    fn from(status: JudgmentStatus) -> Self {
        Self { status, score: None, detail: None, lacks_field: false }
    }
}

/// The verdicts of one criterion, counted.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub passed: u64,
    pub failed: u64,
    pub missing: u64,
    pub excluded: u64,
}

impl Tally {
    pub fn add(&mut self, judgment: &Judgment, on_execution_error: OnError) {
        match judgment.counts_as() {
            JudgmentStatus::NoAnswer if on_execution_error == OnError::Fail => self.failed += 1,
            JudgmentStatus::Passed => self.passed += 1,
            JudgmentStatus::Failed => self.failed += 1,
            JudgmentStatus::JudgeError | JudgmentStatus::NoAnswer | JudgmentStatus::Outage => {
                self.missing += 1
            }
            JudgmentStatus::Excluded => self.excluded += 1,
            JudgmentStatus::Scored => {}
        }
    }
}
