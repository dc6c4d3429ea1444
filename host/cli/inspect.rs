//! `oloproof inspect`: shows a stored run, its failures or one of its cases.

use anyhow::Result;
use clap::Args;

use super::shared::{Common, RUN_OR_COMPARISON_HELP};
use crate::app::Summary;
use crate::decision::{RunResults, exit_code};
use crate::evidence::{Run, count_of};
use crate::report::confusion::Confusion;
use crate::report::{Channel, cases, json_line};
use crate::store::Store;

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_OR_COMPARISON_HELP)]
    run: String,
    /// List the cases that failed, met an error or did not finish
    #[arg(long)]
    failures: bool,
    /// Show all that is known of one case
    #[arg(long, value_name = "ID", conflicts_with = "failures", allow_hyphen_values = true)]
    case: Option<String>,
    /// Show which labels are mistaken for which, for an `exact_match`
    #[arg(long, value_name = "CRITERION", conflicts_with_all = ["failures", "case"])]
    confusion: Option<String>,
    /// How many failures to list [default: 50, or all with --json]
    #[arg(long, value_name = "N", requires = "failures")]
    limit: Option<u64>,
    #[command(flatten)]
    pub common: Common,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let (store, results) = arguments.common.workspace().stored_results(&arguments.run)?;
    let run = &results.run;
    let json = arguments.common.json;
    match (&arguments.case, &arguments.confusion) {
        (Some(id), _) => show_case(&store, run, id, json),
        (_, Some(criterion)) => show_confusion(&store, run, criterion, json),
        _ if arguments.failures => show_failures(&store, run, arguments.limit, json),
        _ => show_summary(&store, results, json),
    }?;
    Ok(exit_code::OK)
}

fn show_summary(store: &Store, results: RunResults, json: bool) -> Result<()> {
    let summary = Summary::as_stored(store, results)?;
    if !json {
        return Channel::Stdout.print(&summary.text(Channel::Stdout.width()));
    }
    Channel::Stdout.print(&json_line(&summary.document()))
}

fn show_confusion(store: &Store, run: &Run, name: &str, json: bool) -> Result<()> {
    let confusion = Confusion::of(store, run, name)?;
    Channel::Stdout.print(&if json {
        json_line(&confusion.document())
    } else {
        confusion.text(Channel::Stdout.width())
    })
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
    let replicates = store.find_case(run, id)?;
    let criteria = &run.manifest.criteria;
    replicates.iter().try_for_each(|record| {
        Channel::Stdout.print(&match json {
            true => json_line(&cases::document(record, criteria, &run.manifest.pricing)),
            false => cases::whole(record, criteria, &run.manifest.pricing),
        })
    })
}
