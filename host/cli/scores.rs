//! `oloproof scores import`: stores another tool's scores as a run, and decides it.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};

use super::block_on;
use super::outputs::OutputChoice;
use super::shared::{Common, PolicyChoice};
use crate::app;

#[derive(Subcommand)]
pub enum Action {
    /// Store another tool's scores as a run, and gate it
    Import(Arguments),
}

#[derive(Args)]
pub struct Arguments {
    /// The scores of the system that you would ship
    file: PathBuf,
    /// Those of the system that it would replace, to compare with
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    outputs: OutputChoice,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let Arguments { common, policy, file, baseline, .. } = arguments;
    let outputs = arguments.outputs.check()?;
    let workspace = common.workspace().with_policy(policy);
    let conclusion = block_on(app::import_scores(&workspace, file, baseline.as_deref()))?;
    outputs.print_and_write(&conclusion, common.json)
}
