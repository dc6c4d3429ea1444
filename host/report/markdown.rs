//! `--summary markdown`, for a job summary or a comment on a pull request.

use super::failure_groups::{self, Entry};
use super::summary::{CORRECTED, STANDS_OUT, by_scope, remarks, slice_name};
use super::{Destination, Format, comparison};
use crate::app::Summary;
use crate::decision::{Metric, RuleDecision, State};
use crate::evidence::printable;

pub const FORMAT: Format = Format {
    name: "markdown",
    is_a_check: true,
    destination: Destination::Stdout,
    write: Some(|report, out| {
        Ok(out.write_all(text(report.summary, report.with_content).as_bytes())?)
    }),
    write_ranking: Some(super::ranking::write_markdown),
};

fn text(summary: &Summary, with_content: bool) -> String {
    let mut blocks = vec![format!("### {}", plain(&summary.headline(false)))];
    blocks.extend(summary.results.run.stop_cause.as_deref().filter(|_| with_content).map(code));
    blocks.push(list(summary.heading().iter().map(|line| code(line))));
    if let Some(decision) = &summary.decision {
        blocks.push(table(
            ["Rule", "Metric", "State", "Evidence"],
            decision.decisions.iter().map(rule_row),
        ));
        blocks.push(list(decision.decisions.iter().flat_map(|rule| {
            remarks(rule).map(|remark| format!("{}: {}", code(&rule.rule_id), plain(remark)))
        })));
    }
    blocks.extend(summary.caveats(false).iter().map(|caveat| plain(caveat)));
    blocks.extend(metric_tables(&summary.figures.metrics, "Estimate"));
    blocks.extend(metric_tables(&summary.figures.differences, "Candidate - baseline"));
    blocks.push(list(comparison::change_lines(&summary.changes, code)));
    if summary.has_failures() {
        let item = |Entry { sentence, input, .. }| {
            sentence + &input.map(|input| format!("\n  - input: {input}")).unwrap_or_default()
        };
        let entries = failure_groups::entries(&summary.failure_groups, with_content, code);
        blocks.extend(["#### What broke".into(), list(entries.into_iter().map(item))]);
        blocks.extend(
            (!with_content)
                .then(|| "The cases' text is left out. `--include-content` adds it.".into()),
        );
    }
    blocks.extend(summary.spent_line(with_content).map(|line| plain(&line)));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn rule_row(rule: &RuleDecision) -> [String; 4] {
    let state = match rule.state {
        State::Pass => rule.state.to_string(),
        other => format!("**{other}**"),
    };
    [
        code(&rule.rule_id),
        code(&super::summary::subject(rule)),
        state,
        plain(&rule.details.join("; ")),
    ]
}

fn metric_tables(metrics: &[Metric], estimate: &str) -> Vec<String> {
    let row = |name: String, metric @ Metric { display, .. }: &Metric| {
        let [estimate, interval] = [&display.estimate, &display.interval]
            .map(|text| plain(text.as_deref().unwrap_or_default()));
        let corrected = metric.corrected_display().map(|[estimate, interval]| {
            [format!("{name}, corrected"), plain(&estimate), plain(&interval), plain(CORRECTED)]
        });
        [[name, estimate, interval, display.denominator.clone()]].into_iter().chain(corrected)
    };
    let (whole, slices, hidden) = by_scope(metrics);
    let rows = whole.iter().flat_map(|metric| row(code(&metric.metric), metric));
    let mut blocks = vec![table(["Metric", estimate, "Interval", "N"], rows)];
    if !slices.is_empty() {
        let rows = slices.iter().flat_map(|slice| {
            let mark = if slice.stands_out { r" \*" } else { "" };
            row(format!("{} {}{mark}", code(&slice.metric), code(&slice_name(&slice.scope))), slice)
        });
        blocks.push("<details><summary>Slices</summary>".into());
        blocks.push(table(["Slice", estimate, "Interval", "N"], rows));
        blocks.extend(slices[0].stands_out.then(|| plain(STANDS_OUT)));
        blocks.extend((hidden > 0).then(|| format!("And {hidden} more.")));
        blocks.push("</details>".into());
    }
    blocks
}

/// Returns a Markdown table, or an empty string if there are no rows.
pub(super) fn table<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
) -> String {
    let rows: String = rows.map(|row| format!("\n| {} |", row.join(" | "))).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("| {} |\n|{}{rows}", header.join(" | "), "---|".repeat(COLUMNS))
    }
}

pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("- {item}")).collect::<Vec<_>>().join("\n")
}

/// Puts untrusted text in a code span, the only place where GitHub makes no links or mentions. A
/// `|` is replaced, since renderers disagree on how to escape it there.
pub(super) fn code(text: &str) -> String {
    let text = printable(text).replace('|', "\\u007c");
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let pad = if longest_run > 0 || text.is_empty() { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// Escapes one of our own sentences. Names in backticks become code spans.
pub(super) fn plain(text: &str) -> String {
    let escaped = |words: &str| -> String {
        let is_markup = |letter: &char| r"\*_[]<>|&~$!#@".contains(*letter);
        words
            .chars()
            .flat_map(|letter| [Some('\\').filter(|_| is_markup(&letter)), Some(letter)])
            .flatten()
            .collect()
    };
    text.split('`')
        .enumerate()
        .map(|(index, part)| if index % 2 == 0 { escaped(part) } else { code(part) })
        .collect()
}
