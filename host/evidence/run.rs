use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stats::Agreement;

use super::{Analysis, Case, Digest, Execution, Judgment, Price, Shard, Spending, Spent, Suite};

/// A run as the store has it.
#[derive(Clone, Debug)]
pub struct Run {
    /// The run's row in the store.
    pub number: i64,
    pub id: String,
    pub started_at: Timestamp,
    pub status: RunStatus,
    pub manifest: Manifest,
    /// Why a partial run ended.
    pub stop_cause: Option<String>,
    /// Known once it has ended.
    pub spent: Option<Spent>,
}

/// What a run set out to do, so that it can be read without the project.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub project: String,
    pub suite: Suite,
    /// Whether the suite is only a part of the dataset, which decides nothing.
    pub is_subset: bool,
    /// For a shard, which it is and the digest of the whole suite.
    pub shard: Option<(Shard, Digest)>,
    pub system_name: String,
    pub system_version: Option<String>,
    pub system_digest: Digest,
    /// False if the project's code ran with the user's own rights.
    pub sandboxed: bool,
    pub criteria: Vec<Criterion>,
    pub analysis: Analysis,
    /// Of the dataset's bytes and its mapping, by which it is known unchanged without being parsed.
    pub dataset_digest: Digest,
    /// The id of the run that it was asked to be compared with.
    pub baseline: Option<String>,
    /// Set if the cases run in a shuffled order, for early stopping.
    pub shuffle_seed: Option<Digest>,
    pub system_concurrency: u32,
    pub judge_concurrency: u32,
    pub pricing: Vec<Price>,
    pub confidence_level: f64,
}

/// An evaluator, as the statistics need to know it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub name: String,
    /// Covers the evaluator's type and settings and, in a manifest, its files and code.
    pub digest: Digest,
    pub on_execution_error: OnError,
    /// Set for a criterion that gives scores, and not passes.
    pub score_range: Option<[f64; 2]>,
    /// Whether its verdicts may come from a model.
    pub needs_validation: bool,
    /// For a check of a label, the settings by which a confusion table finds it again.
    pub label: Option<serde_json::Value>,
}

/// What a case counts as after a call that failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnError {
    #[default]
    Missing,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum RunStatus {
    Running,
    Analyzing,
    Decided,
    DecidedEarly,
    Cancelled,
    RunError,
}

impl RunStatus {
    pub fn is_complete(self) -> bool {
        matches!(self, Self::Decided | Self::DecidedEarly)
    }

    pub fn completeness(self) -> Completeness {
        if self.is_complete() { Completeness::Complete } else { Completeness::Partial }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Completeness {
    Complete,
    Partial,
}

/// Such as `DECIDED/COMPLETE`.
impl fmt::Display for RunStatus {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(&mut *out)?;
        out.write_str("/")?;
        self.completeness().serialize(out)
    }
}

/// All that a run knows of one case.
pub struct CaseRecord {
    pub case: Case,
    /// From 0.
    pub replicate: u32,
    /// Absent if the run ended before this case did.
    pub execution: Option<Execution>,
    pub from_cache: bool,
    /// In the order of the run's criteria.
    pub judgments: Vec<JudgmentRecord>,
}

impl CaseRecord {
    /// What its calls cost when they were made, its judges' included.
    pub fn spending(&self, pricing: &[Price]) -> Spending {
        let calls = self
            .execution
            .iter()
            .chain(self.judgments.iter().filter_map(|judged| judged.call.as_ref()));
        Spending::of(calls.flat_map(|call| &call.usage), pricing)
    }
}

pub struct JudgmentRecord {
    pub judgment: Judgment,
    /// Absent for a built-in check.
    pub call: Option<Execution>,
    pub from_cache: bool,
}

/// One test of a rule.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    /// The rule, and the system or the two that it is about.
    pub subject: Digest,
    pub evidence: Digest,
}

/// What people have said of one version of a judge.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValidationStatus {
    /// With the labels that showed it.
    Validated(Agreement),
    /// The labels fell short.
    Refused(Agreement),
    Retired,
}
