//! Writes HTML: the offline page of a run, a comparison or a ranking, and the screens of the viewer.
//!
//! Text reaches it in two ways only: through the template, which escapes it, and as JSON, which the
//! script puts into text nodes. Its Content Security Policy lets nothing else run or load.

mod case;
mod cases;
mod history;
mod labelling;
mod latency;
mod plot;
mod ranking;
mod runs;

use std::io::Write;

use anyhow::Result;
use askama::Template;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::comparison::ChangeGroup;
use super::failure_groups::{self, Entry};
use super::summary::{remarks, subject};
use super::{Destination, Format, Report, comparison};
use crate::app::Summary;
use crate::decision::{Action, GateDecision, RuleDecision, State};
use crate::evidence::{Digest, RunStatus, visible, visible_lines};
use crate::files::HTML_SIGNATURE;
use crate::store::Store;
use history::History;
use latency::Latencies;
use plot::Forest;

pub use case::{images_of, write_case};
pub use cases::{CaseTable, RowFilter};
pub use labelling::{LabellingScreen, write_labelling};
pub use ranking::write_ranking_screen;
pub use runs::{state_of, write_runs};

pub const FORMAT: Format = Format {
    name: "html",
    is_a_check: false,
    destination: Destination::File { help: "Write one offline page", signature: HTML_SIGNATURE },
    write: Some(write),
    write_ranking: Some(ranking::write),
};

pub const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const VIEWER_SCRIPT: &str = include_str!("viewer.js");

/// What every page has around its content.
pub struct Frame {
    project: String,
    title: String,
    /// Whether the viewer serves it. Otherwise it is a file, which must load nothing.
    is_served: bool,
    /// For a screen that keeps itself up to date, the [`state_of`] the store that it shows.
    live: Option<String>,
}

impl Frame {
    fn served(project: &str, title: &str) -> Self {
        Self { project: visible(project), title: visible(title), is_served: true, live: None }
    }
}

#[derive(Template)]
#[template(path = "report/html/message.html")]
struct MessagePage {
    frame: Frame,
    text: String,
}

#[derive(Template)]
#[template(path = "report/html/page.html")]
struct Page<'a> {
    frame: Frame,
    /// The address of this run's screens in the viewer, after the `?`.
    query: String,
    /// The criteria whose answers a person could label.
    to_label: Vec<&'a str>,
    /// What blocks the release, and what to do about it.
    blockers: Vec<String>,
    /// The CSS class of the banner.
    action: &'static str,
    heading: Vec<String>,
    caveats: Vec<String>,
    rules: Vec<RuleView<'a>>,
    sections: [Section; 2],
    regressed: Vec<ChangeGroup>,
    changed: Vec<ChangeGroup>,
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

pub fn write(
    &Report { store, summary, with_content, .. }: &Report,
    out: &mut dyn Write,
) -> Result<()> {
    let table = CaseTable::new(summary, with_content);
    page(store, summary, &table, false)?.write_into(out)?;
    out.write_all(b"\n<script type=\"application/json\" id=\"case-data\">")?;
    store.reading(|| table.write(store, out))?;
    Ok(write!(out, "</script>\n<script>{SCRIPT}</script>\n</body>\n</html>\n")?)
}

/// Writes the viewer's screen for a run or a comparison. Its script asks for the rows.
pub fn write_run(store: &Store, summary: &Summary, out: &mut dyn Write) -> Result<()> {
    Ok(page(store, summary, &CaseTable::new(summary, true), true)?.write_into(out)?)
}

/// Writes a screen of the viewer that only says something.
pub fn write_message(title: &str, text: &str, out: &mut dyn Write) -> Result<()> {
    Ok(MessagePage { frame: Frame::served("", title), text: visible_lines(text) }
        .write_into(out)?)
}

