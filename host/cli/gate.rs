//! `oloproof gate`: decides a stored run or comparison by the current policy.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::block_on;
use super::outputs::OutputChoice;
use super::shared::{Common, PolicyChoice, RUN_OR_COMPARISON_HELP, Trust};
use crate::app;
use crate::report::json_line;
use crate::report::run::gate_text;

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_OR_COMPARISON_HELP)]
    run: String,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    outputs: OutputChoice,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let common = &arguments.common;
    let outputs = arguments.outputs.check()?;
    let workspace = common.workspace().with_policy(&arguments.policy).with_trust(&arguments.trust);
    let (conclusion, changed) = block_on(app::gate(&workspace, &arguments.run))?;
    let summary = &conclusion.summary;
    let (channel, code) = (outputs.channel(), outputs.checked(summary, summary.gate_code()));
    channel.print(&match (&summary.decision, common.json) {
        (Some(decision), true) => json_line(decision),
        (Some(decision), false) => gate_text(summary, decision, &changed, channel.width()),
        (None, true) => json_line(&json!({"run_id": summary.results.run.id, "release_action": null, "exit_code": code, "decisions": []})),
        (None, false) => summary.why_nothing_was_decided() + "\n",
    })?;
    outputs.write(&conclusion, code)
}
