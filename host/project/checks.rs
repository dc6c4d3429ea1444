//! The settings of the built-in checks. What serialises goes into a criterion's digest.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::text::TextSource;
use crate::evidence::FieldPath;

/// Where the answer is in the output, and where its reference is.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Fields {
    /// Where the answer is in the output. The default is all of it.
    pub field: Option<FieldPath>,
    /// Whether to read a text answer as JSON first.
    #[serde(default)]
    pub parse_json: bool,
    /// A regex whose first group is the answer.
    pub extract: Option<String>,
    /// Where the reference is in the case's `expected`.
    pub expected_field: Option<FieldPath>,
    /// A regex whose first group is the reference.
    pub expected_extract: Option<String>,
    /// The reference for every case.
    pub value: Option<Value>,
}

/// A check of the value that `Fields` finds.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Comparer {
    ExactMatch(Equality),
    OneOf(Equality),
    Contains {
        casefold: bool,
    },
    NumericMatch(Tolerance),
    TokenF1,
    Regex(Pattern),
    JsonSchema(#[serde(skip)] TextSource),
    /// With the width of `target_range`.
    AbsoluteError(f64),
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Equality {
    #[serde(default = "yes")]
    pub strip: bool,
    #[serde(default)]
    pub casefold: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tolerance {
    pub tolerance: f64,
    pub relative_tolerance: f64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Pattern {
    pub pattern: String,
    #[serde(default)]
    pub pass_if: PassIf,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PassIf {
    #[default]
    Match,
    NoMatch,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Canary {
    pub canary: Option<String>,
    #[serde(default)]
    pub tool_calls: bool,
}

#[derive(Clone, Copy, Serialize)]
pub struct Ranking {
    pub metric: RankMetric,
    pub k: usize,
    pub relevance_unit: RelevanceUnit,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RankMetric {
    HitRate,
    Recall,
    Mrr,
    Ndcg,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RelevanceUnit {
    #[default]
    Doc,
    Chunk,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct CitationValidity {
    #[serde(default)]
    pub require_citations: bool,
}

#[derive(Clone, Serialize)]
pub enum AgentCheck {
    MaxSteps { max_steps: NonZeroU32 },
    ToolCalled { tool_name: String, min_calls: NonZeroU32 },
    NoToolLoop { max_repeats: NonZeroU32 },
    ToolSequence { ordered: bool },
    NoUndeclaredTool,
    ConstraintsSatisfied { constraints: Vec<String> },
}

fn yes() -> bool {
    true
}
