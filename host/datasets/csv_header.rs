//! Finding the header of a delimited file, which settles its separator too.

use csv::StringRecord;

use crate::evidence::BadInput;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How many rows are searched for the header, which may come after a title and notes.
const HEADER_WITHIN: usize = 20;

/// A row's number, for errors, and its cells.
pub type NumberedRow = (u64, StringRecord);

/// What was found in a file that has no header with the needed columns.
pub struct NoHeader {
    /// The row that comes nearest to being the header.
    pub likeliest: Option<NumberedRow>,
    /// The first error that reading met.
    pub damage: Option<BadInput>,
}

/// Finds the first row that names every column `needed`, and returns it with the rows after it.
/// `open` reads the file with a given separator.
pub fn find_header<Rows: Iterator<Item = Result<NumberedRow, BadInput>>>(
    needed: &[&str],
    open: impl Fn(u8) -> Result<Rows, BadInput>,
) -> Result<(NumberedRow, Rows), Box<NoHeader>> {
    let (mut candidates, mut damage) = (Vec::new(), None);
    for delimiter in DELIMITERS {
        let mut rows =
            open(delimiter).map_err(|error| NoHeader { likeliest: None, damage: Some(error) })?;
        for rank in 0..HEADER_WITHIN {
            match rows.next() {
                Some(Ok(row)) if lacking(&row.1, needed).is_empty() => return Ok((row, rows)),
                Some(Ok(row)) => candidates.push((rank, row)),
                Some(Err(error)) => {
                    damage.get_or_insert(error);
                    break;
                }
                None => break,
            }
        }
    }
    let likeliest = candidates.into_iter().min_by_key(|(rank, (_, cells))| {
        (lacking(cells, needed).len(), cells.len() == 1, *rank, usize::MAX - cells.len())
    });
    Err(NoHeader { likeliest: likeliest.map(|(_, row)| row), damage }.into())
}

/// Those of the `needed` columns that `header` does not name.
pub fn lacking<'a>(header: &StringRecord, needed: &[&'a str]) -> Vec<&'a str> {
    needed.iter().copied().filter(|name| positions(header, name).is_empty()).collect()
}

/// The columns with this name or, failing that, with this name in another case or with padding.
pub fn positions(header: &StringRecord, name: &str) -> Vec<usize> {
    let those = |matches: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..header.len()).filter(|&index| matches(&header[index])).collect()
    };
    let exact = those(&|cell| cell == name);
    if !exact.is_empty() {
        return exact;
    }
    those(&|cell| cell.trim().to_lowercase() == name.trim().to_lowercase())
}
