//! Runs a project's system over its dataset.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::SystemChoice;
use super::judge_labels::carry_over;
use super::lifecycle::{ActiveRun, manifest};
use super::project::Project;
use super::suite::PreparedRun;
use super::{Conclusion, ProjectFile, Workspace};
use crate::calls::Meter;
use crate::datasets::Selection;
use crate::decision::Policy;
use crate::engine::{Answers, EvaluationPlan, Sources, StoredAnswers};
use crate::evidence::{BadInput, Manifest, Run, StepChecks, Totals, shortened};
use crate::platform::{RunRole, Ui, machine};
use crate::project::{Concurrency, Config};
use crate::store::{Folder, Runs, Store};

/// How a run is to be made.
#[cfg_attr(test, derive(Default))]
pub struct RunOptions {
    /// An earlier run to compare with.
    pub baseline: Option<String>,
    /// Another project, whose system is run first and then compared with.
    pub baseline_config: Option<PathBuf>,
    pub selection: Selection,
    pub use_cache: bool,
    /// Whether a service is called for every case, even if it has a version.
    pub fresh_service: bool,
    /// Whether to continue the system's newest run, if that was interrupted.
    pub resume: bool,
    /// A stored run whose answers are judged, in place of calling the system.
    pub rejudge: Option<String>,
    /// For `--watch`, whose runs decide nothing: the meter that they share.
    pub watched_by: Option<Arc<Meter>>,
}

impl RunOptions {
    /// Returns the runs whose answers a run of `plan` may reuse.
    pub(super) fn reusable_runs(
        &self,
        plan: &EvaluationPlan,
        store: Option<&Store>,
        role: RunRole,
    ) -> Result<Runs> {
        if self.use_cache && plan.has_reusable_answers() && !(self.fresh_service && plan.is_service)
        {
            return Ok(Runs::All);
        }
        let runs = store.filter(|_| self.resume).map(Store::runs).transpose()?.unwrap_or_default();
        let newest = runs.into_iter().find(|Run { manifest, .. }| {
            manifest.system_digest == plan.system.digest()
                && manifest.is_baseline == matches!(role, RunRole::Baseline)
        });
        let interrupted = newest.filter(|run| !run.status.is_complete());
        Ok(Runs::Only(
            interrupted
                .into_iter()
                .flat_map(|run| run.manifest.resumes.into_iter().chain([run.id]))
                .collect(),
        ))
    }
}

/// A run that has ended.
pub struct FinishedRun {
    pub conclusion: Conclusion,
    pub totals: Totals,
}

/// Everything that is loaded and checked before a run's first call.
pub(super) struct Inputs {
    pub project: Project,
    pub plan: EvaluationPlan,
    pub folder: Folder,
    policy: Option<Policy>,
    baseline: Option<Run>,
}

impl Inputs {
    pub async fn load(
        workspace: &Workspace,
        mut file: ProjectFile,
        options: &RunOptions,
    ) -> Result<Self> {
        let RunOptions { selection, baseline, .. } = options;

        fit_to_machine(&mut file.config, &*workspace.ui)?;
        selection.shard.map_or(Ok(()), |shard| file.config.budget.require_share_for(shard))?;
        let policy = workspace
            .policy_for_project(&file.config)?
            .filter(|_| !selection.is_a_part() && options.watched_by.is_none());
        let baseline =
            super::baseline::find(workspace, baseline.as_deref(), selection.is_a_part())?;
        let folder = workspace.folder()?.of_shard(selection.shard)?;
        let mut project = workspace.open(file)?;
        project.dataset.selection = selection.clone();
        project.meter = options.watched_by.clone().map(Into::into).unwrap_or_default();
        Ok(Self { plan: project.plan().await?, project, folder, policy, baseline })
    }
}

/// Runs the cases, decides the policy, and records the run.
pub async fn run(
    workspace: &Workspace,
    file: ProjectFile,
    options: &RunOptions,
) -> Result<FinishedRun> {
    let rejudged = options.rejudge.as_ref().map(|name| workspace.stored_run(name)).transpose()?;
    let Inputs { project, mut plan, folder, policy, mut baseline } =
        Inputs::load(workspace, file, options).await?;
    let ui = &*workspace.ui;
    plan.network.check()?;
    if rejudged.is_none() {
        plan.ask_for_claim().await?;
    }
    let prepared = PreparedRun::new(project, &plan, &folder, ui)?;
    let PreparedRun { store, suite, .. } = &prepared;
    carry_over(store, &plan.criteria, ui)?;
    let answers = match rejudged {
        Some((_, run)) => Answers::Stored(stored_answers(&prepared, run)?.into()),
        None => Answers::Reused(options.reusable_runs(&plan, Some(store), RunRole::Candidate)?),
    };
    let is_stored = matches!(answers, Answers::Stored(_));
    prepared.verify(&plan, plan.callees().skip(is_stored.into())).await?;
    if let Some(config) = &options.baseline_config {
        baseline = Some(run_baseline(workspace, &prepared, config, options).await?);
    }

    let (policy, baseline) = (policy.as_ref(), baseline.as_ref());
    let manifest = with_answers(manifest(suite, &plan, policy, baseline), &answers);
    if options.resume && matches!(&answers, Answers::Reused(Runs::Only(ids)) if ids.is_empty()) {
        ui.note("This system has no interrupted run to resume, so every case will run.\n")?;
    }
    let mut run = ActiveRun::start_with(manifest, store, suite, &plan, policy, baseline)?;
    let sources = Sources { answers, use_cache: options.use_cache };
    let totals = run.execute(ui, Some(RunRole::Candidate), &sources).await?;
    let summary = run.finish()?;
    Ok(FinishedRun { conclusion: Conclusion { store: prepared.store, summary }, totals })
}

