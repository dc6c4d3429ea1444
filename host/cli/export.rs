//! `oloproof export`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::shared::{Common, PolicyChoice, SUBJECT_HELP};
use crate::app::results;
use crate::decision::{RunResults, exit_code};
use crate::evidence::{BadInput, printable};
use crate::report::{Channel, OutputFile, bundle, json_line, sheet};
use crate::store::{Comparison, Store};

#[derive(Args)]
pub struct Arguments {
    #[arg(help = SUBJECT_HELP)]
    run: String,
    /// The folder to write the bundle to [default: .oloproof/bundles/ID]
    #[arg(long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// Write a table for a spreadsheet instead, with a row for each case
    #[arg(long, value_name = "FILE", conflicts_with = "output")]
    csv: Option<PathBuf>,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let (store, results) = arguments.common.stored_subject(&arguments.run)?;
    let (place, files) = match &arguments.csv {
        Some(path) => (path.clone(), vec![write_table(&store, &results, path)?]),
        None => write_bundle(arguments, &store, &results)?,
    };
    let files: Vec<_> = files.iter().map(|file| file.path().to_string_lossy()).collect();
    Channel::Stdout.print(&match arguments.common.json {
        true => json_line(&json!({"files": files})),
        false => printable(&place.to_string_lossy()) + "\n",
    })?;
    Ok(exit_code::OK)
}

fn write_table(store: &Store, results: &RunResults, path: &Path) -> Result<OutputFile> {
    let baseline = results.baseline.iter().filter(|_| !results.decides_run);
    let runs: Vec<_> = [&results.run].into_iter().chain(baseline.map(|side| &side.run)).collect();
    let file = OutputFile::check(path, sheet::SIGNATURE)?;
    file.write(|out| sheet::write_cases(store, &runs, out))?;
    Ok(file)
}

/// Returns its folder too.
fn write_bundle(
    arguments: &Arguments,
    store: &Store,
    results: &RunResults,
) -> Result<(PathBuf, Vec<OutputFile>)> {
    let comparison =
        (!results.decides_run).then(|| store.find_comparison(&arguments.run)).transpose()?;
    let id = comparison.as_ref().map_or(results.run.id.clone(), Comparison::id);
    let folder = arguments.output.clone().map_or_else(|| store.folder().bundle(&id), Ok)?;
    OutputFile::refuse_way_out(&folder)?;
    fs::create_dir_all(&folder).map_err(|error| {
        BadInput::new(
            folder.display(),
            format!("cannot be created: {error}"),
            "name another folder with --output",
        )
    })?;
    let file = |name| OutputFile::check(&folder.join(name), bundle::SIGNATURE);

    if let Some(comparison) = comparison {
        // A comparison stores no verdict.
        let policy = arguments.policy.for_subject(&arguments.common.config, results)?;
        let summary = results::summarize_and_decide(store, results, policy.as_ref())?;
        let file = file("comparison.json")?;
        file.write(|out| bundle::write_comparison(&summary, &comparison, out))?;
        return Ok((folder, vec![file]));
    }
    let (run, cases) = (file("run.json")?, file("cases.jsonl")?);
    let summary = match arguments.policy.is_named() {
        true => {
            let policy = arguments.policy.require(&arguments.common.config, results)?;
            results::summarize_and_decide(store, results, Some(&policy))?
        }
        false => results::summarize_as_stored(store, results)?,
    };
    run.write(|out| bundle::write_run(store, &summary, out))?;
    cases.write(|out| bundle::write_cases(store, &results.run, out))?;
    Ok((folder, vec![run, cases]))
}
