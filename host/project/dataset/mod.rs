//! Reading a dataset, one case at a time.

mod case;
mod csv;
mod csv_guard;
mod jsonl;
mod mapping;

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Map, Value};

pub use mapping::DatasetConfig;

use super::paths::NamedPath;
use super::text::decoded;
use crate::error::BadInput;
use crate::evidence::{Case, Digest, Hasher, Suite, SuiteBuilder};
use mapping::Mapping;

const LARGEST_ROW_MIB: usize = 16;

/// A row by its keys or column names, and the line that it starts on.
struct Row {
    line: u64,
    fields: Map<String, Value>,
}

type Rows<'a> = Box<dyn Iterator<Item = Result<Row, BadInput>> + 'a>;

pub struct Dataset {
    path: PathBuf,
    named: NamedPath,
    mapping: Option<Mapping>,
}

/// What reading a whole dataset found.
pub struct Reading {
    pub suite: Suite,
    /// Cases that had no id, and got one from their content.
    pub unnamed: u64,
}

impl Dataset {
    pub(super) fn new(path: PathBuf, config: &DatasetConfig) -> Self {
        Self { path, named: config.path.clone(), mapping: config.mapping.clone() }
    }

    /// Of the file's bytes and its mapping. Equal digests mean equal cases.
    pub fn digest(&self) -> Result<Digest> {
        let mut digest = Hasher::new("dataset/v1");
        digest.add_field(format!("{} {:?}", self.named.written, self.mapping));
        (File::open(&self.path).and_then(|mut file| std::io::copy(&mut file, &mut digest)))
            .map_err(|error| {
                self.named.error(format!("cannot be read: {error}"), "check the file")
            })?;
        Ok(digest.finish())
    }

    /// Checks every row, and hands each case to `visit` in the file's order.
    pub fn read(&self, mut visit: impl FnMut(&Case) -> Result<()>) -> Result<Reading> {
        let mut suite = SuiteBuilder::new();
        let mut unnamed = 0;
        let mut first_structure = None;
        for (number, row) in (1..).zip(self.rows()?) {
            let Row { line, mut fields } = row?;
            let here = |(problem, fix): case::Flaw| self.error(line, problem, fix);
            if let Some(mapping) = &self.mapping {
                fields = mapping.apply(&fields, number).map_err(here)?;
            }
            let (case, is_named) = case::from_fields(fields).map_err(here)?;
            unnamed += u64::from(!is_named);

            let structure = (case.group_id.is_some(), case.time_order.is_some());
            let first = *first_structure.get_or_insert(structure);
            if structure != first {
                let key = if structure.0 == first.0 { "time_order" } else { "group_id" };
                let problem = format!("`{key}` is on some rows and not on others");
                return Err(self.error(line, problem, "put it on every row or on none").into());
            }
            suite.add(&case, line).map_err(|earlier| match is_named {
                true => self.error(
                    line,
                    format!("the id {:?} is already used on line {earlier}", case.id),
                    "give each case its own id",
                ),
                false => self.error(
                    line,
                    format!("this row has no id, and repeats line {earlier}"),
                    "remove it, or give each case its own `id`",
                ),
            })?;
            visit(&case)?;
        }
        let suite = suite.finish();
        if suite.cases == 0 {
            return Err(self.no_cases().into());
        }
        Ok(Reading { suite, unnamed })
    }

    fn rows(&self) -> Result<Rows<'_>, BadInput> {
        let name = self.named.written.to_lowercase();
        match name.rsplit_once('.').map_or("", |(_, extension)| extension) {
            "csv" | "tsv" => csv::rows(self),
            "xlsx" | "xls" | "ods" | "parquet" | "yaml" | "yml" | "gz" | "zip" => {
                Err(self.named.error(
                    "is in a format that this version does not read",
                    "save it as JSONL or CSV",
                ))
            }
            _ => jsonl::rows(self),
        }
    }

    fn open(&self) -> Result<impl Read + use<>, BadInput> {
        File::open(&self.path).map(decoded).map_err(|error| self.unreadable(&error))
    }

    fn unreadable(&self, error: &dyn std::error::Error) -> BadInput {
        self.named.error(format!("cannot be read: {error}"), "check the file's permissions")
    }

    fn no_cases(&self) -> BadInput {
        self.named.error("holds no cases", "add at least one row")
    }

    fn place(&self, line: u64) -> String {
        format!("{}:{line}", self.named.written)
    }

    fn error(&self, line: u64, problem: impl ToString, fix: impl ToString) -> BadInput {
        BadInput::new(self.place(line), problem, fix)
    }
}