/// Returns the answers of `run`. It fails unless they cover every case that is to be judged.
fn stored_answers(prepared: &PreparedRun, run: Run) -> Result<StoredAnswers> {
    let PreparedRun { project, store, suite } = prepared;
    let answers = StoredAnswers::new(store, run)?;
    let (ours, theirs) =
        (project.config.analysis.replicates, answers.run.manifest.analysis.replicates);
    if ours != theirs {
        let problem = format!("that run has `replicates: {theirs}`, and the project has {ours}");
        return Err(BadInput::new("--rejudge", problem, "make them the same").into());
    }
    store.reading(|| {
        for position in 0..suite.suite.cases {
            let case = store.case_at(suite.id, position)?;
            for replicate in 0..ours {
                if answers.find(store, &case, replicate)?.is_none() {
                    let problem = format!(
                        "that run did not finish the case `{}` with its present input",
                        shortened(&case.id, 60)
                    );
                    let fix = "name a whole run of these cases, or run the system";
                    return Err(BadInput::new("--rejudge", problem, fix).into());
                }
            }
        }
        Ok(())
    })?;
    Ok(answers)
}

/// Amends a manifest to say where the run's answers come from.
pub(super) fn with_answers(manifest: Manifest, answers: &Answers) -> Manifest {
    match answers {
        Answers::Reused(Runs::All) => manifest,
        Answers::Reused(Runs::Only(ids)) => Manifest { resumes: ids.clone(), ..manifest },
        Answers::Stored(answers) => {
            let Manifest {
                system_name,
                system_version,
                system_digest,
                sandboxed,
                is_service,
                is_recorded,
                is_entrant,
                component,
                ..
            } = answers.run.manifest.clone();
            let mut step_checks = manifest.step_checks;
            if system_digest != manifest.system_digest {
                // Another system's steps are the host's record only if its run says so.
                let names = [step_checks.recorded_by_host, step_checks.reported_by_system].concat();
                let is_by_host = !answers.run.manifest.step_checks.recorded_by_host.is_empty();
                let (recorded_by_host, reported_by_system) =
                    names.into_iter().partition(|_| is_by_host);
                step_checks = StepChecks { recorded_by_host, reported_by_system };
            }
            let rejudges = Some(answers.run.id.clone());
            Manifest {
                system_name,
                system_version,
                system_digest,
                sandboxed,
                is_service,
                is_recorded,
                is_entrant,
                component,
                step_checks,
                rejudges,
                ..manifest
            }
        }
    }
}

/// Runs the system of the project at `config` on every case. Nothing is decided.
async fn run_baseline(
    workspace: &Workspace,
    prepared: &PreparedRun,
    config: &Path,
    options: &RunOptions,
) -> Result<Run> {
    let PreparedRun { project, store, suite } = prepared;
    let mut files = ProjectFile::load_each(config, &SystemChoice::default())?;
    let name = &project.system.name;
    let index = files
        .iter()
        .position(|file| files.len() == 1 || file.system.name == *name)
        .ok_or_else(|| {
            BadInput::new(
                config.display(),
                format!("none of its `systems` is named `{name}`"),
                "run the baseline's system first, and pass --baseline",
            )
        })?;
    let owner = workspace.open(files.swap_remove(index))?;
    let plan = project.plan_with(&owner, None).await?;
    plan.network.check()?;
    project.check_dataset(&plan, |_| Ok(()))?;
    prepared.verify(&plan, plan.callees()).await?;
    let answers = Answers::Reused(options.reusable_runs(&plan, Some(store), RunRole::Baseline)?);
    let manifest = Manifest { is_baseline: true, ..manifest(suite, &plan, None, None) };
    let mut run =
        ActiveRun::start_with(with_answers(manifest, &answers), store, suite, &plan, None, None)?;
    let sources = Sources { answers, use_cache: options.use_cache };
    run.execute(&*workspace.ui, Some(RunRole::Baseline), &sources).await?;
    run.finish_as_baseline()
}

/// Lowers the concurrency to what the limits on this process leave room for.
pub(super) fn fit_to_machine(config: &mut Config, ui: &dyn Ui) -> Result<()> {
    for (room, limit) in machine::room_for_calls()? {
        let fitting @ Concurrency { system, judge } = config.concurrency.within(room);
        if std::mem::replace(&mut config.concurrency, fitting) != fitting {
            ui.note(&format!(
                "Under {limit}, the concurrency is {system}, and {judge} for judges.\n"
            ))?;
        }
    }
    Ok(())
}
