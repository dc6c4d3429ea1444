//! `oloproof runs`: lists the stored runs.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::shared::Common;
use crate::app::results;
use crate::decision::{GateDecision, exit_code};
use crate::report::run::list_entry;
use crate::report::{Channel, json_line};

#[derive(Args)]
pub struct Arguments {
    /// How many runs to list [default: 20, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    pub common: Common,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let json = arguments.common.json;
    let Some(store) = arguments.common.workspace().store()? else {
        Channel::Stderr.print("No runs yet. `oloproof run` makes one.\n")?;
        return Ok(exit_code::OK);
    };
    let limit = arguments.limit.unwrap_or(if json { usize::MAX } else { 20 });
    for (age, id) in store.run_ids()?.iter().take(limit).enumerate() {
        let alias = if age == 0 { "latest".into() } else { format!("latest~{age}") };
        let run = store.run(id)?;
        let decision: Option<GateDecision> = store.decision(&run)?;
        let score @ (measure, estimate, missing) = &results::main_score(&store, &run)?;
        Channel::Stdout.print(&match json {
            true => json_line(&json!({
                "alias": alias,
                "run_id": run.id,
                "started_at": run.started_at,
                "status": run.status,
                "completeness": run.status.completeness(),
                "system": {"name": run.manifest.system_name, "version": run.manifest.system_version},
                "sandboxed": run.manifest.sandboxed,
                "spent": run.spent,
                "cases": run.manifest.suite.cases,
                "component": run.manifest.component,
                "score": {"metric": measure.name, "estimate": estimate, "n_missing": missing},
                "verdict": decision,
            })),
            false => list_entry(&alias, &run, score, decision.as_ref()),
        })?;
    }
    Ok(exit_code::OK)
}
