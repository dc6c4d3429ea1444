//! `oloproof run`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::estimate::estimate;
use super::interrupts::Interrupts;
use super::outputs::OutputChoice;
use super::reporters::Reporters;
use super::shared::{Common, PolicyChoice, SystemChoice, Trust};
use crate::app::results::Stopper;
use crate::app::{EvaluationPlan, PreparedRun, results};
use crate::datasets::Selection;
use crate::decision::{Policy, RunResults, exit_code, why_every_case_runs};
use crate::engine::{Job, Observer, Referee, Totals};
use crate::evidence::{BadInput, Event, Run, RunStatus, Stopped, count_of};
use crate::platform::{StopCause, machine};
use crate::project::{Concurrency, Config, Consent, Project};
use crate::report::run::cache_use;
use crate::report::spending::spent_line;
use crate::report::summary::Summary;
use crate::report::{Channel, json_line};
use crate::store::{RunLock, Store};
use crate::toolchain::Setup;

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
    /// Say what the run would call and cost, and call nothing
    #[arg(long)]
    estimate: bool,
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    outputs: OutputChoice,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    super::block_on(run(arguments))
}

async fn run(arguments: &Arguments) -> Result<u8> {
    let common = &arguments.common;
    let interrupts = Interrupts::listen(common.json)?;

    if arguments.estimate && arguments.outputs.is_any() {
        return Err(BadInput::new(
            "--estimate",
            "it runs nothing, so there is no report",
            "leave out one of the two",
        )
        .into());
    }
    let outputs = arguments.outputs.check()?;
    let mut config = Config::load(&common.config)?;
    fit_to_machine(&mut config)?;
    arguments.selection.shard.map_or(Ok(()), |shard| config.budget.require_share_for(shard))?;
    let policy = arguments.policy.for_project(&common.config, &config)?;
    let policy = policy.as_ref().filter(|_| !arguments.selection.is_a_part());
    let mut baseline = common.baseline(arguments.baseline.as_deref())?;
    let folder = common.folder()?.of_shard(arguments.selection.shard)?;
    let mut project = arguments.system.open(config, &arguments.trust)?;
    project.dataset.selection = arguments.selection.clone();
    let mut plan = arguments.system.gather(&project, &folder).await?;
    if arguments.estimate {
        let estimate = estimate(&project, &plan, &folder, !arguments.no_cache)?;
        Channel::Stdout.print(&if common.json { json_line(&estimate) } else { estimate.text() })?;
        return Ok(exit_code::OK);
    }
    plan.network.check()?;
    let prepared = PreparedRun::set(project, &plan, &folder)?;
    prepared.verify(&plan).await?;

    let runner = Runner { prepared: &prepared, interrupts, use_cache: !arguments.no_cache };
    if let Some(path) = &arguments.baseline_config {
        baseline = Some(runner.run_baseline(path, arguments.trust.or(Consent::Ask)).await?);
        // A native system's key rests on the files that the store has seen read.
        if plan.is_native {
            plan = arguments.system.gather(&prepared.project, &folder).await?;
        }
    }
    let (ending, totals, mut reporters) =
        runner.run(plan, policy, baseline.as_ref(), common.json).await?;
    let results = results::of_run(&prepared.store, ending.run)?;
    let summary = conclude(&prepared.store, &results, policy, &mut reporters)?;
    reporters.dismiss(&results.run)?;

    let channel = if common.json { Channel::Stderr } else { outputs.channel() };
    channel
        .print(&(summary.text(channel.width()) + &notes(&prepared, &summary, totals, common)?))?;
    outputs.write(&prepared.store, &summary, summary.exit_code().unwrap_or(exit_code::OK))
}

fn fit_to_machine(config: &mut Config) -> Result<()> {
    for (room, limit) in machine::room_for_calls()? {
        let fitting @ Concurrency { system, judge } = config.concurrency.within(room);
        if std::mem::replace(&mut config.concurrency, fitting) != fitting {
            Channel::Stderr.print(&format!(
                "Under {limit}, the concurrency is {system}, and {judge} for judges.\n"
            ))?;
        }
    }
    Ok(())
}

struct Runner<'a> {
    prepared: &'a PreparedRun,
    interrupts: Interrupts,
    use_cache: bool,
}

/// A run whose calls are over, and whose ending is not yet recorded.
struct Ending {
    run: Run,
    _heartbeat: RunLock,
}

