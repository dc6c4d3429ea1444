//! Digesting a suite, in memory that does not grow with its cases.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use anyhow::{Context, Result};

use crate::evidence::{Case, Digest, Hasher, RowsHasher, Suite, WrittenCase};

/// How much memory the entries may use before they are written out. Unit tests reach it with a few cases.
const MOST_BYTES: usize = if cfg!(test) { 1 << 10 } else { 16 << 20 };
/// The cases of a suite up to this size are kept, so that storing them need not read its file again.
const MOST_KEPT_BYTES: usize = 8 << 20;
const CANNOT_SORT: &str = "cannot sort the cases in the temporary folder";

/// Builds a [`Suite`]. Its digest takes the cases in the order of their ids, so those of a large suite
/// are sorted in temporary files.
pub struct SuiteBuilder {
    entries: Vec<Entry>,
    bytes: usize,
    /// Earlier entries, sorted within each file.
    files: Vec<File>,
    rows: RowsHasher,
    /// Every case so far, or `None` once they are too large.
    pub kept: Option<Vec<WrittenCase>>,
    kept_bytes: usize,
    cases: u64,
    is_grouped: bool,
    is_time_ordered: bool,
}

/// An id that two cases have, with the lines of both.
#[derive(Debug, PartialEq)]
pub struct Repeat {
    pub id: String,
    pub line: u64,
    pub earlier: u64,
    /// Whether the later row gave the id.
    pub is_named: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    id: String,
    line: u64,
    is_named: bool,
    digest: [u8; 32],
}

impl SuiteBuilder {
    pub fn new() -> Self {
        Self {
            entries: Vec::new(),
            bytes: 0,
            files: Vec::new(),
            rows: RowsHasher::new(),
            kept: Some(Vec::new()),
            kept_bytes: 0,
            cases: 0,
            is_grouped: false,
            is_time_ordered: false,
        }
    }

    pub fn add(&mut self, case: &Case, line: u64, is_named: bool) -> Result<()> {
        let written = WrittenCase::from(case);
        self.rows.add(&written);
        self.kept_bytes += size_of::<WrittenCase>() + written.id.len() + written.json.capacity();
        match &mut self.kept {
            Some(kept) if self.kept_bytes <= MOST_KEPT_BYTES => kept.push(written),
            kept => *kept = None,
        }
        self.cases += 1;
        self.is_grouped |= case.group_id.is_some();
        self.is_time_ordered |= case.time_order.is_some();
        self.entries.push(Entry { id: case.id.clone(), line, is_named, digest: case.digest().0 });
        self.bytes += size_of::<Entry>() + case.id.len();
        if self.bytes > MOST_BYTES {
            self.write_out().context(CANNOT_SORT)?;
        }
        Ok(())
    }

    fn write_out(&mut self) -> io::Result<()> {
        let mut writer = BufWriter::new(tempfile::tempfile()?);
        self.entries.sort_unstable();
        self.entries.drain(..).try_for_each(|entry| entry.write(&mut writer))?;
        writer.rewind()?;
        self.files.push(writer.into_inner()?);
        self.bytes = 0;
        Ok(())
    }

    /// Returns the suite, or the first row that repeats an id.
    pub fn finish(mut self) -> Result<Result<Suite, Repeat>> {
        // The canonical text of `[[id, digest], ...]`, without building it whole.
        let mut hasher = Hasher::new("suite/v1");
        let (mut last, mut repeat) = (None::<Entry>, None::<Repeat>);
        hasher.add("[");
        self.entries.sort_unstable();
        merge(self.entries, self.files, |entry| {
            let Entry { id, line, is_named, digest } = &entry;
            if let Some(last) = &last {
                hasher.add(",");
                if last.id == *id && repeat.as_ref().is_none_or(|known| *line < known.line) {
                    repeat = Some(Repeat {
                        id: id.clone(),
                        line: *line,
                        earlier: last.line,
                        is_named: *is_named,
                    });
                }
            }
            serde_json::to_writer(&mut hasher, &(id, Digest(*digest)))
                .expect("a hasher takes any bytes");
            last = Some(entry);
        })
        .context(CANNOT_SORT)?;
        hasher.add("]");
        let Self { rows, cases, is_grouped, is_time_ordered, .. } = self;
        let suite = Suite {
            digest: hasher.finish(),
            rows_digest: rows.finish(),
            cases,
            is_grouped,
            is_time_ordered,
        };
        Ok(repeat.map_or(Ok(suite), Err))
    }
}

/// Visits in order the entries of a sorted list and of sorted files.
fn merge(list: Vec<Entry>, files: Vec<File>, mut visit: impl FnMut(Entry)) -> io::Result<()> {
    let (mut list, mut files) =
        (list.into_iter(), Vec::from_iter(files.into_iter().map(BufReader::new)));
    let sources = 0..=files.len();
    let mut next_of = |source: usize| {
        let entry = files.get_mut(source).map_or_else(|| Ok(list.next()), Entry::read)?;
        io::Result::Ok(entry.map(|entry| Reverse((entry, source))))
    };
    let mut heads: BinaryHeap<_> =
        sources.filter_map(|source| next_of(source).transpose()).collect::<Result<_, _>>()?;
    while let Some(Reverse((entry, source))) = heads.pop() {
        heads.extend(next_of(source)?);
        visit(entry);
    }
    Ok(())
}

impl Entry {
    fn write(&self, file: &mut impl Write) -> io::Result<()> {
        let (length, line) = ((self.id.len() as u64).to_le_bytes(), self.line.to_le_bytes());
        [&length[..], self.id.as_bytes(), &line, &[self.is_named.into()], &self.digest]
            .iter()
            .try_for_each(|part| file.write_all(part))
    }

    fn read(file: &mut BufReader<File>) -> io::Result<Option<Self>> {
        fn bytes<const N: usize>(file: &mut impl Read) -> io::Result<[u8; N]> {
            let mut bytes = [0; N];
            file.read_exact(&mut bytes).map(|()| bytes)
        }
        if file.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let length = u64::from_le_bytes(bytes(file)?);
        Ok(Some(Self {
            id: io::read_to_string(file.take(length))?,
            line: u64::from_le_bytes(bytes(file)?),
            is_named: bytes(file)? == [1],
            digest: bytes(file)?,
        }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn suite_of(ids: &[String]) -> (Result<Suite, Repeat>, Value) {
        let (mut suite, mut pairs) = (SuiteBuilder::new(), Vec::new());
        for (line, id) in (1..).zip(ids) {
            let case: Case =
                serde_json::from_value(json!({"id": id, "input": line, "metadata": {}})).unwrap();
            suite.add(&case, line, true).unwrap();
            pairs.push((id, case.digest().to_string()));
        }
        assert!(suite.files.len() > 5);
        pairs.sort();
        (suite.finish().unwrap(), json!(pairs))
    }

    #[test]
    fn a_suite_that_is_sorted_in_files_has_the_same_digest_and_its_first_repeat_is_found() {
        let mut ids = Vec::from_iter((0..200).map(|n| format!("é\"{}", n * 37 % 211)));
        let (suite, pairs) = suite_of(&ids);
        assert_eq!(suite.unwrap().digest, Digest::of_json("suite/v1", &pairs));

        (ids[190], ids[150], ids[199]) = (ids[0].clone(), ids[5].clone(), ids[5].clone());
        let repeat = Repeat { id: ids[5].clone(), line: 151, earlier: 6, is_named: true };
        assert_eq!(suite_of(&ids).0, Err(repeat));
    }
}
