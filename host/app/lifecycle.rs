//! Starts, executes and finishes runs. Every run passes through here, whether its results come from
//! calls, from shards or from another tool's scores.

use anyhow::Result;
use serde_json::json;
use tracing::info;

use super::judge_labels::{labels_to_judge, validations};
use super::suite::StoredSuite;
use super::summary::Purpose;
use super::{Summary, results};
use crate::decision::{Figure, Policy, why_every_case_runs};
use crate::engine::{EvaluationPlan, Job, LabelCheck, LiveEarlyStopping, Schedule, Slots, Sources};
use crate::evidence::{
    Digest, Event, Manifest, MetricKind, MetricSpec, Run, RunStatus, Source, Spent, Stopped, Suite,
    Totals, count_of, shortened,
};
use crate::platform::{Observer, RunRole, Stop, StopCause, Ui};
use crate::store::{self, RunLock, Store, SuiteId};

/// A run that has started, and whose ending is not yet recorded.
pub struct ActiveRun<'a> {
    pub run: Run,
    store: &'a Store,
    suite: SuiteId,
    plan: &'a EvaluationPlan,
    policy: Option<&'a Policy>,
    observer: Box<dyn Observer>,
    totals: Totals,
    _lock: RunLock,
}

/// The summary of a finished or decided run, with the store that its reports read.
pub struct Conclusion {
    pub store: Store,
    pub summary: Summary,
}

impl<'a> ActiveRun<'a> {
    /// Records the run as running. It refuses a baseline that the run could not be compared with.
    pub fn start(
        store: &'a Store,
        suite: &StoredSuite,
        plan: &'a EvaluationPlan,
        policy: Option<&'a Policy>,
        baseline: Option<&Run>,
    ) -> Result<Self> {
        let manifest = manifest(suite, plan, policy, baseline);
        Self::start_with(manifest, store, suite, plan, policy, baseline)
    }

    /// Like [`Self::start`], for a run whose [`manifest`] the caller has amended.
    pub fn start_with(
        manifest: Manifest,
        store: &'a Store,
        suite: &StoredSuite,
        plan: &'a EvaluationPlan,
        policy: Option<&'a Policy>,
        baseline: Option<&Run>,
    ) -> Result<Self> {
        // A bad file of labels must be found before anything is paid for.
        validations(store, &plan.criteria)?;
        if let Some(baseline) = baseline {
            results::check_comparable(store, (&manifest, suite.id), baseline, &[])?;
        }
        let (run, _lock) = store.start_run(suite.id, manifest)?;
        info!(run = run.id, cases = suite.suite.cases, store = %store.folder().database().display(), "run started");
        let (observer, totals) = (Box::new(()), Totals::default());
        Ok(Self { run, store, suite: suite.id, plan, policy, observer, totals, _lock })
    }

    /// Runs the judges on labelled answers, so that the rules know the judges' errors. A stop that
    /// is requested meanwhile holds for the whole run.
    async fn judge_labels(&self, ui: &dyn Ui, stop: &Stop, use_cache: bool) -> Result<()> {
        let Self { store, plan, run, .. } = self;
        let shard = run.manifest.shard.map(|(shard, _)| shard);
        if run.manifest.is_baseline || (run.manifest.is_subset && shard.is_none()) {
            return Ok(());
        }
        let labels = labels_to_judge(store.folder(), Some(store), plan, shard, use_cache)?;
        if labels.is_empty() {
            return Ok(());
        }
        ui.note(&format!(
            "Checking the judges on {}.\n",
            count_of(labels.len() as u64, "labelled answer")
        ))?;
        LabelCheck { store, plan, run: Some(run), use_cache, stop: stop.clone() }.run(&labels).await
    }

