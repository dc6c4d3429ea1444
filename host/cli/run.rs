//! `oloproof run`: runs the system over the dataset, and decides the gate.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::block_on;
use super::outputs::OutputChoice;
use super::shared::{Common, PolicyChoice, SystemChoice, Trust};
use super::terminal::Terminal;
use crate::app::{self, RunOptions, Workspace};
use crate::datasets::Selection;
use crate::decision::exit_code;
use crate::evidence::BadInput;
use crate::report::run::notes_after;
use crate::report::{Channel, json_line};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    system: SystemChoice,
    /// Compare with this earlier run too, and decide the policy's comparisons
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
    /// First run the system of this other project on these cases and evaluators, as the baseline
    #[arg(long, value_name = "PATH", conflicts_with_all = ["baseline", "estimate"])]
    baseline_config: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// Call the system and the judges for every case, even those that they have seen before
    #[arg(long)]
    no_cache: bool,
    /// Call a service for every case, even if it has a `version`
    #[arg(long)]
    fresh_service: bool,
    /// Continue an interrupted run of a system whose answers are not otherwise reused
    #[arg(long)]
    resume: bool,
    /// Judge the answers of this stored run with today's evaluators, and do not call the system
    #[arg(long, value_name = "RUN", conflicts_with_all = ["resume", "fresh_service", "estimate", "shard"])]
    rejudge: Option<String>,
    /// Say what the run would call and cost, and call nothing
    #[arg(long)]
    estimate: bool,
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    outputs: OutputChoice,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    block_on(run(arguments))
}

async fn run(arguments: &Arguments) -> Result<u8> {
    let Arguments { common, policy, system, trust, .. } = arguments;
    let workspace = Workspace {
        ui: Arc::new(Terminal::interruptible(common.json)?),
        ..common.workspace().with_policy(policy).with_system(system).with_trust(trust)
    };
    let options = RunOptions {
        baseline: arguments.baseline.clone(),
        baseline_config: arguments.baseline_config.clone(),
        selection: arguments.selection.clone(),
        use_cache: !arguments.no_cache,
        fresh_service: arguments.fresh_service,
        resume: arguments.resume,
        rejudge: arguments.rejudge.clone(),
    };
    if arguments.estimate {
        if arguments.outputs.is_any() {
            let problem = "it runs nothing, so there is no report";
            return Err(BadInput::new("--estimate", problem, "leave out one of the two").into());
        }
        let estimate = app::estimate(&workspace, &options).await?;
        Channel::Stdout.print(&if common.json { json_line(&estimate) } else { estimate.text() })?;
        return Ok(exit_code::OK);
    }

    let outputs = arguments.outputs.check()?;
    let finished = app::run(&workspace, &options).await?;
    let summary = &finished.conclusion.summary;
    let channel = if common.json { Channel::Stderr } else { outputs.channel() };
    let notes = notes_after(&finished, &common.config_flag());
    channel.print(&(summary.text(channel.width()) + &notes))?;
    outputs.write(&finished.conclusion, outputs.exit_code(summary))
}
