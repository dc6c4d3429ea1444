use serde::{Deserialize, Serialize};

/// How one case ended for one criterion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judgment {
    pub status: JudgmentStatus,
    /// Set if the status is `Scored`.
    pub score: Option<f64>,
    /// The rationale, the judge's error, or the reason for the exclusion.
    pub detail: Option<String>,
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
}

impl Judgment {
    pub fn scored(score: f64) -> Self {
        Self { score: Some(score), ..JudgmentStatus::Scored.into() }
    }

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
        Judgment { status: self, score: None, detail: Some(detail.into()) }
    }
}

impl From<JudgmentStatus> for Judgment {
    fn from(status: JudgmentStatus) -> Self {
        Self { status, score: None, detail: None }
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
    pub fn add(&mut self, status: JudgmentStatus) {
        match status {
            JudgmentStatus::Passed => self.passed += 1,
            JudgmentStatus::Failed => self.failed += 1,
            JudgmentStatus::JudgeError | JudgmentStatus::NoAnswer => self.missing += 1,
            JudgmentStatus::Excluded => self.excluded += 1,
            JudgmentStatus::Scored => {}
        }
    }
}
