//! Decides and compares stored runs, without calling a system or a judge.

use anyhow::Result;

use super::summary::Purpose;
use super::{Conclusion, Summary, Workspace, results};
use crate::datasets::Selection;
use crate::decision::{Freshness, RunResults, exit_code};
use crate::evidence::{BadInput, Manifest};
use crate::store::{Comparison, Store};

/// Decides a stored run or comparison by the policy as it is now. It also returns the parts of the
/// project that have changed since the run.
pub async fn gate(workspace: &Workspace, name: &str) -> Result<(Conclusion, Vec<&'static str>)> {
    let (store, results) = workspace.stored_results(name)?;
    let policy = workspace.require(workspace.policy_for_results(&results)?)?;
    let mut summary = Summary::decided(&store, results, Some(&policy), Purpose::Gate)?;
    // The decision depends only on the stored run, even if the project can no longer be read.
    let changed =
        changes(workspace, &summary.results.run.manifest, Selection::default()).await.ok();
    if let Some(gate) = &mut summary.decision {
        let freshness =
            |parts: &Vec<_>| if parts.is_empty() { Freshness::Current } else { Freshness::Stale };
        gate.evidence = changed.as_ref().map(freshness);
    }
    Ok((Conclusion { store, summary }, changed.unwrap_or_default()))
}

/// Stores the comparison of two runs, and decides it if there is a policy. `criteria` narrows it,
/// unless it is empty. It also returns the exit code.
pub fn compare(
    workspace: &Workspace,
    candidate: &str,
    baseline: &str,
    criteria: &[String],
) -> Result<(Conclusion, Comparison, u8)> {
    let (store, candidate) = workspace.stored_run(candidate)?;
    let baseline = store.find_run(baseline)?;
    if candidate.id == baseline.id {
        let fix = "name two runs, the candidate first, as in `compare latest latest~1`";
        return Err(
            BadInput::new(&candidate.id, "it is both the candidate and the baseline", fix).into()
        );
    }
    let comparison =
        Comparison { candidate: candidate.id, baseline: baseline.id, criteria: criteria.into() };
    let results = results::of_comparison(&store, &comparison)?;
    let policy = workspace.policy_for_results(&results)?;
    store.add_comparison(&comparison)?;
    let summary = Summary::decided(&store, results, policy.as_ref(), Purpose::Gate)?;
    let code = match policy {
        Some(_) => summary.gate_code(),
        None => summary.exit_code().unwrap_or(exit_code::OK),
    };
    Ok((Conclusion { store, summary }, comparison, code))
}

/// Summarises a stored run or comparison for a report: by the policy as it is now or, without one,
/// as it was decided.
pub fn summarize(workspace: &Workspace, store: Store, results: RunResults) -> Result<Conclusion> {
    let summary = match workspace.policy_for_results(&results)? {
        Some(policy) => Summary::decided(&store, results, Some(&policy), Purpose::Report)?,
        None => Summary::as_stored(&store, results)?,
    };
    Ok(Conclusion { store, summary })
}

/// Names the parts of the project that have changed since the run.
pub(super) async fn changes(
    workspace: &Workspace,
    then: &Manifest,
    selection: Selection,
) -> Result<Vec<&'static str>> {
    let mut project = workspace.open_quietly(&then.system_name)?;
    project.dataset.selection = selection;
    let plan = project.plan().await?;
    // An unchanged file need not be parsed.
    let has_same_cases = project.dataset.digest()? == then.dataset_digest
        || project.dataset.read(|_| Ok(()))?.suite == then.suite;
    let parts = [
        ("the system", plan.system.digest() != then.system_digest),
        ("the dataset", !has_same_cases),
        ("the evaluators", plan.criteria != then.criteria),
        ("the metrics, replicates or slices", project.config.analysis != then.analysis),
    ];
    Ok(parts.into_iter().filter(|(_, changed)| *changed).map(|(part, _)| part).collect())
}
