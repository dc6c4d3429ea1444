//! The `evaluators` list of `oloproof.yaml`.

mod written;

use std::num::NonZeroU32;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::checks::{
    AgentCheck, Canary, CitationValidity, Comparer, Equality, Fields, RankMetric, Ranking,
    Tolerance,
};
use super::guest::{GuestConfig, Role};
use super::model::{self, ModelConfig, Models};
use super::text::TextSource;
use crate::evidence::{BadInput, Criterion, Digest, FieldPath, OnError, suggest};
use crate::files::{Document, Key};
use written::{RUBRIC_KEYS, TYPES, ValueType};

pub use written::schema;

/// Beyond this, a float no longer holds every whole number.
const LARGEST_SCORE: f64 = 1e15;

pub struct EvaluatorDefinition {
    pub criterion: Criterion,
    pub check: Check,
    /// Where it is written, for errors.
    pub place: String,
}

/// What serialises goes into the criterion's digest. Files and code join it once they are read.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Value(Box<(Fields, Comparer)>),
    Canary(Canary),
    Ranking(Ranking),
    Citations(CitationValidity),
    Agent(AgentCheck),
    RubricJudge(#[serde(skip)] Box<Rubric>),
    Custom(Box<Custom>),
}

impl Check {
    /// The name of its criterion, if none is written.
    fn usual_name(&self, kind: &str) -> Option<String> {
        Some(match self {
            Self::Ranking(Ranking { k, .. }) => format!("{kind}_at_{k}"),
            Self::Citations(_) => "citations_valid".into(),
            Self::Agent(AgentCheck::MaxSteps { max_steps }) => {
                format!("agent_steps_le_{max_steps}")
            }
            Self::Agent(AgentCheck::ToolCalled { tool_name, .. }) => {
                format!("agent_tool_{tool_name}_called")
            }
            Self::Agent(_) | Self::Canary(_) => kind.into(),
            Self::RubricJudge(judge) if judge.rubric.is_none() => kind.into(),
            _ => return None,
        })
    }
}

pub struct Rubric {
    pub model: ModelConfig,
    /// Absent for `groundedness`.
    pub rubric: Option<TextSource>,
}

#[derive(Serialize)]
pub struct Custom {
    #[serde(skip)]
    pub guest: GuestConfig,
    /// Whether a crash of the judge fails the case, for a judge that runs the answer as code.
    pub crash_fails: bool,
}

