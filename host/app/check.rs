//! Validates a project and tries one of its cases. Nothing is stored.

use anyhow::Result;

use super::ProjectFile;
use super::Workspace;
use super::sizing::EligibleCases;
use crate::decision::{Feasibility, exit_code};
use crate::engine::{self, EvaluationPlan, IdleResults};
use crate::evidence::{BadInput, Case, CaseRecord, JudgmentStatus};
use crate::project::Config;

/// The result of checking a valid project.
pub struct CheckedProject {
    pub config: Config,
    pub plan: EvaluationPlan,
    pub cases: u64,
    /// For each of the plan's programs, the interfaces that it imports.
    pub imports: Vec<Vec<String>>,
    pub rules: Vec<Feasibility>,
    /// The case that was tried.
    pub trial: Option<CaseRecord>,
    pub idle_agent: Option<IdleResults>,
}

/// Loads and validates everything that a run would. If `tries_a_case`, it also runs the case `id`,
/// or the first case.
pub async fn check(
    workspace: &Workspace,
    file: ProjectFile,
    id: Option<&str>,
    tries_a_case: bool,
) -> Result<CheckedProject> {
    let policy = workspace.policy_for_project(&file.config)?;
    let project = workspace.open(file)?;
    let plan = project.plan().await?;
    plan.network.check()?;

    let (mut chosen, mut eligible) = (None, EligibleCases::new(&project.config, &plan));
    let (judges_idle_agent, mut all_cases) =
        (tries_a_case && project.config.episode.environment.is_some(), Vec::new());
    let scan = project.check_dataset(&plan, |case| {
        all_cases.extend(judges_idle_agent.then(|| case.clone()));
        if chosen.is_none() && id.is_none_or(|id| id == case.id) {
            chosen = Some(case.clone());
        }
        eligible.add(case);
        Ok(())
    })?;
    let case = chosen
        .ok_or_else(|| BadInput::new("--case", "the dataset has no such case", Case::GIVE_AN_ID))?;
    let rules =
        policy.iter().flat_map(|policy| eligible.feasibility(policy, &scan.suite)).collect();

    for callee in plan.callees() {
        callee.verify().await?;
    }
    let mut imports = Vec::new();
    for program in &plan.programs {
        imports.push(program.guest().await?.imports());
    }
    let trial = if tries_a_case { Some(engine::trial(&plan, case).await?) } else { None };
    Ok(CheckedProject {
        idle_agent: if judges_idle_agent {
            engine::judge_idle_agent(&plan, all_cases).await?
        } else {
            None
        },
        config: project.config,
        plan,
        cases: scan.suite.cases,
        imports,
        rules,
        trial,
    })
}

impl CheckedProject {
    pub fn exit_code(&self) -> u8 {
        if self.trial.as_ref().is_some_and(met_an_error)
            || self.idle_agent.as_ref().is_some_and(|idle| !idle.errors.is_empty())
        {
            exit_code::UNDECIDED
        } else {
            exit_code::OK
        }
    }
}

fn met_an_error(trial: &CaseRecord) -> bool {
    trial.execution.as_ref().is_some_and(|execution| execution.answer.is_err())
        || trial.judgments.iter().any(|judged| judged.judgment.status == JudgmentStatus::JudgeError)
}
