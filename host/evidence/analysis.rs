//! What a project measures beyond its criteria.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{OnError, find_member};

pub const GLOBAL: &str = "global";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    pub metrics: Vec<MetricSpec>,
    /// Calls for each case.
    pub replicates: u32,
    pub slices: Vec<SliceKey>,
    pub min_slice_support: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MetricSpec {
    pub id: String,
    pub kind: MetricKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MetricKind {
    Quantile { source: Source, quantile: f64 },
    EveryCriterion { criteria: Vec<String>, on_execution_error: OnError },
    EveryReplicate { criterion: String },
    AnyReplicate { criterion: String },
}

/// Of the system's call.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    LatencyMs,
    InputTokens,
    OutputTokens,
    CostUsd,
    AgentSteps,
    AgentToolCalls,
}

/// What follows `metadata.`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SliceKey(pub String);

impl SliceKey {
    /// What all its scopes start with.
    pub fn prefix(&self) -> String {
        format!("slice/metadata.{}=", self.0)
    }

    /// Absent for a case without the key. A key with a dot in it comes before a path.
    pub fn value_in(&self, metadata: &Map<String, Value>) -> Option<String> {
        let value = find_member(metadata, &self.0)?;
        Some(value.as_str().map_or_else(|| value.to_string(), Into::into))
    }
}
