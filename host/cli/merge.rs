//! `oloproof merge`: joins the runs of shards into one, and decides it.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;

use super::block_on;
use super::outputs::OutputChoice;
use super::shared::{Common, PolicyChoice, SystemChoice, Trust};
use crate::app;

#[derive(Args)]
pub struct Arguments {
    /// Folders with the shards' stores in or under them [default: .oloproof/shards]
    folders: Vec<PathBuf>,
    /// Leave out the shards that started before this time, such as 2027-01-31T12:00:00Z
    #[arg(long, value_name = "TIME")]
    since: Option<Timestamp>,
    /// Compare with this earlier run too, and decide the policy's comparisons
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    system: SystemChoice,
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    outputs: OutputChoice,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let Arguments { common, policy, system, trust, folders, baseline, .. } = arguments;
    let outputs = arguments.outputs.check()?;
    let workspace = common.workspace().with_policy(policy).with_system(system).with_trust(trust);
    let conclusion = block_on(app::merge(
        &workspace,
        folders,
        arguments.since.unwrap_or(Timestamp::MIN),
        baseline.as_deref(),
    ))?;
    outputs.print_and_write(&conclusion, common.json)
}
