//! `oloproof export`: writes a run or a comparison as JSON or CSV.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::shared::{Common, PolicyChoice, RUN_OR_COMPARISON_HELP};
use crate::app::{self, Conclusion, Summary};
use crate::decision::exit_code;
use crate::evidence::printable;
use crate::report::{Channel, bundle, json_line, sheet};

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_OR_COMPARISON_HELP)]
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
    let workspace = arguments.common.workspace().with_policy(&arguments.policy);
    let (store, results) = workspace.stored_results(&arguments.run)?;
    let (place, files) = match &arguments.csv {
        Some(path) => (path.clone(), vec![sheet::write_table(&store, &results, path)?]),
        None => {
            let comparison = (!results.decides_run)
                .then(|| store.find_comparison(&arguments.run))
                .transpose()?;
            // A run has a stored decision. A comparison has none, so it is decided now, as is a run
            // if `--policy` is given.
            let conclusion = match comparison.is_some() || workspace.policy.is_some() {
                true => app::summarize(&workspace, store, results)?,
                false => Conclusion { summary: Summary::as_stored(&store, results)?, store },
            };
            bundle::write(&conclusion, comparison.as_ref(), arguments.output.as_deref())?
        }
    };
    let files: Vec<_> = files.iter().map(|file| file.path().to_string_lossy()).collect();
    Channel::Stdout.print(&match arguments.common.json {
        true => json_line(&json!({"files": files})),
        false => printable(&place.to_string_lossy()) + "\n",
    })?;
    Ok(exit_code::OK)
}
