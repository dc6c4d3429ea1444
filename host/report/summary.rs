//! The summary of a run or a comparison, as text and as JSON.

use jiff::Timestamp;

use super::spending::spent_line;
use super::table::{Table, folded};
use super::{comparison, failure_groups};
use crate::app::Summary;
use crate::decision::{Freshness, GateDecision, Metric, RuleDecision, RunResults};
use crate::evidence::{GLOBAL, Provenance, Run, StepChecks, count_of, printable, shortened};
use crate::store::Comparison;

const SLICES_SHOWN: usize = 40;
/// What a corrected row has in place of its counts.
pub const CORRECTED: &str = "allowing for the judge's errors";
pub const STANDS_OUT: &str = "* differs from the whole run by more than chance explains";

impl Summary {
    pub fn document(&self) -> serde_json::Value {
        let RunResults { run, baseline, .. } = &self.results;
        serde_json::json!({
            "run_id": run.id,
            "status": run.status,
            "completeness": run.status.completeness(),
            "stop_cause": run.stop_cause,
            "suite_digest": run.manifest.suite.digest,
            "is_subset": run.manifest.is_subset,
            "sandboxed": run.manifest.sandboxed,
            "spent": run.spent,
            "baseline_id": baseline.as_ref().map(|baseline| &baseline.run.id),
            "calls_saved": self.calls_saved(),
            "step_checks": run.manifest.step_checks,
            "verdict": self.decision,
            "metrics": self.figures.metrics,
            "differences": self.figures.differences,
            "cases": self.changes,
        })
    }

    pub fn text(&self, width: Option<usize>) -> String {
        let mut lines = vec![self.headline(true)];
        lines.extend(self.heading());
        if let Some(decision) = &self.decision {
            lines.extend(rule_table(&decision.decisions).lines(width));
            for rule in &decision.decisions {
                lines.extend(
                    remarks(rule).map(|remark| format!("{}: {remark}", printable(&rule.rule_id))),
                );
            }
        }
        lines.extend(self.caveats(true));
        lines.extend(metric_tables(&self.figures.metrics, "Estimate", width));
        lines.extend(metric_tables(&self.figures.differences, "Candidate - baseline", width));
        lines.extend(comparison::change_lines(&self.changes, printable));
        lines.extend(self.has_failures().then(|| "What broke".into()));
        lines.extend(
            failure_groups::lines(&self.failure_groups, true)
                .iter()
                .map(|line| format!("  {line}")),
        );
        lines.extend(self.spent_line(true));
        folded(&lines.join("\n"), width)
    }

    /// Returns the first line: the gate's decision, or why there is none.
    pub(super) fn headline(&self, with_content: bool) -> String {
        match (&self.decision, self.stop_note(with_content)) {
            (Some(decision), _) => gate_line(decision),
            (None, Some(note)) => note,
            (None, None) => self.why_nothing_was_decided(),
        }
    }

    /// Returns a note if the run is incomplete. The cause may quote a server, so it is shown only
    /// `with_content`.
    fn stop_note(&self, with_content: bool) -> Option<String> {
        let run = &self.results.run;
        let rest = match run.manifest.is_merged {
            true => ". Finish those shards, and merge again",
            false => ", and the same command with --resume does the rest",
        };
        (!run.status.is_complete()).then(|| match &run.stop_cause {
            Some(cause) => format!(
                "Stopped{}. Every finished case is kept{rest}.",
                if with_content {
                    format!(": {}", printable(cause))
                } else {
                    " before its end".into()
                }
            ),
            None => "Still running: unfinished cases count as missing.".into(),
        })
    }

