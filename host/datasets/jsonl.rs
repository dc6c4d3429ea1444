//! Reading and writing JSONL, which has one JSON object on each line.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value};

use super::{Dataset, LARGEST_ROW_MIB, Row, Rows, repeated_keys};
use crate::evidence::{BadInput, parse_json, shortened};
use crate::files::not_utf8;
use crate::platform::user_dirs::write_whole;

const ONE_A_LINE: &str =
    "write one whole JSON object on each line, or make the whole file one array";

pub fn rows(dataset: &Dataset) -> Result<Rows<'_>, BadInput> {
    let mut reader = BufReader::new(dataset.open()?);
    let mut bytes = Vec::new();
    let lines = (1..).map_while(move |line| {
        bytes.clear();
        let mut limited = reader.by_ref().take((LARGEST_ROW_MIB << 20) as u64 + 1);
        match limited.read_until(b'\n', &mut bytes) {
            Ok(0) => None,
            Ok(_) => Some(parse(dataset, line, &bytes)),
            Err(error) => Some(Err(dataset.unreadable(&error))),
        }
    });
    Ok(Box::new(lines.filter_map(Result::transpose)))
}

/// Writes rows to the file at `path`. It leaves the file as it was if a row could not be read back.
pub fn write(path: &Path, rows: impl Iterator<Item = impl Serialize>) -> anyhow::Result<()> {
    let mut text = String::new();
    for row in rows {
        let line = serde_json::to_string(&row)? + "\n";
        let too_long = (line.len() > LARGEST_ROW_MIB << 20)
            .then(|| format!("it is over {LARGEST_ROW_MIB} MiB"));
        if let Some(flaw) = too_long.or_else(|| Some(parse_json(&line).err()?.to_string())) {
            let problem =
                format!("nothing was added, since it cannot hold {}: {flaw}", shortened(&line, 80));
            return Err(BadInput::new(path.display(), problem, "leave that case out").into());
        }
        text += &line;
    }
    write_whole(path, text.as_bytes())
}

/// Parses one line as a row. Returns `None` for a blank line.
fn parse(dataset: &Dataset, line: u64, bytes: &[u8]) -> Result<Option<Row>, BadInput> {
    if bytes.len() > LARGEST_ROW_MIB << 20 {
        let problem = format!("this line is over the limit of {LARGEST_ROW_MIB} MiB");
        return Err(dataset.error(line, problem, ONE_A_LINE));
    }
    let text = str::from_utf8(bytes).map_err(|_| not_utf8(dataset.place(line)))?;
    // Files that were joined end to end each bring their own byte-order mark.
    let text = text.trim_start_matches('\u{feff}').trim_end();
    if text.is_empty() {
        return Ok(None);
    }
    match parse_json(text) {
        Ok(Value::Object(fields)) if line == 1 && is_by_column(&fields) => Err(dataset.error(
            line,
            "this holds a whole table by columns, as pandas' `to_json()` writes it by default",
            "save it with `to_json(orient=\"records\", lines=True)`",
        )),
        Ok(Value::Object(fields)) => {
            repeated_keys::refuse(dataset, line, text).map(|()| Some(Row { line, fields }))
        }
        _ if text.starts_with('[') => {
            Err(dataset.error(line, "this is a JSON array, not JSONL", ONE_A_LINE))
        }
        Ok(_) => Err(dataset.error(line, "this line is not a JSON object", ONE_A_LINE)),
        Err(error) => {
            let cause = error.to_string().replace(" at line 1 column ", " at column ");
            let rest = text.get(error.column().saturating_sub(1)..).unwrap_or_default();
            let fix = if text.starts_with(super::LFS_POINTER) {
                super::FETCH_FROM_LFS
            } else if rest.starts_with("NaN") || rest.starts_with("Infinity") {
                "`NaN` and `Infinity` are not JSON; write null, or text in quotes"
            } else if text.contains('\r') {
                "its lines end in a carriage return alone; save it with LF or CRLF"
            } else if text == "{" {
                "write each row on one line, or make the file an array with no object around it"
            } else if error.is_data() {
                "flatten the row"
            } else {
                ONE_A_LINE
            };
            Err(dataset.error(line, format!("this line is not JSON: {cause}"), fix))
        }
    }
}

/// Whether every field is a column: an object with the same row numbers as keys.
fn is_by_column(fields: &Map<String, Value>) -> bool {
    let Some(first) = fields.values().next().and_then(Value::as_object) else { return false };
    first.len() > 1
        && first.keys().all(|key| key.parse::<u64>().is_ok())
        && fields
            .values()
            .all(|column| column.as_object().is_some_and(|it| it.keys().eq(first.keys())))
}
