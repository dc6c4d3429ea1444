//! Writes CSV for spreadsheets: sheets to label, and tables of cases.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use csv::{QuoteStyle, Writer, WriterBuilder};
use serde_json::{Value, json};

use super::OutputFile;
use crate::datasets::SheetKey;
use crate::decision::RunResults;
use crate::evidence::artifacts::{self, Standard};
use crate::evidence::{
    Answer, Artifact, Execution, JudgmentRecord, Run, as_text, final_answer, shortened,
    visible_lines,
};
use crate::files::CSV_SIGNATURE;
use crate::store::Store;

const CANNOT_WRITE: &str = "cannot write the sheet";
/// The length limit of a cell. Excel spills one of more than 32,767 UTF-16 units into the next
/// rows.
const LONGEST_CELL: usize = 16_000;

/// Writes a sheet of answers for a person to label. It shows all that a judge is shown, and omits
/// the judge's verdicts so as not to sway them.
pub fn write_sheet(file: File, criterion: &str, answers: &[(SheetKey, Answer)]) -> Result<()> {
    let mut columns = vec![(
        "scenario_id".to_owned(),
        answers.iter().map(|(_, it)| it.case.id.clone()).collect(),
    )];
    let mut show = |name: &str, is_optional: bool, cell: &dyn Fn(&Answer) -> Option<String>| {
        let texts: Vec<String> =
            answers.iter().map(|(_, answer)| cell(answer).unwrap_or_default()).collect();
        if !is_optional || texts.iter().any(|text| !text.is_empty()) {
            columns.extend(spread(name, &texts));
        }
    };
    show("input", false, &|answer| Some(text(&answer.case.input)));
    show("expected", false, &|answer| answer.case.expected.as_ref().map(text));
    show("metadata", true, &|Answer { case, .. }| {
        (!case.metadata.is_empty()).then(|| json!(case.metadata).to_string())
    });
    show("context", true, &|answer| passages(&answer.artifacts));
    show("artifacts", true, &|Answer { artifacts, .. }| {
        let has_passages = passages(artifacts).is_some();
        let others =
            artifacts.iter().filter(|it| !(has_passages && it.kind == artifacts::Context::KIND));
        Some(others.map(|it| format!("{}: {}", it.kind, it.payload)).collect::<Vec<_>>().join("\n"))
    });
    show("output", false, &|answer| Some(text(&final_answer(&answer.output))));

    let write = || {
        let mut writer = csv_writer(file)?;
        writer.write_record(columns.iter().map(|(name, _)| name.as_str()).chain([
            "criterion",
            "passed",
            "note",
            "key",
        ]))?;
        for (row, (key, _)) in answers.iter().enumerate() {
            let key = key.to_string();
            let shown = columns.iter().map(|(_, cells): &(_, Vec<String>)| cells[row].as_str());
            writer.write_record(shown.chain([criterion, "", "", &key]).map(inert))?;
        }
        anyhow::Ok(writer.flush()?)
    };
    write().context(CANNOT_WRITE)
}

/// The texts of the passages that the system was shown, if it recorded them.
fn passages(artifacts: &[Artifact]) -> Option<String> {
    let items = artifacts::Context::among(artifacts).ok()?.items;
    Some(items.into_iter().map(|item| item.text).collect::<Option<Vec<_>>>()?.join("\n\n"))
}

/// Spreads texts over as many columns as the longest needs, and names each column.
fn spread(name: &str, texts: &[String]) -> Vec<(String, Vec<String>)> {
    // Control characters are spelled out first, since that makes a text longer.
    let spelled = |text: &String| visible_lines(text).chars().collect();
    let texts: Vec<Vec<char>> = texts.iter().map(spelled).collect();
    let parts = texts.iter().map(|text| text.len().div_ceil(LONGEST_CELL)).fold(1, usize::max);
    let column = |part: usize| {
        let cell = |text: &Vec<char>| {
            text.chunks(LONGEST_CELL).nth(part).unwrap_or_default().iter().collect()
        };
        let name = if part == 0 { name.into() } else { format!("{name} ({})", part + 1) };
        (name, texts.iter().map(cell).collect())
    };
    (0..parts).map(column).collect()
}

