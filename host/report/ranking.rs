//! A ranking, as text, Markdown and CSV.

use std::io::Write;

use anyhow::Result;

use super::markdown::{self, code, plain};
use super::sheet::{csv_writer, inert};
use super::spending::{dollars, spent_line};
use super::summary::component_line;
use super::table::{Table, folded};
use super::{Destination, Format};
use crate::app::{RankedSystem, Ranking, SystemStatus};
use crate::evidence::{count_of, printable};
use crate::files::RANKING_SIGNATURE;
use crate::stats::{Interval, percent};
use crate::store::Store;

pub const CSV: Format = Format {
    name: "csv",
    is_a_check: false,
    destination: Destination::File {
        help: "Write a ranking as a table, with a row for each system",
        signature: RANKING_SIGNATURE,
    },
    write: None,
    write_ranking: Some(write_csv),
};
pub(super) const COLUMNS: [&str; 7] =
    ["Rank", "System", "Estimate", "Interval", "Cases", "Cost", "Latency"];

/// The data from which every format of a ranking is written.
pub struct RankingReport<'a> {
    pub store: &'a Store,
    pub ranking: &'a Ranking,
    /// Whether the cases, error messages and exact figures of the systems' own making may be shown.
    pub with_content: bool,
}

/// Rounds a figure that a system can choose, such as its latency or the cost that it reports, to
/// two digits. With all its digits, it could spell out a hidden input.
pub(super) fn coarse(value: f64) -> f64 {
    format!("{value:.1e}").parse().unwrap_or_default()
}

/// A [`coarse`] time, to the millisecond at best.
pub(super) fn coarse_time(milliseconds: f64) -> String {
    match coarse(milliseconds).round() {
        0.0 => "<1 ms".into(),
        time @ ..1000.0 => format!("{time} ms"),
        time => format!("{} s", time / 1000.0),
    }
}

impl RankedSystem {
    pub(super) fn interval(&self) -> Option<Interval> {
        self.lower.map(|_| Interval { lower: self.lower, upper: self.upper })
    }

    /// Whether cases without a value count against it. Those that a race did not need are no one's loss.
    fn is_ordered_at_worst(&self) -> bool {
        let is_raced = self.run.as_ref().is_some_and(|run| run.manifest.is_raced);
        self.n_missing > 0
            && match self.status {
                SystemStatus::Complete | SystemStatus::Partial => true,
                SystemStatus::StoppedEarly => !is_raced,
                SystemStatus::Dropped | SystemStatus::NotLoaded => false,
            }
    }

    /// Its row under [`COLUMNS`]. The name is not escaped.
    pub(super) fn cells(&self, ranking: &Ranking) -> [String; 7] {
        let rank = match self.best_rank.zip(self.worst_rank) {
            Some((best, worst)) if best == worst => best.to_string(),
            Some((best, worst)) => format!("{best}–{worst}"),
            None if self.dropped.is_some() => "dropped".into(),
            None => "not loaded".into(),
        };
        let not_run = ranking.cases - self.cases_run;
        let mut estimate = self.estimate.map(|it| ranking.unit.estimate(it)).unwrap_or_default();
        if let Some(worst) = self.at_worst.filter(|_| self.is_ordered_at_worst()) {
            estimate =
                format!("{estimate} ({} at worst)", ranking.unit.estimate(worst)).trim().into();
        }
        let counts = [
            (self.n_observed, "observed"),
            (self.n_missing.saturating_sub(not_run), "missing"),
            (not_run, "not run"),
        ];
        let counts = counts
            .into_iter()
            .filter(|(count, _)| *count > 0 && self.run.is_some())
            .map(|(count, what)| format!("{count} {what}"));
        let cost = match (self.spending.whole_cost(), self.spending.tokens()) {
            (Some(cost), _) => dollars(coarse(cost)),
            (_, tokens) => {
                tokens.map(|tokens| format!("{} tokens", coarse(tokens as f64))).unwrap_or_default()
            }
        };
        let interval =
            self.interval().filter(|_| self.dropped.is_none()).map(|it| ranking.unit.interval(it));
        [
            rank,
            self.name.clone(),
            estimate,
            interval.unwrap_or_default(),
            Vec::from_iter(counts).join(" · "),
            cost,
            self.latency_ms.map(coarse_time).unwrap_or_default(),
        ]
    }

