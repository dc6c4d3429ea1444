//! Computes the metrics and the decision of a run or a comparison.

use anyhow::Result;
use jiff::Timestamp;

use crate::decision::{
    self, Change, GateDecision, Metric, MetricSet, Policy, RunResults, exit_code,
};
use crate::evidence::{FailureGroup, GLOBAL, RunStatus, printable};
use crate::store::Store;

/// The results of a run or a comparison, with its metrics, failures and decision.
pub struct Summary {
    pub results: RunResults,
    pub figures: MetricSet,
    pub decision: Option<GateDecision>,
    pub failure_groups: Vec<FailureGroup>,
    pub changes: Vec<Change>,
    /// The ids of the comparison rules, if there is no baseline to decide them on.
    pub waiting_rules: Vec<String>,
    /// When the oldest answer that the run reused was made, if the system is a service.
    pub oldest_reused_answer: Option<Timestamp>,
    /// Whether `run --watch` made it.
    pub is_watched: bool,
}

/// Why a policy is applied.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// To decide. Each test of an interval on new evidence is recorded as a look.
    Gate,
    /// To show what would be decided. Nothing is written.
    Report,
}

impl Summary {
    /// Computes the metrics, at the policy's level if there is one. Nothing is decided yet.
    pub fn new(store: &Store, results: RunResults, policy: Option<&Policy>) -> Result<Self> {
        let mut changes = decision::changes(&results);
        if !changes.is_empty() {
            let ids = store.case_ids(store.suite_of(&results.run)?)?;
            changes
                .iter_mut()
                .for_each(|change| change.scenario_id.clone_from(&ids[change.position]));
        }
        let waiting = (policy.iter().flat_map(|policy| &policy.rules))
            .filter(|rule| rule.requirement.is_comparison() && results.baseline.is_none());
        Ok(Self {
            figures: results.figures(policy),
            decision: None,
            is_watched: false,
            oldest_reused_answer: match results.run.manifest.is_service {
                true => store.oldest_reused_answer(&results.run)?,
                false => None,
            },
            failure_groups: store.failure_groups(&results.run)?,
            waiting_rules: waiting.map(|rule| rule.id.clone()).collect(),
            changes,
            results,
        })
    }

    /// Returns a summary with the decision that was stored when the run ended.
    pub fn as_stored(store: &Store, results: RunResults) -> Result<Self> {
        let decision = store.decision(&results.run)?.filter(|_| results.decides_run);
        Ok(Self { decision, ..Self::new(store, results, None)? })
    }

    /// Returns a summary with the decision of `policy`, if there is one.
    pub fn decided(
        store: &Store,
        results: RunResults,
        policy: Option<&Policy>,
        purpose: Purpose,
    ) -> Result<Self> {
        let mut summary = Self::new(store, results, policy)?;
        policy.map_or(Ok(()), |policy| summary.decide(store, policy, purpose)).map(|()| summary)
    }

    /// Decides the rules that apply.
    pub(super) fn decide(
        &mut self,
        store: &Store,
        policy: &Policy,
        purpose: Purpose,
    ) -> Result<()> {
        self.decision = decision::gate(&self.results, policy, &self.figures);
        let run = &self.results.run;
        if let Some(gate) = self.decision.as_mut().filter(|_| run.manifest.is_entrant)
            && let entrants @ 2.. = store.entrants_beside(run)?
        {
            gate.selection_note = Some(format!(
                "This is one of {entrants} systems that were run on these cases. Picking the best of them flatters its score, so gate it on new cases before it ships."
            ));
        }
        for rule in self.decision.iter_mut().flat_map(|gate| &mut gate.decisions) {
            if let Some(look) = rule.look_identity {
                if purpose == Purpose::Gate {
                    store.add_look(look)?;
                }
                rule.set_look(store.look_number(look)?, policy);
            }
        }
        Ok(())
    }

    /// Returns the exit code, or `None` if there is no decision and nothing went wrong.
    pub fn exit_code(&self) -> Option<u8> {
        match &self.decision {
            Some(verdict) => Some(verdict.exit_code),
            None if !self.results.is_complete() => Some(exit_code::INCOMPLETE),
            // A shard may hold only excluded cases, which is not an error.
            None if self.results.run.manifest.shard.is_some() && !self.has_failures() => None,
            None if self.all_figures().all(|metric| metric.n_observed == 0) => {
                Some(exit_code::UNDECIDED)
            }
            None => None,
        }
    }

    /// Returns the exit code for a command that was asked for a decision. A subset counts as
    /// incomplete.
    pub fn gate_code(&self) -> u8 {
        if self.results.is_subset() {
            exit_code::INCOMPLETE
        } else {
            self.exit_code().unwrap_or(exit_code::OK)
        }
    }

    pub fn has_failures(&self) -> bool {
        !self.failure_groups.is_empty()
    }

    /// Returns how many calls early stopping saved.
    pub fn calls_saved(&self) -> u64 {
        let RunResults { run, observations, .. } = &self.results;
        if run.status == RunStatus::DecidedEarly { observations.calls_not_made() } else { 0 }
    }

    pub fn why_nothing_was_decided(&self) -> String {
        let why = match self.waiting_note() { _ if self.is_watched => "`--watch` only explores. Run without it to decide.".into(),
            _ if let Some((shard, _)) = self.results.run.manifest.shard => format!("this is shard {shard}. `oloproof merge` joins the shards and decides."),
            _ if self.results.is_subset() => "this is only a part of the suite. Run all of it to decide.".into(),
            Some(note) => format!("no rule is about one run. {note}"),
            None if self.results.run.manifest.is_entrant && self.results.decides_run => "no rule was applied. `oloproof gate NAME` decides a system by the rules in release.yaml.".into(),
None if !self.results.decides_run => {
                "no comparison rule was applied. Write one in release.yaml, and `oloproof gate` on this comparison decides it.".into()
            }
            None => "no rule was applied. Write rules in release.yaml, and `oloproof gate latest` decides this run by them.".into(),
        };
        format!("Nothing was decided: {why}")
    }

    /// Returns a note naming the comparison rules that were skipped for lack of a baseline, if any.
    pub fn waiting_note(&self) -> Option<String> {
        let rules = printable(&self.waiting_rules.join(", "));
        (!rules.is_empty()).then(|| format!("Left for `run --baseline` or `compare`: {rules}."))
    }

    /// Returns the lines of the `run_explored` event: each metric, and why nothing was decided.
    pub fn findings_in_words(&self) -> Vec<String> {
        let finding = |Metric { metric, display, .. }: &Metric| {
            let figures = [&display.estimate, &display.interval].into_iter().flatten();
            let figures: String = figures.map(|figure| format!("{figure} ")).collect();
            format!("{metric}: {figures}({})", display.denominator)
        };
        let whole_run = self.figures.metrics.iter().filter(|metric| metric.scope == GLOBAL);
        whole_run.map(finding).chain([self.why_nothing_was_decided()]).collect()
    }

    fn all_figures(&self) -> impl Iterator<Item = &Metric> {
        self.figures.metrics.iter().chain(&self.figures.differences)
    }
}
