//! Expands `systems`, and each `matrix` in it, into single systems.

use serde_yaml::{Mapping, Value};

use crate::evidence::BadInput;
use crate::files::{Document, Key};

/// Each run of a ranking keeps a file open, and usual machines allow a process 1,024.
pub const MOST_SYSTEMS: usize = 256;
const LONGEST_VALUE_IN_A_NAME: usize = 60;

/// Returns a copy of the project's file for each of its `systems`, in which that one is `system`.
pub fn each_system(document: &Document) -> Result<Vec<Document>, BadInput> {
    let (list, system) = (Key::of("systems"), Key::of("system"));
    let entries: Vec<Mapping> = document.read(&list)?;
    document.require(&list, !entries.is_empty(), "at least one system")?;
    let mut all: Vec<(String, Document)> = Vec::new();
    for (index, mut entry) in entries.into_iter().enumerate() {
        let (key, mut single) = (list.item(index), document.clone());
        if !entry.contains_key("name") {
            return Err(document.error(&key, "`name` is missing", "add `name: ...`"));
        }
        let name: String = document.read(&key.child("name"))?;
        let matrix = entry.shift_remove("matrix");
        single.copy(&key, &system);
        single.set(&system, entry.into());
        let mut variants = vec![(name, single)];
        if matrix.is_some() {
            variants = expand(document, &key.child("matrix"), variants)?;
        }
        for (name, mut variant) in variants {
            if all.iter().any(|(earlier, _)| *earlier == name) {
                let problem = format!("an earlier system is also named `{name}`");
                return Err(document.error(
                    &key,
                    problem,
                    "give each its own name, and list each value of a `matrix` once",
                ));
            }
            variant.set(&system.child("name"), name.as_str().into());
            all.push((name, variant));
        }
        require_few(document, &list, all.len())?;
    }
    Ok(all.into_iter().map(|(_, variant)| variant).collect())
}

/// Makes a variant for every combination of the values in the matrix at `matrix`.
fn expand(
    document: &Document,
    matrix: &Key,
    mut variants: Vec<(String, Document)>,
) -> Result<Vec<(String, Document)>, BadInput> {
    let axes: Mapping = document.read(matrix)?;
    let wanted =
        "keys of the system, each with a list of values, such as `{model: [small, large]}`";
    document.require(matrix, !axes.is_empty() && axes.keys().all(Value::is_string), wanted)?;
    for path in axes.keys().filter_map(Value::as_str) {
        let axis = matrix.child(path);
        let values: Vec<Value> = document.read(&axis)?;
        document.require(&axis, !values.is_empty(), "a list of at least one value")?;
        require_few(document, matrix, variants.len() * values.len())?;
        if path == "name" {
            return Err(document.error(
                &axis,
                "each variant is named by its values",
                "remove the key",
            ));
        }
        let target = path.split('.').fold(Key::of("system"), |key, name| key.child(name));
        let mut longer = Vec::new();
        for (name, variant) in variants {
            for (index, value) in values.iter().enumerate() {
                let mut variant = variant.clone();
                variant.copy(&axis.item(index), &target).ok_or_else(|| {
                    document.error(
                        &axis,
                        "this leads into a value that is not a map",
                        "vary the whole value",
                    )
                })?;
                longer.push((format!("{name}/{}", label(path, index, value)), variant));
            }
        }
        variants = longer;
    }
    Ok(variants)
}

/// What a value adds to a variant's name: a word itself, and else its key with its value or number.
fn label(path: &str, index: usize, value: &Value) -> String {
    let key = path.rsplit('.').next().unwrap_or(path);
    match value {
        Value::String(word)
            if (1..=LONGEST_VALUE_IN_A_NAME).contains(&word.len())
                && !word.contains(char::is_whitespace) =>
        {
            word.clone()
        }
        Value::Number(number) => format!("{key}={number}"),
        Value::Bool(switch) => format!("{key}={switch}"),
        _ => format!("{key}-{}", index + 1),
    }
}

fn require_few(document: &Document, key: &Key, count: usize) -> Result<(), BadInput> {
    match count {
        0..=MOST_SYSTEMS => Ok(()),
        _ => Err(document.error(
            key,
            format!("this makes more than {MOST_SYSTEMS} systems"),
            "list fewer",
        )),
    }
}
