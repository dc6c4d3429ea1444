//! Tests of the statistics, against values computed elsewhere and against their own guarantees.

mod judges;
mod promises;
mod rates;
mod references;

use serde_json::Value;

/// The rows of a file in `tests/vectors`.
pub fn vectors(name: &str) -> Vec<Value> {
    let path = format!("{}/tests/vectors/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let file: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    file["rows"].as_array().filter(|rows| !rows.is_empty()).unwrap().clone()
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}
