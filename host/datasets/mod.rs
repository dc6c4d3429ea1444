//! Reading a dataset, one case at a time.

mod case;
mod csv;
mod csv_guard;
mod csv_header;
mod input_files;
mod jsonl;
mod label_files;
mod label_sheet;
mod mapping;
mod parquet;
mod regressions;
mod repeated_keys;
mod scores;
mod selection;
mod suite;
mod table;
mod unpacking;
mod whole;
mod xlsx;

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::evidence::{BadInput, Case, Digest, Suite, WrittenCase};
use crate::files::{NamedPath, decoded, digest_of_file};
use crate::platform::read_ahead;
use mapping::Mapping;
use regressions::Regressions;
use suite::Repeat;

pub use case::identifier;
pub use label_files::LabelFiles;
pub use label_sheet::{SheetKey, SheetRow, read_sheet};
pub use mapping::DatasetConfig;
pub use regressions::add_regression;
pub use scores::Scores;
pub use selection::Selection;
pub use suite::SuiteBuilder;

const LARGEST_ROW_MIB: usize = 16;
/// The start of the file that Git LFS leaves in place of one that it has not fetched.
const LFS_POINTER: &str = "version https://git-lfs.";
const FETCH_FROM_LFS: &str =
    "the file is a Git LFS pointer; fetch its contents with `git lfs pull`";

/// A row's fields, by key or column name, and the line that it starts on.
pub struct Row {
    pub line: u64,
    pub fields: Map<String, Value>,
}

/// A case, with the file and the line that it was read from.
struct Found<'a> {
    file: &'a Dataset,
    line: u64,
    case: Case,
    /// Whether its row gave an id.
    is_named: bool,
}

type Rows<'a> = Box<dyn Iterator<Item = Result<Row, BadInput>> + 'a>;

/// A dataset file, with its column mapping and the selection of its cases.
pub struct Dataset {
    path: PathBuf,
    named: NamedPath,
    mapping: Option<Mapping>,
    /// For a workbook, the sheet to read.
    sheet: Option<String>,
    /// Which of `turns`, `user` and `initial_state` the project uses.
    pub episode_keys: Vec<&'static str>,
    /// Where its regression cases are, if it has any.
    regressions: Option<PathBuf>,
    pub selection: Selection,
    names_files: AtomicBool,
}

/// What reading a whole dataset found.
pub struct DatasetScan {
    pub suite: Suite,
    /// The number of cases that had no id, and got one from their content.
    pub unnamed: u64,
    /// The cases, if they are small enough to keep in memory.
    pub cases: Option<Vec<WrittenCase>>,
}

impl Dataset {
    pub fn new(path: PathBuf, config: &DatasetConfig, regressions: PathBuf) -> Self {
        Self {
            regressions: Some(regressions),
            mapping: config.mapping.clone(),
            sheet: config.sheet.clone(),
            episode_keys: config.episode_keys.clone(),
            ..Self::unmapped(path, config.path.clone())
        }
    }

    pub fn unmapped(path: PathBuf, named: NamedPath) -> Self {
        Self {
            path,
            named,
            mapping: None,
            sheet: None,
            episode_keys: Vec::new(),
            regressions: None,
            names_files: false.into(),
            selection: Selection::default(),
        }
    }

    /// The same file, set up so that `rows` reads these columns.
    pub fn with_columns(&self, needed: &[&str], optional: &[&str]) -> Self {
        Self {
            mapping: Some(Mapping::of_columns(needed, optional)),
            ..Self::unmapped(self.path.clone(), self.named.clone())
        }
    }

    /// A digest of the file's bytes, its mapping and the selection. Equal digests mean equal cases,
    /// which saves parsing the file to see that it is unchanged.
    pub fn digest(&self) -> Result<Digest> {
        let contents = digest_of_file(&self.path).map_err(|error| self.unreadable(&error))?;
        let mapping = self.mapping.as_ref().map(Mapping::identity);
        let name = self
            .sheet
            .as_ref()
            .map_or(json!(self.named.written), |sheet| json!([self.named.written, sheet]));
        let mut identity = vec![name, json!(contents), json!(mapping), self.selection.identity()];
        if let Some(file) = self.regression_file()? {
            identity.push(json!(file.digest()?));
        }
        // The files that its cases name may change too, so that must never match one that is unread.
        let domain = if self.names_files() { "dataset-with-files/v1" } else { "dataset/v2" };
        Ok(Digest::of_json(domain, &identity.into()))
    }

