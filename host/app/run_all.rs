//! Runs several systems side by side, and ranks them.

use anyhow::Result;
use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::Semaphore;

use super::lifecycle::{ActiveRun, manifest};
use super::project::{Evaluators, Project};
use super::run::{fit_to_machine, with_answers};
use super::scoreboard::{LiveRace, Scoreboard};
use super::slot_sharing::{SlotSharing, reaches_outside};
use super::suite::{StoredSuite, store_suite, verify};
use super::{ProjectFile, RankBy, RankedSystem, Ranking, RunOptions, Workspace};
use crate::decision::{Policy, Race};
use crate::engine::{Answers, EvaluationPlan, Slots, Sources};
use crate::evaluators::Evaluator;
use crate::evidence::{BadInput, Digest, Layout, Manifest, Observations, Run, Stopped};
use crate::platform::{RunRole, Ui};
use crate::store::Store;

/// The most systems that are read and compiled at once, since each may take gigabytes for that.
const MOST_LOADING: usize = 4;

/// What the runs of a ranking share.
struct Contest<'a> {
    ui: &'a dyn Ui,
    options: &'a RunOptions,
    store: &'a Store,
    suite: &'a StoredSuite,
    evaluators: &'a Evaluators,
    board: &'a Scoreboard<'a>,
    loading: Semaphore,
    confidence: f64,
    /// The seed of a race's order.
    seed: Option<Digest>,
}

/// Makes one run for each of `files`, under one budget. A system that cannot be loaded is reported
/// in the ranking, and it is an error only if none can.
pub async fn run_all(
    workspace: &Workspace,
    mut files: Vec<ProjectFile>,
    options: &RunOptions,
    by: &RankBy,
    is_race: bool,
) -> Result<(Store, Ranking)> {
    let ui = &*workspace.ui;
    fit_to_machine(&mut files[0].config, ui)?;
    let concurrency = files[0].config.concurrency;
    files.iter_mut().for_each(|file| file.config.concurrency = concurrency);
    let policy = workspace.policy_for_project(&files[0].config)?;
    let confidence = policy.as_ref().map_or(Policy::DEFAULT_CONFIDENCE, Policy::confidence);
    let names = Vec::from_iter(files.iter().map(|file| file.system.name.clone()));
    let sharing = SlotSharing::new(&files);
    let mut projects = workspace.open_together(files)?;
    projects
        .iter_mut()
        .flatten()
        .for_each(|project| project.dataset.selection = options.selection.clone());
    let Some(first) = projects.iter().flatten().next() else {
        return Err(projects.swap_remove(0).err().expect("none is open").into());
    };

    let yardstick =
        by.yardstick(first.config.measures(), &first.lower_is_better(), policy.as_ref())?;
    let evaluators = first.evaluators().await?;
    for evaluator in &evaluators.evaluators {
        if let Evaluator::Called(judge) = evaluator {
            judge.verify().await?;
        }
    }
    let (store, suite) = store_suite(
        first,
        &evaluators.evaluators,
        &evaluators.criteria,
        None,
        &workspace.folder()?,
        ui,
    )?;
    if is_race && (suite.suite.is_grouped || suite.suite.is_time_ordered) {
        let problem = "a race needs independent cases, and these have `group_id` or `time_order`";
        return Err(BadInput::new("--race", problem, "leave it out").into());
    }
    // The order follows from the cases alone, so that running again cannot try for a lucky one.
    let seed = is_race.then(|| Digest::of_json("race-seed/v1", &json!(suite.suite.digest)));
    let race = seed.map(|seed| {
        let lead = u64::from(concurrency.system + concurrency.judge);
        anyhow::Ok(LiveRace::new(
            Race::new(names.len(), confidence),
            Layout::shuffled(seed, &store.case_ids(suite.id)?),
            lead,
        ))
    });
    let board = Scoreboard::new(
        &names,
        suite.suite.cases,
        &yardstick,
        race.transpose()?,
        &ui.catch_interrupts(),
    );
    let contest = Contest {
        store: &store,
        suite: &suite,
        evaluators: &evaluators,
        board: &board,
        loading: Semaphore::new(MOST_LOADING),
        ui,
        options,
        confidence,
        seed,
    };

    let view = ui.show_standings(board.standings.clone());
    let entries = projects.into_iter().enumerate().map(async |(index, project)| {
        let run =
            async { contest.enter(index, project?, sharing.slots[index].clone()).await }.await;
        board.end(index, run.as_ref().ok().map(|run| run.status.is_complete()));
        sharing.release(index);
        run
    });
    let mut runs = join_all(entries).await;
    drop(view);
    // Any other error is the host's, and says nothing about a system.
    let is_fatal = |run: &Result<Run>| {
        run.as_ref().is_err_and(|error| !error.is::<BadInput>() && !error.is::<Stopped>())
    };
    if let Some(index) =
        runs.iter().position(is_fatal).or(runs.iter().all(Result::is_err).then_some(0))
    {
        runs.swap_remove(index)?;
    }
    let system = |(index, (name, run)): (usize, (String, Result<Run>))| RankedSystem {
        error: run.as_ref().err().map(ToString::to_string),
        dropped: board.dropped(index),
        run: run.ok(),
        name,
        ..RankedSystem::default()
    };
    let ranking = Ranking::new(
        &store,
        names.into_iter().zip(runs).enumerate().map(system).collect(),
        &yardstick,
        confidence,
    )?;
    Ok((store, ranking))
}

impl Contest<'_> {
    async fn enter(&self, index: usize, project: Project, slots: Slots) -> Result<Run> {
        let Self { store, suite, options, .. } = *self;
        let stop = self.board.stop_of(index);
        let plan = tokio::select! {
            biased;
            () = stop.abandons() => return Err(Stopped("the command was stopped before it had loaded".into()).into()),
            plan = self.load(&project) => plan?,
        };
        let answers =
            Answers::Reused(options.reusable_runs(&plan, Some(store), RunRole::Entrant)?);
        let manifest = Manifest {
            is_raced: self.seed.is_some(),
            shuffle_seed: self.seed,
            confidence_level: self.confidence,
            ..with_answers(manifest(suite, &plan, None, None), &answers)
        };
        let may_wait = reaches_outside(&project.system);
        let mut lane =
            self.board.start(index, Observations::new(&manifest, Layout::default()), may_wait);
        let run = ActiveRun::start_with(manifest, store, suite, &plan, None, None)?;
        run.enter(
            self.ui,
            &Sources { answers, use_cache: options.use_cache },
            stop,
            &mut lane,
            slots,
        )
        .await
    }

    async fn load(&self, project: &Project) -> Result<EvaluationPlan> {
        let turn = self.loading.acquire().await?;
        let mut plan = project.plan_with(project, Some(self.evaluators)).await?;
        plan.network.check()?;
        if plan.component.is_some() {
            plan.programs[0].guest().await?;
        }
        // The system's own code runs from here on, and may hang.
        drop(turn);
        plan.ask_for_claim().await?;
        if project.system.definition.is_live {
            let check = |position| {
                Ok(project
                    .check_input(&*plan.system, &self.store.case_at(self.suite.id, position)?)?)
            };
            self.store.reading(|| (0..self.suite.suite.cases).try_for_each(check))?;
        }
        verify(self.store, &plan, plan.callees().take(1)).await.map(|()| plan)
    }
}
