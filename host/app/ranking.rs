//! Ranks stored runs of the same cases.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Workspace, results};
use crate::decision::{
    CaseValue, Measure, Policy, Shape, Side, Unit, Yardstick, exit_code, rank_intervals,
};
use crate::evidence::{BadInput, Provenance, Run, RunStatus, Spending, Spent, suggest};
use crate::stats::{Interval, Ranked};
use crate::store::{CallTotals, Store};

/// What the user wants the systems ranked by.
pub struct RankBy {
    /// The default is the first criterion.
    pub metric: Option<String>,
    pub lower_is_better: bool,
}

/// Systems in the order of one metric. As JSON, it is the event `systems_ranked`.
#[derive(Serialize, JsonSchema)]
pub struct Ranking {
    #[serde(rename = "type")]
    #[schemars(extend("const" = "systems_ranked"))]
    name: &'static str,
    pub project: String,
    pub metric: String,
    pub lower_is_better: bool,
    pub confidence_level: f64,
    pub cases: u64,
    pub systems: Vec<RankedSystem>,
    /// What the runs paid for.
    pub spent: Spent,
    #[serde(skip)]
    pub unit: Unit,
    /// When the oldest reused answer of any service was made.
    #[serde(skip)]
    pub oldest_reused_answer: Option<Timestamp>,
    /// Whether the metric rests on a model's verdicts.
    #[serde(skip)]
    pub is_judged_by_a_model: bool,
}

/// One row of a ranking.
#[derive(Default, Serialize, JsonSchema)]
pub struct RankedSystem {
    pub name: String,
    pub run_id: Option<String>,
    pub status: SystemStatus,
    /// Why it was not loaded, or why its run is partial.
    pub error: Option<String>,
    /// The mean of the observed cases.
    pub estimate: Option<f64>,
    pub lower: Option<f64>,
    pub upper: Option<f64>,
    /// The mean with each missing case at its worst, by which the systems are ordered.
    pub at_worst: Option<f64>,
    pub best_rank: Option<usize>,
    pub worst_rank: Option<usize>,
    pub cases_run: u64,
    pub n_observed: u64,
    /// The cases without a value, those that were not run included.
    pub n_missing: u64,
    /// The number of calls that gave no answer, by the kind of failure.
    pub failures: BTreeMap<String, u64>,
    pub retries: u64,
    /// What its answers cost when they were made, reused ones included.
    #[serde(flatten)]
    pub spending: Spending,
    /// The median over its answers.
    pub latency_ms: Option<f64>,
    pub latency_p95_ms: Option<f64>,
    #[serde(flatten)]
    pub component: Option<Provenance>,
    pub dropped: Option<Dropped>,
    #[serde(skip)]
    pub run: Option<Run>,
    /// Each case's position in its run, and its value. All systems have the cases in one order.
    #[serde(skip)]
    pub values: Vec<(u32, CaseValue)>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SystemStatus {
    Complete,
    /// A race or early stopping did not need its other cases.
    StoppedEarly,
    Dropped,
    Partial,
    #[default]
    NotLoaded,
}

/// When a race dropped a system, and which system had been shown to be better.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Dropped {
    pub by: String,
    pub after_cases: usize,
}

impl RankBy {
    /// Finds the metric among `measures`. `errors` names those that are better when they are lower.
    pub(super) fn yardstick(
        &self,
        measures: Vec<Measure>,
        errors: &[String],
        policy: Option<&Policy>,
    ) -> Result<Yardstick, BadInput> {
        let names = Vec::from_iter(measures.iter().map(|measure| measure.name.as_str()));
        let name = self.metric.as_deref().unwrap_or(names[0]);
        let measure = measures.iter().find(|measure| measure.name == name).ok_or_else(|| {
            BadInput::new("--by", format!("there is no metric `{name}`"), suggest(name, &names))
        })?;
        if let Shape::Quantile(..) = measure.shape {
            let fix = "name a pass rate or a mean; every ranking also shows latency and cost";
            return Err(BadInput::new("--by", format!("`{name}` is a quantile"), fix));
        }
        let rules =
            policy.iter().flat_map(|policy| &policy.rules).filter(|rule| rule.metric == name);
        let sides = Vec::from_iter(rules.flat_map(|rule| rule.requirement.sides()));
        let is_only_capped =
            !sides.is_empty() && sides.iter().all(|side| matches!(side, Side::Below(_)));
        let lower_is_better =
            self.lower_is_better || is_only_capped || errors.contains(&measure.name);
        if lower_is_better && measure.counts_errors() {
            let problem = format!(
                "`{name}` counts an error as a failure, so errors would raise a system's rank"
            );
            return Err(BadInput::new(
                "--lower-is-better",
                problem,
                "remove its `on_execution_error: fail`",
            ));
        }
        Ok(Yardstick { measure: measure.clone(), lower_is_better })
    }
}

