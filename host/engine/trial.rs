//! Tries a single case, for `oloproof check`.

use std::sync::Arc;

use anyhow::Result;

use super::EvaluationPlan;
use super::evaluate::Evaluation;
use super::executor::Call;
use crate::calls::Callee;
use crate::evaluators::Evaluator;
use crate::evidence::{Case, CaseRecord, JudgmentRecord};

/// Runs and evaluates one case, with no store and no cache.
pub async fn trial(plan: &EvaluationPlan, case: Case) -> Result<CaseRecord> {
    trial_of(plan, plan.system.clone(), &plan.evaluators, case).await
}

/// Like [`trial`], with this system and these evaluators in place of the plan's.
pub async fn trial_of(
    plan: &EvaluationPlan,
    system: Arc<dyn Callee>,
    evaluators: &[Evaluator],
    case: Case,
) -> Result<CaseRecord> {
    let context = Arc::new(plan.context());
    let execution = Call::to_system(system, &case, 0).execute(&context).await?;
    let mut evaluation = Evaluation::start(evaluators, &case, &execution);
    evaluation.make_slow_checks(&case, &execution).await;
    let Evaluation { judgments, judge_requests, .. } = evaluation;
    let mut judgments: Vec<_> = (judgments.into_iter())
        .map(|judgment| JudgmentRecord { judgment, call: None, from_cache: false })
        .collect();
    for request in judge_requests {
        let call = request.call.execute(&context).await?;
        let record = &mut judgments[request.criterion];
        (record.judgment, record.call) = (request.judge.judgment(&call), Some(call));
    }
    Ok(CaseRecord {
        case,
        replicate: 0,
        execution: Some(execution),
        from_cache: false,
        messages_so_far: Vec::new(),
        judgments,
    })
}
