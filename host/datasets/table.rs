//! Turns the cells of a table with a header row into rows. Every cell is text.

use csv::StringRecord;
use serde_json::Map;

use super::csv_header::{NoHeader, NumberedRow, lacking, positions};
use super::{Dataset, Row, Rows, case};
use crate::evidence::{BadInput, count_of, shortened, suggest};
use crate::files::COMMAND_LINE;

pub const QUOTE_IT: &str = "put a cell that holds a separator, a line break or a quote in double \
                        quotes, and double each quote inside it";

/// What spreadsheets call a row that sums up the others.
const TOTALS: [&str; 14] = [
    "overall",
    "avg",
    "total",
    "totals",
    "grand total",
    "sum",
    "average",
    "mean",
    "count",
    "summe",
    "gesamt",
    "ergebnis",
    "totale",
    "合计",
];

struct Column {
    name: String,
    index: usize,
    blank_is_absent: bool,
}

/// The columns that a table's header must have.
pub fn needed_columns(dataset: &Dataset) -> Vec<&str> {
    dataset.mapping.as_ref().map_or(vec!["input"], |mapping| mapping.needed_columns())
}

/// Reads the `records` that follow a header. `flaw` is given a row's number and a column's index,
/// and fails if that cell has no value that can be used.
pub fn rows<'a>(
    dataset: &'a Dataset,
    (line, header): NumberedRow,
    records: impl Iterator<Item = Result<NumberedRow, BadInput>> + 'a,
    flaw: impl Fn(u64, usize) -> Result<(), BadInput> + 'a,
) -> Result<Rows<'a>, BadInput> {
    let columns = columns(dataset, line, &header)?;
    let is_spaced = header.len() > 1 && header.iter().skip(1).all(|name| name.starts_with(' '));
    let mut records = records.enumerate().peekable();
    let rows = std::iter::from_fn(move || {
        let (index, record) = records.next()?;
        let may_be_totals = index > 1 && records.peek().is_none();
        Some(record.and_then(|(line, cells)| {
            check_width(dataset, line, &cells, &header)?;
            if cells.len() > 1
                && cells.iter().map(|cell| cell.trim_start_matches('\u{feff}')).eq(&header)
            {
                return Err(dataset.error(line, "this row repeats the header", "remove it"));
            } else if may_be_totals && is_totals(&cells) {
                let fix = "remove it or, if it is a case, move it above another";
                return Err(dataset.error(line, "this last row looks like a row of totals", fix));
            }
            columns.iter().try_for_each(|column| flaw(line, column.index))?;
            let fields: Map<_, _> = (columns.iter())
                .filter(|column| !(column.blank_is_absent && is_blank(&cells[column.index])))
                .map(|column| {
                    (
                        column.name.clone(),
                        (if is_spaced {
                            unspaced(&cells[column.index])
                        } else {
                            cells[column.index].into()
                        })
                        .into(),
                    )
                })
                .collect();
            Ok(Row { line, fields })
        }))
    });
    Ok(Box::new(rows))
}

/// A cell of a file that has a space after each separator. The parser keeps that space, and so any
/// quotes after it.
fn unspaced(cell: &str) -> String {
    let Some(text) = cell.strip_prefix(' ') else { return cell.into() };
    let quoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    quoted.map_or(text.into(), |inside| inside.replace("\"\"", "\""))
}

/// Whether a row starts with a word such as "Total", and holds no other words.
fn is_totals(cells: &StringRecord) -> bool {
    let mut filled = cells.iter().filter(|cell| !is_blank(cell));
    let label = filled
        .next()
        .unwrap_or_default()
        .split([':', '('])
        .next()
        .unwrap_or_default()
        .trim()
        .to_lowercase();
    TOTALS.contains(&label.as_str()) && filled.all(|cell| !cell.contains(char::is_alphabetic))
}

/// The error for a file with no usable header. It says which column the likeliest header lacks.
pub fn no_header(dataset: &Dataset, seen: NoHeader) -> BadInput {
    let Some((line, cells)) = seen.likeliest else {
        return seen.damage.unwrap_or_else(|| dataset.no_cases());
    };
    if cells.get(0).is_some_and(|cell| cell.starts_with(super::LFS_POINTER)) {
        return dataset.error(line, "this is not a table", super::FETCH_FROM_LFS);
    }
    let absent = lacking(&cells, &needed_columns(dataset))[0];
    let names: Vec<String> = cells.iter().take(30).map(|name| shortened(name.trim(), 40)).collect();
    let fix = match dataset.mapping {
        Some(_) if dataset.named.place == COMMAND_LINE => format!("name a column `{absent}`"),
        Some(_) => suggest(absent, &names.iter().map(String::as_str).collect::<Vec<_>>()),
        None => format!(
            "say which of `{}` make up a case: `dataset: {{path: {}, input: COLUMN, expected: COLUMN}}`",
            names.join("`, `"),
            dataset.named.written
        ),
    };
    dataset.error(line, format!("the header has no column `{absent}`"), fix)
}

fn columns(dataset: &Dataset, line: u64, header: &StringRecord) -> Result<Vec<Column>, BadInput> {
    let mapping = dataset.mapping.as_ref();
    let mut columns = Vec::new();
    for name in mapping
        .map_or([&case::KEYS, &dataset.episode_keys[..]].concat(), |mapping| mapping.columns())
    {
        match positions(header, name)[..] {
            [] => {}
            [index] => columns.push(Column {
                name: name.into(),
                index,
                blank_is_absent: mapping
                    .map_or(name == "expected" || case::EPISODE_KEYS.contains(&name), |map| {
                        map.is_only_reference(name)
                    }),
            }),
            _ => {
                let problem = format!("the header has more than one column `{name}`");
                return Err(dataset.error(line, problem, "rename all but one"));
            }
        }
    }
    if mapping.is_none() {
        let is_read = |key: &str| columns.iter().any(|column| column.name == key);
        case::refuse_slips(header.iter(), &dataset.episode_keys, is_read)
            .map_err(|(problem, fix)| dataset.error(line, problem, fix))?;
    }
    Ok(columns)
}

/// Refuses a row whose width differs from the header's. It has most likely been split or joined by
/// a separator or a line break.
fn check_width(
    dataset: &Dataset,
    line: u64,
    cells: &StringRecord,
    header: &StringRecord,
) -> Result<(), BadInput> {
    // Spreadsheets pad rows, the header too, with empty cells.
    let filled =
        |row: &StringRecord| row.len() - row.iter().rev().take_while(|cell| is_blank(cell)).count();
    if cells.len() == header.len()
        || (cells.len() >= filled(header) && filled(cells) <= filled(header))
    {
        return Ok(());
    }
    let found = count_of(cells.len() as u64, "cell");
    Err(dataset.error(
        line,
        format!("this row has {found}, and the header has {}", header.len()),
        QUOTE_IT,
    ))
}

pub fn is_blank(cell: &str) -> bool {
    cell.trim().is_empty()
}
