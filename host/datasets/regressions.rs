//! A dataset's regression cases. They are kept in a file of their own, so that a dataset of any format
//! can have them and is never rewritten.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::{Dataset, Found, Row, case, input_files, jsonl};
use crate::evidence::{BadInput, Case, FILE_KEY, REGRESSION};
use crate::files::NamedPath;

/// The key of a row that holds the dataset's reference which its own corrects. Without it, a later
/// correction in the dataset could not be told from the old mistake.
const CORRECTS: &str = "corrects";

/// The file at `path` as a dataset, or `None` if there is no such file.
pub(super) fn open(path: &Path) -> Result<Option<Dataset>, BadInput> {
    let written = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    match path.symlink_metadata() {
        Err(_) => Ok(None),
        Ok(file) if file.is_file() => {
            Ok(Some(Dataset::unmapped(path.into(), NamedPath { place: written.clone(), written })))
        }
        // Through a link, a stranger's project could read or replace the user's own files.
        Ok(_) => {
            Err(BadInput::new(written, "it is a link or a folder", "put the file itself there"))
        }
    }
}

/// The regression cases that no row of the dataset has claimed yet, by id, each with what it corrects.
#[derive(Default)]
pub(super) struct Regressions<'a>(BTreeMap<String, (Found<'a>, Option<Value>)>);

impl<'a> Regressions<'a> {
    pub fn read(dataset: &Dataset, file: &'a Dataset) -> Result<Self> {
        let mut cases = BTreeMap::new();
        for row in file.rows()? {
            let mut row = row?;
            let (line, mut corrects) = (row.line, row.fields.shift_remove(CORRECTS));
            if let Some(reference) = &mut corrects {
                input_files::take_in(dataset, file, line, reference)?;
            }
            let mut found = dataset.case_of(file, row)?;
            found.case.metadata.insert(REGRESSION.into(), true.into());
            if let Some((earlier, _)) = cases.insert(found.case.id.clone(), (found, corrects)) {
                let problem = format!("its id is already used on line {}", earlier.line);
                return Err(file.error(line, problem, "keep one of the two").into());
            }
        }
        Ok(Self(cases))
    }

    /// Makes a case of the dataset a regression case, if one has its id. It fails if the two have come
    /// apart, since either one would then hide the other.
    pub fn apply(&mut self, Found { file, line, case, .. }: &mut Found) -> Result<(), BadInput> {
        let Some((own, corrects)) = self.0.remove(&case.id) else { return Ok(()) };
        let refuse = |what: &str, fix: &str| {
            let problem = format!("{} has the same id and another {what}", file.place(*line));
            Err(own.file.error(own.line, problem, fix))
        };
        if own.case.input_fingerprint() != case.input_fingerprint() {
            return refuse(
                "input",
                "make the inputs equal, or change this id; a dataset without ids numbers its rows, so give it an `id` column",
            );
        } else if own.case.expected != case.expected && corrects != Some(json!(case.expected)) {
            return refuse(
                "reference",
                "make the references equal, or write the dataset's under `corrects` to overrule it",
            );
        }
        case.expected = own.case.expected;
        case.metadata.insert(REGRESSION.into(), true.into());
        Ok(())
    }

    pub fn next_unclaimed(&mut self) -> Option<Found<'a>> {
        self.0.pop_first().map(|(_, (found, _))| found)
    }
}

/// Writes `case` to the file at `path`, with its `corrected` reference if there is one. A case that is
/// there already keeps its row, and only that reference changes.
pub fn add_regression(path: &Path, case: Case, corrected: Option<Value>) -> Result<()> {
    let mut rows: Vec<Map<String, Value>> = Vec::new();
    if let Some(file) = open(path)? {
        rows = file
            .rows()?
            .map(|row| row.map(|Row { fields, .. }| fields))
            .collect::<Result<_, _>>()?;
    }
    let id_of = |row: &Map<String, Value>| case::identifier("id", row.get("id")?.clone()).ok();
    let new = row_of(case);
    let at = rows.iter().position(|row| id_of(row) == id_of(&new)).unwrap_or_else(|| {
        rows.push(new.clone());
        rows.len() - 1
    });
    let row = &mut rows[at];
    if row.get("input") != new.get("input") {
        let (problem, fix) = ("it has this id already, with another input", "change that row's id");
        return Err(BadInput::new(path.display(), problem, fix).into());
    }
    if let Some(corrected) = corrected.map(as_written).filter(|it| Some(it) != row.get("expected"))
    {
        let old = row.insert("expected".into(), corrected).unwrap_or_default();
        row.entry(CORRECTS).or_insert(old);
    }
    jsonl::write(path, rows.iter())
}

fn row_of(case: Case) -> Map<String, Value> {
    let Case { id, input, expected, mut metadata, group_id, time_order, episode } = case;
    metadata.insert(REGRESSION.into(), true.into());
    let episode = episode.unwrap_or_default();
    let turns = Some(episode.turns).filter(|turns| !turns.is_empty());
    let values = [
        json!(id),
        as_written(input),
        as_written(json!(expected)),
        json!(metadata),
        json!(group_id),
        json!(time_order),
        json!(turns),
        json!(episode.user),
        json!(episode.initial_state),
    ];
    let keys = case::KEYS.into_iter().chain(case::EPISODE_KEYS).map(String::from);
    keys.zip(values).filter(|(_, value)| !value.is_null()).collect()
}

/// Takes out the `path` that reading a dataset adds to each file that it names.
fn as_written(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(as_written).collect(),
        Value::Object(mut members) if members.contains_key(FILE_KEY) => {
            members.shift_remove("path");
            members.into()
        }
        Value::Object(members) => {
            members.into_iter().map(|(key, it)| (key, as_written(it))).collect()
        }
        other => other,
    }
}