    /// Whether reading it has found a case that names a file.
    pub fn names_files(&self) -> bool {
        self.names_files.load(Relaxed)
    }

    /// The size and the time of the last change of its file, and of its regression cases.
    pub fn file_states(&self) -> [Option<(u64, SystemTime)>; 2] {
        [Some(&self.path), self.regressions.as_ref()].map(|path| {
            let file = path?.metadata().ok()?;
            Some((file.len(), file.modified().ok()?))
        })
    }

    /// The same dataset without its selection.
    pub fn whole(&self) -> Self {
        Self {
            mapping: self.mapping.clone(),
            sheet: self.sheet.clone(),
            episode_keys: self.episode_keys.clone(),
            regressions: self.regressions.clone(),
            ..Self::unmapped(self.path.clone(), self.named.clone())
        }
    }

    fn regression_file(&self) -> Result<Option<Self>, BadInput> {
        self.regressions.as_deref().map_or(Ok(None), regressions::open)
    }

    /// Makes a case of one row of `file`, which is this dataset or its regression cases.
    fn case_of<'a>(&self, file: &'a Self, Row { line, mut fields }: Row) -> Result<Found<'a>> {
        for (_, value) in
            fields.iter_mut().filter(|(key, _)| matches!(key.as_str(), "input" | "expected"))
        {
            self.names_files.fetch_or(input_files::take_in(self, file, line, value)?, Relaxed);
        }
        let (case, is_named) = case::from_fields(fields, &self.episode_keys)
            .map_err(|(problem, fix)| file.error(line, problem, fix))?;
        Ok(Found { file, line, case, is_named })
    }

    /// Each case of the dataset, and then the regression cases that are not among those.
    fn cases<'a>(
        &'a self,
        regression_file: Option<&'a Self>,
    ) -> Result<impl Iterator<Item = Result<Found<'a>>>> {
        let mut regressions = regression_file
            .map(|file| Regressions::read(self, file))
            .transpose()?
            .unwrap_or_default();
        let mut rows = (1..).zip(self.rows()?).fuse();
        Ok(std::iter::from_fn(move || {
            let Some((number, row)) = rows.next() else {
                return regressions.next_unclaimed().map(Ok);
            };
            let read = || {
                let Row { line, mut fields } = row?;
                if let Some(mapping) = &self.mapping {
                    fields = mapping
                        .apply(&fields, number)
                        .map_err(|(problem, fix)| self.error(line, problem, fix))?;
                }
                let mut found = self.case_of(self, Row { line, fields })?;
                regressions.apply(&mut found)?;
                Ok(found)
            };
            Some(read())
        }))
    }

    /// Hands each selected case to `visit`, in the file's order.
    pub fn visit(&self, mut visit: impl FnMut(&Case) -> Result<()>) -> Result<()> {
        self.visit_found(|found| visit(&found.case))
    }

    fn visit_found(&self, mut visit: impl FnMut(&Found) -> Result<()>) -> Result<()> {
        let (mut taken, mut unseen_ids) = (0, self.selection.ids.clone());
        let regression_file = self.regression_file()?;
        read_ahead(
            || self.cases(regression_file.as_ref()),
            |found| found.case.rough_bytes(),
            |found| {
                unseen_ids.retain(|id| *id != found.case.id);
                if !self.selection.takes(&found.case, taken) {
                    return Ok(());
                }
                taken += 1;
                visit(&found)
            },
        )?;
        unseen_ids.first().map_or(Ok(()), |id| {
            Err(BadInput::new(
                "--case",
                format!("the dataset has no case `{id}`"),
                Case::GIVE_AN_ID,
            )
            .into())
        })
    }

    /// Like [`Self::visit`], and also checks and digests the cases as a suite.
    pub fn read(&self, mut visit: impl FnMut(&Case) -> Result<()>) -> Result<DatasetScan> {
        let (mut suite, mut unnamed, mut first_structure) = (SuiteBuilder::new(), 0, None);
        self.visit_found(|Found { file, line, case, is_named }| {
            unnamed += u64::from(!is_named);
            let structure = (case.group_id.is_some(), case.time_order.is_some());
            let first = *first_structure.get_or_insert(structure);
            if structure != first {
                let key = if structure.0 == first.0 { "time_order" } else { "group_id" };
                let problem = format!("`{key}` is on some rows and not on others");
                return Err(file.error(*line, problem, "put it on every row or on none").into());
            }
            suite.add(case, *line, *is_named)?;
            visit(case)
        })?;
        let cases = suite.kept.take();
        let suite =
            suite.finish()?.map_err(|Repeat { id, line, earlier, is_named }| match is_named {
                true => self.error(
                    line,
                    format!("the id {id:?} is already used on line {earlier}"),
                    "give each case its own id",
                ),
                false => self.error(
                    line,
                    format!("this row has no id, and repeats line {earlier}"),
                    "remove it, or give each case its own `id`",
                ),
            })?;
        if self.selection.shard.is_some() {
            // A small suite may leave a shard with no case.
        } else if suite.cases == 0 && self.selection.is_a_part() {
            return Err(BadInput::new(
                "--where",
                "no case matches",
                "check the key and the value, and `metadata` in the dataset's mapping",
            )
            .into());
        } else if suite.cases == 0 {
            return Err(self.no_cases().into());
        }
        Ok(DatasetScan { suite, unnamed, cases })
    }

    /// Reads the file's rows, in the format that its extension or its first character indicates.
    pub fn rows(&self) -> Result<Rows<'_>, BadInput> {
        let (extension, is_gzip) = format_of(&self.named.written);
        match extension.as_str() {
            "csv" | "tsv" => csv::rows(self),
            "yaml" | "yml" => whole::yaml_rows(self),
            "xlsx" | "xlsm" if !is_gzip => xlsx::rows(self),
            "parquet" => parquet::rows(self),
            "xlsx" | "xlsm" | "xls" | "ods" | "numbers" | "zip" | "tar" | "zst" | "bz2" | "xz" => {
                Err(self.named.error(
                    "is in a format that this version does not read",
                    "save it as JSONL, CSV, `.xlsx` or Parquet",
                ))
            }
            _ if self.starts_as_a_list()? => whole::json_rows(self),
            _ => jsonl::rows(self),
        }
    }

    fn starts_as_a_list(&self) -> Result<bool, BadInput> {
        let mut bytes = io::BufReader::new(self.open()?).bytes().map_while(Result::ok);
        Ok(bytes.find(|byte| !byte.is_ascii_whitespace()) == Some(b'['))
    }

    /// Opens the file's text, unpacked and decoded.
    fn open(&self) -> Result<Box<dyn Read>, BadInput> {
        let file = File::open(&self.path).map_err(|error| self.unreadable(&error))?;
        Ok(match format_of(&self.named.written) {
            (_, true) => Box::new(decoded(unpacking::Gunzip::new(file))),
            (_, false) => Box::new(decoded(file)),
        })
    }

    fn unreadable(&self, error: &io::Error) -> BadInput {
        let mut start = Vec::new();
        let _ = File::open(&self.path).and_then(|file| file.take(64).read_to_end(&mut start));
        let fix = match error.kind() {
            _ if start.starts_with(LFS_POINTER.as_bytes()) => FETCH_FROM_LFS,
            io::ErrorKind::FileTooLarge => "save it as JSONL, with no compression",
            _ if error.raw_os_error().is_some() => "check the file's permissions",
            _ => "check that it is whole, has no password, and is in the format that its name says",
        };
        self.named.error(format!("cannot be read: {error}"), fix)
    }

    fn no_cases(&self) -> BadInput {
        self.named.error("holds no cases", "add at least one row")
    }

    fn place(&self, line: u64) -> String {
        format!("{}:{line}", self.named.written)
    }

    pub fn error(&self, line: u64, problem: impl ToString, fix: impl ToString) -> BadInput {
        BadInput::new(self.place(line), problem, fix)
    }
}

/// Whether the file at `path` is read as a table, in which every value is text.
pub fn is_table(path: &str) -> bool {
    matches!(format_of(path).0.as_str(), "csv" | "tsv" | "xlsx" | "xlsm")
}

/// The extension that says a file's format, in lower case, and whether `.gz` follows it.
fn format_of(path: &str) -> (String, bool) {
    let path = path.to_lowercase();
    let unpacked = path.strip_suffix(".gz").unwrap_or(&path);
    (unpacked.rsplit_once('.').map_or("", |(_, extension)| extension).into(), unpacked != path)
}
