//! The notes after a run, and the text of `gate`, `runs` and `build`.

use std::path::Path;

use super::spending::spent_line;
use super::table::folded;
use crate::app::{Built, Conclusion, FinishedRun, Summary};
use crate::decision::{Freshness, GateDecision, Measure};
use crate::evidence::{REGRESSION, Run, Totals, count_of, printable};

/// Returns the notes that follow a run's summary. `config_flag` is added to suggested commands so
/// that they find the project.
pub fn notes_after(finished: &FinishedRun, config_flag: &str) -> String {
    let FinishedRun { conclusion: Conclusion { summary, .. }, totals } = finished;
    let run = &summary.results.run;
    let mut notes = cache_use(*totals, run.manifest.rejudges.is_some());
    if summary.has_failures() && run.manifest.shard.is_none() {
        notes += &format!("See what went wrong: oloproof inspect latest --failures{config_flag}\n");
    }
    notes
}

/// The line that follows the run of `--baseline-config`.
pub fn baseline_line(run: &Run, totals: Totals) -> String {
    let spent = run.spent.as_ref().and_then(spent_line).map(|line| format!(" {line}"));
    format!(
        "Ran the baseline, with {} of {} from the cache.{}\n",
        totals.cached,
        count_of(totals.done, "answer"),
        spent.unwrap_or_default()
    )
}

fn cache_use(totals: Totals, is_rejudged: bool) -> String {
    let Totals { done, cached, judged, judgments_cached } = totals;
    let mut text = format!(
        "Cache: execution {cached} hit/{} miss; judgment {judgments_cached} hit/{} miss\n",
        done - cached,
        judged - judgments_cached
    );
    if cached == done && done > 0 && !is_rejudged {
        text += "The system was not called: every answer came from the cache.\n--no-cache calls it afresh.\n";
    }
    text
}

/// Formats the output of `gate`. `changed` names the parts of the project that have changed since
/// the run.
pub fn gate_text(
    summary: &Summary,
    decision: &GateDecision,
    changed: &[&str],
    width: Option<usize>,
) -> String {
    let mut lines = vec![summary.headline(true)];
    lines.extend(summary.heading());
    for rule in &decision.decisions {
        lines.push(format!(
            "{}{}: {} ({})",
            printable(&rule.rule_id),
            super::summary::slice_of(rule)
                .map(|slice| format!(", on {}", printable(&slice)))
                .unwrap_or_default(),
            rule.state,
            rule.reasons.join(", ")
        ));
        lines.extend(
            rule.details
                .iter()
                .chain(&rule.judge_note)
                .chain(&rule.advice)
                .chain(&rule.notice)
                .map(|detail| format!("  {detail}")),
        );
    }
    lines.extend(summary.waiting_note().into_iter().chain(decision.selection_note.clone()));
    lines.push(match decision.evidence {
        Some(Freshness::Current) if !summary.results.run.manifest.sandboxed => {
            "Evidence: current, as far as the project's settings and Python files show.".into()
        }
        Some(Freshness::Current) => {
            "Evidence: current; the project has not changed since this run.".into()
        }
        Some(Freshness::Stale) => {
            format!("Evidence: stale; changed since this run: {}.", changed.join(", "))
        }
        None => {
            "Evidence: not compared with the project, which cannot be read as it is now.".into()
        }
    });
    folded(&lines.join("\n"), width)
}

pub fn start_of(run: &Run) -> String {
    run.started_at.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

pub fn run_line(run: &Run) -> String {
    format!("{}  {}  {}", run.id, start_of(run), run.status)
}

/// A run's first criterion, with its estimate and its missing cases.
pub(super) fn score_in_words((measure, estimate, missing): &(Measure, Option<f64>, u64)) -> String {
    let score = estimate.map_or("not observed".into(), |it| measure.shape.unit(false).estimate(it));
    let missing = if *missing > 0 { format!(" ({missing} missing)") } else { String::new() };
    format!("{} {score}{missing}", measure.name)
}

/// What `runs` says of one run.
pub fn list_entry(
    alias: &str,
    run: &Run,
    score: &(Measure, Option<f64>, u64),
    decision: Option<&GateDecision>,
) -> String {
    let result = printable(&format!("{}  {}", run.manifest.system_name, score_in_words(score)));
    let action =
        decision.map(|decision| format!("  {}", decision.release_action)).unwrap_or_default();
    let mut text = format!("{alias:<10} {}{action}  {result}\n", run_line(run));
    for rule in decision.iter().flat_map(|decision| &decision.decisions) {
        text += &format!("  {}: {}\n", printable(&rule.rule_id), rule.state);
    }
    text
}

/// What `build` says of one component.
pub fn built_line(built: &Built) -> String {
    printable(&match built {
        Built::Unchanged(file) => format!("Unchanged: {}", file.written),
        Built::Written { file, stated_name, bytes, granted_files } => {
            let files = match granted_files {
                0 => String::new(),
                count => format!(", with {}", count_of(*count as u64, "granted file")),
            };
            let stated = match stated_name {
                Some((name, Some(version))) => format!("{name} {version}, "),
                Some((name, None)) => format!("{name}, "),
                None => String::new(),
            };
            format!("Built {} ({stated}{} KB{files})", file.written, bytes.div_ceil(1000))
        }
    }) + "\n"
}

/// What to tell a user who has added a case of `run` to the regression cases in `file`.
pub fn regression_note(run: &Run, file: &Path) -> String {
    let criterion = run.manifest.criteria.iter().find(|criterion| criterion.score_range.is_none());
    printable(&format!(
        "Added to {}. Commit that file. To block a release if such a case fails, add this rule to release.yaml: \
         {{id: regressions, metric: {}, max_failures: 0, scope: slice/metadata.{REGRESSION}=true}}",
        file.file_name().unwrap_or_default().display(),
        criterion.map_or("CRITERION", |criterion| &criterion.name)
    ))
}
