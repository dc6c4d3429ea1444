//! Samples answers for people to label, and records their labels.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Workspace;
use super::judge_labels::{JudgeLabels, carry_over};
use crate::datasets::{LabelFiles, SheetKey, SheetRow, read_sheet};
use crate::decision::Validation;
use crate::evidence::{
    Answer, BadInput, CaseRecord, Criterion, Digest, Execution, Judgment, Label, Layout, Run,
    shortened, suggest,
};
use crate::platform::Ui;
use crate::store::Store;

/// Draws up to `count` of the answers that the judge of `name` gave a verdict on. With the same
/// seed, a larger sample includes a smaller one.
pub fn sample_answers(
    workspace: &Workspace,
    run: &str,
    name: &str,
    count: u32,
    seed: u64,
) -> Result<Vec<(SheetKey, Answer)>> {
    let (store, run) = workspace.stored_run(run)?;
    let criterion = criterion_to_label(&run, name)?;
    let mut cases = shuffled_answers(&store, &run, criterion, seed)?;
    cases.truncate(count as usize);
    let answer = |position| {
        let key = SheetKey { run_id: run.id.clone(), criterion, position };
        let (answer, _) = judged_answer(&store, &run, &key)?.context("the store is damaged")?;
        Ok((key, answer))
    };
    store.add_sheet(&run)?;
    cases.into_iter().map(answer).collect()
}

/// The positions of the cases on which a criterion has a verdict, in a random order.
fn shuffled_answers(store: &Store, run: &Run, criterion: usize, seed: u64) -> Result<Vec<u32>> {
    let (mut cases, seed) =
        (store.cases_with_verdicts(run, criterion)?, Digest::of_json("sample/v1", &json!(seed)));
    cases.sort_by_cached_key(|(_, id)| Layout::shuffle_key(seed, id));
    ensure!(
        !cases.is_empty(),
        BadInput::new(&run.id, "its judge gave no verdict", "fix what stopped it and run again")
    );
    Ok(cases.into_iter().map(|(position, _)| position).collect())
}

/// One person's labelling of a run's answers, one at a time, in the order of a sheet.
pub struct Labelling<'a> {
    store: &'a Store,
    run: &'a Run,
    criterion: usize,
    by: &'a str,
}

/// The answer that a person is to label next, and how far validation has got.
pub struct ToLabel {
    /// The answer, with its place in the order and its case's position. `None` if there is no more.
    pub next: Option<(usize, u32, Answer)>,
    pub validation: Validation,
}

impl<'a> Labelling<'a> {
    pub fn new(
        store: &'a Store,
        run: &'a Run,
        criterion: &str,
        by: &'a str,
    ) -> Result<Self, BadInput> {
        Ok(Self { criterion: criterion_to_label(run, criterion)?, store, run, by })
    }

    /// Finds the first answer from `place` on that this person has not labelled or, with `may_repeat`, the
    /// answer at that place.
    pub fn next(&self, place: usize, may_repeat: bool) -> Result<ToLabel> {
        let labels = JudgeLabels::load(
            self.store.folder(),
            Some(self.store),
            &self.run.manifest.criteria[self.criterion],
        )?;
        let (done, validation) = (labels.labelled_by(self.by), labels.validation());
        for (place, position) in shuffled_answers(self.store, self.run, self.criterion, 0)?
            .into_iter()
            .enumerate()
            .skip(place)
        {
            let (answer, _) = self.answer_at(position)?;
            if may_repeat || !done.contains(&answer.clone().labelled(true, "", "").answer_digest())
            {
                return Ok(ToLabel { next: Some((place, position, answer)), validation });
            }
        }
        Ok(ToLabel { next: None, validation })
    }

