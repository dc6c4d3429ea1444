//! The gate, which combines the rules' decisions into one release action and exit code.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::rule_result::rule_results;
use super::{Action, MetricSet, Policy, RuleDecision, RunResults, State};
use crate::evidence::Digest;

/// The process's exit codes. Scripts depend on them.
pub mod exit_code {
    /// ALLOW or WARN, or a command that gates nothing.
    pub const OK: u8 = 0;
    /// Blocked by FAIL.
    pub const FAILED: u8 = 1;
    /// A wrong flag, file or id. No call was made.
    pub const BAD_INPUT: u8 = 2;
    /// Blocked by INSUFFICIENT_EVIDENCE, or nothing was observed.
    pub const UNDECIDED: u8 = 3;
    /// Blocked by MANUAL_REVIEW.
    pub const NEEDS_REVIEW: u8 = 4;
    /// A partial run, an interruption or an internal error.
    pub const INCOMPLETE: u8 = 5;
    /// Nothing blocks, but the policy wants approval.
    pub const NEEDS_APPROVAL: u8 = 6;
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GateDecision {
    pub run_id: String,
    pub baseline_id: Option<String>,
    /// Names this run under this policy.
    pub gate_key: Digest,
    pub policy_digest: Digest,
    pub release_action: Action,
    pub exit_code: u8,
    pub reasons: Vec<String>,
    /// Set by `gate` alone, when it could read the project.
    pub evidence: Option<Freshness>,
    /// A warning, if the system is one of several that were run on these cases.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selection_note: Option<String>,
    pub decisions: Vec<RuleDecision>,
}

/// Whether a run is of the project as it is now.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Freshness {
    Current,
    Stale,
}

/// Decides every rule that applies, and combines them into the gate's decision. Returns `None` if
/// no rule applies, as when only a part of the dataset was run.
pub fn gate(results: &RunResults, policy: &Policy, figures: &MetricSet) -> Option<GateDecision> {
    if results.is_subset() {
        return None;
    }
    let rule_results = rule_results(results, policy, figures);
    let mut decisions: Vec<RuleDecision> =
        rule_results.iter().map(|result| RuleDecision::new(result, results, policy)).collect();
    // Cases that early stopping skipped for another decision might have failed these rules.
    let was_cut_short = results.has_stopped_early()
        && decisions.iter().all(|rule| rule.state != State::Fail)
        && decisions.iter().any(|rule| rule.state == State::InsufficientEvidence);
    for rule in decisions
        .iter_mut()
        .filter(|rule| results.has_stopped_early() && rule.state == State::InsufficientEvidence)
    {
        rule.advice = Some("early stopping skipped cases that it needs; run that system again without `early_stopping`".into());
    }
    let worst_action = decisions.iter().map(|rule| rule.release_action).max()?;
    let blocking = || (decisions.iter()).filter(|rule| rule.release_action == Action::Block);
    let blocked_by = |state| blocking().any(|rule| rule.state == state);
    let partial = (!results.is_complete() || was_cut_short) && policy.block_on_partial_run;

    let in_order_of_precedence = [
        (blocked_by(State::Fail), exit_code::FAILED),
        (partial, exit_code::INCOMPLETE),
        (blocked_by(State::ManualReview), exit_code::NEEDS_REVIEW),
        (blocked_by(State::InsufficientEvidence), exit_code::UNDECIDED),
        (policy.require_approval, exit_code::NEEDS_APPROVAL),
    ];
    let blocked_with =
        (in_order_of_precedence.into_iter()).find_map(|(applies, code)| applies.then_some(code));
    let against_block_on = blocking().any(|rule| !policy.block_on.contains(&rule.state));
    let reasons = [
        (partial, "partial_run"),
        (against_block_on, "missing_evidence"),
        (blocked_with == Some(exit_code::NEEDS_APPROVAL), "approval_required"),
    ];

    let policy_digest = Digest::of_json("policy/v1", &json!(policy));
    let (run_id, baseline_id) =
        (results.run.id.clone(), results.baseline.as_ref().map(|baseline| baseline.run.id.clone()));
    Some(GateDecision {
        gate_key: Digest::of_json("gate/v1", &json!([run_id, baseline_id, policy_digest])),
        run_id,
        baseline_id,
        policy_digest,
        release_action: blocked_with.map_or(worst_action, |_| Action::Block),
        exit_code: blocked_with.unwrap_or(exit_code::OK),
        reasons: (reasons.into_iter())
            .filter(|(applies, _)| *applies)
            .map(|(_, reason)| reason.into())
            .collect(),
        evidence: None,
        selection_note: None,
        decisions,
    })
}

impl GateDecision {
    /// Returns `None` if no comparison was decided.
    pub fn is_blocked_by_comparison(&self) -> Option<bool> {
        let comparisons = self.decisions.iter().filter(|rule| rule.is_comparison());
        comparisons.map(|rule| rule.release_action == Action::Block).max()
    }
}

impl RuleDecision {
    pub fn is_comparison(&self) -> bool {
        matches!(self.kind.as_str(), "superiority" | "non_inferiority" | "equivalence")
    }
}
