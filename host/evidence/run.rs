//! The records of a run: its manifest, its status and the results of its cases.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ChatMessage;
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
    /// What the run paid for. It is known once the run has ended.
    pub spent: Option<Spent>,
}

/// What a run set out to do, so that it can be read without the project.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub project: String,
    pub suite: Suite,
    /// Whether the suite is only a part of the dataset. No rule is decided on such a run.
    pub is_subset: bool,
    /// For a shard, which it is and the digest of the whole suite.
    pub shard: Option<(Shard, Digest)>,
    pub system_name: String,
    pub system_version: Option<String>,
    pub system_digest: Digest,
    /// False if the project's code ran with the user's own rights.
    pub sandboxed: bool,
    /// Whether the system is, or calls, a service that can change without the project changing.
    #[serde(default)]
    pub is_service: bool,
    /// Whether the answers were looked up, and so have no latency.
    #[serde(default)]
    pub is_recorded: bool,
    /// Whether `--baseline-config` made the run, from another project's system.
    #[serde(default)]
    pub is_baseline: bool,
    /// Whether its results were copied from shards.
    #[serde(default)]
    pub is_merged: bool,
    /// The ids of the interrupted runs that this one continues.
    #[serde(default)]
    pub resumes: Vec<String>,
    /// The id of the run whose answers this one judged again, if it did not call the system.
    #[serde(default)]
    pub rejudges: Option<String>,
    /// Whether the system is one of a project's `systems`, or a component from the command line.
    #[serde(default)]
    pub is_entrant: bool,
    /// Whether the run was part of a race, and so may have stopped before its last case.
    #[serde(default)]
    pub is_raced: bool,
    #[serde(default)]
    pub component: Option<Provenance>,
    /// The criteria whose scores are errors, so that a ranking puts the lowest first.
    #[serde(default)]
    pub lower_is_better: Vec<String>,
    #[serde(default)]
    pub step_checks: StepChecks,
    pub criteria: Vec<Criterion>,
    pub analysis: Analysis,
    /// A digest of the dataset's bytes and its mapping, which shows without parsing that the
    /// dataset is unchanged.
    pub dataset_digest: Digest,
    /// The id of the baseline run, if the user asked for a comparison.
    pub baseline: Option<String>,
    /// The seed of the shuffle, if the cases run in a shuffled order for early stopping.
    pub shuffle_seed: Option<Digest>,
    pub system_concurrency: u32,
    pub judge_concurrency: u32,
    pub pricing: Vec<Price>,
    pub confidence_level: f64,
}

/// The criteria that are about what an agent did, by whose account they rest on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StepChecks {
    pub recorded_by_host: Vec<String>,
    pub reported_by_system: Vec<String>,
}

/// Which file a component is.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Provenance {
    /// The digest of the whole file.
    pub sha256: Digest,
    /// Where it was fetched from. A registry's tag is replaced by the manifest's digest.
    pub address: Option<String>,
    /// The name and version that it gives itself, which nothing checks.
    pub claim: Option<String>,
}

impl Run {
    /// Whether it covered the whole suite, or all of it that the policy needed.
    pub fn is_whole(&self) -> bool {
        let was_cut_short = self.manifest.is_raced && self.status == RunStatus::DecidedEarly;
        self.status.is_complete() && !self.manifest.is_subset && !was_cut_short
    }
}

/// The named result that an evaluator produces, with the settings that the statistics need.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub name: String,
    /// A digest of the evaluator's type and settings and, in a manifest, of its files and code.
    pub digest: Digest,
    pub on_execution_error: OnError,
    /// The range of the scores, or `None` for a criterion that gives passes and failures.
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
    /// The index of the replicate, from 0.
    pub replicate: u32,
    /// The system's call, or `None` if the run ended before this case did.
    pub execution: Option<Execution>,
    pub from_cache: bool,
    /// For an episode that has not ended, what had been said. It is loaded with the transcripts.
    pub messages_so_far: Vec<ChatMessage>,
    /// The judgments, in the order of the run's criteria.
    pub judgments: Vec<JudgmentRecord>,
}

impl CaseRecord {
    /// What the case's calls cost when they were made, including those to its judges.
    pub fn spending(&self, pricing: &[Price]) -> Spending {
        let calls = self
            .execution
            .iter()
            .chain(self.judgments.iter().filter_map(|judged| judged.call.as_ref()));
        Spending::of(calls.flat_map(|call| &call.usage), pricing)
    }
}

/// A judgment, with the call that produced it.
pub struct JudgmentRecord {
    pub judgment: Judgment,
    /// The call to the judge, or `None` for a built-in check.
    pub call: Option<Execution>,
    pub from_cache: bool,
}

/// One test of a rule. Looks are counted, since each one on new evidence adds to the error.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    /// A digest of the rule and of the system, or the two systems, that it is about.
    pub subject: Digest,
    pub evidence: Digest,
}
