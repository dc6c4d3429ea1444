//! Estimates a run's calls and cost.

use anyhow::Result;
use serde::Serialize;

use super::ProjectFile;
use super::judge_labels::labels_to_judge;
use super::run::Inputs;
use super::{RunOptions, Workspace};
use crate::calls::Callee;
use crate::engine::{CallCount, CallEstimator, EvaluationPlan};
use crate::evaluators::Evaluator;
use crate::evidence::{Price, Run, Spending, Usage};
use crate::platform::RunRole;
use crate::store::Store;

/// What `run --estimate` prints.
#[derive(Serialize)]
pub struct Estimate {
    /// The system's name, if it is one of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    pub cases: u64,
    /// The system, and then each judge that is called.
    pub callees: Vec<EstimateLine>,
    /// The total cost, or `None` if a callee that would be paid for has reported no usage yet.
    pub total: Option<Spending>,
}

/// The estimate for the system, or for one judge.
#[derive(Serialize)]
pub struct EstimateLine {
    /// The judge's criterion, or `None` for the system.
    pub criterion: Option<String>,
    pub calls: u64,
    /// The model calls within `calls` that would come from the cache.
    pub reused_model_calls: u64,
    /// The estimated number of paid model calls. `None` unless the callee calls only models.
    pub paid_model_calls: Option<u64>,
    /// The estimated tokens and cost, or `None` if no recent run has reported the callee's usage.
    pub usage: Option<Spending>,
}

impl EstimateLine {
    pub fn is_paid(&self) -> bool {
        self.paid_model_calls.unwrap_or(self.calls) > 0
    }
}

impl Estimate {
    fn new(cases: u64, callees: Vec<EstimateLine>) -> Self {
        let mut needed = callees.iter().filter(|line| line.is_paid());
        let total = needed.try_fold(Spending::default(), |mut total, line| {
            total += line.usage?;
            Some(total)
        });
        Self { system: None, cases, callees, total }
    }
}

pub async fn estimate(
    workspace: &Workspace,
    file: ProjectFile,
    options: &RunOptions,
) -> Result<Estimate> {
    let Inputs { project, plan, folder, .. } = &Inputs::load(workspace, file, options).await?;
    let store = Store::open(folder)?;
    let answers = options.reusable_runs(plan, store.as_ref(), RunRole::Candidate)?;
    let mut estimator =
        CallEstimator::new(plan, store.as_ref().filter(|_| options.use_cache), answers)?;
    let cases = project.check_dataset(plan, |case| estimator.add(case))?.suite.cases;
    let selection = &options.selection;
    if selection.shard.is_some() || !selection.is_a_part() {
        let labels =
            labels_to_judge(folder, store.as_ref(), plan, selection.shard, options.use_cache)?;
        estimator.add_labels(&labels).await?;
    }
    let mut counts = estimator.finish()?;

    let judges =
        plan.evaluators.iter().enumerate().filter_map(|(index, evaluator)| match evaluator {
            Evaluator::Called(judge) => Some((Some(index), &**judge as &dyn Callee)),
            Evaluator::BuiltIn(_) => None,
        });
    let runs = store.as_ref().map_or(Ok(Vec::new()), Store::runs)?;
    let line = |(index, callee): (Option<usize>, &dyn Callee)| {
        let criterion = index.map(|index| plan.criteria[index].name.clone());
        let CallCount { calls, reused_model_calls, paid_after } =
            counts.remove(&index).unwrap_or_default();
        let latest = store
            .as_ref()
            .map(|store| UsageHistory::latest(store, &runs, criterion.as_deref(), plan));
        let latest = latest.transpose()?.flatten();
        let (mut paid_calls, mut usage) = (0.0, Spending::default());
        for (reused, executions) in paid_after {
            let (calls, spending) = latest
                .as_ref()
                .map_or((1.0, Spending::default()), |latest| latest.after(reused, executions));
            paid_calls += calls * executions as f64;
            usage += spending;
        }
        Ok(EstimateLine {
            paid_model_calls: callee.calls_only_models().then_some(paid_calls.round() as u64),
            usage: latest.map(|_| usage),
            criterion,
            calls,
            reused_model_calls,
        })
    };
    let lines =
        [(None, &*plan.system)].into_iter().chain(judges).map(line).collect::<Result<_>>()?;
    Ok(Estimate {
        system: plan.is_entrant.then(|| plan.system_name.clone()),
        ..Estimate::new(cases, lines)
    })
}

/// The usage of one run's executions. Step `n` holds how many executions had an `n`th usage record,
/// and the sum of those records.
#[derive(Default)]
struct UsageHistory {
    executions: u32,
    steps: Vec<(u32, Spending)>,
}

impl UsageHistory {
    /// Reads the newest run in which the system, or the judge of this criterion, reported any
    /// usage.
    fn latest(
        store: &Store,
        runs: &[Run],
        criterion: Option<&str>,
        plan: &EvaluationPlan,
    ) -> Result<Option<Self>> {
        const RUNS_SEARCHED: usize = 10;
        let is_alike = |Run { manifest, .. }: &&Run| {
            criterion.is_some()
                || (manifest.system_name == plan.system_name && !manifest.is_baseline)
        };
        for run in runs.iter().filter(is_alike).take(RUNS_SEARCHED) {
            let index = run
                .manifest
                .criteria
                .iter()
                .position(|known| Some(known.name.as_str()) == criterion);
            let mut history = Self::default();
            store.visit_costs(run, |costs| {
                let usage = match criterion {
                    None => Some(&costs.system),
                    Some(_) => index.and_then(|index| costs.judges.get(&index)),
                };
                usage.inspect(|usage| history.add(usage, &plan.pricing));
            })?;
            if history.steps.iter().any(|(_, sum)| sum.is_known()) {
                return Ok(Some(history));
            }
        }
        Ok(None)
    }

    fn add(&mut self, usage: &[Usage], pricing: &[Price]) {
        self.executions += 1;
        self.steps.resize(self.steps.len().max(usage.len()), Default::default());
        for ((count, sum), usage) in self.steps.iter_mut().zip(usage) {
            *count += 1;
            *sum += Spending::of([usage], pricing);
        }
    }

    /// Returns, for executions that continue after `reused` model calls, the mean number of further
    /// calls and what `executions` of them would spend. A step beyond the history is priced as its
    /// last.
    fn after(&self, reused: usize, executions: u64) -> (f64, Spending) {
        let rest = &self.steps[reused.min(self.steps.len() - 1)..];
        let went_on = f64::from(if reused == 0 { self.executions } else { rest[0].0 });
        let (mut calls, mut spending) = (0, Spending::default());
        for (count, sum) in rest {
            calls += count;
            spending += *sum;
        }
        (f64::from(calls) / went_on, spending.times(executions as f64 / went_on))
    }
}