    /// Returns the notes that qualify the decision and the metrics, such as an early stop.
    pub(super) fn caveats(&self, with_content: bool) -> Vec<String> {
        let of_decision = self.decision.iter().flat_map(|gate| {
            [self.stop_note(with_content), self.waiting_note(), gate.selection_note.clone()]
        });
        let is_stale = self
            .decision
            .as_ref()
            .is_some_and(|decision| matches!(decision.evidence, Some(Freshness::Stale)));
        let staleness = is_stale.then(|| "The project has changed since this run.".into());
        let age = self.oldest_reused_answer.map(|oldest| age_of_answers(&self.results.run, oldest));
        let rejudged = self.results.run.manifest.rejudges.as_ref().map(|id| format!("These are the answers of {id}, judged again. The system was not called, and may have changed since."));
        let StepChecks { recorded_by_host, reported_by_system } =
            &self.results.run.manifest.step_checks;
        let account = |names: &[String], whose: &str| {
            (!names.is_empty())
                .then(|| format!("Checked against {whose}: {}.", printable(&names.join(", "))))
        };
        let accounts = [
            account(recorded_by_host, "the host's record of what the agent did"),
            account(
                reported_by_system,
                "the agent's own account of its steps, which nothing verifies",
            ),
        ];
        of_decision
            .chain([self.early_stop_note(), staleness, rejudged.or(age)])
            .chain(accounts)
            .flatten()
            .collect()
    }

    /// A stranger's system can spell out its input in the usage that it reports, so an entrant's line
    /// needs `with_content`.
    pub(super) fn spent_line(&self, with_content: bool) -> Option<String> {
        let RunResults { run, decides_run, .. } = &self.results;
        run.spent
            .as_ref()
            .filter(|_| *decides_run && (with_content || !run.manifest.is_entrant))
            .and_then(spent_line)
    }

    pub fn comparison_document(&self, comparison: &Comparison) -> serde_json::Value {
        serde_json::json!({
            "id": comparison.id(),
            "spec": comparison,
            "differences": self.figures.differences,
            "cases": self.changes,
            "gate": self.decision,
        })
    }

    pub(super) fn heading(&self) -> Vec<String> {
        let RunResults { run, baseline, decides_run, .. } = &self.results;
        let mark = if run.manifest.sandboxed { "" } else { " not sandboxed" };
        let own = decides_run.then(|| format!("Run {} [{}]{mark}", run.id, run.status));
        own.into_iter()
            .chain(
                run.manifest
                    .component
                    .iter()
                    .filter(|_| run.manifest.is_entrant && *decides_run)
                    .map(|file| component_line(&run.manifest.system_name, file)),
            )
            .chain(baseline.iter().flat_map(|baseline| comparison::sides(run, &baseline.run)))
            .collect()
    }

    fn early_stop_note(&self) -> Option<String> {
        let (saved, observations) = (self.calls_saved(), &self.results.observations);
        let calls = (observations.cases * observations.replicates) as u64;
        (saved > 0).then(|| {
            format!(
                "Stopped early, which saved {saved} of {}. The cases not run count as missing below, and \
                 stopping can flatter or malign an estimate.",
                count_of(calls, "call")
            )
        })
    }
}

/// Says which file a system is.
pub(super) fn component_line(
    name: &str,
    Provenance { sha256, address, claim }: &Provenance,
) -> String {
    let address = address.as_ref().map(|address| format!(", from {address}")).unwrap_or_default();
    let claim = claim.as_ref().map(|claim| format!(", claims to be {claim:?}")).unwrap_or_default();
    printable(&format!("{name}: {sha256}{address}{claim}"))
}

fn gate_line(decision: &GateDecision) -> String {
    let reasons: String = decision.reasons.iter().map(|reason| format!(", {reason}")).collect();
    format!("Gate: {} (exit {}){reasons}", decision.release_action, decision.exit_code)
}

fn rule_table(decisions: &[RuleDecision]) -> Table<4> {
    let mut table = Table::new(["Rule", "Metric", "State", "Reasons"]);
    for rule in decisions {
        table.row([
            &rule.rule_id,
            &subject(rule),
            &rule.state.to_string(),
            &rule.reasons.join(", "),
        ]);
    }
    table
}

