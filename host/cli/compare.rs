//! `oloproof compare`: compares two stored runs.

use anyhow::Result;
use clap::Args;

use super::outputs::OutputChoice;
use super::shared::{Common, PolicyChoice};
use crate::app;
use crate::report::json_line;

#[derive(Args)]
pub struct Arguments {
    /// The run of the system that you would ship: `latest`, `latest~N`, or the start or end of an id
    candidate: String,
    /// The run of the system that it would replace
    baseline: String,
    /// Compare only this criterion or metric. May be repeated
    #[arg(long = "criterion", value_name = "NAME")]
    criteria: Vec<String>,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    outputs: OutputChoice,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let common = &arguments.common;
    let outputs = arguments.outputs.check()?;
    let Arguments { candidate, baseline, criteria, policy, .. } = arguments;
    let workspace = common.workspace().with_policy(policy);
    let (conclusion, comparison, code) = app::compare(&workspace, candidate, baseline, criteria)?;
    let summary = &conclusion.summary;
    let channel = outputs.channel();
    channel.print(&match common.json {
        true => json_line(&summary.comparison_document(&comparison)),
        false => summary.text(channel.width()) + &format!("Comparison {}\n", comparison.id()),
    })?;
    outputs.write(&conclusion, outputs.checked(summary, code))
}
