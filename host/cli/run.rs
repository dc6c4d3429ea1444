//! `oloproof run`: runs the system over the dataset, and decides the gate.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::block_on;
use super::outputs::OutputChoice;
use super::shared::{Common, MetricChoice, PolicyChoice, SystemChoice, Trust};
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
    /// With several systems, stop calling each once another is shown to be better
    #[arg(long, conflicts_with = "estimate")]
    race: bool,
    #[command(flatten)]
    metric: MetricChoice,
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    outputs: OutputChoice<true, true>,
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
    let mut files = workspace.project_files()?;
    let is_ranking = workspace.is_ranking(&files);
    arguments.refuse_misfits(is_ranking)?;
    if arguments.estimate {
        if arguments.outputs.is_any() {
            let problem = "it runs nothing, so there is no report";
            return Err(BadInput::new("--estimate", problem, "leave out one of the two").into());
        }
        for file in files {
            let estimate = app::estimate(&workspace, file, &options).await?;
            Channel::Stdout.print(&if common.json {
                json_line(&estimate)
            } else {
                estimate.text()
            })?;
        }
        return Ok(exit_code::OK);
    }

    let outputs = arguments.outputs.check_for(is_ranking)?;
    let channel = if common.json { Channel::Stderr } else { outputs.channel() };
    if is_ranking {
        let (store, ranking) =
            app::run_all(&workspace, files, &options, &arguments.metric.rank_by(), arguments.race)
                .await?;
        return outputs.print_ranking(&store, &ranking, common.json, Some(channel));
    }
    let finished = app::run(&workspace, files.swap_remove(0), &options).await?;
    let summary = &finished.conclusion.summary;
    let notes = notes_after(&finished, &common.config_flag());
    channel.print(&(summary.text(channel.width()) + &notes))?;
    outputs.write(&finished.conclusion, outputs.exit_code(summary))
}

impl Arguments {
    /// Refuses a flag for one system in a ranking, and a flag for a ranking with one system.
    fn refuse_misfits(&self, is_ranking: bool) -> Result<(), BadInput> {
        let for_one = [
            ("--baseline", self.baseline.is_some()),
            ("--baseline-config", self.baseline_config.is_some()),
            ("--rejudge", self.rejudge.is_some()),
            ("--shard", self.selection.shard.is_some()),
        ];
        let for_several = [
            ("--race", self.race),
            ("--by", self.metric.by.is_some()),
            ("--lower-is-better", self.metric.lower_is_better),
        ];
        let (flags, problem, fix): (&[_], _, _) = match is_ranking {
            true => (
                &for_one,
                "it is for one system, and this run ranks several",
                "choose one with --system NAME",
            ),
            false => (
                &for_several,
                "it is for a ranking, and this run has one system",
                "list several under `systems`, or after --component",
            ),
        };
        flags
            .iter()
            .find(|(_, is_given)| *is_given)
            .map_or(Ok(()), |(flag, _)| Err(BadInput::new(flag, problem, fix)))
    }
}
