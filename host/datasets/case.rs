//! Converting a row's fields to a case.

use serde_json::{Map, Value};

use crate::evidence::{
    Case, EpisodeSetup, is_integer, list_in, nearest, normalized, parse_json, shortened,
};

pub const KEYS: [&str; 6] = ["id", "input", "expected", "metadata", "group_id", "time_order"];

/// A problem with a row, and its fix.
pub type Flaw = (String, String);

/// The keys that a case has only if the project uses them.
pub const EPISODE_KEYS: [&str; 3] = ["turns", "user", "initial_state"];

/// Builds a case from a row's fields. Also returns whether the row gave an id. `episode_keys` are those
/// of [`EPISODE_KEYS`] that the project uses.
pub fn from_fields(
    mut fields: Map<String, Value>,
    episode_keys: &[&'static str],
) -> Result<(Case, bool), Flaw> {
    refuse_slips(fields.keys().map(String::as_str), episode_keys, |key| fields.contains_key(key))?;
    let mut take = |key: &str| fields.remove(key).filter(|value| !value.is_null());
    let [turns, user, initial_state] =
        EPISODE_KEYS.map(|key| if episode_keys.contains(&key) { take(key) } else { None });
    if take("initial_state").is_some() {
        let problem = "this row has an `initial_state`, and the project has no `environment`";
        return Err((problem.into(), "add one, or move the state into `input`".into()));
    }
    // A table's cell holds an object as text.
    let object_in = |state: &Value| parse_json(state.as_str()?).ok().filter(Value::is_object);
    let episode = EpisodeSetup {
        turns: turns.map(messages_in).transpose()?.unwrap_or_default(),
        initial_state: initial_state.map(|state| object_in(&state).unwrap_or(state)),
        user,
    };
    let input = take("input")
        .or((episode != EpisodeSetup::default()).then_some(Value::Null))
        .ok_or_else(|| {
            let fix = match take("turns") {
                Some(_) => "to send its `turns`, add `conversation: {}` to the project",
                None => "add one, or say which key holds it: `dataset: {path: ..., input: KEY}`",
            };
            let others = String::from_iter(episode_keys.iter().map(|key| format!(" or `{key}`")));
            (format!("this row has no `input`{others}"), fix.into())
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
        episode: (!episode_keys.is_empty()).then(|| episode.into()),
    };
    if !is_named {
        case.id = case.digest().hex()[..16].into();
    }
    Ok((case, is_named))
}

/// Reads `turns`: a list of the user's messages, or one of them alone.
fn messages_in(turns: Value) -> Result<Vec<String>, Flaw> {
    let turns = match turns {
        Value::Array(turns) => turns,
        one => one.as_str().and_then(list_in).unwrap_or(vec![one]),
    };
    let text = |turn: &Value| {
        let text = if turn["role"] == "user" { &turn["content"] } else { turn };
        text.as_str().filter(|text| !text.trim().is_empty()).map(String::from).ok_or_else(|| {
            (
                format!("`turns` holds {}", shortened(&turn.to_string(), 60)),
                "list only the user's messages, each as text that is not blank".into(),
            )
        })
    };
    turns.iter().map(text).collect()
}

/// Refuses a key that looks like a typo for one that is absent. Other keys are allowed, but a
/// misspelt `expected` would quietly drop the row from the counts.
pub fn refuse_slips<'a>(
    written: impl Iterator<Item = &'a str>,
    episode_keys: &[&'static str],
    is_present: impl Fn(&str) -> bool,
) -> Result<(), Flaw> {
    for key in written.filter(|key| !KEYS.contains(key) && !episode_keys.contains(key)) {
        let absent = KEYS.iter().chain(episode_keys).copied().filter(|known| !is_present(known));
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
