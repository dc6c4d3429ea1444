//! Converting a row's fields to a case.

use serde_json::{Map, Value};

use crate::evidence::{Case, is_integer, nearest, normalized, shortened};

pub const KEYS: [&str; 6] = ["id", "input", "expected", "metadata", "group_id", "time_order"];

/// A problem with a row, and its fix.
pub type Flaw = (String, String);

/// Builds a case from a row's fields. Also returns whether the row gave an id.
pub fn from_fields(mut fields: Map<String, Value>) -> Result<(Case, bool), Flaw> {
    refuse_slips(fields.keys().map(String::as_str), |key| fields.contains_key(key))?;
    let mut take = |key: &str| fields.remove(key).filter(|value| !value.is_null());
    if take("initial_state").is_some() {
        let problem = "this version does not support `initial_state`";
        return Err((problem.into(), "move it into `input`".into()));
    }
    let input = take("input").ok_or_else(|| {
        let fix = "add one, or say which key holds it: `dataset: {path: ..., input: KEY}`";
        ("this row has no `input`".into(), fix.into())
    })?;
    let metadata = match take("metadata") {
        None => Map::new(),
        Some(Value::Object(metadata)) => metadata,
        Some(_) => {
            let fix = "write it as an object, or map it: `dataset: {..., metadata: [KEY]}`";
            return Err(("`metadata` is not an object".into(), fix.into()));
        }
    };
    let id = take("id").map(|id| identifier("id", id)).transpose()?;
    let is_named = id.is_some();
    // A stray space would split a group, and make intervals too narrow.
    let group = |id| identifier("group_id", id).map(|id| id.trim().to_owned());
    let mut case = Case {
        id: id.unwrap_or_default(),
        input,
        expected: take("expected"),
        metadata,
        group_id: take("group_id").map(group).transpose()?,
        time_order: take("time_order"),
    };
    if !is_named {
        case.id = case.digest().hex()[..16].into();
    }
    Ok((case, is_named))
}

/// Refuses a key that looks like a typo for one that is absent. Other keys are allowed, but a
/// misspelt `expected` would quietly drop the row from the counts.
pub fn refuse_slips<'a>(
    written: impl Iterator<Item = &'a str>,
    is_present: impl Fn(&str) -> bool,
) -> Result<(), Flaw> {
    for key in written.filter(|key| !KEYS.contains(key)) {
        let absent = KEYS.into_iter().filter(|known| !is_present(known));
        if let Some(meant) = nearest(key, absent) {
            return Err((format!("unknown key `{key}`"), format!("did you mean `{meant}`?")));
        }
    }
    Ok(())
}

/// Reads the value of `key` as an id: a whole number, or text that is not blank.
pub fn identifier(key: &str, value: Value) -> Result<String, Flaw> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Ok(normalized(&text).into()),
        Value::Number(number) if is_integer(&number) => Ok(number.to_string()),
        other => Err((
            format!("`{key}` is {}", shortened(&other.to_string(), 60)),
            "write a whole number or text that is not blank, or remove the row".into(),
        )),
    }
}
