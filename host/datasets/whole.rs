//! Reading JSON arrays and YAML lists of rows, which must be loaded whole.

use std::io::Read;

use serde_json::Value;
use serde_json::value::RawValue;

use super::{Dataset, LARGEST_ROW_MIB, Row, Rows, repeated_keys};
use crate::evidence::{BadInput, parse_json};
use crate::files::{utf8_text, yaml};

const LARGEST_ARRAY_MIB: u64 = 256;
const LARGEST_YAML_MIB: u64 = 8;
const FOR_LARGE_FILES: &str = "save it as JSONL, which may be of any size";

pub fn json_rows(dataset: &Dataset) -> Result<Rows<'_>, BadInput> {
    let text = whole_text(dataset, LARGEST_ARRAY_MIB)?;
    let items: Vec<&RawValue> = serde_json::from_str(&text).map_err(|error| {
        dataset.error(
            error.line() as u64,
            format!("this is not a JSON array: {error}"),
            "write one array of objects, or one object on each line",
        )
    })?;
    let (mut line, mut counted, mut places) = (1, 0, Vec::new());
    for item in items {
        let start = item.get().as_ptr().addr() - text.as_ptr().addr();
        line += text[counted..start].matches('\n').count() as u64;
        counted = start;
        places.push((line, start..start + item.get().len()));
    }
    Ok(Box::new(places.into_iter().map(move |(line, bytes)| row(dataset, line, &text[bytes]))))
}

pub fn yaml_rows(dataset: &Dataset) -> Result<Rows<'_>, BadInput> {
    let name = &dataset.named.written;
    let text = whole_text(dataset, LARGEST_YAML_MIB)?;
    let (root, lines) = yaml::parse_file(name, &text)?;
    let items = match root {
        serde_yaml::Value::Sequence(items) => items,
        serde_yaml::Value::Null => Vec::new(),
        _ => {
            return Err(dataset.error(
                1,
                "this is not a list of rows",
                "start each row with `- `, with no key above them",
            ));
        }
    };
    Ok(Box::new(items.into_iter().zip(lines).map(move |(item, line)| {
        let json = serde_json::to_string(&item)
            .map_err(|error| dataset.error(line, error, "write keys as text"))?;
        row(dataset, line, &json)
    })))
}

fn whole_text(dataset: &Dataset, most_mib: u64) -> Result<String, BadInput> {
    let (mut bytes, name) = (Vec::new(), &dataset.named.written);
    (dataset.open()?.take((most_mib << 20) + 1).read_to_end(&mut bytes))
        .map_err(|error| dataset.unreadable(&error))?;
    if bytes.len() as u64 > most_mib << 20 {
        let problem = format!("cannot read the file: it is over the limit of {most_mib} MiB");
        return Err(BadInput::new(name, problem, FOR_LARGE_FILES));
    }
    utf8_text(bytes, name)
}

fn row(dataset: &Dataset, line: u64, json: &str) -> Result<Row, BadInput> {
    if json.len() > LARGEST_ROW_MIB << 20 {
        return Err(dataset.error(
            line,
            format!("this row is over the limit of {LARGEST_ROW_MIB} MiB"),
            "shorten it",
        ));
    }
    match parse_json(json) {
        Ok(Value::Object(fields)) => {
            repeated_keys::refuse(dataset, line, json).map(|()| Row { line, fields })
        }
        Ok(_) => Err(dataset.error(
            line,
            "this row has no keys",
            "write an object, such as {\"input\": ...}",
        )),
        Err(error) => {
            Err(dataset.error(line, format!("this row cannot be read: {error}"), "correct it"))
        }
    }
}
