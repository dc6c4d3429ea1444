//! Reading a sheet of an Excel workbook as a table. Every cell becomes text.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufReader, Read};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use csv::StringRecord;

use super::csv_header::{NumberedRow, find_header};
use super::unpacking::Allowance;
use super::{Dataset, LARGEST_ROW_MIB, Rows, table};
use crate::evidence::{BadInput, suggest};

/// The most that a workbook may unpack to, since its cells are all held in memory.
const LARGEST_MIB: u64 = 256;

type Workbook = Xlsx<BufReader<File>>;

/// The rows of a sheet that are not blank.
#[derive(Default)]
struct Sheet {
    rows: Vec<NumberedRow>,
    /// What is wrong with each cell that has no value to use, by its row's number and its column.
    flaws: HashMap<(u64, usize), String>,
}

pub fn rows(dataset: &Dataset) -> Result<Rows<'_>, BadInput> {
    let unreadable = |error| dataset.unreadable(&error);
    let mut workbook = open(dataset).map_err(unreadable)?;
    let (mut tables, mut first_miss, mut room) = (Vec::new(), None, LARGEST_MIB << 20);
    for name in sheet_names(dataset, &workbook)? {
        let sheet = read_sheet(&mut workbook, &name, &mut room).map_err(unreadable)?;
        match find_header(&table::needed_columns(dataset), |_| {
            Ok(sheet.rows.iter().cloned().map(Ok))
        })
        .map(|found| found.0)
        {
            Ok(header) => tables.push((name, header, sheet)),
            Err(seen) => {
                first_miss = first_miss.or(Some(seen).filter(|seen| seen.likeliest.is_some()))
            }
        }
    }
    if let [(first, ..), (second, ..), ..] = &tables[..] {
        let problem =
            format!("has more than one sheet with these columns, such as `{first}` and `{second}`");
        return Err(dataset
            .named
            .error(problem, "keep one or, for a dataset, name one in `dataset.sheet`"));
    }
    let Some((_, header, Sheet { rows, flaws })) = tables.pop() else {
        return Err(first_miss.map_or(dataset.no_cases(), |seen| table::no_header(dataset, *seen)));
    };
    let (start, width) = (header.0, header.1.len());
    // A cell beyond the header is a note in the margin, and no sign of a broken row.
    let fitted = move |(line, cells): NumberedRow| {
        let cells: StringRecord = cells.iter().chain(std::iter::repeat("")).take(width).collect();
        (line > start && !cells.iter().all(table::is_blank)).then_some(Ok((line, cells)))
    };
    table::rows(dataset, header, rows.into_iter().filter_map(fitted), move |line, column| {
        let fix = "correct the cell, or open the file in a spreadsheet program and save it";
        flaws.get(&(line, column)).map_or(Ok(()), |flaw| Err(dataset.error(line, flaw, fix)))
    })
}

/// Opens a workbook, after unpacking it once to nowhere: the sizes that it states may be false.
fn open(dataset: &Dataset) -> io::Result<Workbook> {
    let file = File::open(&dataset.path)?;
    let (mut allowance, mut room) =
        (Allowance::for_file(file.metadata()?.len()), LARGEST_MIB << 20);
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(io::Error::other)?;
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(io::Error::other)?;
        while let bytes @ 1.. = io::copy(&mut part.by_ref().take(1 << 20), &mut io::sink())? {
            allowance.spend(bytes)?;
            take(&mut room, bytes)?;
        }
    }
    calamine::open_workbook(&dataset.path).map_err(io::Error::other::<calamine::XlsxError>)
}

fn take(room: &mut u64, bytes: u64) -> io::Result<()> {
    let too_large = || {
        io::Error::new(io::ErrorKind::FileTooLarge, format!("it unpacks to over {LARGEST_MIB} MiB"))
    };
    *room = room.checked_sub(bytes).ok_or_else(too_large)?;
    Ok(())
}

