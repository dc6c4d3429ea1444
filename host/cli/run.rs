//! `oloproof run`: runs the system over the dataset, and decides the gate.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::block_on;
use super::failure;
use super::outputs::OutputChoice;
use super::shared::{Common, MetricChoice, PolicyChoice, SystemChoice, Trust};
use super::terminal::Terminal;
use crate::app::{self, FinishedRun, RunOptions, Watch, Workspace};
use crate::datasets::Selection;
use crate::decision::exit_code;
use crate::evidence::{BadInput, RunStatus};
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
    /// Run again whenever the project changes, and compare with the run before. It decides nothing
    #[arg(long, conflicts_with_all = ["baseline", "baseline_config", "rejudge", "estimate", "shard", "resume", "policy", "junit", "summary"])]
    watch: bool,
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
        watched_by: None,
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
    let show = |finished: &FinishedRun| {
        let summary = &finished.conclusion.summary;
        channel.print(
            &(summary.text(channel.width()) + &notes_after(finished, &common.config_flag())),
        )?;
        outputs.write(&finished.conclusion, outputs.exit_code(summary))
    };
    if !arguments.watch {
        return show(&app::run(&workspace, files.swap_remove(0), &options).await?);
    }

    let (mut watch, stop) =
        (Watch::new(&workspace, &files[0], options), workspace.ui.catch_interrupts());
    loop {
        match watch.run().await {
            Ok(finished) => {
                show(&finished)?;
                // By a signal, or for want of budget.
                if finished.conclusion.summary.results.run.status == RunStatus::Cancelled {
                    return Ok(exit_code::INCOMPLETE);
                }
            }
            Err(error) if error.is::<BadInput>() => drop(failure::report(&error, common.json)),
            Err(error) => return Err(error),
        }
        Channel::Stderr.print("Watching for changes. Press Ctrl-C to stop.\n")?;
        tokio::select! { biased; () = stop.is_requested() => return Ok(exit_code::INCOMPLETE), () = watch.changed() => {} }
    }
}

impl Arguments {
    /// Refuses a flag for one system in a ranking, and a flag for a ranking with one system.
    fn refuse_misfits(&self, is_ranking: bool) -> Result<(), BadInput> {
        let for_one = [
            ("--baseline", self.baseline.is_some()),
            ("--baseline-config", self.baseline_config.is_some()),
            ("--rejudge", self.rejudge.is_some()),
            ("--watch", self.watch),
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
