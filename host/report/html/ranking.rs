//! Writes a ranking as one offline page, which has no script.

use std::io::Write;

use anyhow::Result;
use askama::Template;

use super::plot::{Axis, Bar, values};
use crate::app::{RankedSystem, Ranking};
use crate::decision::{CaseValue, Unit};
use crate::evidence::{CaseRecord, as_text, shortened, visible};
use crate::report::RankingReport;
use crate::report::summary::component_line;
use crate::store::Store;

/// These three limits keep the page small enough for a browser.
const MOST_CELLS: usize = 100_000;
const CHARACTERS_IN_ALL: usize = 20_000_000;
const LONGEST_TEXT: usize = 2000;

#[derive(Template)]
#[template(path = "report/html/ranking.html")]
struct Page {
    project: String,
    headline: String,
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
}

#[derive(Default)]
struct Cell {
    class: &'static str,
    summary: String,
    text: String,
}

pub fn write(
    &RankingReport { store, ranking, with_content }: &RankingReport,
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
        project: visible(&ranking.project),
        headline: ranking.headline().replace('`', ""),
        notes: ranking.notes(with_content),
        rows: ranking.systems.iter().map(row).collect(),
        guide: ranking.systems[0].estimate.map(|value| axis.place(value)),
        ends: axis.ends(ranking.unit),
        grid: with_content.then(|| store.reading(|| Grid::of(store, ranking))).transpose()?,
    };
    Ok(page.write_into(out)?)
}

impl Grid {
    fn of(store: &Store, ranking: &Ranking) -> Result<Self> {
        let systems = Vec::from_iter(
            ranking.systems.iter().filter_map(|system| Some((system, system.run.as_ref()?))),
        );
        let mut cases = Vec::from_iter(0..ranking.cases as usize);
        if cases.len() * systems.len() > MOST_CELLS {
            let span = |system: &RankedSystem, case: usize| system.values[case].1.span();
            cases.sort_by_cached_key(|&case| {
                systems.iter().all(|(system, _)| span(system, case) == span(systems[0].0, case))
            });
            cases.truncate(MOST_CELLS / systems.len());
        }
        let longest =
            (CHARACTERS_IN_ALL / (cases.len() * (systems.len() + 2)).max(1)).min(LONGEST_TEXT);
        let text =
            |text: &str| Vec::from_iter(shortened(text, longest).lines().map(visible)).join("\n");
        let mut rows = Vec::new();
        for case in cases {
            let (mut heading, mut cells) = (None, Vec::new());
            for (system, run) in &systems {
                let (position, value) = system.values[case];
                let CaseRecord { case, execution, .. } =
                    store.records_at(run, position)?.swap_remove(0);
                heading.get_or_insert_with(|| {
                    let expected = case
                        .expected
                        .as_ref()
                        .map(|it| format!("\nexpected: {}", text(&as_text(it))))
                        .unwrap_or_default();
                    Cell {
                        class: "",
                        summary: visible(&shortened(&case.id, 60)),
                        text: format!("input: {}{expected}", text(&as_text(&case.opening()))),
                    }
                });
                let (class, summary) = mark(value, ranking.unit);
                let text = execution.map_or("not run".into(), |call| {
                    call.answer.map_or_else(
                        |failure| text(&failure.message),
                        |output| text(&as_text(&output)),
                    )
                });
                cells.push(Cell { class, summary, text });
            }
            rows.push((heading.unwrap_or_default(), cells));
        }
        let systems = systems.iter().map(|(system, _)| visible(&system.name)).collect();
        Ok(Self { systems, cases: ranking.cases as usize, rows })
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