/// The sheet that the project names, or else all that are visible.
fn sheet_names(dataset: &Dataset, workbook: &Workbook) -> Result<Vec<String>, BadInput> {
    let sheets =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let Some(name) = &dataset.sheet else {
        let visible = sheets.filter(|sheet| sheet.visible == SheetVisible::Visible);
        return Ok(visible.map(|sheet| sheet.name.clone()).collect());
    };
    let names: Vec<&str> = sheets.map(|sheet| sheet.name.as_str()).collect();
    match names.contains(&name.as_str()) {
        true => Ok(vec![name.clone()]),
        false => Err(dataset.named.error(format!("has no sheet `{name}`"), suggest(name, &names))),
    }
}

/// Reads a sheet cell by cell, since one far-off cell would make its whole rectangle huge.
fn read_sheet(workbook: &mut Workbook, name: &str, room: &mut u64) -> io::Result<Sheet> {
    let merged = workbook.merge_cells_by_sheet_name(name).map_err(io::Error::other)?;
    let mut reader = workbook.worksheet_cells_reader(name).map_err(io::Error::other)?;
    let (mut sheet, mut rows) = (Sheet::default(), BTreeMap::<u32, BTreeMap<u32, String>>::new());
    while let Some(cell) = reader.next_cell_with_formula().map_err(io::Error::other)? {
        let (row, column) = cell.pos;
        let flaw = match (&cell.value, &cell.formula) {
            (DataRef::Error(error), _) => {
                Some(format!("a cell of this row holds the error {error}"))
            }
            (DataRef::Empty, Some(_)) => {
                Some("a cell of this row holds a formula that was never calculated".into())
            }
            _ => None,
        };
        let text = flaw.as_ref().map_or_else(|| text_of(cell.value), |_| "#".into());
        sheet.flaws.extend(flaw.map(|flaw| ((u64::from(row) + 1, column as usize), flaw)));
        if !table::is_blank(&text) {
            take(room, text.len() as u64 + 64)?;
            rows.entry(row).or_default().insert(column, text);
        }
    }
    // A cell that is merged downward belongs to each of its rows.
    for calamine::Dimensions { start: (top, column), end: (bottom, _) } in merged {
        let Some(text) = rows.get(&top).and_then(|row| row.get(&column)).cloned() else { continue };
        for (_, row) in rows.range_mut(top..=bottom.max(top)).skip(1) {
            take(room, text.len() as u64 + 64)?;
            row.insert(column, text.clone());
        }
    }
    for (row, cells) in rows {
        let width = cells.last_key_value().map_or(0, |(column, _)| u64::from(*column) + 1);
        take(room, width * 8)?;
        let record: StringRecord = (0..width)
            .map(|column| cells.get(&(column as u32)).map_or("", String::as_str))
            .collect();
        if record.as_slice().len() > LARGEST_ROW_MIB << 20 {
            return Err(io::Error::other(format!(
                "a row is over the limit of {LARGEST_ROW_MIB} MiB"
            )));
        }
        sheet.rows.push((u64::from(row) + 1, record));
    }
    Ok(sheet)
}

fn text_of(value: DataRef) -> String {
    match value {
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text,
        DataRef::SharedString(text) => text.into(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) if number.fract() == 0.0 => number.to_string(),
        // A spreadsheet shows 15 digits, and so hides the rounding error in 0.1 + 0.2.
        DataRef::Float(number) => format!("{number:.14e}").parse().unwrap_or(number).to_string(),
        DataRef::Bool(value) => value.to_string(),
        DataRef::DateTime(moment) => in_iso(moment),
        DataRef::Error(_) | DataRef::Empty => String::new(),
    }
}

fn in_iso(moment: ExcelDateTime) -> String {
    if moment.is_duration() || moment.as_f64() < 1.0 {
        let seconds = (moment.as_f64() * 86_400.0).round() as i64;
        return format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second) {
        (0, 0, 0) => date,
        _ => format!("{date} {hour:02}:{minute:02}:{second:02}"),
    }
}
