//! One case from end to end, with no store and no cache.

use anyhow::Result;

use super::assess::assess;
use super::retry;
use crate::callee::Callee;
use crate::evidence::{Case, CaseRecord, JudgmentRecord};
use crate::judges::Judge;
use crate::project::Retries;

pub async fn trial(
    system: &dyn Callee,
    judges: &[Judge],
    case: Case,
    retries: Retries,
) -> Result<CaseRecord> {
    let execution = retry::execute(system, &case.input.to_string(), retries, |_, _| {}).await?;
    let (judgments, referrals) = assess(judges, &case, &execution).await;
    let mut judgments: Vec<_> = (judgments.into_iter())
        .map(|judgment| JudgmentRecord { judgment, call: None, from_cache: false })
        .collect();
    for referral in referrals {
        let call =
            retry::execute(&*referral.judge, &referral.call.input, retries, |_, _| {}).await?;
        let record = &mut judgments[referral.criterion];
        (record.judgment, record.call) = (referral.judge.judgment(&call), Some(call));
    }
    Ok(CaseRecord { case, execution: Some(execution), from_cache: false, judgments })
}
