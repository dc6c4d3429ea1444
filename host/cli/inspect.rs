//! `oloproof inspect`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::shared::{Common, SUBJECT_HELP};
use crate::decision::{Subject, exit_code};
use crate::error::BadInput;
use crate::evidence::{Run, count_of};
use crate::report::{Channel, cases, json_line};
use crate::store::Store;
use crate::subjects;

#[derive(Args)]
pub struct Arguments {
    #[arg(help = SUBJECT_HELP)]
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
    let (store, subject) = arguments.common.stored_subject(&arguments.run)?;
    let run = &subject.run;
    let json = arguments.common.json;
    match &arguments.case {
        Some(id) => show_case(&store, run, id, json),
        None if arguments.failures => show_failures(&store, run, arguments.limit, json),
        None => show_subject(&store, &subject, json),
    }?;
    Ok(exit_code::OK)
}

fn show_subject(store: &Store, subject: &Subject, json: bool) -> Result<()> {
    let run = &subject.run;
    let mut summary = subjects::summarize(store, subject, None)?;
    summary.verdict = store.verdict(run)?.filter(|_| subject.decides_run);
    if !json {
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
        "baseline_id": subject.baseline.as_ref().map(|baseline| &baseline.run.id),
        "calls_saved": summary.calls_saved(),
        "verdict": summary.verdict,
        "metrics": summary.figures.metrics,
        "differences": summary.figures.differences,
        "cases": summary.changes,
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
    let total = match u64::from(run.manifest.analysis.replicates) {
        1 => count_of(run.manifest.suite.cases, "case"),
        replicates => count_of(run.manifest.suite.cases * replicates, "call"),
    };
    let rest = if count > limit {
        format!(" The first {limit} are shown; --limit shows more.")
    } else {
        String::new()
    };
    Channel::Stdout
        .print(&format!("{count} of {total} failed, met an error or did not finish.{rest}\n"))
}

fn show_case(store: &Store, run: &Run, id: &str, json: bool) -> Result<()> {
    let replicates = store.find_case(run, id)?;
    if replicates.is_empty() {
        let fix =
            "give an `id` of its dataset; rows that are mapped without one are numbered from 1";
        return Err(BadInput::new(
            format!("case `{id}`"),
            format!("{} has no such case", run.id),
            fix,
        )
        .into());
    }
    let criteria = &run.manifest.criteria;
    replicates.iter().try_for_each(|record| {
        Channel::Stdout.print(&match json {
            true => json_line(&cases::document(record, criteria, &run.manifest.pricing)),
            false => cases::whole(record, criteria, &run.manifest.pricing),
        })
    })
}
