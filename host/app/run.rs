//! Runs a project's system over its dataset.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;

use super::lifecycle::ActiveRun;
use super::project::Project;
use super::suite::PreparedRun;
use super::{Conclusion, ProjectFile, Workspace};
use crate::datasets::Selection;
use crate::decision::Policy;
use crate::engine::EvaluationPlan;
use crate::evidence::{Run, Totals};
use crate::platform::{RunRole, Ui, machine};
use crate::project::{Concurrency, Config};
use crate::store::Folder;

/// How a run is to be made.
pub struct RunOptions {
    /// An earlier run to compare with.
    pub baseline: Option<String>,
    /// Another project, whose system is run first and then compared with.
    pub baseline_config: Option<PathBuf>,
    pub selection: Selection,
    pub use_cache: bool,
}

/// A run that has ended.
pub struct FinishedRun {
    pub conclusion: Conclusion,
    pub totals: Totals,
    /// When the oldest reused answer was made, if the system is a service.
    pub oldest_reused_answer: Option<Timestamp>,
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
    pub async fn load(workspace: &Workspace, options: &RunOptions) -> Result<Self> {
        let RunOptions { selection, baseline, .. } = options;
        let mut file = workspace.project_file()?;
        fit_to_machine(&mut file.config, &*workspace.ui)?;
        selection.shard.map_or(Ok(()), |shard| file.config.budget.require_share_for(shard))?;
        let policy = workspace.policy_for_project(&file.config)?.filter(|_| !selection.is_a_part());
        let baseline = workspace.baseline(baseline.as_deref())?;
        let folder = workspace.folder()?.of_shard(selection.shard)?;
        let mut project = workspace.open(file)?;
        project.dataset.selection = selection.clone();
        Ok(Self { plan: project.plan(&folder).await?, project, folder, policy, baseline })
    }
}

/// Runs the cases, decides the policy, and records the run.
pub async fn run(workspace: &Workspace, options: &RunOptions) -> Result<FinishedRun> {
    let Inputs { project, mut plan, folder, policy, mut baseline } =
        Inputs::load(workspace, options).await?;
    let ui = &*workspace.ui;
    plan.network.check()?;
    let prepared = PreparedRun::new(project, &plan, &folder, ui)?;
    prepared.verify(&plan).await?;
    if let Some(config) = &options.baseline_config {
        baseline = Some(run_baseline(workspace, &prepared, config, options.use_cache).await?);
        // A native system's cache key depends on the file reads that the store has recorded.
        if plan.is_native {
            plan = prepared.project.plan(&folder).await?;
        }
    }

    let PreparedRun { store, suite, .. } = &prepared;
    let mut run = ActiveRun::start(store, suite, &plan, policy.as_ref(), baseline.as_ref())?;
    let totals = run.execute(ui, Some(RunRole::Candidate), options.use_cache).await?;
    let summary = run.finish()?;
    let oldest_reused_answer = prepared.oldest_reused_answer(&summary.results.run)?;
    Ok(FinishedRun {
        conclusion: Conclusion { store: prepared.store, summary },
        totals,
        oldest_reused_answer,
    })
}

/// Runs the system of the project at `config` on every case. Nothing is decided.
async fn run_baseline(
    workspace: &Workspace,
    prepared: &PreparedRun,
    config: &Path,
    use_cache: bool,
) -> Result<Run> {
    let PreparedRun { project, store, suite } = prepared;
    let owner = workspace.open(ProjectFile::load(config, None)?)?;
    let plan = project.plan_with_system_of(&owner, store.folder()).await?;
    plan.network.check()?;
    project.check_dataset(&plan, |_| Ok(()))?;
    prepared.verify(&plan).await?;
    let mut run = ActiveRun::start(store, suite, &plan, None, None)?;
    run.execute(&*workspace.ui, Some(RunRole::Baseline), use_cache).await?;
    run.finish_as_baseline()
}

/// Lowers the concurrency to what the limits on this process leave room for.
fn fit_to_machine(config: &mut Config, ui: &dyn Ui) -> Result<()> {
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
