//! One case from end to end, with no store and no cache.

use anyhow::Result;

use super::evaluate::Evaluation;
use super::executor::Call;
use super::{EvaluationPlan, retry};
use crate::evidence::{Case, CaseRecord, JudgmentRecord};

pub async fn trial(plan: &EvaluationPlan, case: Case) -> Result<CaseRecord> {
    let (system, retries) = (plan.system.clone(), plan.retries);
    let execution = retry::execute(&Call::to_system(system, &case, 0), retries, |_, _| {}).await?;
    let mut evaluation = Evaluation::start(&plan.evaluators, &case, &execution);
    evaluation.make_slow_checks(&case, &execution).await;
    let Evaluation { judgments, judge_requests, .. } = evaluation;
    let mut judgments: Vec<_> = (judgments.into_iter())
        .map(|judgment| JudgmentRecord { judgment, call: None, from_cache: false })
        .collect();
    for request in judge_requests {
        let call = retry::execute(&request.call, retries, |_, _| {}).await?;
        let record = &mut judgments[request.criterion];
        (record.judgment, record.call) = (request.judge.judgment(&call), Some(call));
    }
    Ok(CaseRecord { case, replicate: 0, execution: Some(execution), from_cache: false, judgments })
}
