//! The keys that each type of evaluator takes.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::evidence::OnError;
use crate::files::{Keys, any_of, schema_of};
use crate::project::checks::{
    Canary, CitationValidity, Equality, Fields, Pattern, RelevanceUnit, Tolerance,
};
use crate::project::{guest, model};

pub const TYPES: &[&str] = &[
    "exact_match",
    "one_of",
    "contains",
    "numeric_match",
    "token_f1",
    "regex",
    "json_schema",
    "canary_absent",
    "predictive_absolute_error",
    "hit_rate",
    "recall",
    "mrr",
    "ndcg",
    "citation_validity",
    "agent_max_steps",
    "agent_tool_called",
    "agent_no_tool_loop",
    "agent_tool_sequence",
    "agent_no_undeclared_tool",
    "agent_constraints_satisfied",
    "rubric_judge",
    "groundedness",
    "custom",
];
pub const RUBRIC_KEYS: [&str; 2] = ["rubric_text", "rubric_file"];

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map such as `{type: exact_match, criterion: correct}`")]
pub struct Common {
    #[serde(rename = "type")]
    pub kind: String,
    /// The name of its metric.
    pub criterion: Option<String>,
    /// What a case counts as when the system gave no answer.
    #[serde(default)]
    pub on_execution_error: OnError,
}

#[derive(Deserialize, JsonSchema)]
pub struct Custom {
    #[serde(default)]
    pub value_type: ValueType,
    /// The lowest score and then the highest.
    pub score_range: Option<Vec<f64>>,
    /// What a case counts as when the judge crashes.
    #[serde(default)]
    pub on_crash: OnError,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ValueType {
    #[default]
    Binary,
    Score,
}

#[derive(Deserialize, JsonSchema)]
pub struct Ranking {
    /// How many of the first candidates count.
    pub k: Option<NonZeroU32>,
    #[serde(default)]
    pub relevance_unit: RelevanceUnit,
}

/// Absent for a type that there is not.
pub fn keys(kind: &str) -> Option<Keys> {
    fn one<T: JsonSchema>(name: &str) -> Keys {
        Keys::default().with(name, schema_of::<T>())
    }
    let fields = Keys::of::<Fields>;
    let of_answer = || fields().only(&["field", "parse_json", "extract"]);
    // It may only name a model.
    let of_model = || model::keys().requiring(&["model"]);
    let own = match kind {
        "exact_match" | "one_of" => fields().and(Keys::of::<Equality>()),
        "contains" => fields().and(Keys::of::<Equality>().without(&["strip"])),
        "numeric_match" => fields().and(Keys::of::<Tolerance>()),
        "token_f1" => fields(),
        "regex" => of_answer().and(Keys::of::<Pattern>()),
        "json_schema" => of_answer().and(one::<Value>("schema")),
        "predictive_absolute_error" => {
            fields().only(&["field", "expected_field"]).and(one::<[f64; 2]>("target_range"))
        }
        "canary_absent" => Keys::of::<Canary>(),
        "hit_rate" | "recall" | "mrr" | "ndcg" => Keys::of::<Ranking>(),
        "citation_validity" => Keys::of::<CitationValidity>(),
        "agent_max_steps" => one::<NonZeroU32>("max_steps"),
        "agent_tool_called" => one::<String>("tool_name").and(one::<NonZeroU32>("min_calls")),
        "agent_no_tool_loop" => one::<NonZeroU32>("max_repeats"),
        "agent_tool_sequence" => one::<bool>("ordered"),
        "agent_no_undeclared_tool" => Keys::default(),
        "agent_constraints_satisfied" => one::<Vec<String>>("constraints"),
        "rubric_judge" => RUBRIC_KEYS.map(one::<String>).into_iter().fold(of_model(), Keys::and),
        "groundedness" => of_model(),
        "custom" => Keys::of::<Custom>().and(guest::keys().without(&["native"])),
        _ => return None,
    };
    Some(Keys::of::<Common>().with("type", json!({"const": kind})).and(own))
}

pub fn schema() -> Value {
    any_of(TYPES.iter().filter_map(|kind| keys(kind)).map(Keys::schema))
}
