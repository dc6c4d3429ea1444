//! Reading a sheet of people's labels, as a spreadsheet has saved it.

use std::io::Read;
use std::path::Path;

use csv::{ReaderBuilder, StringRecord};

use super::csv_header::{NumberedRow, find_header, positions};
use crate::evidence::{BadInput, shortened};
use crate::files::{decoded, read_limited};

const LARGEST_MIB: u64 = 256;
const PASSES: [&str; 8] = ["pass", "passed", "p", "yes", "y", "true", "1", "1.0"];
const FAILURES: [&str; 8] = ["fail", "failed", "f", "no", "n", "false", "0", "0.0"];

pub struct SheetRow {
    /// Where the row is written, for error messages.
    pub place: String,
    pub key: String,
    /// The person's verdict, or `None` if it was left blank.
    pub passed: Option<bool>,
    pub note: String,
}

/// Reads a sheet of labels. Only `key`, `passed` and `note` are read, so it does not matter what a
/// spreadsheet has made of the ids, the numbers and the accents in the other columns.
pub fn read_sheet(path: &Path) -> Result<Vec<SheetRow>, BadInput> {
    let mut bytes = Vec::new();
    (read_limited(path, LARGEST_MIB)
        .and_then(|raw| decoded(raw.as_slice()).read_to_end(&mut bytes)))
    .map_err(|error| {
        BadInput::new(path.display(), format!("cannot be read: {error}"), "check the path")
    })?;
    let open = |delimiter| {
        let reader = ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(&*bytes);
        // Rows are numbered as a spreadsheet shows them: a cell may hold many lines.
        let records =
            reader.into_byte_records().flatten().map(StringRecord::from_byte_record_lossy);
        Ok((1..).zip(records).map(Ok))
    };
    let ((_, header), records) = find_header(&["key", "passed"], open).map_err(|_| {
        let fix =
            "save the sheet that `oloproof labels export` wrote as CSV, with those columns in it";
        BadInput::new(path.display(), "it has no header with `key` and `passed`", fix)
    })?;
    let columns = ["key", "passed", "note"].map(|name| positions(&header, name).first().copied());
    records
        .map(|record| row(path, &record?, columns))
        .filter(|row| !row.as_ref().is_ok_and(|row| row.key.is_empty() && row.passed.is_none()))
        .collect()
}

fn row(
    path: &Path,
    (number, cells): &NumberedRow,
    columns: [Option<usize>; 3],
) -> Result<SheetRow, BadInput> {
    let place = format!("{}, row {number}", path.display());
    let [key, word, note] = columns
        .map(|column| column.and_then(|at| cells.get(at)).unwrap_or_default().trim().to_owned());
    let passed = verdict_of(&word);
    if passed.is_none() && !word.is_empty() {
        let problem = format!("`passed` is {:?}", shortened(&word, 40));
        return Err(BadInput::new(place, problem, "write `pass` or `fail`, or leave it blank"));
    }
    Ok(SheetRow { place, key, passed, note })
}

pub(super) fn verdict_of(word: &str) -> Option<bool> {
    let is_among = |words: [&str; 8]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    (is_among(PASSES) || is_among(FAILURES)).then(|| is_among(PASSES))
}

/// Names an answer in a form that no spreadsheet takes for a number or a date.
pub struct SheetKey {
    pub run_id: String,
    /// The index of the criterion in the run.
    pub criterion: usize,
    pub position: u32,
}

impl SheetKey {
    pub fn parse(text: &str) -> Option<Self> {
        let (run_id, rest) = text.split_once('/').filter(|_| text.starts_with("run_"))?;
        let (criterion, position) = rest.split_once('/')?;
        Some(Self {
            run_id: run_id.into(),
            criterion: criterion.parse().ok()?,
            position: position.parse().ok()?,
        })
    }
}

impl std::fmt::Display for SheetKey {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}/{}/{}", self.run_id, self.criterion, self.position)
    }
}