    pub fn record(&self, position: u32, passed: bool, note: &str, ui: &dyn Ui) -> Result<()> {
        ensure!(
            !self.by.trim().is_empty(),
            BadInput::new("the label", "it has no name", "say who you are")
        );
        let (answer, judgment) = self.answer_at(position)?;
        let criterion = self.run.manifest.criteria[self.criterion].clone();
        record_labels(
            self.store,
            &[(criterion, answer.labelled(passed, self.by, note), judgment)],
            ui,
        )
    }

    fn answer_at(&self, position: u32) -> Result<(Answer, Judgment)> {
        let key = SheetKey { run_id: self.run.id.clone(), criterion: self.criterion, position };
        judged_answer(self.store, self.run, &key)?.context("the run has no such answer")
    }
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
    /// The file that holds the last label.
    pub file: String,
    /// The criterion of the last label.
    pub criterion: String,
}

/// Adds every label of a sheet to the project's files or, if any row is wrong, none.
pub fn import_labels(workspace: &Workspace, file: &Path, by: &str) -> Result<ImportedLabels> {
    let store = workspace.existing_store()?;
    let rows = read_sheet(file)?;
    let (mut labelled, mut found) = (HashMap::new(), Vec::new());
    for row in &rows {
        let Some(passed) = row.passed else { continue };
        let (criterion, answer, judgment) = find_answer(&store, row)?;
        let label = answer.labelled(passed, by, &row.note);
        let answer = (criterion.name.clone(), label.answer_digest());
        if labelled.insert(answer, passed).is_some_and(|earlier| earlier != passed) {
            let problem = "an earlier row gives this answer the other label";
            return Err(BadInput::new(&row.place, problem, "keep one of the two").into());
        }
        found.push((criterion, label, judgment));
    }
    let (last, ..) = found.last().ok_or_else(|| {
        BadInput::new(file.display(), "no row has a label", "fill `passed` with pass or fail")
    })?;
    record_labels(&store, &found, &*workspace.ui)?;
    Ok(ImportedLabels {
        labels: labelled.len() as u64,
        blank: rows.iter().filter(|row| row.passed.is_none()).count() as u64,
        file: LabelFiles::name_of(&last.name),
        criterion: last.name.clone(),
    })
}

/// Adds labels to the project's files, and stores the judge's verdict on each.
fn record_labels(
    store: &Store,
    labels: &[(Criterion, Label, Judgment)],
    ui: &dyn Ui,
) -> Result<()> {
    carry_over(store, &Vec::from_iter(labels.last().map(|(criterion, ..)| criterion.clone())), ui)?;
    // The store's lock also keeps two commands from writing the files at once.
    let (batch, mut by_criterion) = (store.batch()?, BTreeMap::<&str, Vec<_>>::new());
    for (criterion, label, judgment) in labels {
        batch.set_label_verdict(criterion.digest, label.answer_digest(), judgment)?;
        by_criterion.entry(&criterion.name).or_default().push(label.clone());
    }
    for (criterion, new) in by_criterion {
        LabelFiles(&store.folder().root).update(criterion, |old| [old, new].concat())?;
    }
    batch.commit()
}

/// Returns the first replicate's answer to the case of `key`, with its judgment.
fn judged_answer(store: &Store, run: &Run, key: &SheetKey) -> Result<Option<(Answer, Judgment)>> {
    let record = store.records_at(run, key.position)?.into_iter().next();
    Ok(record.and_then(|CaseRecord { case, execution, judgments, .. }| {
        let Execution { answer, artifacts, .. } = execution?;
        let judgment = judgments.into_iter().nth(key.criterion)?.judgment;
        Some((Answer { case, output: answer.ok()?, artifacts }, judgment))
    }))
}

/// Returns the criterion and the answer that a row's `key` refers to, with the judge's verdict.
fn find_answer(store: &Store, row: &SheetRow) -> Result<(Criterion, Answer, Judgment)> {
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
    let (answer, judgment) = judged_answer(store, &run, &key)?.ok_or_else(unknown)?;
    Ok((criterion.clone(), answer, judgment))
}
