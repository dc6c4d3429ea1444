//! What a release must meet.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{JudgeThresholds, Requirement};
use crate::stats::with_share_of_error;

/// The policy of a `release.yaml`, after validation.
#[derive(Debug, Serialize)]
pub struct Policy {
    pub confidence_level: f64,
    /// How often a rule may be decided on new evidence. Each look has an equal share of the error.
    pub looks: u32,
    pub rules: Vec<Rule>,
    /// The families of rules. Each lists the ids of rules whose FAILs are corrected together.
    pub families: Vec<Vec<String>>,
    pub block_on: Vec<State>,
    pub warn_on: Vec<State>,
    pub block_on_partial_run: bool,
    pub require_approval: bool,
    /// The further thresholds that a judge must meet, or `None` if judges need no validation.
    // The serialised name is part of `policy_digest`.
    #[serde(rename = "judge_bars")]
    pub judge_thresholds: Option<JudgeThresholds>,
    pub min_clusters: Option<u64>,
    pub difference_method: DifferenceMethod,
    pub early_stopping: Option<EarlyStoppingMode>,
    pub early_stopping_seed: Option<u64>,
}

impl Policy {
    pub const DEFAULT_CONFIDENCE: f64 = 0.95;

    /// The confidence level of one look.
    pub fn confidence(&self) -> f64 {
        with_share_of_error(self.confidence_level, 1.0 / f64::from(self.looks))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum DifferenceMethod {
    #[default]
    #[serde(rename = "gaffke@1")]
    Gaffke,
    #[serde(rename = "bounded_paired_difference@1")]
    Betting,
    #[serde(rename = "conditional_exact_paired_difference@1")]
    Conditional,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EarlyStoppingMode {
    Curtail,
    Sequential,
}

#[derive(Debug, Serialize)]
pub struct Rule {
    pub id: String,
    pub metric: String,
    /// The cases that the rule is about: `global`, or the scope of a slice.
    pub scope: String,
    pub requirement: Requirement,
    pub max_missing_fraction: Option<f64>,
    /// The fewest cases on which a slice is decided.
    pub min_support: Option<u64>,
    pub requires_manual_review: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    Pass,
    Fail,
    InsufficientEvidence,
    ManualReview,
}

/// In order of severity.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Action {
    Allow,
    Warn,
    Block,
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}