/// Ranks the runs with these names. With no names, it takes the newest whole run of each entrant on
/// the cases that an entrant was last run on.
pub fn rank(workspace: &Workspace, names: &[String], by: &RankBy) -> Result<(Store, Ranking)> {
    let store = workspace.existing_store()?;
    let mut runs: Vec<Run> =
        names.iter().map(|name| store.find_run(name)).collect::<Result<_>>()?;
    let mut seen = HashSet::new();
    if let Some(run) = runs.iter().find(|run| !seen.insert(run.id.clone())) {
        return Err(BadInput::new(&run.id, "this run is named twice", "name each run once").into());
    } else if names.is_empty() {
        runs = store.runs()?;
        runs.retain(|run| run.manifest.is_entrant && run.is_whole());
        let suite = runs.first().map(|newest| newest.manifest.suite.digest);
        runs.retain(|Run { manifest, .. }| {
            Some(manifest.suite.digest) == suite && seen.insert(manifest.system_name.clone())
        });
    }
    let manifest = &runs
        .first()
        .ok_or_else(|| {
            BadInput::new(
                "rank",
                "no system of a ranking has a whole run",
                "name the runs, as in `rank latest latest~1`",
            )
        })?
        .manifest;
    let policy = workspace.read_policy(&manifest.criteria, &manifest.analysis)?;
    let yardstick = by.yardstick(
        Measure::all(&manifest.criteria, &manifest.analysis),
        &manifest.lower_is_better,
        policy.as_ref(),
    )?;
    let system = |run: &Run| {
        let name = &run.manifest.system_name;
        let is_shared = runs.iter().filter(|other| other.manifest.system_name == *name).count() > 1;
        let name = if is_shared { format!("{name} ({})", run.id) } else { name.clone() };
        RankedSystem { name, run: Some(run.clone()), ..RankedSystem::default() }
    };
    let confidence = policy.map_or(manifest.confidence_level, |policy| policy.confidence());
    let ranking = Ranking::new(&store, runs.iter().map(system).collect(), &yardstick, confidence)?;
    Ok((store, ranking))
}

impl Ranking {
    /// Computes the figures and the ranks of `systems`, of which at least one has a run.
    pub(super) fn new(
        store: &Store,
        mut systems: Vec<RankedSystem>,
        yardstick: &Yardstick,
        confidence: f64,
    ) -> Result<Self> {
        let first =
            systems.iter().find_map(|system| system.run.clone()).expect("some system has a run");
        for system in &mut systems {
            system.fill_in(store, &first, yardstick, confidence)?;
        }
        let entrants = systems.len();
        let mut ranked = Vec::from_iter(
            systems.iter_mut().filter(|it| it.run.is_some() && it.dropped.is_none()),
        );
        let merits = |system: &&mut RankedSystem| {
            system.values.iter().map(|(_, value)| yardstick.merit(*value)).collect()
        };
        let ranks = match first.manifest.suite.is_time_ordered {
            true => vec![[1, ranked.len()]; ranked.len()],
            false => {
                let groups = store.layout(store.suite_of(&first)?, &first.manifest)?.groups;
                rank_intervals(
                    &Vec::from_iter(ranked.iter().map(merits)),
                    &groups,
                    entrants,
                    confidence,
                )
            }
        };
        for (system, [best, worst]) in ranked.iter_mut().zip(ranks) {
            (system.best_rank, system.worst_rank) = (Some(best), Some(worst));
        }
        let standing = |system: &RankedSystem| {
            let merit = system.at_worst.and_then(|mean| yardstick.merit(CaseValue::Observed(mean)));
            let lasted = system.dropped.as_ref().map_or(usize::MAX, |dropped| dropped.after_cases);
            ((system.run.is_some(), lasted), merit.map_or(-1.0, |merit| merit.least))
        };
        systems.sort_by(|left, right| {
            let (ours, theirs) = (standing(left), standing(right));
            theirs.0.cmp(&ours.0).then(theirs.1.total_cmp(&ours.1)).then(left.name.cmp(&right.name))
        });
        let mut spent = Spent::default();
        systems
            .iter()
            .filter_map(|system| system.run.as_ref()?.spent)
            .for_each(|more| spent += more);
        let services = systems
            .iter()
            .filter_map(|system| system.run.as_ref())
            .filter(|run| run.manifest.is_service);
        let reused: Vec<_> =
            services.map(|run| store.oldest_reused_answer(run)).collect::<Result<_>>()?;
        Ok(Self {
            name: "systems_ranked",
            oldest_reused_answer: reused.into_iter().flatten().min(),
            project: first.manifest.project,
            metric: yardstick.measure.name.clone(),
            lower_is_better: yardstick.lower_is_better,
            confidence_level: confidence,
            cases: first.manifest.suite.cases,
            unit: yardstick.measure.shape.unit(false),
            is_judged_by_a_model: yardstick
                .measure
                .criteria
                .iter()
                .any(|(_, criterion)| criterion.needs_validation),
            systems,
            spent,
        })
    }

