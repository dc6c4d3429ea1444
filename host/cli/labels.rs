//! `oloproof labels`.

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use serde_json::json;

use super::shared::{Common, RUN_HELP, shell_word};
use crate::datasets::{SheetKey, SheetRow, read_sheet};
use crate::decision::exit_code;
use crate::evidence::{
    BadInput, Digest, Layout, Outcome, Run, ValidationStatus, count_of, printable, shortened,
    suggest,
};
use crate::report::sheet::Sheet;
use crate::report::{Channel, json_line};
use crate::store::{Label, Store};

#[derive(Subcommand)]
pub enum Action {
    /// Write a random sample of a run's answers as a sheet to fill in
    Export(Export),
    /// Record the labels of a sheet that has been filled in
    Import(Import),
}

#[derive(Args)]
pub struct Export {
    #[arg(help = RUN_HELP)]
    run: String,
    /// The criterion whose judge is to be checked
    #[arg(long, value_name = "NAME")]
    criterion: String,
    /// How many answers to draw
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    sample: u32,
    /// Draw another sample. With the same seed, a larger sample holds the smaller
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The file to write, which must not exist
    #[arg(long, value_name = "FILE", default_value = "labels.csv")]
    out: PathBuf,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct Import {
    file: PathBuf,
    /// Who made the labels
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    by: String,
    #[command(flatten)]
    common: Common,
}

impl Action {
    pub fn common(&self) -> &Common {
        match self {
            Self::Export(Export { common, .. }) | Self::Import(Import { common, .. }) => common,
        }
    }

    pub fn execute(&self) -> Result<u8> {
        Channel::Stdout.print(&match self {
            Self::Export(arguments) => export(arguments),
            Self::Import(arguments) => import(arguments),
        }?)?;
        Ok(exit_code::OK)
    }
}

fn export(arguments: &Export) -> Result<String> {
    let Export { common, out, .. } = arguments;
    let (store, run) = common.stored_run(&arguments.run)?;
    let criterion = criterion_to_label(&run, &arguments.criterion)?;
    let (observations, ids) = (store.observations(&run)?, store.case_ids(store.suite_of(&run)?)?);
    let has_verdict =
        |case: &usize| matches!(observations.outcome(*case, 0, criterion), Outcome::Value(_));
    let mut cases: Vec<usize> = (0..ids.len()).filter(has_verdict).collect();
    let seed = Digest::of_json("sample/v1", &json!(arguments.seed));
    cases.sort_by_cached_key(|&case| Layout::shuffle_key(seed, &ids[case]));
    cases.truncate(arguments.sample as usize);
    if cases.is_empty() {
        return Err(BadInput::new(
            &run.id,
            "its judge gave no verdict",
            "fix what stopped it and run again",
        )
        .into());
    }

    let file = File::create_new(out).map_err(|error| {
        BadInput::new(
            out.display(),
            format!("cannot be created: {error}"),
            "name a new file with --out; labels are never overwritten",
        )
    })?;
    let mut sheet = Sheet::start(file)?;
    for &case in &cases {
        let key = SheetKey { run_id: run.id.clone(), criterion, position: case as u32 };
        let answer = store.answer_at(&run, key.position)?.context("the store is damaged")?;
        sheet.add(&key, &arguments.criterion, &answer.case, &answer.output)?;
    }
    sheet.finish()?;
    Ok(match common.json {
        true => json_line(&json!({"file": out.to_string_lossy(), "rows": cases.len()})),
        false => format!(
            "Wrote {} to {file}. Fill `passed` with pass or fail, save it as CSV, and run:\n  \
             oloproof labels import {file} --by NAME{}\n",
            count_of(cases.len() as u64, "answer"),
            common.config_flag(),
            file = shell_word(out)
        ),
    })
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

/// All or nothing.
fn import(Import { file, by, common }: &Import) -> Result<String> {
    let store = common.existing_store()?;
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
    Ok(match common.json {
        true => json_line(&json!({"labels": labelled.len(), "blank": blank})),
        false => format!(
            "Recorded {}; {} left blank. Next:\n  oloproof evaluators validate {} --by NAME{}\n",
            count_of(labelled.len() as u64, "label"),
            count_of(blank, "row"),
            shell_word(printable(&criterion).as_ref()),
            common.config_flag()
        ),
    })
}

/// A validation rests on all the labels, so new ones can take it below the thresholds.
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

/// With the name of the criterion.
fn find_answer(store: &Store, row: &SheetRow) -> Result<(String, crate::store::JudgedAnswer)> {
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