/// The slice that a rule is about, if it is about one.
pub(super) fn slice_of(rule: &RuleDecision) -> Option<String> {
    rule.scope.starts_with("slice/").then(|| slice_name(&rule.scope))
}

/// What a rule is about: its metric, with any slice.
pub(super) fn subject(rule: &RuleDecision) -> String {
    slice_of(rule).map_or(rule.metric.clone(), |slice| format!("{} · {slice}", rule.metric))
}

/// Returns a rule's advice and notice. A rule that was decided early also gets its details, since
/// its interval differs from the one in the table of metrics.
pub(super) fn remarks(rule: &RuleDecision) -> impl Iterator<Item = &String> {
    let early = rule.details.iter().filter(|_| rule.decided_after.is_some());
    early.chain(&rule.judge_note).chain(&rule.advice).chain(&rule.notice)
}

/// Splits metrics into those of the whole run, the slices to show, and the number of slices left
/// out.
pub(super) fn by_scope(metrics: &[Metric]) -> (Vec<&Metric>, Vec<&Metric>, usize) {
    let (whole, mut slices): (Vec<&Metric>, Vec<&Metric>) =
        metrics.iter().partition(|metric| metric.scope == GLOBAL);
    slices.sort_by_key(|slice| !slice.stands_out);
    let hidden = slices.split_off(SLICES_SHOWN.min(slices.len())).len();
    (whole, slices, hidden)
}

/// Returns a slice's display name, such as `channel=chat`.
pub(super) fn slice_name(scope: &str) -> String {
    shortened(scope.trim_start_matches("slice/metadata."), 60)
}

fn metric_tables(metrics: &[Metric], estimate: &str, width: Option<usize>) -> Vec<String> {
    let table = |first: &str, rows: &[&Metric], name: fn(&Metric) -> String| {
        let mut table = Table::new([first, estimate, "Interval", "N"]);
        for metric in rows {
            let display = &metric.display;
            let [estimate, interval] = [&display.estimate, &display.interval]
                .map(|text| text.as_deref().unwrap_or_default());
            table.row([&name(metric), estimate, interval, &display.denominator]);
            if let Some([estimate, interval]) = metric.corrected_display() {
                table.row([
                    &format!("{}, corrected", name(metric)),
                    &estimate,
                    &interval,
                    CORRECTED,
                ]);
            }
        }
        if rows.is_empty() { Vec::new() } else { table.lines(width) }
    };
    let (whole, slices, hidden) = by_scope(metrics);
    let mut lines = table("Metric", &whole, |metric| metric.metric.clone());
    lines.extend(table("Slice", &slices, |slice| {
        let name = slice_name(&slice.scope);
        format!("{} · {name}{}", slice.metric, if slice.stands_out { " *" } else { "" })
    }));
    if slices.iter().any(|slice| slice.stands_out) {
        lines.push(STANDS_OUT.into());
    }
    if hidden > 0 {
        lines.push(format!("And {hidden} more; `inspect --json` lists all."));
    }
    lines
}

/// Returns a note on the age of cached answers, for a service, whose changes the host cannot see.
fn age_of_answers(run: &Run, oldest: Timestamp) -> String {
    let age = match run.started_at.duration_since(oldest).as_secs().max(0) as u64 {
        seconds @ ..120 => count_of(seconds, "second"),
        seconds @ ..7200 => count_of(seconds / 60, "minute"),
        seconds @ ..172_800 => count_of(seconds / 3600, "hour"),
        seconds => count_of(seconds / 86_400, "day"),
    };
    if run.manifest.is_merged {
        return format!(
            "The shards' answers are up to {age} old. If the service has changed since, run them again."
        );
    }
    format!(
        "Cached answers are up to {age} old. If the service has changed since, \
         change `system.version` or pass --no-cache."
    )
}
