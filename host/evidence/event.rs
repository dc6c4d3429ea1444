//! The events that a run reports as it goes.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{
    Completeness, Digest, ExecutionStatus, Judgment, JudgmentStatus, Run, RunStatus, Spent,
};

/// What happens in a run. These are the lines of `run --json`, so none holds a case's content.
// `Decision` is the gate's decision: JSON at run time, and its own type when the schema is made.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event<'a, Decision = Value> {
    RunPhaseChanged {
        status: RunStatus,
    },
    RunStarted {
        suite_digest: Digest,
        cases: u64,
    },
    CaseRetried {
        scenario_id: &'a str,
        /// Set if it is a judge that is called again.
        #[serde(skip_serializing_if = "Option::is_none")]
        criterion: Option<&'a str>,
        /// The attempt that failed, from 1.
        attempt: u32,
        wait_ms: f64,
    },
    CaseExecuted {
        scenario_id: &'a str,
        status: ExecutionStatus,
        from_cache: bool,
        latency_ms: f64,
    },
    CaseJudged {
        scenario_id: &'a str,
        criterion: &'a str,
        #[schemars(extend("enum" = ["OK", "ERROR", "NOT_APPLICABLE"]))]
        status: &'static str,
        passed: Option<bool>,
        score: Option<f64>,
        from_cache: bool,
    },
    ProvisionalMetrics {
        provisional: bool,
        method: &'static str,
        cases_done: u64,
        cases_total: u64,
        metrics: Vec<ProvisionalMetric>,
    },
    RunDecided {
        verdict: Decision,
    },
    RunExplored {
        decided: bool,
        ci: bool,
        words: Vec<String>,
    },
    RunFinished {
        status: RunStatus,
        completeness: Completeness,
        exit_code: Option<u8>,
        sandboxed: bool,
        spent: Option<Spent>,
    },
}

impl<'a> Event<'a> {
    /// The event for a judgment. Returns `None` if the system gave no answer to judge.
    pub fn judged(
        scenario_id: &'a str,
        criterion: &'a str,
        judgment: &Judgment,
        from_cache: bool,
    ) -> Option<Self> {
        let (status, passed) = match judgment.status {
            JudgmentStatus::Passed => ("OK", Some(true)),
            JudgmentStatus::Failed => ("OK", Some(false)),
            JudgmentStatus::Scored => ("OK", None),
            JudgmentStatus::Excluded => ("NOT_APPLICABLE", None),
            JudgmentStatus::JudgeError => ("ERROR", None),
            JudgmentStatus::NoAnswer | JudgmentStatus::Outage => return None,
        };
        Some(Self::CaseJudged {
            scenario_id,
            criterion,
            status,
            passed,
            score: judgment.score,
            from_cache,
        })
    }

    pub fn finished(run: &Run, exit_code: Option<u8>) -> Self {
        let Run { status, spent, .. } = *run;
        let (completeness, sandboxed) = (status.completeness(), run.manifest.sandboxed);
        Self::RunFinished { status, completeness, exit_code, sandboxed, spent }
    }
}

/// A pass rate over the cases finished so far. It never decides or stops anything.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct ProvisionalMetric {
    pub metric: String,
    pub n_observed: u64,
    pub n_missing: u64,
    pub n_excluded: u64,
    pub estimate: Option<f64>,
    pub wilson_lower: Option<f64>,
    pub wilson_upper: Option<f64>,
}

/// Counts over the calls that a run finished.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub done: u64,
    pub cached: u64,
    pub judged: u64,
    pub judgments_cached: u64,
}
