use std::collections::BTreeMap;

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

/// The judgments of one criterion, counted.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub passed: u64,
    pub failed: u64,
    pub scored: u64,
    pub score_sum: f64,
    pub judge_errors: u64,
    pub unanswered: u64,
    /// By reason.
    pub exclusions: BTreeMap<String, u64>,
}

impl Tally {
    pub fn add(&mut self, judgment: &Judgment) {
        let counter = match judgment.status {
            JudgmentStatus::Passed => &mut self.passed,
            JudgmentStatus::Failed => &mut self.failed,
            JudgmentStatus::Scored => &mut self.scored,
            JudgmentStatus::JudgeError => &mut self.judge_errors,
            JudgmentStatus::NoAnswer => &mut self.unanswered,
            JudgmentStatus::Excluded => {
                let reason = judgment.detail.clone().unwrap_or_default();
                self.exclusions.entry(reason).or_default()
            }
        };
        *counter += 1;
        self.score_sum += judgment.score.unwrap_or_default();
    }

    pub fn mean_score(&self) -> Option<f64> {
        (self.scored > 0).then(|| self.score_sum / self.scored as f64)
    }

    pub fn excluded(&self) -> u64 {
        self.exclusions.values().sum()
    }
}