impl Runner<'_> {
    async fn run(
        &self,
        plan: EvaluationPlan,
        policy: Option<&Policy>,
        baseline: Option<&Run>,
        json: bool,
    ) -> Result<(Ending, Totals, Reporters)> {
        let PreparedRun { project, store, suite_id, .. } = self.prepared;
        let manifest = self.prepared.manifest(&plan, policy, baseline)?;
        let stop = self.interrupts.redirect();
        let (mut run, heartbeat) = store.start_run(*suite_id, manifest)?;
        let mut stopper = stopper(store, &run, policy)?;
        let mut reporters = Reporters::gather(&run, &stop, json);
        let job = Job {
            store,
            run: &run,
            suite: *suite_id,
            system: plan.system,
            judges: plan.judges,
            concurrency: project.config.concurrency,
            retries: project.config.retries,
            meter: plan.network.meter.clone(),
            referee: stopper.as_mut().map(|stopper| stopper as &mut dyn Referee),
            use_cache: self.use_cache,
            stop: stop.clone(),
        };
        let totals = job.run(&mut reporters).await;
        reporters.end_live_view();
        run.spent = Some(plan.network.meter.spent());

        let calls_saved =
            stopper.map_or(0, |stopper| stopper.results.observations.calls_not_made());
        (run.status, run.stop_cause) = match stop.cause() {
            Some(StopCause::Decided) if calls_saved > 0 => (RunStatus::DecidedEarly, None),
            Some(StopCause::Decided) | None => (RunStatus::Decided, None),
            Some(cause) => (cause.status(), Some(cause.to_string())),
        };
        Ok((Ending { run, _heartbeat: heartbeat }, totals, reporters))
    }

    /// Every case runs, and nothing is decided.
    async fn run_baseline(&self, config: &Path, consent: Consent) -> Result<Run> {
        let PreparedRun { project, store, .. } = self.prepared;
        let owner = Project::open(Config::load(config)?, consent)?;
        let plan =
            EvaluationPlan::with_system_of(&owner, project, store.folder(), Setup::Allowed).await?;
        plan.network.check()?;
        plan.check_dataset(project, |_| Ok(()))?;
        self.prepared.verify(&plan).await?;
        let (ending, totals, _) = self.run(plan, None, None, false).await?;
        store.finish_run(&ending.run, None)?;
        if let Some(cause) = ending.run.stop_cause {
            return Err(Stopped(format!("in the baseline's run: {cause}")).into());
        }
        let spent = ending.run.spent.as_ref().and_then(spent_line).map(|line| format!(" {line}"));
        Channel::Stderr.print(&format!(
            "Ran the baseline, with {} of {} from the cache.{}\n",
            totals.cached,
            count_of(totals.done, "answer"),
            spent.unwrap_or_default()
        ))?;
        Ok(ending.run)
    }
}

fn notes(
    prepared: &PreparedRun,
    summary: &Summary,
    totals: Totals,
    common: &Common,
) -> Result<String> {
    let (config, run) = (&prepared.project.config, &summary.results.run);
    let mut notes = cache_use(totals) + &prepared.age_note(run)?;
    if config.is_native() && totals.cached > 0 {
        notes += "The cache follows the files that Python opened. List any other that\nthe app depends on in `system.files`.\n";
    }
    if summary.has_failures() && run.manifest.shard.is_none() {
        notes += &format!(
            "See what went wrong: oloproof inspect latest --failures{}\n",
            common.config_flag()
        );
    }
    Ok(notes)
}

fn stopper<'a>(
    store: &Store,
    run: &Run,
    policy: Option<&'a Policy>,
) -> Result<Option<Stopper<'a>>> {
    let Some(policy) = policy.filter(|policy| policy.early_stopping.is_some()) else {
        return Ok(None);
    };
    let results = results::of_run(store, run.clone())?;
    if let Some(reason) = why_every_case_runs(&results, policy) {
        Channel::Stderr
            .print(&format!("Every case will run despite `early_stopping`, because {reason}.\n"))?;
    }
    Ok(Stopper::new(results, policy))
}

/// Decides a complete run, records how it ended, and only then says so.
fn conclude<'a>(
    store: &Store,
    results: &'a RunResults,
    policy: Option<&Policy>,
    reporters: &mut Reporters,
) -> Result<Summary<'a>> {
    let run = &results.run;
    let mut summary = results::summarize(store, results, policy)?;
    if let Some(policy) = policy.filter(|_| run.status.is_complete()) {
        summary.verdict = results::decide(store, results, policy, &summary.figures)?;
    }
    let document = summary.verdict.as_ref().map(|verdict| json!(verdict));
    store.finish_run(run, document.as_ref())?;

    if run.status.is_complete() {
        reporters.event(&Event::RunPhaseChanged { status: RunStatus::Analyzing });
        reporters.event(&match document {
            Some(verdict) => Event::RunDecided { verdict },
            None => Event::RunExplored {
                decided: false,
                ci: std::env::var_os("CI").is_some(),
                words: summary.findings_in_words(),
            },
        });
    }
    reporters.event(&Event::finished(run, summary.exit_code()));
    Ok(summary)
}
