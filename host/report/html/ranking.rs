//! Writes a ranking as an offline page, which has no script, or as a screen of the viewer.

use std::io::Write;

use anyhow::Result;
use askama::Template;

use super::Frame;
use super::plot::{Axis, Bar, values};
use crate::app::{RankedSystem, Ranking};
use crate::decision::{CaseValue, Unit};
use crate::evidence::{Run, abridged, as_text, shortened, visible, visible_lines};
use crate::report::RankingReport;
use crate::report::summary::component_line;
use crate::store::Store;

/// These three limits keep the page small enough for a browser.
const MOST_CELLS: usize = 100_000;
const CHARACTERS_IN_ALL: usize = 20_000_000;
const LONGEST_TEXT: usize = 2000;
const CASES_ON_A_SCREEN: usize = 100;

#[derive(Template)]
#[template(path = "report/html/ranking.html")]
struct Page {
    frame: Frame,
    notes: Vec<String>,
    rows: Vec<Row>,
    /// The position of the first system's estimate.
    guide: Option<f64>,
    ends: [String; 2],
    grid: Option<Grid>,
}

struct Row {
    rank: String,
    bar: Bar,
    lines: Vec<String>,
}

/// Each case, with its result for each system.
struct Grid {
    systems: Vec<String>,
    cases: usize,
    rows: Vec<(Cell, Vec<Cell>)>,
    /// In the viewer, the words and the address of the links to the screens before and after.
    turns: Vec<(&'static str, String)>,
}

#[derive(Default)]
struct Cell {
    class: &'static str,
    summary: String,
    /// What opening it shows or, for a mark in the viewer, the address that it leads to.
    text: String,
}

pub fn write(report: &RankingReport, out: &mut dyn Write) -> Result<()> {
    write_page(report, None, out)
}

/// Writes the viewer's screen, whose grid starts with the row `from`.
pub fn write_ranking_screen(
    store: &Store,
    ranking: &Ranking,
    from: usize,
    out: &mut dyn Write,
) -> Result<()> {
    write_page(&RankingReport { store, ranking, with_content: true }, Some(from), out)
}

fn write_page(
    &RankingReport { store, ranking, with_content }: &RankingReport,
    from: Option<usize>,
    out: &mut dyn Write,
) -> Result<()> {
    let interval = |system: &RankedSystem| system.interval().filter(|_| system.dropped.is_none());
    let axis = Axis::around(
        ranking.systems.iter().flat_map(|it| values(it.estimate, interval(it))),
        ranking.unit,
    );
    let row = |system: &RankedSystem| {
        let [rank, name, estimate, shown_interval, rest @ ..] = system.cells(ranking);
        let bar = Bar {
            name: visible(&name),
            is_slice: false,
            figures: format!("{estimate} {shown_interval}"),
            counts: Vec::from_iter(rest.into_iter().filter(|cell| !cell.is_empty())).join(" · "),
            estimate: system.estimate.map(|value| axis.place(value)),
            span: interval(system).map(|interval| axis.span(interval)),
            thresholds: Vec::new(),
        };
        let file = system.component.as_ref().map(|file| component_line("File", file));
        Row {
            rank,
            bar,
            lines: system.remarks(with_content, visible).into_iter().chain(file).collect(),
        }
    };
    let page = Page {
        frame: Frame {
            is_served: from.is_some(),
            ..Frame::served(&ranking.project, &ranking.headline().replace('`', ""))
        },
        notes: ranking.notes(with_content),
        rows: ranking.systems.iter().map(row).collect(),
        guide: ranking.systems[0].estimate.map(|value| axis.place(value)),
        ends: axis.ends(ranking.unit),
        grid: with_content.then(|| store.reading(|| Grid::of(store, ranking, from))).transpose()?,
    };
    Ok(page.write_into(out)?)
}

impl Grid {
    fn of(store: &Store, ranking: &Ranking, from: Option<usize>) -> Result<Self> {
        let systems = Vec::from_iter(
            ranking.systems.iter().filter_map(|system| Some((system, system.run.as_ref()?))),
        );
        let mut cases = Vec::from_iter(0..ranking.cases as usize);
        if from.is_some() || cases.len() * systems.len() > MOST_CELLS {
            let span = |system: &RankedSystem, case: usize| system.values[case].1.span();
            cases.sort_by_cached_key(|&case| {
                systems.iter().all(|(system, _)| span(system, case) == span(systems[0].0, case))
            });
            cases = cases
                .into_iter()
                .skip(from.unwrap_or(0))
                .take(from.map_or(MOST_CELLS / systems.len(), |_| CASES_ON_A_SCREEN))
                .collect();
        }
        let longest =
            (CHARACTERS_IN_ALL / (cases.len() * (systems.len() + 2)).max(1)).min(LONGEST_TEXT);
        let text = |text: &str| visible_lines(&abridged(text, longest));
        let mut rows = Vec::new();
        let suite = store.suite_of(systems[0].1)?;
        for index in cases {
            let case = store.case_at(suite, systems[0].0.values[index].0.into())?;
            let expected = case
                .expected
                .as_ref()
                .map(|it| format!("\nexpected: {}", text(&as_text(it))))
                .unwrap_or_default();
            let heading = Cell {
                class: "",
                summary: visible(&shortened(&case.id, 60)),
                text: format!("input: {}{expected}", text(&as_text(&case.opening()))),
            };
            let cell = |(system, run): &(&RankedSystem, &Run)| {
                let (position, value) = system.values[index];
                let (class, summary) = mark(value, ranking.unit);
                let text = match from {
                    Some(_) => format!("case?run={}&position={position}", run.id),
                    None => store.records_at(run, position)?.swap_remove(0).execution.map_or(
                        "not run".into(),
                        |call| {
                            call.answer.map_or_else(
                                |failure| text(&failure.message),
                                |output| text(&as_text(&output)),
                            )
                        },
                    ),
                };
                anyhow::Ok(Cell { class, summary, text })
            };
            rows.push((heading, systems.iter().map(cell).collect::<Result<_>>()?));
        }
        let runs = String::from_iter(systems.iter().map(|(_, run)| format!("run={}&", run.id)));
        let (before, after) = (
            from.and_then(|from| from.checked_sub(CASES_ON_A_SCREEN)),
            from.map(|from| from.saturating_add(CASES_ON_A_SCREEN)),
        );
        let turns =
            [("Previous", before), ("Next", after.filter(|after| *after < ranking.cases as usize))];
        let turns = turns
            .into_iter()
            .filter_map(|(words, from)| Some((words, format!("ranking?{runs}from={}#grid", from?))))
            .collect();
        let systems = systems.iter().map(|(system, _)| visible(&system.name)).collect();
        Ok(Self { systems, cases: ranking.cases as usize, rows, turns })
    }
}

/// The CSS class and the text of a case's value.
fn mark(value: CaseValue, unit: Unit) -> (&'static str, String) {
    match (value, unit) {
        (CaseValue::Observed(1.0), Unit::Percent) => ("passed", "✓".into()),
        (CaseValue::Observed(0.0), Unit::Percent) => ("failed", "✗".into()),
        (CaseValue::Observed(value), _) => ("", unit.estimate(value)),
        (CaseValue::Missing(_), _) => ("missing", "?".into()),
        (CaseValue::Excluded(_), _) => ("excluded", "–".into()),
    }
}
