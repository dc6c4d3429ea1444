//! The text of `run`, `inspect`, `gate` and `runs`.

use jiff::Timestamp;

use super::spending::spent_line;
use super::table::Table;
use crate::decision::{Currency, Decision, Metric, Verdict};
use crate::engine::Totals;
use crate::evidence::{ErrorCause, Run, count_of, printable, shortened};

pub const NOTHING_DECIDED: &str = "Nothing was decided: there is no policy. Write rules in release.yaml, and `oloproof gate latest` \
     decides this run by them.";

/// A run with what was made of it.
pub struct Summary<'a> {
    pub run: &'a Run,
    pub verdict: Option<&'a Verdict>,
    pub metrics: &'a [Metric],
    pub errors: &'a [ErrorCause],
}

impl Summary<'_> {
    pub fn text(&self, width: Option<usize>) -> String {
        let mut lines = vec![heading(self.run)];
        match (self.verdict, &self.run.stop_cause) {
            (Some(verdict), _) => {
                lines.push(gate_line(verdict));
                lines.extend(rule_table(&verdict.decisions).lines(width));
                lines.extend(verdict.decisions.iter().filter_map(|rule| {
                    Some(format!("{}: {}", printable(&rule.rule_id), rule.advice.as_ref()?))
                }));
            }
            (None, Some(cause)) => lines.push(format!(
                "Stopped: {}. Every finished case is kept, and running again does the rest.",
                printable(cause)
            )),
            (None, None) if self.run.status.is_complete() => lines.push(NOTHING_DECIDED.into()),
            (None, None) => lines.push("Still running: unfinished cases count as missing.".into()),
        }
        lines.extend(metric_table(self.metrics).lines(width));
        for ErrorCause { message, cases, first_case } in self.errors {
            let first = printable(&shortened(first_case, 60));
            let which = match cases {
                1 => format!("case {first}"),
                _ => format!("{cases} cases, such as {first}"),
            };
            lines.push(format!("Error in {which}: {}", printable(&shortened(message, 500))));
        }
        lines.extend(self.run.spent.as_ref().and_then(spent_line));
        lines.join("\n") + "\n"
    }
}

fn heading(run: &Run) -> String {
    let mark = if run.manifest.sandboxed { "" } else { " not sandboxed" };
    format!("Run {} [{}]{mark}", run.id, run.status)
}

fn gate_line(verdict: &Verdict) -> String {
    let reasons: String = verdict.reasons.iter().map(|reason| format!(", {reason}")).collect();
    format!("Gate: {} (exit {}){reasons}", verdict.release_action, verdict.exit_code)
}

fn rule_table(decisions: &[Decision]) -> Table<4> {
    let mut table = Table::new(["Rule", "Metric", "State", "Reasons"]);
    for rule in decisions {
        table.row([&rule.rule_id, &rule.metric, &rule.state.to_string(), &rule.reasons.join(", ")]);
    }
    table
}

fn metric_table(metrics: &[Metric]) -> Table<4> {
    let mut table = Table::new(["Metric", "Estimate", "Interval", "N"]);
    for Metric { metric, display, .. } in metrics {
        let [estimate, interval] =
            [&display.estimate, &display.interval].map(|text| text.as_deref().unwrap_or_default());
        table.row([metric, estimate, interval, &display.denominator]);
    }
    table
}

pub fn cache_use(totals: Totals) -> String {
    let Totals { done, cached, judged, judgments_cached } = totals;
    let mut text = format!(
        "Cache: execution {cached} hit/{} miss; judgment {judgments_cached} hit/{} miss\n",
        done - cached,
        judged - judgments_cached
    );
    if cached == done && done > 0 {
        text += "The system was not called: every answer came from the cache. --no-cache calls it afresh.\n";
    }
    text
}

/// For a system whose code is out of sight.
pub fn age_of_answers(run: &Run, oldest: Timestamp) -> String {
    let age = match run.started_at.duration_since(oldest).as_secs().max(0) as u64 {
        seconds @ ..120 => count_of(seconds, "second"),
        seconds @ ..7200 => count_of(seconds / 60, "minute"),
        seconds @ ..172_800 => count_of(seconds / 3600, "hour"),
        seconds => count_of(seconds / 86_400, "day"),
    };
    format!(
        "Cached answers are up to {age} old. If the service has changed since, change \
         `system.version` or pass --no-cache.\n"
    )
}

/// What `run_explored` says.
pub fn findings_in_words(metrics: &[Metric]) -> Vec<String> {
    let finding = |Metric { metric, display, .. }: &Metric| {
        let figures = [&display.estimate, &display.interval].into_iter().flatten();
        let figures: String = figures.map(|figure| format!("{figure} ")).collect();
        format!("{metric}: {figures}({})", display.denominator)
    };
    metrics.iter().map(finding).chain([NOTHING_DECIDED.into()]).collect()
}

/// `changed` names the parts of the project that differ from the run's.
pub fn gate_text(run: &Run, verdict: &Verdict, changed: &[&str]) -> String {
    let mut lines = vec![heading(run)];
    for rule in &verdict.decisions {
        lines.push(format!(
            "{}: {} ({})",
            printable(&rule.rule_id),
            rule.state,
            rule.reasons.join(", ")
        ));
        lines.extend(rule.details.iter().chain(&rule.advice).map(|detail| format!("  {detail}")));
    }
    lines.push(match verdict.evidence {
        Some(Currency::Current) => {
            "Evidence: current; the project has not changed since this run.".into()
        }
        Some(Currency::Stale) => {
            format!("Evidence: stale; changed since this run: {}.", changed.join(", "))
        }
        None => {
            "Evidence: not compared with the project, which cannot be read as it is now.".into()
        }
    });
    lines.push(gate_line(verdict));
    lines.join("\n") + "\n"
}

pub fn list_entry(alias: &str, run: &Run, verdict: Option<&Verdict>) -> String {
    let started = run.started_at.strftime("%Y-%m-%d %H:%M UTC");
    let action = verdict.map(|verdict| format!("  {}", verdict.release_action)).unwrap_or_default();
    let mut text = format!("{alias:<10} {}  {started}  {}{action}\n", run.id, run.status);
    for rule in verdict.iter().flat_map(|verdict| &verdict.decisions) {
        text += &format!("  {}: {}\n", printable(&rule.rule_id), rule.state);
    }
    text
}
