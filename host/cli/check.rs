//! `oloproof check`.

use anyhow::Result;
use clap::Args;

use super::interrupts::Interrupts;
use super::shared::{Common, PolicyChoice, SystemChoice, Trust};
use crate::decision::{Policy, Reach, Rule, exit_code};
use crate::engine;
use crate::error::BadInput;
use crate::evidence::{Case, CaseRecord, JudgmentStatus, Suite};
use crate::lineup::Lineup;
use crate::project::{Config, Target};
use crate::report::check::{Checkup, GuestView, RuleView};
use crate::report::{Channel, json_line};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    system: SystemChoice,
    /// The case to try [default: the first]
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    case: Option<String>,
    /// Try no case
    #[arg(long, conflicts_with = "case")]
    no_call: bool,
    #[command(flatten)]
    trust: Trust,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    super::block_on(check(arguments))
}

async fn check(arguments: &Arguments) -> Result<u8> {
    let common = &arguments.common;
    let _interrupts = Interrupts::listen(common.json)?;
    let config = Config::load(&common.config)?;
    let policy = arguments.policy.read(&common.config, &config.criteria())?;
    let (project, lineup) = arguments.system.open(config, &arguments.trust).await?;

    lineup.network.check(&project.config)?;
    let mut chosen: Option<Case> = None;
    let mut eligible = vec![0; lineup.judges.len()];
    let reading = lineup.check_dataset(&project, |case| {
        if chosen.is_none() && arguments.case.as_ref().is_none_or(|id| *id == case.id) {
            chosen = Some(case.clone());
        }
        for (count, judge) in eligible.iter_mut().zip(&lineup.judges) {
            *count += u64::from(!judge.excludes(case));
        }
        Ok(())
    })?;
    let case = chosen.ok_or_else(|| {
        let fix =
            "give an `id` of the dataset; rows that are mapped without one are numbered from 1";
        BadInput::new("--case", "the dataset has no such case", fix)
    })?;
    for callee in lineup.callees() {
        callee.verify().await?;
    }

    let mut guests = Vec::new();
    for (name, program) in &lineup.programs {
        guests.push(GuestView::new(name, program, &program.guest().await?.imports()));
    }
    let trial = match arguments.no_call {
        true => None,
        false => Some(
            engine::trial(&*lineup.system, &lineup.judges, case, project.config.retries).await?,
        ),
    };
    let code =
        if trial.as_ref().is_some_and(met_an_error) { exit_code::UNDECIDED } else { exit_code::OK };
    let checkup = Checkup {
        project: &project.config.project,
        cases: reading.suite.cases,
        guests,
        rules: policy
            .iter()
            .flat_map(|policy| rules(policy, &lineup, &eligible, &reading.suite))
            .collect(),
        criteria: &lineup.criteria,
        pricing: &project.config.pricing,
        reaches: project.config.targets().iter().flat_map(Target::requests).collect(),
        sandboxed: !project.config.is_native(),
        trial,
        exit_code: code,
    };
    Channel::Stdout.print(&match common.json {
        true => json_line(&checkup.document()),
        false => checkup.text(),
    })?;
    Ok(code)
}

fn met_an_error(trial: &CaseRecord) -> bool {
    trial.execution.as_ref().is_some_and(|execution| execution.answer.is_err())
        || trial.judgments.iter().any(|judged| judged.judgment.status == JudgmentStatus::JudgeError)
}

/// `eligible` counts, for each criterion, the cases that it is not known to exclude.
fn rules<'a>(
    policy: &'a Policy,
    lineup: &Lineup,
    eligible: &[u64],
    suite: &Suite,
) -> Vec<RuleView<'a>> {
    let view = |rule: &'a Rule| {
        let index = lineup.criteria.iter().position(|criterion| criterion.name == rule.metric);
        let cases = eligible[index.expect("a rule's metric exists")];
        RuleView {
            rule_id: &rule.id,
            metric: &rule.metric,
            reach: (!rule.needs_review(suite))
                .then(|| Reach::of(rule.requirement, cases, policy.confidence_level)),
        }
    };
    policy.rules.iter().map(view).collect()
}