pub(super) fn read_all(
    document: &Document,
    count: usize,
    models: &Models,
) -> Result<Vec<EvaluatorDefinition>, BadInput> {
    let list = Key::of("evaluators");
    document.require(&list, count > 0, "at least one evaluator")?;
    let mut evaluators: Vec<EvaluatorDefinition> = Vec::new();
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
    fn evaluator(&self) -> Result<EvaluatorDefinition, BadInput> {
        let Self { document, key, .. } = *self;
        let written::Common { kind, criterion, on_execution_error } = document.read(key, &[])?;
        let keys = written::keys(&kind).ok_or_else(|| {
            let problem = format!("this version does not support the evaluator `{kind}`");
            document.error(&key.child("type"), problem, suggest(&kind, TYPES))
        })?;
        document.refuse_unknown(key, &keys.names(), &[])?;
        let check = self.check(&kind)?;
        let unnamed = || document.error(key, "`criterion` is missing", "add `criterion: ...`");
        let criterion = criterion.or(check.usual_name(&kind)).ok_or_else(unnamed)?;
        let (fields, comparer) =
            if let Check::Value(both) = &check { Some((&both.0, &both.1)) } else { None }.unzip();
        let (score_range, needs_validation) = match (&check, comparer) {
            (Check::Custom(custom), _) => (self.score_range()?, !custom.guest.targets().is_empty()),
            (_, Some(Comparer::AbsoluteError(largest))) => (Some([0.0, *largest]), false),
            (_, Some(Comparer::TokenF1)) => (Some([0.0, 1.0]), false),
            (Check::Ranking(ranking), _) if ranking.metric != RankMetric::HitRate => {
                (Some([0.0, 1.0]), false)
            }
            (other, _) => (None, matches!(other, Check::RubricJudge(_))),
        };
        let label = if let Some(Comparer::ExactMatch(equality)) = comparer {
            Some(json!([fields, equality]))
        } else {
            None
        };
        for switch in ["on_execution_error", "on_crash"].map(|name| key.child(name)) {
            if score_range.is_some() && document.get(&switch).is_some_and(|value| value == "fail") {
                let problem = "a score does not pass or fail, so `fail` has no meaning here";
                return Err(document.error(&switch, problem, "remove the key"));
            }
        }
        let digest = Digest::of_json("evaluator/v1", &json!(check));
        Ok(EvaluatorDefinition {
            criterion: Criterion {
                name: criterion,
                digest,
                on_execution_error,
                score_range,
                needs_validation,
                label,
            },
            check,
            place: document.place(key),
        })
    }

    fn read<T: DeserializeOwned>(&self) -> Result<T, BadInput> {
        self.document.read(self.key, &[])
    }

    fn optional<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, BadInput> {
        self.document.read(&self.key.child(name), &[])
    }

    fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T, BadInput> {
        let missing = || {
            self.document.error(
                self.key,
                format!("`{name}` is missing"),
                format!("add `{name}: ...`"),
            )
        };
        self.optional(name)?.ok_or_else(missing)
    }

    /// Absent for a type of another family.
    fn value_check(&self, kind: &str) -> Result<Option<Check>, BadInput> {
        let Self { document, key, .. } = *self;
        let comparer = match kind {
            "exact_match" => Comparer::ExactMatch(self.read()?),
            "one_of" => Comparer::OneOf(self.read()?),
            "contains" => Comparer::Contains { casefold: self.read::<Equality>()?.casefold },
            "token_f1" => Comparer::TokenF1,
            "numeric_match" => {
                let allowed: Tolerance = self.read()?;
                document.require(
                    &key.child("tolerance"),
                    allowed.tolerance >= 0.0,
                    "a number from 0",
                )?;
                let is_share = (0.0..1.0).contains(&allowed.relative_tolerance);
                document.require(
                    &key.child("relative_tolerance"),
                    is_share,
                    "a share below 1, such as 0.01 for 1%",
                )?;
                Comparer::NumericMatch(allowed)
            }
            "regex" => Comparer::Regex(self.read()?),
            "json_schema" => Comparer::JsonSchema(match self.required("schema")? {
                Value::String(path) => TextSource::file(document, &key.child("schema"), path)?,
                inline => TextSource::Inline {
                    text: inline.to_string(),
                    place: document.place(&key.child("schema")),
                },
            }),
            "predictive_absolute_error" => {
                let [lowest, highest] = self.range("target_range")?;
                Comparer::AbsoluteError(highest - lowest)
            }
            _ => return Ok(None),
        };
        let mut fields: Fields = document.read(key, &[])?;
        if let Comparer::AbsoluteError(_) = comparer {
            fields.field = fields.field.or(FieldPath::try_from("label".to_owned()).ok());
        }
        if fields.value.is_some()
            && (fields.expected_field.is_some() || fields.expected_extract.is_some())
        {
            return Err(document.error(
                &key.child("value"),
                "the reference is also taken from the case",
                "keep one of the two",
            ));
        }
        let is_absent = document.get(&key.child("value")).is_none();
        document.require(
            &key.child("value"),
            is_absent || fields.value.is_some(),
            "the reference",
        )?;
        Ok(Some(Check::Value((fields, comparer).into())))
    }

    /// Absent for a type of another family.
    fn agent_check(&self, kind: &str) -> Result<Option<AgentCheck>, BadInput> {
        let count = |name, default| self.optional(name).map(|count| count.unwrap_or(default));
        Ok(Some(match kind {
            "agent_max_steps" => AgentCheck::MaxSteps { max_steps: self.required("max_steps")? },
            "agent_tool_called" => AgentCheck::ToolCalled {
                tool_name: self.required("tool_name")?,
                min_calls: count("min_calls", NonZeroU32::MIN)?,
            },
            "agent_no_tool_loop" => AgentCheck::NoToolLoop {
                max_repeats: count("max_repeats", NonZeroU32::MIN.saturating_add(1))?,
            },
            "agent_tool_sequence" => {
                AgentCheck::ToolSequence { ordered: self.optional("ordered")?.unwrap_or(true) }
            }
            "agent_no_undeclared_tool" => AgentCheck::NoUndeclaredTool,
            "agent_constraints_satisfied" => AgentCheck::ConstraintsSatisfied {
                constraints: self.optional("constraints")?.unwrap_or_default(),
            },
            _ => return Ok(None),
        }))
    }

    fn check(&self, name: &str) -> Result<Check, BadInput> {
        let Self { document, key, models } = *self;
        if let Some(check) = self.value_check(name)?.or(self.agent_check(name)?.map(Check::Agent)) {
            return Ok(check);
        }
        Ok(match name {
            "canary_absent" => Check::Canary(self.read()?),
            "citation_validity" => Check::Citations(self.read()?),
            "hit_rate" | "recall" | "mrr" | "ndcg" => {
                let metric = self.required("type")?;
                let usual =
                    if let RankMetric::HitRate | RankMetric::Recall = metric { 5 } else { 10 };
                let written::Ranking { k, relevance_unit } = self.read()?;
                let k = k.map_or(usual, |k| k.get() as usize);
                Check::Ranking(Ranking { metric, k, relevance_unit })
            }
            "rubric_judge" | "groundedness" => {
                let model = self.model()?;
                let rubric = (name == "rubric_judge")
                    .then(|| TextSource::require(document, key, RUBRIC_KEYS));
                Check::RubricJudge(Rubric { model, rubric: rubric.transpose()? }.into())
            }
            "custom" => {
                let written: written::Custom = self.read()?;
                Check::Custom(Box::new(Custom {
                    guest: GuestConfig::read(document, key, Role::Judge, models)?,
                    crash_fails: written.on_crash == OnError::Fail,
                }))
            }
            _ => unreachable!("only these types have keys"),
        })
    }

    /// With `provider` it describes its own model. Without, `model` is a name in `models`.
    fn model(&self) -> Result<ModelConfig, BadInput> {
        let Self { document, key, models } = *self;
        let name: String = self.required("model")?;
        let describes_model = model::keys()
            .names()
            .iter()
            .any(|name| *name != "model" && document.get(&key.child(name)).is_some());
        match describes_model {
            true => ModelConfig::read(document, key),
            false => models.find(document, &key.child("model"), &name),
        }
    }

    fn score_range(&self) -> Result<Option<[f64; 2]>, BadInput> {
        let Self { document, key, .. } = *self;
        let written: written::Custom = document.read(key, &[])?;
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
