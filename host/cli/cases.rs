//! `oloproof cases`: adds regression cases.

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;

use super::shared::{Common, RUN_HELP};
use crate::app;
use crate::decision::exit_code;
use crate::report::run::regression_note;
use crate::report::{Channel, json_line};

#[derive(Subcommand)]
pub enum Action {
    /// Make a case of a stored run a regression case
    Add(Add),
}

#[derive(Args)]
pub struct Add {
    #[arg(help = RUN_HELP)]
    run: String,
    /// The id of the case
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    case: String,
    /// Its corrected reference: text if the old one is text, and otherwise JSON [default: the old one]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    expected: Option<String>,
    #[command(flatten)]
    pub common: Common,
}

pub fn execute(Add { run, case, expected, common }: &Add) -> Result<u8> {
    let workspace = common.workspace();
    let (store, run) = workspace.stored_run(run)?;
    let found = store.find_case(&run, case)?.swap_remove(0);
    let file = app::add_regression_case(&workspace, &store, found, expected.as_deref())?;
    Channel::Stdout.print(&match common.json {
        true => json_line(&json!({"id": case, "file": file.to_string_lossy()})),
        false => regression_note(&run, &file) + "\n",
    })?;
    Ok(exit_code::OK)
}