/// Writes the cases of a run, or of both sides of a comparison, to `path`.
pub fn write_table(store: &Store, results: &RunResults, path: &Path) -> Result<OutputFile> {
    let baseline = results.baseline.iter().filter(|_| !results.decides_run);
    let runs: Vec<_> = [&results.run].into_iter().chain(baseline.map(|side| &side.run)).collect();
    let file = OutputFile::check(path, CSV_SIGNATURE)?;
    file.write(|out| write_cases(store, &runs, out))?;
    Ok(file)
}

/// Writes a row for each replicate of each case of `runs`, with two columns for each criterion.
fn write_cases(store: &Store, runs: &[&Run], out: &mut dyn Write) -> Result<()> {
    const COLUMNS: [&str; 15] = [
        "run_id",
        "scenario_id",
        "replicate",
        "group_id",
        "input",
        "expected",
        "metadata",
        "status",
        "output",
        "error",
        "from_cache",
        "latency_ms",
        "input_tokens",
        "output_tokens",
        "cost_usd",
    ];
    let mut writer = csv_writer(out)?;
    let names = || runs[0].manifest.criteria.iter().map(|criterion| &criterion.name);
    let of_criteria = names().flat_map(|name| [format!("{name}.result"), format!("{name}.detail")]);
    writer.write_record(
        COLUMNS.map(String::from).into_iter().chain(of_criteria).map(|name| inert(&name)),
    )?;
    for run in runs {
        store.visit_cases(run, |record| {
            let (case, execution) = (&record.case, record.execution.as_ref());
            let answer = execution.map(|execution| execution.answer.as_ref());
            let spending = record.spending(&run.manifest.pricing);
            let mut cells = vec![
                json!(run.id),
                json!(case.id),
                json!(record.replicate),
                json!(case.group_id),
                case.episode
                    .as_ref()
                    .filter(|_| case.input.is_null())
                    .map_or_else(|| case.input.clone(), |episode| json!(episode)),
                json!(case.expected),
                json!(Some(&case.metadata).filter(|metadata| !metadata.is_empty())),
                json!(execution.map(Execution::status)),
                json!(answer.and_then(Result::ok)),
                json!(answer.and_then(Result::err).map(|failure| &failure.message)),
                json!(execution.map(|_| record.from_cache)),
                json!(execution.map(|execution| execution.latency_ms)),
                json!(spending.input_tokens),
                json!(spending.output_tokens),
                json!(spending.cost_usd),
            ];
            for name in names() {
                let index = run.manifest.criteria.iter().position(|known| known.name == *name);
                let judged = index.and_then(|index| record.judgments.get(index));
                cells.extend(judged.map_or(
                    [Value::Null, Value::Null],
                    |JudgmentRecord { judgment, .. }| {
                        [
                            judgment.score.map_or(json!(judgment.status), |score| json!(score)),
                            json!(judgment.detail),
                        ]
                    },
                ));
            }
            let cell = |value: &Value| {
                if value.is_number() { value.to_string() } else { inert(&as_text(value)) }
            };
            Ok(writer.write_record(cells.iter().map(cell))?)
        })?;
    }
    Ok(writer.flush()?)
}

pub(super) fn csv_writer<W: Write>(mut out: W) -> std::io::Result<Writer<W>> {
    // Without the byte order mark, Excel does not read UTF-8.
    out.write_all("\u{feff}".as_bytes())?;
    Ok(WriterBuilder::new().quote_style(QuoteStyle::Always).from_writer(out))
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// Makes text safe for a cell. A leading apostrophe keeps a spreadsheet from running it as a
/// formula.
pub(super) fn inert(text: &str) -> String {
    let lines = visible_lines(&shortened(text, LONGEST_CELL));
    let cell = shortened(&lines, LONGEST_CELL).to_string();
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{cell}") } else { cell }
}
