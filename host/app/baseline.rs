//! Chooses the stored run that `--baseline` names.

use std::collections::HashSet;

use anyhow::Result;

use super::Workspace;
use crate::decision::GateDecision;
use crate::evidence::{BadInput, Run};

const BLOCKED: &str = "a comparison blocked the runs after it";
const NOT_WHOLE: &str = "the runs after it did not cover the suite";

/// Finds the baseline with this name. `latest` and a system's name pass over runs that a comparison
/// blocked, and repeats of those, or a regression would pass against itself. They also pass over runs
/// that were cut short and, unless the new run `is_a_part` too, runs of a part of the suite.
pub fn find(workspace: &Workspace, name: Option<&str>, is_a_part: bool) -> Result<Option<Run>> {
    let Some(name) = name else { return Ok(None) };
    let (store, named) = workspace.stored_run(name)?;
    let is_latest = name.eq_ignore_ascii_case("latest");
    if !is_latest && named.manifest.system_name != name {
        return Ok(Some(named));
    }
    let is_meant =
        |run: &Run| is_latest || (run.manifest.system_name == name && !run.manifest.is_baseline);
    let (mut blocked, mut chosen, mut reason) = (HashSet::new(), None, None);
    for run in store.runs()?.into_iter().rev().filter(is_meant) {
        let manifest = &run.manifest;
        let criteria = Vec::from_iter(manifest.criteria.iter().map(|criterion| criterion.digest));
        let subject = (manifest.system_digest, manifest.suite.digest, criteria);
        match store.decision(&run)?.as_ref().and_then(GateDecision::is_blocked_by_comparison) {
            Some(true) => _ = blocked.insert(subject.clone()),
            Some(false) => _ = blocked.remove(&subject),
            None => {}
        }
        if blocked.contains(&subject) {
            reason = Some(BLOCKED);
        } else if run.is_whole() || (is_latest && is_a_part && run.status.is_complete()) {
            (chosen, reason) = (Some(run), None);
        } else {
            reason = reason.or(Some(NOT_WHOLE));
        }
    }
    match (chosen, reason) {
        (Some(run), Some(reason)) => {
            workspace.ui.note(&format!("The baseline is {}, since {reason}.\n", run.id))?;
            Ok(Some(run))
        }
        (None, Some(BLOCKED)) => {
            let problem = "a comparison blocked every stored run that could be the baseline";
            Err(BadInput::new("--baseline", problem, "name a run by its id").into())
        }
        // The comparison says what such a run lacks.
        (chosen, _) => Ok(chosen.or(Some(named))),
    }
}
