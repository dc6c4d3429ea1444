//! Reading CSV and other delimited text with a header row. Every cell is text, exactly as written.

use std::io::Read;

use csv::{ErrorKind, ReaderBuilder, StringRecord};
use serde_json::Map;

use super::csv_guard::{Damage, Guard};
use super::csv_header::{NoHeader, find_header, lacking, positions};
use super::{Dataset, LARGEST_ROW_MIB, Row, Rows, case};
use crate::evidence::{BadInput, count_of, shortened, suggest};
use crate::files::{COMMAND_LINE, not_utf8};

const QUOTE_IT: &str = "put a cell that holds a separator, a line break or a quote in double \
                        quotes, and double each quote inside it";

struct Column {
    name: String,
    index: usize,
    blank_is_absent: bool,
}

pub fn rows(dataset: &Dataset) -> Result<Rows<'_>, BadInput> {
    let needed = dataset.mapping.as_ref().map_or(vec!["input"], |mapping| mapping.needed_columns());
    let open = |delimiter| {
        let mut table = Table::open(dataset, delimiter)?;
        Ok(std::iter::from_fn(move || table.next_row().transpose()))
    };
    let ((line, header), rows) =
        find_header(&needed, open).map_err(|seen| no_header(dataset, &needed, *seen))?;
    let columns = columns(dataset, line, &header)?;
    let rows = rows.map(move |row| {
        let (line, cells) = row?;
        check_width(dataset, line, &cells, &header)?;
        if cells.len() > 1
            && cells.iter().map(|cell| cell.trim_start_matches('\u{feff}')).eq(&header)
        {
            return Err(dataset.error(line, "this row repeats the header", "remove it"));
        }
        let fields: Map<_, _> = (columns.iter())
            .filter(|column| !(column.blank_is_absent && is_blank(&cells[column.index])))
            .map(|column| (column.name.clone(), cells[column.index].into()))
            .collect();
        Ok(Row { line, fields })
    });
    Ok(Box::new(rows))
}

struct Table<'a> {
    dataset: &'a Dataset,
    reader: csv::Reader<Guard<Box<dyn Read>>>,
}

impl<'a> Table<'a> {
    fn open(dataset: &'a Dataset, delimiter: u8) -> Result<Self, BadInput> {
        let source: Box<dyn Read> = Box::new(dataset.open()?);
        let reader = ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(Guard::new(source, delimiter));
        Ok(Self { dataset, reader })
    }

    /// The next row that is not blank, with its first line.
    fn next_row(&mut self) -> Result<Option<(u64, StringRecord)>, BadInput> {
        let mut cells = StringRecord::new();
        loop {
            let outcome = self.reader.read_record(&mut cells);
            let line = self.reader.get_mut().row_lines.pop_front().unwrap_or(1);
            match outcome {
                Ok(false) => return Ok(None),
                Ok(true) if cells.iter().all(is_blank) => {}
                Ok(true) => return Ok(Some((line, cells))),
                Err(error) => return Err(self.explain(line, &error)),
            }
        }
    }

    fn explain(&self, line: u64, error: &csv::Error) -> BadInput {
        let problem = match (error.kind(), self.reader.get_ref().damage) {
            (ErrorKind::Utf8 { .. }, _) => return not_utf8(self.dataset.place(line)),
            (_, None) => return self.dataset.unreadable(error),
            (_, Some(Damage::UnclosedQuote)) => "a quote in this row is never closed".into(),
            (_, Some(Damage::TextAfterQuote)) => {
                "a cell of this row goes on after its closing quote".into()
            }
            (_, Some(Damage::RowTooLarge)) => {
                format!("this row is over the limit of {LARGEST_ROW_MIB} MiB")
            }
        };
        self.dataset.error(line, problem, QUOTE_IT)
    }
}

/// The error for a file with no usable header. It says which column the likeliest header lacks.
fn no_header(dataset: &Dataset, needed: &[&str], seen: NoHeader) -> BadInput {
    let Some((line, cells)) = seen.likeliest else {
        return seen.damage.unwrap_or_else(|| dataset.no_cases());
    };
    let absent = lacking(&cells, needed)[0];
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
    for name in mapping.map_or(case::KEYS.into(), |mapping| mapping.columns()) {
        match positions(header, name)[..] {
            [] => {}
            [index] => columns.push(Column {
                name: name.into(),
                index,
                blank_is_absent: mapping
                    .map_or(name == "expected", |map| map.is_only_reference(name)),
            }),
            _ => {
                let problem = format!("the header has more than one column `{name}`");
                return Err(dataset.error(line, problem, "rename all but one"));
            }
        }
    }
    if mapping.is_none() {
        let is_read = |key: &str| columns.iter().any(|column| column.name == key);
        case::refuse_slips(header.iter(), is_read)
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

fn is_blank(cell: &str) -> bool {
    cell.trim().is_empty()
}
