//! Judges an agent that does nothing, for `oloproof check`. The cases that it passes tell no agents apart.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::json;

use super::trial::trial_of;
use super::{Episodes, EvaluationPlan};
use crate::calls::{CallContext, Callee, Session, Task};
use crate::evaluators::Evaluator;
use crate::evidence::{Attempt, Case, CaseRecord, Digest, JudgmentStatus};
use crate::project::Role;

/// How an agent that calls no tool and says nothing would do.
#[derive(Default, Serialize)]
pub struct IdleResults {
    pub cases: u64,
    /// The cases that pass every one of `criteria` that applies to them.
    pub passed: u64,
    /// The pass/fail criteria that need no model and no server, each with the cases that pass it.
    pub criteria: Vec<(String, u64)>,
    /// The id of each case whose environment or `expected.actions` failed, and why.
    pub errors: Vec<(String, String)>,
}

struct Idle;

/// Judging with `state_match` also replays each case's `expected.actions`. Returns `None` if there is
/// no environment, or if running it could cost money.
pub async fn judge_idle_agent(
    plan: &EvaluationPlan,
    cases: Vec<Case>,
) -> Result<Option<IdleResults>> {
    let environment =
        plan.programs.iter().find(|program| program.settings.role == Role::Environment);
    let Some(environment) = environment.filter(|program| program.settings.targets().is_empty())
    else {
        return Ok(None);
    };
    let environment = Some((environment.clone(), 1));
    let idle: Arc<dyn Callee> = Arc::new(Episodes {
        system: Arc::new(Idle),
        max_turns: None,
        user: None,
        environment,
        reaches_outside: false,
    });
    let (criteria, evaluators): (Vec<_>, Vec<Evaluator>) =
        (plan.criteria.iter().zip(plan.evaluators.iter().cloned()))
            .filter(|(criterion, _)| criterion.score_range.is_none() && !criterion.needs_validation)
            .map(|(criterion, evaluator)| ((criterion.name.clone(), 0), evaluator))
            .unzip();
    let add = async |mut results: IdleResults, CaseRecord { case, execution, judgments, .. }| {
        let statuses = Vec::from_iter(judgments.iter().map(|judged| judged.judgment.status));
        for ((_, passed), status) in results.criteria.iter_mut().zip(&statuses) {
            *passed += u64::from(*status == JudgmentStatus::Passed);
        }
        let is_fine = |status: &JudgmentStatus| {
            matches!(status, JudgmentStatus::Passed | JudgmentStatus::Excluded)
        };
        results.passed +=
            u64::from(statuses.contains(&JudgmentStatus::Passed) && statuses.iter().all(is_fine));
        results.cases += 1;
        let replays = (evaluators.iter().zip(judgments)).filter(|(evaluator, _)| matches!(evaluator, Evaluator::Called(judge) if judge.replays_actions()));
        let calls = execution.into_iter().chain(replays.filter_map(|(_, judged)| judged.call));
        results.errors.extend(
            calls
                .filter_map(|call| call.answer.err())
                .next()
                .map(|failure| (case.id, failure.message)),
        );
        Ok(results)
    };
    let at_once = plan.concurrency.system.min(plan.concurrency.judge) as usize;
    let trials = stream::iter(cases)
        .map(|case| trial_of(plan, idle.clone(), &evaluators, case))
        .buffered(at_once);
    trials.try_fold(IdleResults { criteria, ..IdleResults::default() }, add).await.map(Some)
}

#[async_trait]
impl Callee for Idle {
    fn digest(&self) -> Digest {
        Digest([0; 32])
    }

    async fn session(&self, _task: &Task) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(Self))
    }
}

#[async_trait]
impl Session for Idle {
    async fn attempt(&mut self, _context: &Arc<CallContext>) -> Result<Attempt> {
        Ok(Attempt::of(Ok(json!(""))))
    }
}
