//! Writes a run or a comparison as one offline HTML page.
//!
//! Text reaches it in two ways only: through the template, which escapes it, and as JSON, which the
//! script puts into text nodes. Its Content Security Policy lets nothing else run or load.

mod cases;
mod history;
mod latency;
mod plot;
mod ranking;

use std::io::Write;

use anyhow::Result;
use askama::Template;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::failure_groups::{self, Entry};
use super::summary::remarks;
use super::{Destination, Format, Report, comparison};
use crate::app::Summary;
use crate::decision::{Action, GateDecision, RuleDecision};
use crate::evidence::{Digest, visible};
use crate::files::HTML_SIGNATURE;
use cases::CaseTable;
use history::History;
use latency::Latencies;
use plot::Forest;

pub const FORMAT: Format = Format {
    name: "html",
    is_a_check: false,
    destination: Destination::File { help: "Write one offline page", signature: HTML_SIGNATURE },
    write: Some(write),
    write_ranking: Some(ranking::write),
};

pub const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

#[derive(Template)]
#[template(path = "report/html/page.html")]
struct Page<'a> {
    project: String,
    headline: String,
    /// The CSS class of the banner.
    action: &'static str,
    heading: Vec<String>,
    caveats: Vec<String>,
    rules: Vec<RuleView<'a>>,
    sections: [Section; 2],
    changes: Vec<String>,
    broke: Vec<Entry>,
    latencies: Option<Latencies>,
    histories: Vec<History>,
    table: &'a CaseTable<'a>,
    with_content: bool,
}

struct RuleView<'a> {
    rule: &'a RuleDecision,
    remarks: Vec<&'a String>,
    forest: Option<Forest>,
}

/// The metrics of a run, or the differences of two.
struct Section {
    title: &'static str,
    forests: Vec<Forest>,
}

pub fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    let &Report { store, summary, with_content, .. } = report;
    let Summary { results, figures, decision, .. } = summary;
    let decisions = decision.as_ref().map_or(&[][..], |decision| &decision.decisions);
    let table = CaseTable::new(summary, with_content);
    let mut caveats = summary.caveats(with_content);
    if let Some((now, then)) = decision.as_ref().zip(store.decision::<GateDecision>(&results.run)?)
        && results.decides_run
        && now.release_action != then.release_action
    {
        caveats.push(format!(
            "This is the gate as decided now. When the run ended, it was {}.",
            then.release_action
        ));
    }
    let page = Page {
        project: visible(&results.run.manifest.project),
        headline: summary.headline(with_content),
        action: match decision.as_ref().map(|decision| decision.release_action) {
            Some(Action::Allow) => "good",
            Some(Action::Warn) => "open",
            Some(Action::Block) => "bad",
            None => "",
        },
        heading: summary.heading().into_iter().chain(summary.spent_line(with_content)).collect(),
        caveats,
        rules: (decisions.iter())
            .map(|rule| RuleView {
                rule,
                remarks: remarks(rule).collect(),
                forest: Forest::of_rule(rule, figures),
            })
            .collect(),
        sections: [
            Section { title: "Metrics", forests: Forest::of_metrics(&figures.metrics, decisions) },
            Section {
                title: "Candidate less baseline",
                forests: Forest::of_metrics(&figures.differences, decisions),
            },
        ],
        changes: comparison::change_lines(&summary.changes, visible),
        broke: failure_groups::entries(&summary.failure_groups, with_content, visible),
        latencies: Latencies::of(store, results, with_content)?,
        histories: History::of_each_metric(store, results)?,
        table: &table,
        with_content,
    };
    page.write_into(out)?;
    out.write_all(b"\n<script type=\"application/json\" id=\"case-data\">")?;
    table.write(store, out)?;
    Ok(write!(out, "</script>\n<script>{SCRIPT}</script>\n</body>\n</html>\n")?)
}

/// Returns the hash by which the Content Security Policy allows the page's style or script.
fn fingerprint(source: &str) -> String {
    format!("'sha256-{}'", BASE64_STANDARD.encode(Digest::of_bytes(source.as_bytes()).0))
}
