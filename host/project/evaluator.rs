//! The `evaluators` list of `oloproof.yaml`.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::guest::{self, GuestConfig, Role};
use super::model::{self, ModelConfig, Models};
use super::text::TextSource;
use super::yaml::{Document, Key};
use crate::error::{BadInput, suggest};
use crate::evidence::{Criterion, Digest, FieldPath, OnError};

const TYPES: &[&str] = &[
    "exact_match",
    "contains",
    "regex",
    "json_schema",
    "predictive_absolute_error",
    "rubric_judge",
    "custom",
];
/// Beyond this, a float no longer holds every whole number.
const LARGEST_SCORE: f64 = 1e15;

pub struct Evaluator {
    pub criterion: Criterion,
    pub check: Check,
    /// Where it is written, for errors.
    pub place: String,
}

/// What serialises goes into the criterion's digest. Files and code join it once they are read.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    ExactMatch(ExactMatch),
    Contains(Fields),
    Regex(Pattern),
    JsonSchema(Schema),
    AbsoluteError(AbsoluteError),
    RubricJudge(#[serde(skip)] Box<Rubric>),
    Custom(Box<Custom>),
}

/// Where the answer is in the output, and where its reference is in `expected`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fields {
    pub field: Option<FieldPath>,
    pub expected_field: Option<FieldPath>,
}

