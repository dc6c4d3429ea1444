//! Turns a case of a stored run into a regression case.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::Workspace;
use crate::datasets::add_regression;
use crate::evidence::{BadInput, CaseRecord, JudgmentRecord, JudgmentStatus, parse_json};
use crate::store::Store;

/// Adds the case of `record` to the project's regression cases, and returns their file. `expected` is its
/// corrected reference, as a person typed it.
pub fn add_regression_case(
    workspace: &Workspace,
    store: &Store,
    record: CaseRecord,
    expected: Option<&str>,
) -> Result<PathBuf> {
    let CaseRecord { case, judgments, .. } = record;
    let corrected =
        expected.map(|typed| reference_in(typed, case.expected.as_ref())).transpose()?;
    let is_excluded = |it: &JudgmentRecord| it.judgment.status == JudgmentStatus::Excluded;
    if corrected.is_none() && !judgments.is_empty() && judgments.iter().all(is_excluded) {
        let problem = "no criterion applies to it, so it could never fail";
        return Err(BadInput::new("the case", problem, "give it a reference").into());
    }
    let path = workspace.project_file()?.config.regressions_file();
    let _turn = store.folder().lock("regressions", File::lock)?;
    add_regression(&path, case, corrected).map(|()| path)
}

/// Reads a typed reference as the same kind of value as the one that it corrects: as it is for text,
/// and otherwise as JSON.
fn reference_in(typed: &str, old: Option<&Value>) -> Result<Value, BadInput> {
    let refuse = |problem: String, fix| Err(BadInput::new("the reference", problem, fix));
    match (old, parse_json(typed)) {
        _ if typed.trim().is_empty() => refuse("it is blank".into(), "write the right answer"),
        (Some(Value::String(_)), _) | (None, Err(_)) => Ok(typed.into()),
        (_, Ok(Value::Null)) => {
            refuse("null would exclude the case".into(), "write the right answer")
        }
        (Some(Value::Object(_)), Ok(new)) if !new.is_object() => refuse(
            "the old one is an object, and this is not".into(),
            "write the whole object, as JSON",
        ),
        (_, Ok(new)) => Ok(new),
        (Some(_), Err(error)) => {
            refuse(format!("the old one is JSON, and this is not: {error}"), "write JSON")
        }
    }
}
