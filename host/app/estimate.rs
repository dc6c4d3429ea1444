//! What a run would call and cost.

use anyhow::Result;
use serde::Serialize;

use super::run::Inputs;
use super::{RunOptions, Workspace};
use crate::engine::CallEstimator;
use crate::evaluators::Evaluator;
use crate::evidence::{Price, Spending};
use crate::store::Store;

/// What `run --estimate` prints.
#[derive(Serialize)]
pub struct Estimate {
    pub cases: u64,
    /// The system, and then each judge that is called.
    pub callees: Vec<EstimateLine>,
    /// Absent if one that would be called has reported no usage yet.
    pub total: Option<Spending>,
}

#[derive(Serialize)]
pub struct EstimateLine {
    /// Absent for the system.
    pub criterion: Option<String>,
    pub calls: u64,
    pub usage: Option<Spending>,
}

impl Estimate {
    fn new(cases: u64, callees: Vec<EstimateLine>) -> Self {
        let mut needed = callees.iter().filter(|line| line.calls > 0);
        let total = needed.try_fold(Spending::default(), |mut total, line| {
            total += line.usage?;
            Some(total)
        });
        Self { cases, callees, total }
    }
}

pub async fn estimate(workspace: &Workspace, options: &RunOptions) -> Result<Estimate> {
    let Inputs { project, plan, folder, .. } = &Inputs::load(workspace, options).await?;
    let config = &project.config;
    let store = Store::open(folder)?;
    let mut forecast = CallEstimator::new(plan, store.as_ref().filter(|_| options.use_cache));
    let cases = project
        .check_dataset(plan, |case| {
            (0..config.analysis.replicates).try_for_each(|replicate| forecast.add(case, replicate))
        })?
        .suite
        .cases;

    let line = |criterion: Option<&str>, calls: u64| {
        let latest = store.as_ref().map(|store| latest_calls(store, criterion, &config.pricing));
        Ok(EstimateLine {
            criterion: criterion.map(Into::into),
            calls,
            usage: latest
                .transpose()?
                .flatten()
                .map(|(sum, made)| sum.times(calls as f64 / f64::from(made))),
        })
    };
    let judges = (plan.criteria.iter().zip(&plan.evaluators).zip(&forecast.judge_calls))
        .filter(|((_, judge), _)| matches!(judge, Evaluator::Called(_)))
        .map(|((criterion, _), calls)| line(Some(&criterion.name), *calls));
    let lines =
        [line(None, forecast.system_calls)].into_iter().chain(judges).collect::<Result<_>>()?;
    Ok(Estimate::new(cases, lines))
}

/// The sum and the number of calls, from the newest run in which the system, or the judge of this
/// criterion, reported any usage.
fn latest_calls(
    store: &Store,
    criterion: Option<&str>,
    pricing: &[Price],
) -> Result<Option<(Spending, u32)>> {
    const RUNS_SEARCHED: usize = 10;
    for id in store.run_ids()?.iter().take(RUNS_SEARCHED) {
        let run = store.run(id)?;
        let index =
            run.manifest.criteria.iter().position(|known| Some(known.name.as_str()) == criterion);
        let (mut sum, mut calls) = (Spending::default(), 0);
        store.visit_costs(&run, |costs| {
            let usage = match criterion {
                None => Some(&costs.system),
                Some(_) => index.and_then(|index| costs.judges.get(&index)),
            };
            if let Some(usage) = usage {
                sum += Spending::of(usage, pricing);
                calls += 1;
            }
        })?;
        if sum.is_known() {
            return Ok(Some((sum, calls)));
        }
    }
    Ok(None)
}
