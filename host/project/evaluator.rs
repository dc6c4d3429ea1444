//! The `evaluators` list of `oloproof.yaml`.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::guest::{self, GuestConfig, Role};
use super::yaml::{Document, Key};
use crate::error::{BadInput, suggest};
use crate::evidence::{Criterion, Digest, FieldPath, OnError};

const TYPES: &[&str] = &["exact_match", "custom"];
/// Beyond this, a float no longer holds every whole number.
const LARGEST_SCORE: f64 = 1e15;

pub struct Evaluator {
    pub criterion: Criterion,
    pub check: Check,
    /// Where it is written, for errors.
    pub place: String,
}

pub enum Check {
    ExactMatch(ExactMatch),
    Custom(Box<Custom>),
}

pub struct Custom {
    pub guest: GuestConfig,
    /// Whether a crash of the judge fails the case, for a judge that runs the answer as code.
    pub crash_fails: bool,
}

#[derive(Clone, Serialize)]
pub struct ExactMatch {
    pub field: Option<FieldPath>,
    pub expected_field: Option<FieldPath>,
    pub strip: bool,
    pub casefold: bool,
}

#[derive(Deserialize)]
#[serde(expecting = "a map such as `{type: exact_match, criterion: correct}`")]
struct WrittenType {
    #[serde(rename = "type")]
    name: String,
}

#[derive(Deserialize)]
struct WrittenCriterion {
    criterion: String,
    #[serde(default)]
    on_execution_error: OnError,
}

#[derive(Deserialize)]
struct WrittenExactMatch {
    field: Option<FieldPath>,
    expected_field: Option<FieldPath>,
    strip: Option<bool>,
    #[serde(default)]
    casefold: bool,
}

#[derive(Deserialize)]
struct WrittenCustom {
    #[serde(default)]
    value_type: ValueType,
    score_range: Option<Vec<f64>>,
    #[serde(default)]
    on_crash: OnError,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ValueType {
    #[default]
    Binary,
    Score,
}

pub fn read_all(document: &Document, count: usize) -> Result<Vec<Evaluator>, BadInput> {
    let list = Key::of("evaluators");
    document.require(&list, count > 0, "at least one evaluator")?;
    let mut evaluators: Vec<Evaluator> = Vec::new();
    for index in 0..count {
        let evaluator = read(document, &list.item(index))?;
        let (key, name) = (list.item(index).child("criterion"), &evaluator.criterion.name);
        document.require(&key, !name.trim().is_empty(), "a name")?;
        if evaluators.iter().any(|earlier| earlier.criterion.name == *name) {
            let problem = format!("an earlier evaluator is also named `{name}`");
            return Err(document.error(&key, problem, "give each its own `criterion`"));
        }
        evaluators.push(evaluator);
    }
    Ok(evaluators)
}

fn read(document: &Document, key: &Key) -> Result<Evaluator, BadInput> {
    let WrittenType { name } = document.read(key, &[])?;
    let refuse_unknown = |own: &[&str], unsupported| {
        let known = [&["type", "criterion", "on_execution_error"], own].concat();
        document.refuse_unknown(key, &known, unsupported)
    };
    let (check, settings, score_range) = match name.as_str() {
        "exact_match" => {
            refuse_unknown(&["field", "expected_field", "strip", "casefold"], &[])?;
            let WrittenExactMatch { field, expected_field, strip, casefold } =
                document.read(key, &[])?;
            let check =
                ExactMatch { field, expected_field, strip: strip.unwrap_or(true), casefold };
            let settings = json!(check);
            (Check::ExactMatch(check), settings, None)
        }
        "custom" => {
            let own = [&["value_type", "score_range", "on_crash"], guest::KEYS].concat();
            refuse_unknown(&own, guest::UNSUPPORTED)?;
            let written: WrittenCustom = document.read(key, &[])?;
            let custom = Custom {
                guest: GuestConfig::read(document, key, Role::Judge)?,
                crash_fails: written.on_crash == OnError::Fail,
            };
            let settings = json!({"on_crash": written.on_crash});
            (Check::Custom(custom.into()), settings, written.score_range(document, key)?)
        }
        _ => {
            let problem = format!("this version does not support the evaluator `{name}`");
            return Err(document.error(&key.child("type"), problem, suggest(&name, TYPES)));
        }
    };
    let WrittenCriterion { criterion, on_execution_error } = document.read(key, &[])?;
    for switch in ["on_execution_error", "on_crash"].map(|name| key.child(name)) {
        if score_range.is_some() && document.get(&switch).is_some_and(|value| value == "fail") {
            let problem = "a score does not pass or fail, so `fail` has no meaning here";
            return Err(document.error(&switch, problem, "remove the key"));
        }
    }
    Ok(Evaluator {
        criterion: Criterion {
            name: criterion,
            digest: Digest::of_json("evaluator/v1", &json!({name: settings})),
            on_execution_error,
            score_range,
        },
        check,
        place: document.place(key),
    })
}

impl WrittenCustom {
    fn score_range(&self, document: &Document, key: &Key) -> Result<Option<[f64; 2]>, BadInput> {
        let range = key.child("score_range");
        match (&self.value_type, self.score_range.as_deref()) {
            (ValueType::Binary, None) => Ok(None),
            (ValueType::Binary, Some(_)) => {
                Err(document.error(&range, "only a score has a range", "add `value_type: score`"))
            }
            (ValueType::Score, None) => {
                Err(document.error(key, "`score_range` is missing", "add `score_range: [0, 1]`"))
            }
            (ValueType::Score, Some(ends)) => {
                let ends = <[f64; 2]>::try_from(ends).ok().filter(|&[lowest, highest]| {
                    -LARGEST_SCORE <= lowest && lowest < highest && highest <= LARGEST_SCORE
                });
                let wanted = "the lowest score and then the highest, such as `[0, 1]`";
                document.require(&range, ends.is_some(), wanted).map(|()| ends)
            }
        }
    }
}
