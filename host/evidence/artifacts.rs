//! The standard artifacts, as far as the built-in checks read them.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Artifact, as_text, is_integer, normalized, parse_json, shortened};

/// An artifact of a standard kind, which can be parsed from its payload.
pub trait Standard: DeserializeOwned {
    const KIND: &str;

    /// Describes a problem that deserialising alone does not catch, if there is one.
    fn flaw(&self) -> Option<&'static str> {
        None
    }

    /// Rewrites a payload that is in a short form. Returns `None` if it is not.
    fn expanded(_payload: &Value) -> Option<Value> {
        None
    }

    /// Parses the last artifact of this kind. The error says why there is none to use.
    fn among(artifacts: &[Artifact]) -> Result<Self, String> {
        let kind = Self::KIND;
        let found = artifacts.iter().rfind(|artifact| artifact.kind == kind);
        let payload =
            &found.ok_or_else(|| format!("the system recorded no `{kind}` artifact"))?.payload;
        let malformed =
            |flaw: &str| format!("its `{kind}` artifact is malformed: {}", shortened(flaw, 200));
        let read: Self =
            serde_path_to_error::deserialize(Self::expanded(payload).as_ref().unwrap_or(payload))
                .map_err(|error| malformed(&error.to_string()))?;
        read.flaw().map_or(Ok(read), |flaw| Err(malformed(flaw)))
    }
}

/// An id, written as text or as a whole number. `7` and `"7"` are the same id, and so is the
/// `7.0` that pandas writes when a column has a gap.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "Value")]
pub struct Id(pub String);

impl TryFrom<Value> for Id {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = as_text(&value);
        let is_whole =
            |text: &&str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        match (&value, text.strip_suffix(".0").filter(is_whole)) {
            (_, Some(whole)) => Ok(Self(whole.into())),
            (Value::String(text), _) => Ok(Self(normalized(text).into())),
            (Value::Number(number), _) if is_integer(number) => Ok(Self(number.to_string())),
            _ => Err("an id is text or a whole number"),
        }
    }
}

#[derive(Deserialize)]
pub struct Passage {
    pub doc_id: Id,
    pub chunk_id: Option<Id>,
    pub text: Option<String>,
}

#[derive(Deserialize)]
pub struct Retrieval {
    pub depth: usize,
    pub candidates: Vec<Passage>,
}

impl Standard for Retrieval {
    const KIND: &str = "retrieval/v1";

    /// A plain list is the whole ranking, so it is deep enough for any `k`.
    fn expanded(payload: &Value) -> Option<Value> {
        let passage =
            |item: &Value| if item.is_object() { item.clone() } else { json!({"doc_id": item}) };
        let candidates: Value = payload.as_array()?.iter().map(passage).collect();
        Some(json!({"depth": u32::MAX, "candidates": candidates}))
    }

    fn flaw(&self) -> Option<&'static str> {
        (self.candidates.len() > self.depth).then_some("it has more `candidates` than its `depth`")
    }
}

#[derive(Deserialize)]
pub struct Context {
    pub items: Vec<Passage>,
}

impl Standard for Context {
    const KIND: &str = "context/v1";
}

#[derive(Deserialize)]
pub struct Citations {
    pub ids: Vec<Id>,
}

impl Standard for Citations {
    const KIND: &str = "citations/v1";
}

/// The steps that an agent took on one case.
#[derive(Deserialize)]
pub struct Trajectory {
    pub steps: Vec<Step>,
    #[serde(default)]
    pub truncated: bool,
    #[serde(default)]
    pub constraints: Vec<Constraint>,
}

#[derive(Deserialize)]
pub struct Step {
    index: usize,
    kind: StepKind,
    tool_name: Option<String>,
    #[serde(default)]
    arguments: Arguments,
}

/// A tool call's arguments. Providers send them as JSON text, which is parsed here so that its
/// spacing and the order of its keys make no difference.
#[derive(Default, Deserialize)]
#[serde(from = "Value")]
pub struct Arguments(pub Value);

impl From<Value> for Arguments {
    fn from(written: Value) -> Self {
        let parsed = written.as_str().and_then(|text| parse_json(text).ok());
        Self(parsed.filter(Value::is_object).unwrap_or(written))
    }
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StepKind {
    Message,
    ToolCall,
    ToolResult,
    Observation,
    Decision,
    Final,
    Handoff,
}

/// The reasons for excluding a trajectory that records no constraints, or not all the named ones.
pub const UNRECORDED_CONSTRAINTS: [&str; 2] = ["no_agent_constraints", "missing_agent_constraints"];

#[derive(Deserialize)]
pub struct Constraint {
    pub name: String,
    pub passed: bool,
}

impl Standard for Trajectory {
    const KIND: &str = "agent_trajectory/v1";

    fn flaw(&self) -> Option<&'static str> {
        let is_unnamed = |step: &Step| step.kind == StepKind::ToolCall && step.tool_name.is_none();
        if (1..).zip(&self.steps).any(|(index, step)| step.index != index) {
            return Some("each step's `index` must run 1, 2, 3 without gaps");
        }
        self.steps.iter().any(is_unnamed).then_some("a `tool_call` has no `tool_name`")
    }
}

impl Trajectory {
    /// The name and the arguments of each tool call.
    pub fn calls(&self) -> Vec<(&str, &Value)> {
        let calls = self.steps.iter().filter(|step| step.kind == StepKind::ToolCall);
        calls.filter_map(|step| Some((step.tool_name.as_deref()?, &step.arguments.0))).collect()
    }
}