    fn failures_in_words(&self) -> String {
        Vec::from_iter(
            self.failures.iter().map(|(kind, count)| format!("{count} {}", kind.replace('_', " "))),
        )
        .join(", ")
    }

    /// What happened to it, if anything. An error may quote a case, so it needs `with_content`.
    pub(super) fn remarks(&self, with_content: bool, quote: fn(&str) -> String) -> Option<String> {
        let cause = self
            .error
            .as_ref()
            .filter(|_| with_content)
            .map(|error| format!(": {}", quote(&error.replace("\n ", ";"))));
        let ending = match (&self.dropped, self.status) {
            (_, SystemStatus::NotLoaded) => {
                Some(format!("could not be loaded{}", cause.unwrap_or_default()))
            }
            (_, SystemStatus::Partial) => Some(format!("was stopped{}", cause.unwrap_or_default())),
            (Some(dropped), _) => Some(format!(
                "dropped after {}, beaten by {}",
                count_of(dropped.after_cases as u64, "case"),
                quote(&dropped.by)
            )),
            _ => None,
        };
        let failures =
            (!self.failures.is_empty()).then(|| format!("failures: {}", self.failures_in_words()));
        let retries = (self.retries > 0).then(|| format!("retries: {}", self.retries));
        let is_native = self.run.as_ref().is_some_and(|run| !run.manifest.sandboxed);
        let parts = Vec::from_iter(
            [failures, retries, is_native.then(|| "not sandboxed".into()), ending]
                .into_iter()
                .flatten(),
        );
        (!parts.is_empty()).then(|| parts.join("; "))
    }
}

impl Ranking {
    pub(super) fn headline(&self) -> String {
        let order = if self.lower_is_better { ", lowest first" } else { "" };
        format!(
            "{} ranked by `{}`{order}, on {}",
            count_of(self.systems.len() as u64, "system"),
            printable(&self.metric),
            count_of(self.cases, "case")
        )
    }

    /// Says how to read the table.
    pub(super) fn notes(&self, with_content: bool) -> Vec<String> {
        let any = |holds: fn(&RankedSystem) -> bool| self.systems.iter().any(holds);
        let level = percent::threshold(self.confidence_level);
        let runs = || self.systems.iter().filter_map(|system| system.run.as_ref());
        let notes = [
            (
                true,
                format!(
                    "Rank is the range that the evidence allows. All the ranges hold at once, with {level} confidence. Latency is the median."
                ),
            ),
            (
                any(RankedSystem::is_ordered_at_worst),
                "The order counts each missing case at its worst.".into(),
            ),
            (
                any(|it| it.dropped.is_some()),
                format!(
                    "The race made {} of {} calls, and ranks only the systems that it kept. With {level} confidence, the best system is among them. Stopping early can flatter or malign an estimate.",
                    self.systems.iter().map(|it| it.cases_run).sum::<u64>(),
                    self.cases * self.systems.len() as u64
                ),
            ),
            (
                self.is_judged_by_a_model,
                "These are a model's verdicts, and the ranks make no allowance for its errors."
                    .into(),
            ),
            (runs().any(|run| run.manifest.is_subset), "This is only a part of the suite.".into()),
            (
                runs().any(|run| run.manifest.suite.is_time_ordered),
                "The cases are ordered in time, so no system can be shown to beat another.".into(),
            ),
        ];
        let notes = notes.into_iter().filter_map(|(applies, note)| applies.then_some(note));
        notes
            .chain(self.reuse_note())
            .chain(spent_line(&self.spent).filter(|_| with_content))
            .collect()
    }

    fn reuse_note(&self) -> Option<String> {
        let oldest = self.oldest_reused_answer?.strftime("%Y-%m-%d %H:%M UTC");
        Some(format!(
            "Some answers of a service came from the cache, the oldest from {oldest}. If it has changed since, change its `version` or pass --no-cache."
        ))
    }