    pub fn exit_code(&self) -> u8 {
        let is_lacking = |system: &RankedSystem| {
            matches!(system.status, SystemStatus::Partial | SystemStatus::NotLoaded)
        };
        if self.systems.iter().any(is_lacking) { exit_code::INCOMPLETE } else { exit_code::OK }
    }
}

impl RankedSystem {
    /// Reads its figures from its run. It fails unless that has the cases and the metric of `first`.
    fn fill_in(
        &mut self,
        store: &Store,
        first: &Run,
        yardstick: &Yardstick,
        confidence: f64,
    ) -> Result<()> {
        let Some(mut run) = self.run.clone() else { return Ok(()) };
        let (only, suite) = ([yardstick.measure.name.clone()], store.suite_of(first)?);
        results::check_comparable(store, (&first.manifest, suite), &run, &only).map_err(
            |error| match error.downcast::<BadInput>() {
                Ok(_) => BadInput::new(
                    format!("`{}` and `{}`", first.manifest.system_name, self.name),
                    format!(
                        "these runs do not have the same cases, or do not judge `{}` alike",
                        only[0]
                    ),
                    format!(
                        "run both again; `oloproof compare {} {}` lists the differences",
                        first.id, run.id
                    ),
                )
                .into(),
                Err(error) => error,
            },
        )?;
        let positions =
            results::positions_in(store, suite, store.suite_of(&run)?, first.manifest.suite.cases)?;
        let latencies = store.latencies_ms(&run)?;
        let quantile = |share| Ranked::nearest(&latencies, share);
        (self.latency_ms, self.latency_p95_ms) = (quantile(0.5), quantile(0.95));
        CallTotals { failures: self.failures, retries: self.retries, spending: self.spending } =
            store.call_totals(&run)?;
        self.status = match run.status {
            status if !status.is_complete() => SystemStatus::Partial,
            _ if self.dropped.is_some() => SystemStatus::Dropped,
            RunStatus::DecidedEarly => SystemStatus::StoppedEarly,
            _ => SystemStatus::Complete,
        };
        (self.run_id, self.error, self.component) =
            (Some(run.id.clone()), run.stop_cause.clone(), run.manifest.component.clone());

        (run.manifest.confidence_level, run.manifest.shuffle_seed) = (confidence, None);
        run.manifest.analysis.slices.clear();
        let results = results::load(store, run, None, &only, true)?;
        let (metric, observations) =
            (results.figures(None).metrics.swap_remove(0), &results.observations);
        let Interval { lower, upper } =
            metric.interval.unwrap_or(Interval { lower: None, upper: None });
        (self.estimate, self.lower, self.upper) = (metric.estimate, lower, upper);
        (self.n_observed, self.n_missing) = (metric.n_observed, metric.n_missing);
        self.cases_run =
            (0..observations.cases).filter(|&case| observations.is_finished(case)).count() as u64;
        self.values = positions
            .into_iter()
            .map(|case| (case, results.measures[0].read(observations, case as usize)))
            .collect();
        self.at_worst = yardstick.mean_at_worst(self.values.iter().map(|(_, value)| *value));
        Ok(())
    }
}
