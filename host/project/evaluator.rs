//! The `evaluators` list of `oloproof.yaml`.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::yaml::{Document, Key};
use crate::error::{BadInput, nearest};
use crate::evidence::{Criterion, Digest, FieldPath, OnExecutionError};

pub struct Evaluator {
    pub criterion: Criterion,
    pub check: Check,
    /// Where it is written, for errors.
    pub place: String,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    ExactMatch(ExactMatch),
}

#[derive(Clone, Serialize)]
pub struct ExactMatch {
    pub field: Option<FieldPath>,
    pub expected_field: Option<FieldPath>,
    pub strip: bool,
    pub casefold: bool,
}

#[derive(Deserialize)]
#[serde(expecting = "a map such as `{type: exact_match, criterion: correct}`")]
struct WrittenType {
    #[serde(rename = "type")]
    name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenExactMatch {
    #[serde(rename = "type")]
    _type: String,
    criterion: String,
    #[serde(default)]
    on_execution_error: OnExecutionError,
    field: Option<FieldPath>,
    expected_field: Option<FieldPath>,
    strip: Option<bool>,
    #[serde(default)]
    casefold: bool,
}

pub fn read_all(document: &Document, count: usize) -> Result<Vec<Evaluator>, BadInput> {
    let list = Key::of("evaluators");
    document.require(&list, count > 0, "at least one evaluator")?;
    let mut evaluators: Vec<Evaluator> = Vec::new();
    for index in 0..count {
        let evaluator = read(document, &list.item(index))?;
        let (key, name) = (list.item(index).child("criterion"), &evaluator.criterion.name);
        document.require(&key, !name.trim().is_empty(), "a name")?;
        if evaluators.iter().any(|earlier| earlier.criterion.name == *name) {
            let problem = format!("an earlier evaluator is also named `{name}`");
            return Err(document.error(&key, problem, "give each its own `criterion`"));
        }
        evaluators.push(evaluator);
    }
    Ok(evaluators)
}

fn read(document: &Document, key: &Key) -> Result<Evaluator, BadInput> {
    let WrittenType { name } = document.read(key, &[])?;
    if name != "exact_match" {
        let problem = format!("this version does not support the evaluator `{name}`");
        let fix = match nearest(&name, ["exact_match"]) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "use `exact_match`".into(),
        };
        return Err(document.error(&key.child("type"), problem, fix));
    }
    let written: WrittenExactMatch = document.read(key, &[])?;
    let check = Check::ExactMatch(ExactMatch {
        field: written.field,
        expected_field: written.expected_field,
        strip: written.strip.unwrap_or(true),
        casefold: written.casefold,
    });
    Ok(Evaluator {
        criterion: Criterion {
            name: written.criterion,
            digest: Digest::of_json("evaluator/v1", &json!(check)),
            on_execution_error: written.on_execution_error,
        },
        check,
        place: document.place(key),
    })
}
