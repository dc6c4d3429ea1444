//! What a project measures beyond its criteria.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::normalized;
use super::{OnError, find_member};

pub const GLOBAL: &str = "global";
/// The metadata key that is true for a regression case.
pub const REGRESSION: &str = "regression";

/// A project's settings for extra metrics, replicates and slices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    pub metrics: Vec<MetricSpec>,
    /// How many times each case is run.
    pub replicates: u32,
    pub slices: Vec<SliceKey>,
    pub min_slice_support: u64,
}

/// One entry of the project's `metrics`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MetricSpec {
    pub id: String,
    pub kind: MetricKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MetricKind {
    Quantile {
        source: Source,
        quantile: f64,
    },
    EveryCriterion {
        criteria: Vec<String>,
        on_execution_error: OnError,
    },
    /// `criterion` may also be the id of an `EveryCriterion`. Without `k`, all the replicates count.
    EveryReplicate {
        criterion: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        k: Option<u32>,
    },
    AnyReplicate {
        criterion: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        k: Option<u32>,
    },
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

/// The metadata key that cases are sliced by, without the leading `metadata.`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SliceKey(pub String);

impl SliceKey {
    /// The prefix of the scope of every slice on this key.
    pub fn prefix(&self) -> String {
        format!("slice/metadata.{}=", self.0)
    }

    /// A case's value for this key, as text, or `None` if it has none. A key with a dot in it is
    /// looked up as a whole name first, and then as a path.
    pub fn value_in(&self, metadata: &Map<String, Value>) -> Option<String> {
        let value = find_member(metadata, &self.0)?;
        Some(value.as_str().map_or_else(|| value.to_string(), |text| normalized(text).into()))
    }
}