    /// Calls the system and the judges until every case has finished, or the run is stopped. With a
    /// `role`, the user is shown its progress.
    pub async fn execute(
        &mut self,
        ui: &dyn Ui,
        role: Option<RunRole>,
        sources: &Sources,
    ) -> Result<Totals> {
        // A part, so that what stops this run does not stop a later one of the same command.
        let stop = ui.catch_interrupts().part();
        self.plan.meter.begin_run(self.has_usage_rule());
        if let Err(error) = self.judge_labels(ui, &stop, sources.use_cache).await {
            stop.request(StopCause::Error(store::explain(&error)));
        }
        let mut early_stopping = self.early_stopping(ui)?;
        if let Some(role) = role {
            self.observer = ui.observe(&self.run, role);
        }
        let schedule: &mut dyn Schedule = match &mut early_stopping {
            Some(stopping) => stopping,
            None => &mut (),
        };
        self.call_cases(sources, stop, schedule, Slots::new(self.plan.concurrency)).await;
        Ok(self.totals)
    }

    /// Executes one of the runs of a ranking, and records how it ended. No rule is decided.
    pub async fn enter(
        mut self,
        ui: &dyn Ui,
        sources: &Sources,
        stop: Stop,
        schedule: &mut dyn Schedule,
        slots: Slots,
    ) -> Result<Run> {
        self.observer = ui.observe(&self.run, RunRole::Entrant);
        self.call_cases(sources, stop, schedule, slots).await;
        Ok(self.conclude(None)?.results.run)
    }

    async fn call_cases(
        &mut self,
        sources: &Sources,
        stop: Stop,
        schedule: &mut dyn Schedule,
        slots: Slots,
    ) {
        let Suite { digest, cases, .. } = self.run.manifest.suite;
        self.observer.event(&Event::RunPhaseChanged { status: RunStatus::Running });
        self.observer.event(&Event::RunStarted { suite_digest: digest, cases });
        let job = Job {
            store: self.store,
            run: &self.run,
            suite: self.suite,
            plan: self.plan,
            schedule,
            slots,
            sources,
            stop: stop.clone(),
        };
        self.totals = job.run(&mut *self.observer).await;
        self.observer.cases_ended();
        info!(
            run = self.run.id,
            done = self.totals.done,
            cached = self.totals.cached,
            "calls ended"
        );

        let calls_saved = cases * u64::from(self.plan.analysis.replicates) - self.totals.done;
        self.run.spent = Some(self.plan.meter.end_run());
        (self.run.status, self.run.stop_cause) = match stop.cause() {
            Some(StopCause::Decided) if calls_saved > 0 => (RunStatus::DecidedEarly, None),
            Some(StopCause::Decided) | None => (RunStatus::Decided, None),
            Some(cause) => (cause.status(), Some(cause.to_string())),
        };
    }

    /// Ends a run whose results were copied from shards. `gaps` says which of them are lacking.
    pub fn finish_merged(mut self, spent: Spent, gaps: &[String]) -> Result<Summary> {
        self.run.spent = Some(spent);
        (self.run.status, self.run.stop_cause) = match gaps {
            [] => (RunStatus::Decided, None),
            _ => (RunStatus::RunError, Some(shortened(&gaps.join(", "), 400))),
        };
        // Decide on the shards that are present. The policy says whether a missing one blocks.
        let policy = self.policy;
        self.conclude(policy)
    }

    /// Decides the run if it is complete, and records how it ended.
    pub fn finish(self) -> Result<Summary> {
        let policy = self.policy.filter(|_| self.run.status.is_complete());
        self.conclude(policy)
    }

    /// Ends a run that is only to be compared with. It fails if the run was stopped.
    pub fn finish_as_baseline(mut self) -> Result<Run> {
        self.store.finish_run(&self.run, None, None)?;
        if let Some(cause) = &self.run.stop_cause {
            return Err(Stopped(format!("in the baseline's run: {cause}")).into());
        }
        self.observer.close(&self.run, self.totals)?;
        Ok(self.run)
    }

