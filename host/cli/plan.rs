//! `oloproof plan`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::shared::{Common, PolicyChoice, SUBJECT_HELP, Trust, no_policy};
use crate::app::EvaluationPlan;
use crate::decision::{self, CallCosts, Feasibility, Measure, Policy, Rule, exit_code};
use crate::evidence::{Analysis, Case, Run, Spending, Suite, count_of};
use crate::project::{Config, Consent, Project};
use crate::report::{self, Channel, json_line};
use crate::store::Store;
use crate::toolchain::Setup;

#[derive(Args)]
pub struct Arguments {
    #[arg(help = format!("{SUBJECT_HELP} [default: say what the project's suite is able to decide]"))]
    id: Option<String>,
    /// Accepted for the Python Oloproof's sake: an id says what it names
    #[arg(long = "run", hide = true)]
    _run: bool,
    /// The chance of a decision that the larger size is to give
    #[arg(long, value_name = "SHARE", default_value = "0.8", value_parser = power)]
    power: f64,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    trust: Trust,
}

fn power(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|share| (0.5..=0.999).contains(share));
    share.ok_or("write a share from 0.5 to 0.999, such as 0.9")
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    Channel::Stdout.print(&match &arguments.id {
        Some(id) => of_subject(arguments, id)?,
        None => of_suite(arguments)?,
    })?;
    Ok(exit_code::OK)
}

fn of_subject(arguments: &Arguments, id: &str) -> Result<String> {
    let common = &arguments.common;
    let (store, results) = common.stored_subject(id)?;
    let policy = arguments.policy.require(&common.config, &results)?;
    let runs =
        [&results.run].into_iter().chain(results.baseline.iter().map(|baseline| &baseline.run));
    let costs: Vec<CallCosts> =
        runs.map(|run| costs(common, &store, run)).collect::<Result<_>>()?;
    let plan =
        decision::plan(&results, &policy, &results.figures(Some(&policy)), &costs, arguments.power);
    Ok(if common.json { json_line(&plan) } else { report::plan::text(&plan) })
}

fn costs(common: &Common, store: &Store, run: &Run) -> Result<CallCosts> {
    // The further cases will be bought at today's prices. A model that has left the list keeps its old one.
    let today = Config::load(&common.config).map(|config| config.pricing).unwrap_or_default();
    let pricing = [today, run.manifest.pricing.clone()].concat();
    let mut costs = CallCosts::default();
    store.visit_costs(run, |case| {
        let usage = case.system.iter().chain(case.judges.values().flatten());
        costs.add(case.latency_ms, case.judging_ms, Spending::of(usage, &pricing));
    })?;
    Ok(costs)
}

fn of_suite(arguments: &Arguments) -> Result<String> {
    let common = &arguments.common;
    let config = Config::load(&common.config)?;
    let policy = arguments
        .policy
        .for_project(&common.config, &config)?
        .ok_or_else(|| no_policy(&common.config))?;
    let project = Project::open(config, arguments.trust.or(Consent::Ask))?;
    let plan = super::block_on(EvaluationPlan::gather(
        &project,
        &arguments.common.folder()?,
        Setup::Allowed,
    ))?;
    let mut eligible = EligibleCases::new(&project.config, &plan);
    let reading = plan.check_dataset(&project, |case| {
        eligible.add(case);
        Ok(())
    })?;
    let (cases, rules) = (reading.suite.cases, eligible.reaches(&policy, &reading.suite));
    Ok(match common.json {
        true => json_line(&json!({"cases": cases, "rules": rules})),
        false => format!(
            "This suite has {}.\n{}",
            count_of(cases, "case"),
            report::plan::reaches(&rules)
        ),
    })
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
                criteria.iter().any(|(index, _)| !self.plan.judges[*index].excludes(case));
            *count += u64::from(applies || criteria.is_empty());
        }
    }

    pub fn reaches(&self, policy: &Policy, suite: &Suite) -> Vec<Feasibility> {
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