fn page<'a>(
    store: &Store,
    summary: &'a Summary,
    table: &'a CaseTable,
    is_served: bool,
) -> Result<Page<'a>> {
    let with_content = table.longest_text.is_some();
    let Summary { results, figures, decision, .. } = summary;
    let decisions = decision.as_ref().map_or(&[][..], |decision| &decision.decisions);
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
    let (run, runs) = (&results.run, store.runs()?);
    let of_system = runs.iter().filter(|other| {
        !run.manifest.is_entrant || other.manifest.system_name == run.manifest.system_name
    });
    let mut histories = History::of_each_metric(store, of_system, run)?;
    histories.retain(|history| {
        results.measures.iter().any(|measure| visible(&measure.name) == history.metric)
    });
    let (regressed, changed) = comparison::change_groups(&summary.changes, visible)
        .into_iter()
        .partition(|group| group.kind == "broke");
    let is_live = is_served && run.status == RunStatus::Running;
    let baseline = results
        .baseline
        .iter()
        .filter(|_| !results.decides_run)
        .map(|side| format!("&baseline={}", side.run.id));
    Ok(Page {
        frame: Frame {
            is_served,
            live: is_live.then(|| state_of(store)).transpose()?,
            ..Frame::served(&run.manifest.project, &summary.headline(with_content))
        },
        query: format!("run={}{}", run.id, String::from_iter(baseline)),
        to_label: run
            .manifest
            .criteria
            .iter()
            .filter(|it| is_served && it.needs_validation && it.score_range.is_none())
            .map(|it| &*it.name)
            .collect(),
        blockers: decision.iter().flat_map(blockers).collect(),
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
        broke: failure_groups::entries(&summary.failure_groups, with_content, visible),
        latencies: Latencies::of(store, results, with_content)?,
        regressed,
        changed,
        histories,
        table,
        with_content,
    })
}

/// A sentence for each thing that blocks the release, with the next step.
fn blockers(decision: &GateDecision) -> Vec<String> {
    let of_rule = |rule: &RuleDecision| {
        let (why, usual_step) = match rule.state {
            State::Fail => ("it failed", "look at the cases below, fix the system and run again"),
            State::ManualReview => ("it needs a person's review", "have a person decide it"),
            _ => ("there is not enough evidence to decide it", "add cases, and run again"),
        };
        let step = rule
            .advice
            .as_deref()
            .filter(|_| !rule.reasons.iter().any(|it| it == "policy_requires_review"));
        visible(&format!(
            "The rule {} ({}) blocks, because {why}. Next: {}.",
            rule.rule_id,
            subject(rule),
            step.unwrap_or(usual_step)
        ))
    };
    let of_reason = |reason: &String| match reason.as_str() {
        "partial_run" => {
            Some("The run is not complete, which blocks. Next: run the remaining cases.".into())
        }
        "approval_required" => Some(
            "No rule blocks, but the policy requires approval. Next: have a person approve it."
                .into(),
        ),
        _ => None,
    };
    let blocking = decision.decisions.iter().filter(|rule| rule.release_action == Action::Block);
    blocking.map(of_rule).chain(decision.reasons.iter().filter_map(of_reason)).collect()
}

/// The CSS class of a rule, and words for its effect. The colour follows the effect, and not the state.
fn effect(rule: &RuleDecision) -> (&'static str, &'static str) {
    match (rule.release_action, rule.state) {
        (Action::Block, _) => ("bad", "blocks"),
        (Action::Warn, _) => ("open", "only warns"),
        (Action::Allow, State::Pass) => ("good", ""),
        (Action::Allow, _) => ("excluded", "does not block"),
    }
}

/// The Content Security Policy of an offline page or, if `is_served`, of the viewer.
pub fn content_policy(is_served: bool) -> String {
    let (style, script) = (fingerprint(STYLE), fingerprint(SCRIPT));
    let rest = match is_served {
        true => format!(
            " {}; img-src 'self' data:; connect-src 'self'; form-action 'self'; frame-ancestors 'none'",
            fingerprint(VIEWER_SCRIPT)
        ),
        false => "; img-src data:; form-action 'none'".into(),
    };
    format!("default-src 'none'; base-uri 'none'; style-src {style}; script-src {script}{rest}")
}

/// Returns the hash by which the Content Security Policy allows the page's style or script.
fn fingerprint(source: &str) -> String {
    format!("'sha256-{}'", BASE64_STANDARD.encode(Digest::of_bytes(source.as_bytes()).0))
}