#[derive(Clone, Serialize)]
pub struct ExactMatch {
    pub fields: Fields,
    pub strip: bool,
    pub casefold: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Pattern {
    pub pattern: String,
    pub field: Option<FieldPath>,
    #[serde(default)]
    pub pass_if: PassIf,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PassIf {
    #[default]
    Match,
    NoMatch,
}

#[derive(Serialize)]
pub struct Schema {
    #[serde(skip)]
    pub schema: TextSource,
    pub field: Option<FieldPath>,
}

#[derive(Clone, Serialize)]
pub struct AbsoluteError {
    pub fields: Fields,
    /// The width of `target_range`.
    pub largest: f64,
}

pub struct Rubric {
    pub model: ModelConfig,
    pub rubric: TextSource,
}

#[derive(Serialize)]
pub struct Custom {
    #[serde(skip)]
    pub guest: GuestConfig,
    /// Whether a crash of the judge fails the case, for a judge that runs the answer as code.
    pub crash_fails: bool,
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
    strip: Option<bool>,
    #[serde(default)]
    casefold: bool,
}

#[derive(Deserialize)]
struct WrittenSchema {
    schema: Value,
    field: Option<FieldPath>,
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

pub(super) fn read_all(
    document: &Document,
    count: usize,
    models: &Models,
) -> Result<Vec<Evaluator>, BadInput> {
    let list = Key::of("evaluators");
    document.require(&list, count > 0, "at least one evaluator")?;
    let mut evaluators: Vec<Evaluator> = Vec::new();
    for index in 0..count {
        let evaluator = Reader { document, key: &list.item(index), models }.evaluator()?;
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

struct Reader<'a> {
    document: &'a Document,
    key: &'a Key,
    models: &'a Models,
}

impl Reader<'_> {
    fn evaluator(&self) -> Result<Evaluator, BadInput> {
        let Self { document, key, .. } = *self;
        let check = self.check()?;
        let WrittenCriterion { criterion, on_execution_error } = document.read(key, &[])?;
        let (score_range, needs_validation) = match &check {
            Check::Custom(custom) => (self.score_range()?, !custom.guest.targets().is_empty()),
            Check::AbsoluteError(check) => (Some([0.0, check.largest]), false),
            other => (None, matches!(other, Check::RubricJudge(_))),
        };
        for switch in ["on_execution_error", "on_crash"].map(|name| key.child(name)) {
            if score_range.is_some() && document.get(&switch).is_some_and(|value| value == "fail") {
                let problem = "a score does not pass or fail, so `fail` has no meaning here";
                return Err(document.error(&switch, problem, "remove the key"));
            }
        }
        let digest = Digest::of_json("evaluator/v1", &json!(check));
        Ok(Evaluator {
            criterion: Criterion {
                name: criterion,
                digest,
                on_execution_error,
                score_range,
                needs_validation,
            },
            check,
            place: document.place(key),
        })
    }

    /// Once every key is known to be among `own`, or common to all evaluators.
    fn read<T: serde::de::DeserializeOwned>(&self, own: &[&str]) -> Result<T, BadInput> {
        let known = [&["type", "criterion", "on_execution_error"], own].concat();
        self.document.refuse_unknown(self.key, &known, &[])?;
        self.document.read(self.key, &[])
    }

    fn check(&self) -> Result<Check, BadInput> {
        let Self { document, key, models } = *self;
        let WrittenType { name } = document.read(key, &[])?;
        Ok(match name.as_str() {
            "exact_match" => {
                let WrittenExactMatch { strip, casefold } =
                    self.read(&["field", "expected_field", "strip", "casefold"])?;
                Check::ExactMatch(ExactMatch {
                    fields: document.read(key, &[])?,
                    strip: strip.unwrap_or(true),
                    casefold,
                })
            }
            "contains" => Check::Contains(self.read(&["field", "expected_field"])?),
            "regex" => Check::Regex(self.read(&["pattern", "field", "pass_if"])?),
            "json_schema" => {
                let WrittenSchema { schema, field } = self.read(&["schema", "field"])?;
                let schema = match schema {
                    Value::String(path) => TextSource::file(document, &key.child("schema"), path)?,
                    inline => TextSource::Inline {
                        text: inline.to_string(),
                        place: document.place(&key.child("schema")),
                    },
                };
                Check::JsonSchema(Schema { schema, field })
            }
            "predictive_absolute_error" => {
                let mut fields: Fields = self.read(&["field", "expected_field", "target_range"])?;
                fields.field = fields.field.or(FieldPath::try_from("label".to_owned()).ok());
                let [lowest, highest] = self.range("target_range")?;
                Check::AbsoluteError(AbsoluteError { fields, largest: highest - lowest })
            }
            "rubric_judge" => Check::RubricJudge(self.rubric()?.into()),
            "custom" => {
                let written: WrittenCustom =
                    self.read(&[&["value_type", "score_range", "on_crash"], guest::KEYS].concat())?;
                Check::Custom(Box::new(Custom {
                    guest: GuestConfig::read(document, key, Role::Judge, models)?,
                    crash_fails: written.on_crash == OnError::Fail,
                }))
            }
            _ => {
                let problem = format!("this version does not support the evaluator `{name}`");
                return Err(document.error(&key.child("type"), problem, suggest(&name, TYPES)));
            }
        })
    }

    /// With `provider` it describes its own model. Without, `model` is a name in `models`.
    fn rubric(&self) -> Result<Rubric, BadInput> {
        #[derive(Deserialize)]
        struct Written {
            model: String,
        }
        const TEXT: [&str; 2] = ["rubric_text", "rubric_file"];
        let Self { document, key, models } = *self;
        let Written { model: name } = self.read(&[&TEXT[..], &model::keys()].concat())?;
        let describes_model = model::keys()
            .iter()
            .any(|name| *name != "model" && document.get(&key.child(name)).is_some());
        let model = match describes_model {
            true => ModelConfig::read(document, key)?,
            false => models.find(document, &key.child("model"), &name)?,
        };
        Ok(Rubric { model, rubric: TextSource::require(document, key, TEXT)? })
    }

    fn score_range(&self) -> Result<Option<[f64; 2]>, BadInput> {
        let Self { document, key, .. } = *self;
        let written: WrittenCustom = document.read(key, &[])?;
        let range = key.child("score_range");
        match (written.value_type, written.score_range) {
            (ValueType::Binary, None) => Ok(None),
            (ValueType::Binary, Some(_)) => {
                Err(document.error(&range, "only a score has a range", "add `value_type: score`"))
            }
            (ValueType::Score, _) => self.range("score_range").map(Some),
        }
    }

    fn range(&self, name: &str) -> Result<[f64; 2], BadInput> {
        let Self { document, key, .. } = *self;
        let ends: Option<Vec<f64>> = document.read(&key.child(name), &[])?;
        let ends = ends.ok_or_else(|| {
            document.error(key, format!("`{name}` is missing"), format!("add `{name}: [0, 1]`"))
        })?;
        let ends = <[f64; 2]>::try_from(ends).ok().filter(|&[lowest, highest]| {
            -LARGEST_SCORE <= lowest && lowest < highest && highest <= LARGEST_SCORE
        });
        let wanted = "the lowest value and then the highest, such as `[0, 1]`";
        document
            .require(&key.child(name), ends.is_some(), wanted)
            .map(|()| ends.unwrap_or_default())
    }
}