    /// Records the ending, with the decision of `gate` if there is one, and only then announces it.
    fn conclude(mut self, gate: Option<&Policy>) -> Result<Summary> {
        let results = results::of_run(self.store, self.run)?;
        let mut summary = Summary::new(self.store, results, self.policy)?;
        gate.map_or(Ok(()), |policy| summary.decide(self.store, policy, Purpose::Gate))?;
        let (run, decision) = (&summary.results.run, summary.decision.as_ref().map(|it| json!(it)));
        self.store.finish_run(
            run,
            decision.as_ref(),
            Some(&json!(Figure::all(&summary.figures.metrics))),
        )?;

        if run.status.is_complete() {
            self.observer.event(&Event::RunPhaseChanged { status: RunStatus::Analyzing });
            self.observer.event(&match decision {
                Some(verdict) => Event::RunDecided { verdict },
                None => Event::RunExplored {
                    decided: false,
                    ci: std::env::var_os("CI").is_some(),
                    words: summary.findings_in_words(),
                },
            });
        }
        self.observer.event(&Event::finished(run, summary.exit_code()));
        self.observer.close(run, self.totals)?;
        Ok(summary)
    }

    fn has_usage_rule(&self) -> bool {
        let is_ruled =
            |id: &str| self.policy.iter().flat_map(|it| &it.rules).any(|rule| rule.metric == id);
        self.plan.analysis.metrics.iter().any(|MetricSpec { id, kind }| {
            use Source::{CostUsd, InputTokens, OutputTokens};
            matches!(
                kind,
                MetricKind::Quantile { source: CostUsd | InputTokens | OutputTokens, .. }
            ) && is_ruled(id)
        })
    }

    fn early_stopping(&self, ui: &dyn Ui) -> Result<Option<LiveEarlyStopping<'a>>> {
        let Some(policy) = self.policy.filter(|_| self.run.manifest.shuffle_seed.is_some()) else {
            return Ok(None);
        };
        let results = results::of_run(self.store, self.run.clone())?;
        if let Some(reason) = why_every_case_runs(&results, policy) {
            ui.note(&format!("Every case will run despite `early_stopping`, because {reason}.\n"))?;
        }
        Ok(LiveEarlyStopping::new(results, policy))
    }
}

pub fn manifest(
    stored: &StoredSuite,
    plan: &EvaluationPlan,
    policy: Option<&Policy>,
    baseline: Option<&Run>,
) -> Manifest {
    // By default the seed is derived from the suite and the system. So a rerun cannot try for a
    // lucky order, and a fix is not judged first on the cases that it was made for.
    let seed = |policy: &Policy| match policy.early_stopping_seed {
        Some(seed) => json!(seed),
        None => json!([stored.suite.digest, plan.system.digest()]),
    };
    let shuffling = policy.filter(|policy| plan.may_stop_early && policy.early_stopping.is_some());
    Manifest {
        project: plan.project.clone(),
        suite: stored.suite.clone(),
        is_subset: stored.is_subset,
        shard: stored.shard,
        system_name: plan.system_name.clone(),
        system_version: plan.system_version.clone(),
        system_digest: plan.system.digest(),
        sandboxed: !plan.is_native,
        is_service: plan.is_service,
        is_baseline: false,
        is_merged: false,
        resumes: Vec::new(),
        rejudges: None,
        is_entrant: plan.is_entrant,
        is_raced: false,
        is_recorded: plan.is_recorded,
        component: plan.component.clone(),
        lower_is_better: plan.lower_is_better.clone(),
        step_checks: plan.step_checks.clone(),
        criteria: plan.criteria.clone(),
        analysis: plan.analysis.clone(),
        dataset_digest: stored.dataset_digest,
        baseline: baseline.map(|run| run.id.clone()),
        shuffle_seed: shuffling.map(|policy| Digest::of_json("seed/v1", &seed(policy))),
        system_concurrency: plan.concurrency.system,
        judge_concurrency: plan.concurrency.judge,
        pricing: plan.pricing.clone(),
        confidence_level: policy.map_or(Policy::DEFAULT_CONFIDENCE, Policy::confidence),
    }
}
