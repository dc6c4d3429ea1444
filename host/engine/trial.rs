//! One case from end to end, with no store and no cache.

use std::sync::Arc;

use anyhow::Result;

use super::assess::Assessment;
use super::retry;
use super::work::Call;
use crate::callee::Callee;
use crate::evidence::{Case, CaseRecord, JudgmentRecord};
use crate::judges::Judge;
use crate::project::Retries;

pub async fn trial(
    system: Arc<dyn Callee>,
    judges: &[Judge],
    case: Case,
    retries: Retries,
) -> Result<CaseRecord> {
    let execution = retry::execute(&Call::to_system(system, &case, 0), retries, |_, _| {}).await?;
    let mut assessment = Assessment::start(judges, &case, &execution);
    assessment.make_slow_checks(&case, &execution).await;
    let Assessment { judgments, referrals, .. } = assessment;
    let mut judgments: Vec<_> = (judgments.into_iter())
        .map(|judgment| JudgmentRecord { judgment, call: None, from_cache: false })
        .collect();
    for referral in referrals {
        let call = retry::execute(&referral.call, retries, |_, _| {}).await?;
        let record = &mut judgments[referral.criterion];
        (record.judgment, record.call) = (referral.judge.judgment(&call), Some(call));
    }
    Ok(CaseRecord { case, replicate: 0, execution: Some(execution), from_cache: false, judgments })
}
