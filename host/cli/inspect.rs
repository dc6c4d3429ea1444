//! `oloproof inspect`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::shared::{Common, RUN_HELP, metrics};
use crate::decision::{Verdict, exit_code};
use crate::error::BadInput;
use crate::evidence::{Run, count_of};
use crate::report::run::Summary;
use crate::report::{Channel, cases, json_line};
use crate::store::Store;

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    run: String,
    /// List the cases that failed, met an error or did not finish
    #[arg(long)]
    failures: bool,
    /// Show all that is known of one case
    #[arg(long, value_name = "ID", conflicts_with = "failures", allow_hyphen_values = true)]
    case: Option<String>,
    /// How many failures to list [default: 50, or all with --json]
    #[arg(long, value_name = "N", requires = "failures")]
    limit: Option<u64>,
    #[command(flatten)]
    pub common: Common,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let (store, run) = arguments.common.stored_run(&arguments.run)?;
    let json = arguments.common.json;
    match &arguments.case {
        Some(id) => show_case(&store, &run, id, json),
        None if arguments.failures => show_failures(&store, &run, arguments.limit, json),
        None => show_run(&store, &run, json),
    }?;
    Ok(exit_code::OK)
}

fn show_run(store: &Store, run: &Run, json: bool) -> Result<()> {
    let verdict: Option<Verdict> = store.verdict(run)?;
    let metrics = &metrics(store, run, run.manifest.confidence_level)?;
    if !json {
        let errors = &store.error_causes(run)?;
        let summary = Summary { run, verdict: verdict.as_ref(), metrics, errors };
        return Channel::Stdout.print(&summary.text(Channel::Stdout.width()));
    }
    Channel::Stdout.print(&json_line(&json!({
        "run_id": run.id,
        "status": run.status,
        "completeness": run.status.completeness(),
        "stop_cause": run.stop_cause,
        "suite_digest": run.manifest.suite.digest,
        "sandboxed": run.manifest.sandboxed,
        "spent": run.spent,
        "redecided": false,
        "verdict": verdict,
        "metrics": metrics,
    })))
}

fn show_failures(store: &Store, run: &Run, limit: Option<u64>, json: bool) -> Result<()> {
    let criteria = &run.manifest.criteria;
    let limit = limit.unwrap_or(if json { u64::MAX } else { 50 });
    let count = store.visit_failures(run, limit, |record| {
        Channel::Stdout.print(&match json {
            true => json_line(&cases::document(&record, criteria, &run.manifest.pricing)),
            false => cases::brief(&record, criteria),
        })
    })?;
    if json {
        return Ok(());
    }
    let total = count_of(run.manifest.suite.cases, "case");
    let rest = if count > limit {
        format!(" The first {limit} are shown; --limit shows more.")
    } else {
        String::new()
    };
    Channel::Stdout
        .print(&format!("{count} of {total} failed, met an error or did not finish.{rest}\n"))
}

fn show_case(store: &Store, run: &Run, id: &str, json: bool) -> Result<()> {
    let record = store.find_case(run, id)?.ok_or_else(|| {
        let fix =
            "give an `id` of its dataset; rows that are mapped without one are numbered from 1";
        BadInput::new(format!("case `{id}`"), format!("{} has no such case", run.id), fix)
    })?;
    let criteria = &run.manifest.criteria;
    Channel::Stdout.print(&match json {
        true => json_line(&cases::document(&record, criteria, &run.manifest.pricing)),
        false => cases::whole(&record, criteria, &run.manifest.pricing),
    })
}
