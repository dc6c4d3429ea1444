//! `oloproof check`.

use anyhow::Result;
use clap::Args;

use super::interrupts::Interrupts;
use super::plan::EligibleCases;
use super::shared::{Common, PolicyChoice, SystemChoice, Trust};
use crate::decision::exit_code;
use crate::engine;
use crate::evidence::{BadInput, Case, CaseRecord, JudgmentStatus};
use crate::project::{Config, Target};
use crate::report::check::{CheckReport, GuestView};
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
    let policy = arguments.policy.for_project(&common.config, &config)?;
    let project = arguments.system.open(config, &arguments.trust)?;
    let plan = arguments.system.gather(&project, &common.folder()?).await?;

    plan.network.check()?;
    let mut chosen: Option<Case> = None;
    let mut eligible = EligibleCases::new(&project.config, &plan);
    let reading = plan.check_dataset(&project, |case| {
        if chosen.is_none() && arguments.case.as_ref().is_none_or(|id| *id == case.id) {
            chosen = Some(case.clone());
        }
        eligible.add(case);
        Ok(())
    })?;
    let case = chosen.ok_or_else(|| {
        let fix =
            "give an `id` of the dataset; rows that are mapped without one are numbered from 1";
        BadInput::new("--case", "the dataset has no such case", fix)
    })?;
    for callee in plan.callees() {
        callee.verify().await?;
    }

    let mut guests = Vec::new();
    for (name, program) in &plan.programs {
        guests.push(GuestView::new(name, program, &program.guest().await?.imports()));
    }
    let trial = match arguments.no_call {
        true => None,
        false => Some(
            engine::trial(plan.system.clone(), &plan.judges, case, project.config.retries).await?,
        ),
    };
    let code =
        if trial.as_ref().is_some_and(met_an_error) { exit_code::UNDECIDED } else { exit_code::OK };
    let checkup = CheckReport {
        project: &project.config.project,
        cases: reading.suite.cases,
        guests,
        rules: policy.iter().flat_map(|policy| eligible.reaches(policy, &reading.suite)).collect(),
        criteria: &plan.criteria,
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
