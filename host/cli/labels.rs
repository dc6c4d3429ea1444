//! `oloproof labels`: exports answers for people to label, and imports their labels.

use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;

use super::shared::{Common, RUN_HELP, shell_word};
use crate::app::{self, ImportedLabels};
use crate::decision::exit_code;
use crate::evidence::{BadInput, count_of, printable};
use crate::report::sheet::write_sheet;
use crate::report::{Channel, json_line};

#[derive(Subcommand)]
pub enum Action {
    /// Write a random sample of a run's answers as a sheet to fill in
    Export(Export),
    /// Add the labels of a filled-in sheet to the project's `labels` folder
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
    /// Draw another sample. With the same seed, a sample of 100 includes the sample of 50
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
    let Export { run, criterion, sample, seed, .. } = arguments;
    let answers = app::sample_answers(&common.workspace(), run, criterion, *sample, *seed)?;
    let file = File::create_new(out).map_err(|error| {
        BadInput::new(
            out.display(),
            format!("cannot be created: {error}"),
            "name a new file with --out; labels are never overwritten",
        )
    })?;
    write_sheet(file, criterion, &answers)?;
    Ok(match common.json {
        true => json_line(&json!({"file": out.to_string_lossy(), "rows": answers.len()})),
        false => format!(
            "Wrote {} to {file}. Fill `passed` with pass or fail, save it as CSV, and run:\n  \
             oloproof labels import {file} --by NAME{}\n",
            count_of(answers.len() as u64, "answer"),
            common.config_flag(),
            file = shell_word(out)
        ),
    })
}

fn import(Import { file, by, common }: &Import) -> Result<String> {
    let ImportedLabels { labels, blank, file, criterion } =
        app::import_labels(&common.workspace(), file, by)?;
    Ok(match common.json {
        true => json_line(&json!({"labels": labels, "blank": blank, "file": file})),
        false => format!(
            "Recorded {}; {} left blank. Commit {}. To see how the judge does:\n  oloproof evaluators validate {}{}\n",
            count_of(labels, "label"),
            count_of(blank, "row"),
            printable(&file),
            shell_word(printable(&criterion).as_ref()),
            common.config_flag()
        ),
    })
}
