//! Works out what a suite can decide, and how many more cases an undecided rule needs.

use anyhow::Result;

use super::Workspace;
use crate::decision::{self, CallCosts, Feasibility, Measure, Plan, Policy, Rule};
use crate::engine::EvaluationPlan;
use crate::evidence::{Analysis, Case, Run, Spending, Suite};
use crate::project::Config;
use crate::store::Store;

/// Estimates how many more cases each undecided rule of a stored run or comparison needs. It also
/// finds the size at which the chance of a decision is `power`.
pub fn plan_more_cases(workspace: &Workspace, name: &str, power: f64) -> Result<Plan> {
    let (store, results) = workspace.stored_results(name)?;
    let policy = workspace.require(workspace.policy_for_results(&results)?)?;
    let runs = [&results.run].into_iter().chain(results.baseline.iter().map(|side| &side.run));
    let costs: Vec<CallCosts> =
        runs.map(|run| costs(workspace, &store, run)).collect::<Result<_>>()?;
    Ok(decision::plan(&results, &policy, &results.figures(Some(&policy)), &costs, power))
}

fn costs(workspace: &Workspace, store: &Store, run: &Run) -> Result<CallCosts> {
    // Price further cases at today's prices. A model that is no longer listed keeps its old price.
    let today = workspace.project_file().map(|file| file.config.pricing).unwrap_or_default();
    let pricing = [today, run.manifest.pricing.clone()].concat();
    let mut costs = CallCosts::default();
    store.visit_costs(run, |case| {
        let usage = case.system.iter().chain(case.judges.values().flatten());
        costs.add(case.latency_ms, case.judging_ms, Spending::of(usage, &pricing));
    })?;
    Ok(costs)
}

/// Returns the number of the project's cases, and whether they can decide each rule.
pub async fn suite_feasibility(workspace: &Workspace) -> Result<(u64, Vec<Feasibility>)> {
    let file = workspace.project_file()?;
    let policy = workspace.require(workspace.policy_for_project(&file.config)?)?;
    let project = workspace.open(file)?;
    let plan = project.plan().await?;
    let mut eligible = EligibleCases::new(&project.config, &plan);
    let scan = project.check_dataset(&plan, |case| {
        eligible.add(case);
        Ok(())
    })?;
    Ok((scan.suite.cases, eligible.feasibility(&policy, &scan.suite)))
}

/// Counts, for each metric, the cases that it is not known to exclude.
pub struct EligibleCases<'a> {
    plan: &'a EvaluationPlan,
    analysis: &'a Analysis,
    eligible: Vec<(Measure, u64)>,
}

impl<'a> EligibleCases<'a> {
    pub fn new(config: &'a Config, plan: &'a EvaluationPlan) -> Self {
        let eligible = config.measures().into_iter().map(|measure| (measure, 0)).collect();
        Self { plan, analysis: &config.analysis, eligible }
    }

    pub fn add(&mut self, case: &Case) {
        for (Measure { criteria, .. }, count) in &mut self.eligible {
            let applies =
                criteria.iter().any(|(index, _)| !self.plan.evaluators[*index].excludes(case));
            *count += u64::from(applies || criteria.is_empty());
        }
    }

    pub fn feasibility(&self, policy: &Policy, suite: &Suite) -> Vec<Feasibility> {
        let confidence = policy
            .early_stopping
            .map_or(policy.confidence(), |mode| mode.final_confidence(policy.confidence()));
        let reach = |rule: &Rule| {
            let found = self.eligible.iter().find(|(measure, _)| measure.name == rule.metric);
            let (measure, cases) = found.expect("a rule's metric exists");
            Feasibility::of(rule, measure, (suite, self.analysis), *cases, confidence)
        };
        policy.rules.iter().map(reach).collect()
    }
}
