//! Reading Parquet. Values keep their types, as in JSONL, and a row's number stands for its line.

use std::fs::File;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use parquet::basic::LogicalType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;
use parquet::schema::types::{Type, TypePtr};
use serde_json::{Map, Value};

use super::unpacking::Allowance;
use super::{Dataset, LARGEST_ROW_MIB, Row, Rows};
use crate::evidence::BadInput;

const MAP_OTHERS: &str = "say which columns make up a case, and leave that one out";

pub fn rows(dataset: &Dataset) -> Result<Rows<'_>, BadInput> {
    let (mut records, mut allowance, in_nanoseconds) =
        guarded(|| open(dataset)).map_err(|error| dataset.unreadable(&error))?;
    let rows = (1..).map_while(move |line| {
        let record =
            guarded(|| records.next().transpose().map_err(io::Error::other)).transpose()?;
        Some(record.map_err(|error| dataset.unreadable(&error)).and_then(|record| {
            let (mut fields, mut bytes) = (Map::new(), 0);
            for (name, field) in record.get_column_iter() {
                let moment = match field {
                    Field::Long(nanos) if in_nanoseconds.contains(name) => {
                        Some(Field::TimestampMicros(nanos / 1000))
                    }
                    _ => None,
                };
                let mut value =
                    to_json(moment.as_ref().unwrap_or(field), &mut bytes).map_err(|problem| {
                        dataset.error(line, format!("the column `{name}` {problem}"), MAP_OTHERS)
                    })?;
                // A column has the keys of all its rows, and one that this reference lacks is null.
                if let Value::Object(members) = &mut value
                    && dataset
                        .mapping
                        .as_ref()
                        .map_or(name == "expected", |it| it.is_only_reference(name))
                {
                    members.retain(|_, member| !member.is_null());
                }
                fields.insert(name.clone(), value);
            }
            allowance.spend(bytes as u64).map_err(|error| dataset.unreadable(&error))?;
            Ok(Row { line, fields })
        }))
    });
    Ok(Box::new(rows))
}

/// Turns a panic into an error. The library panics on some damaged files, and on rare types.
fn guarded<T>(read: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(io::Error::other("it is damaged, or has a column of a rare type")))
}

/// Opens the columns that are needed. Also returns what their values may add up to, and the names of
/// those with times in nanoseconds, which the library reads as plain numbers.
fn open(dataset: &Dataset) -> io::Result<(RowIter<'static>, Allowance, Vec<String>)> {
    let file = File::open(&dataset.path)?;
    let size = file.metadata()?.len();
    let reader = SerializedFileReader::new(file)?;
    let schema = reader.metadata().file_metadata().schema();
    // A mapped name may be a path into a column.
    let is_in = |name: &str, column: &str| {
        name.strip_prefix(column).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let has = |name: &&str| schema.get_fields().iter().any(|column| is_in(name, column.name()));
    // If a mapped column is absent, all are read, so that the error can suggest one.
    let mapping =
        dataset.mapping.as_ref().filter(|mapping| mapping.needed_columns().iter().all(has));
    let is_read = |column: &str| {
        mapping.is_none_or(|mapping| mapping.columns().iter().any(|name| is_in(name, column)))
    };

    let mut stated = Allowance::for_file(size);
    for chunk in reader.metadata().row_groups().iter().flat_map(|group| group.columns()) {
        if is_read(&chunk.column_path().parts()[0]) {
            let values = chunk.num_values().unsigned_abs().saturating_mul(8);
            stated.spend(chunk.uncompressed_size().unsigned_abs().max(values))?;
        }
    }
    let columns = schema.get_fields().iter().filter(|column| is_read(column.name())).cloned();
    let projection =
        Type::group_type_builder(schema.name()).with_fields(columns.collect()).build()?;
    let is_time = |column: &&TypePtr| {
        matches!(column.get_basic_info().logical_type_ref(), Some(LogicalType::Timestamp(_)))
    };
    let in_nanoseconds =
        schema.get_fields().iter().filter(is_time).map(|it| it.name().into()).collect();
    let records = RowIter::from_file_into(Box::new(reader)).project(Some(projection))?;
    Ok((records, Allowance::for_file(size), in_nanoseconds))
}

/// Converts a value, and adds its size to the `bytes` of its row.
fn to_json(field: &Field, bytes: &mut usize) -> Result<Value, String> {
    *bytes += match field {
        Field::Str(text) => text.len(),
        Field::Bytes(raw) => raw.len(),
        _ => 1,
    };
    if *bytes > LARGEST_ROW_MIB << 20 {
        return Err(format!("takes this row over the limit of {LARGEST_ROW_MIB} MiB"));
    }
    let mut inner = |field| to_json(field, bytes);
    let number = |text: String| match text.as_str() {
        // This is how pandas marks a missing value.
        "NaN" => Ok(Value::Null),
        _ => {
            text.parse().map(Value::Number).map_err(|_| format!("holds {text}, which JSON cannot"))
        }
    };
    match field {
        Field::Null => Ok(Value::Null),
        Field::Bool(value) => Ok((*value).into()),
        Field::Str(text) => Ok(text.as_str().into()),
        Field::Bytes(raw) => raw.as_utf8().map(Value::from).map_err(|_| "holds binary data".into()),
        Field::Float(value) => number(format!("{value:?}")),
        Field::Double(value) => number(format!("{value:?}")),
        Field::Date(_)
        | Field::TimeMillis(_)
        | Field::TimeMicros(_)
        | Field::TimestampMillis(_)
        | Field::TimestampMicros(_) => Ok(field.to_string().into()),
        Field::Group(row) => {
            row.get_column_iter().map(|(name, member)| Ok((name.clone(), inner(member)?))).collect()
        }
        Field::ListInternal(list) => list.elements().iter().map(inner).collect(),
        Field::MapInternal(map) => (map.entries().iter())
            .map(|(key, member)| {
                Ok((crate::evidence::as_text(&inner(key)?).into_owned(), inner(member)?))
            })
            .collect(),
        _ => number(field.to_string().trim_end_matches('.').into()),
    }
}
