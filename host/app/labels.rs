//! Samples answers for people to label, and records their labels.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::Workspace;
use crate::datasets::{SheetKey, SheetRow, read_sheet};
use crate::evidence::{
    BadInput, Digest, Layout, Outcome, Run, ValidationStatus, shortened, suggest,
};
use crate::store::{JudgedAnswer, Label, Store};

/// Draws up to `count` of the answers that the judge of `name` gave a verdict on. With the same
/// seed, a larger sample includes a smaller one.
pub fn sample_answers(
    workspace: &Workspace,
    run: &str,
    name: &str,
    count: u32,
    seed: u64,
) -> Result<Vec<(SheetKey, JudgedAnswer)>> {
    let (store, run) = workspace.stored_run(run)?;
    let criterion = criterion_to_label(&run, name)?;
    let (observations, ids) = (store.observations(&run)?, store.case_ids(store.suite_of(&run)?)?);
    let has_verdict =
        |case: &usize| matches!(observations.outcome(*case, 0, criterion), Outcome::Value(_));
    let mut cases: Vec<usize> = (0..ids.len()).filter(has_verdict).collect();
    let seed = Digest::of_json("sample/v1", &json!(seed));
    cases.sort_by_cached_key(|&case| Layout::shuffle_key(seed, &ids[case]));
    cases.truncate(count as usize);
    if cases.is_empty() {
        return Err(BadInput::new(
            &run.id,
            "its judge gave no verdict",
            "fix what stopped it and run again",
        )
        .into());
    }

    let answer = |case: usize| {
        let key = SheetKey { run_id: run.id.clone(), criterion, position: case as u32 };
        let answer = store.answer_at(&run, key.position)?.context("the store is damaged")?;
        Ok((key, answer))
    };
    cases.into_iter().map(answer).collect()
}

fn criterion_to_label(run: &Run, name: &str) -> Result<usize, BadInput> {
    let criteria = &run.manifest.criteria;
    let names: Vec<&str> = criteria.iter().map(|criterion| criterion.name.as_str()).collect();
    match names.iter().position(|known| *known == name) {
        Some(index) if criteria[index].score_range.is_none() => Ok(index),
        Some(_) => Err(BadInput::new(
            "--criterion",
            format!("`{name}` gives scores"),
            "name one that passes or fails",
        )),
        None => Err(BadInput::new(
            "--criterion",
            format!("the run has no `{name}`"),
            suggest(name, &names),
        )),
    }
}

/// The result of importing a sheet of labels.
pub struct ImportedLabels {
    pub labels: u64,
    /// The rows that were left blank.
    pub blank: u64,
    /// The criterion of the last label.
    pub criterion: String,
}

/// Records every label of a sheet or, if any row is wrong, none.
pub fn import_labels(workspace: &Workspace, file: &Path, by: &str) -> Result<ImportedLabels> {
    let store = workspace.existing_store()?;
    let rows = read_sheet(file)?;
    let batch = store.batch()?;
    let (mut labelled, mut last_criterion) = (HashMap::new(), None);
    for row in &rows {
        let Some(passed) = row.passed else { continue };
        let (criterion, answer) = find_answer(&store, row)?;
        if labelled.insert(&row.key, passed).is_some_and(|earlier| earlier != passed) {
            return Err(BadInput::new(
                &row.place,
                "an earlier row gives this answer the other label",
                "keep one of the two",
            )
            .into());
        }
        batch.add_label(Label {
            answer: &answer,
            criterion: &criterion,
            passed,
            by,
            note: &row.note,
        })?;
        last_criterion = Some(criterion);
    }
    let criterion = last_criterion.ok_or_else(|| {
        BadInput::new(file.display(), "no row has a label", "fill `passed` with pass or fail")
    })?;
    review_validations(&store, by)?;
    batch.commit()?;
    let blank = rows.iter().filter(|row| row.passed.is_none()).count() as u64;
    Ok(ImportedLabels { labels: labelled.len() as u64, blank, criterion })
}

/// Records each validated judge's agreement again. A validation depends on all the labels, so new
/// ones can take it below the thresholds.
fn review_validations(store: &Store, by: &str) -> Result<()> {
    let (runs, mut validations) = (store.runs()?, store.validations()?);
    for criterion in runs.iter().flat_map(|run| &run.manifest.criteria) {
        if let Some(ValidationStatus::Validated(_)) = validations.remove(&criterion.digest) {
            let status = ValidationStatus::Validated(store.agreement(criterion, &runs)?);
            store.add_validation(criterion.digest, status, by, Some("labels were imported"))?;
        }
    }
    Ok(())
}

/// Returns the criterion's name and the answer that a row's `key` refers to.
fn find_answer(store: &Store, row: &SheetRow) -> Result<(String, JudgedAnswer)> {
    let unknown = || {
        let problem =
            format!("the `key` {:?} names no answer of this project", shortened(&row.key, 60));
        BadInput::new(
            &row.place,
            problem,
            "leave that column as it was exported, and import in the same project",
        )
    };
    let key = SheetKey::parse(&row.key).ok_or_else(unknown)?;
    let run = store
        .find_run(&key.run_id)
        .map_err(|error| if error.is::<BadInput>() { unknown().into() } else { error })?;
    let criterion = run.manifest.criteria.get(key.criterion).ok_or_else(unknown)?;
    Ok((criterion.name.clone(), store.answer_at(&run, key.position)?.ok_or_else(unknown)?))
}