    pub fn text(&self, width: Option<usize>) -> String {
        let mut table = Table::new(COLUMNS);
        for system in &self.systems {
            table.row(system.cells(self).each_ref().map(String::as_str));
        }
        let mut lines = [vec![self.headline()], table.lines(width)].concat();
        for system in &self.systems {
            lines.extend(
                system
                    .remarks(true, printable)
                    .map(|words| format!("{}: {words}", printable(&system.name))),
            );
        }
        lines.extend(
            self.systems
                .iter()
                .filter_map(|it| Some(component_line(&it.name, it.component.as_ref()?))),
        );
        lines.extend(self.notes(true));
        let next = match self.systems.iter().any(|it| it.dropped.is_some()) {
            true => {
                "`oloproof run --system NAME` runs the rest of one system's cases, and gates it."
            }
            false => "`oloproof inspect NAME` shows one system, and `oloproof gate NAME` gates it.",
        };
        lines.push(format!("Nothing was decided. {next}"));
        folded(&lines.join("\n"), width)
    }
}

pub(super) fn write_markdown(
    &RankingReport { ranking, with_content, .. }: &RankingReport,
    out: &mut dyn Write,
) -> Result<()> {
    let row = |system: &RankedSystem| {
        let mut cells = system.cells(ranking).map(|cell| plain(&cell));
        cells[1] = code(&system.name);
        cells
    };
    let remark = |system: &RankedSystem| {
        Some(format!("{}: {}", code(&system.name), system.remarks(with_content, code)?))
    };
    let file = |system: &RankedSystem| {
        Some(code(&component_line(&system.name, system.component.as_ref()?)))
    };
    let mut blocks = vec![
        format!("### {}", plain(&ranking.headline())),
        markdown::table(COLUMNS, ranking.systems.iter().map(row)),
        markdown::list(
            ranking
                .systems
                .iter()
                .filter_map(remark)
                .chain(ranking.systems.iter().filter_map(file)),
        ),
    ];
    blocks.extend(ranking.notes(with_content).iter().map(|note| plain(note)));
    blocks.retain(|block| !block.is_empty());
    Ok(writeln!(out, "{}", blocks.join("\n\n"))?)
}

fn write_csv(
    &RankingReport { ranking, with_content, .. }: &RankingReport,
    out: &mut dyn Write,
) -> Result<()> {
    fn cell(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let chosen = |value: Option<f64>| {
        cell(value.map(|value| if with_content { value } else { coarse(value) }))
    };
    let mut writer = csv_writer(out)?;
    for (index, system) in ranking.systems.iter().enumerate() {
        let (file, dropped) = (system.component.as_ref(), system.dropped.as_ref());
        let columns = [
            ("name", inert(&system.name)),
            ("run_id", cell(system.run_id.as_ref())),
            ("status", cell(serde_json::to_value(system.status)?.as_str())),
            ("metric", inert(&ranking.metric)),
            ("estimate", cell(system.estimate)),
            ("lower", cell(system.lower)),
            ("upper", cell(system.upper)),
            ("at_worst", cell(system.at_worst)),
            ("best_rank", cell(system.best_rank)),
            ("worst_rank", cell(system.worst_rank)),
            ("cases_run", system.cases_run.to_string()),
            ("n_missing", system.n_missing.to_string()),
            ("failures", system.failures_in_words()),
            ("retries", system.retries.to_string()),
            ("tokens", chosen(system.spending.tokens().map(|tokens| tokens as f64))),
            ("cost_usd", chosen(system.spending.whole_cost())),
            ("latency_ms", chosen(system.latency_ms)),
            ("dropped_by", inert(&cell(dropped.map(|it| &it.by)))),
            ("dropped_after_cases", cell(dropped.map(|it| it.after_cases))),
            ("sha256", cell(file.map(|file| file.sha256))),
            ("address", inert(&cell(file.and_then(|file| file.address.as_ref())))),
            ("claim", inert(&cell(file.and_then(|file| file.claim.as_ref())))),
        ];
        if index == 0 {
            writer.write_record(columns.iter().map(|(name, _)| name))?;
        }
        writer.write_record(columns.iter().map(|(_, value)| value))?;
    }
    Ok(writer.flush()?)
}
