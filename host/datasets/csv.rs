//! Reading CSV and other delimited text. Every cell is text, exactly as written.

use std::io::{BufRead, BufReader, Read};

use csv::{ErrorKind, ReaderBuilder, StringRecord};

use super::csv_guard::{Damage, Guard};
use super::csv_header::find_header;
use super::table::{self, QUOTE_IT, is_blank};
use super::{Dataset, LARGEST_ROW_MIB, Rows};
use crate::evidence::BadInput;
use crate::files::not_utf8;

pub fn rows(dataset: &Dataset) -> Result<Rows<'_>, BadInput> {
    let open = |delimiter| {
        let mut table = Table::open(dataset, delimiter)?;
        Ok(std::iter::from_fn(move || table.next_row().transpose()))
    };
    let (header, records) = find_header(&table::needed_columns(dataset), open)
        .map_err(|seen| table::no_header(dataset, *seen))?;
    table::rows(dataset, header, records, |_, _| Ok(()))
}

/// Whether a file of tab-separated values was written with no quoting, as databases and scripts
/// write them: every line has the same number of tabs, and some cell's quotes make no sense.
fn has_plain_quotes(file: impl Read) -> bool {
    let is_misquoted = |cell: &str| {
        cell.strip_prefix('"').is_some_and(|rest| {
            rest.strip_suffix('"').is_none_or(|inside| inside.replace("\"\"", "").contains('"'))
        })
    };
    let (mut reader, mut line) = (BufReader::new(file), String::new());
    let (mut width, mut any_misquoted) = (None, false);
    while let Ok(1..) = reader.by_ref().take((LARGEST_ROW_MIB << 20) as u64).read_line(&mut line) {
        let cells = || line.trim_end_matches(['\r', '\n']).split('\t');
        if !is_blank(&line) {
            if *width.get_or_insert(cells().count()) != cells().count() || width == Some(1) {
                return false;
            }
            any_misquoted |= cells().any(is_misquoted);
            // A doubled quote in a quoted cell shows that the writer does quote.
            if cells().any(|cell| {
                cell.starts_with('"')
                    && cell.len() > 2
                    && cell.contains("\"\"")
                    && !is_misquoted(cell)
            }) {
                return false;
            }
        }
        line.clear();
    }
    any_misquoted
}

struct Table<'a> {
    dataset: &'a Dataset,
    reader: csv::Reader<Guard<Box<dyn Read>>>,
}

impl<'a> Table<'a> {
    fn open(dataset: &'a Dataset, delimiter: u8) -> Result<Self, BadInput> {
        let has_quoting = delimiter != b'\t' || !has_plain_quotes(dataset.open()?);
        let reader = ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .quoting(has_quoting)
            .from_reader(Guard::new(dataset.open()?, delimiter, has_quoting));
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
            (ErrorKind::Io(error), None) => return self.dataset.unreadable(error),
            (_, None) => error.to_string(),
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
