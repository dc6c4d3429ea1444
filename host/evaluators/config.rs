//! Reads the `evaluators` list of `oloproof.yaml`, and loads each entry.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{BuiltInCheck, Evaluator, Judge, KINDS};
use crate::evidence::{BadInput, Criterion, Digest, OnError, suggest};
use crate::files::{Key, Keys, any_of};
use crate::project::{ConfigFile, Models, Needs, Section};
use crate::toolchain::Loader;

/// The largest magnitude of a score. Much beyond it, a float cannot hold every whole number.
const LARGEST_SCORE: f64 = 1e15;

/// A type of evaluator: one row of [`KINDS`].
pub struct Kind {
    /// The value of `type` that selects it.
    pub name: &'static str,
    /// Returns the keys that this type takes besides the common ones. They also make its schema.
    pub keys: fn() -> Keys,
    pub read: fn(Section) -> Result<Definition, BadInput>,
}

/// An evaluator's parsed settings. The files that they name have not been read yet.
pub struct Definition {
    /// Every setting that can change a verdict. Validations and comparisons rest on its digest, so
    /// the identity of a released evaluator must not change.
    pub identity: Value,
    /// The criterion's name if the entry has no `criterion` key.
    pub default_criterion: Option<String>,
    /// The lowest and highest score, or `None` if the evaluator passes or fails.
    pub score_range: Option<[f64; 2]>,
    /// Whether its score is an error, so that a ranking puts the lowest first.
    pub lower_is_better: bool,
    /// Whether it is about what an agent did.
    pub checks_steps: bool,
    /// Whether its verdicts may come from a model.
    pub needs_validation: bool,
    /// The settings that extract a label from an answer. See [`Criterion::label`].
    pub label: Option<Value>,
    pub needs: Needs,
    pub source: Box<dyn Load>,
}

/// Loads an evaluator, once the user has consented to its files being read.
#[async_trait]
pub trait Load: Send + Sync {
    async fn load(&self, loader: &mut Loader<'_>) -> Result<Loaded>;
}

/// A loaded evaluator, and a digest of any files and code that its settings refer to.
pub type Loaded = (Evaluator, Option<Digest>);

pub fn loaded_judge(judge: impl Judge + 'static) -> Loaded {
    let digest = judge.digest();
    (Evaluator::Called(Arc::new(judge)), Some(digest))
}

/// An evaluator that needs no file is ready as it is.
#[async_trait]
impl Load for Evaluator {
    async fn load(&self, _loader: &mut Loader<'_>) -> Result<Loaded> {
        Ok((self.clone(), None))
    }
}

impl Definition {
    /// Defines a pass/fail evaluator that has no needs and no default criterion name.
    pub fn new(identity: Value, source: impl Load + 'static) -> Self {
        Self {
            identity,
            default_criterion: None,
            score_range: None,
            lower_is_better: false,
            checks_steps: false,
            needs_validation: false,
            label: None,
            needs: Needs::default(),
            source: Box::new(source),
        }
    }

    pub fn built_in(identity: Value, check: impl BuiltInCheck + 'static) -> Self {
        Self::new(identity, Evaluator::BuiltIn(Arc::new(check)))
    }

    /// Sets the criterion's default name.
    pub fn named(self, default_criterion: impl Into<String>) -> Self {
        Self { default_criterion: Some(default_criterion.into()), ..self }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map such as `{type: exact_match, criterion: correct}`")]
struct CommonKeys {
    #[serde(rename = "type")]
    kind: String,
    /// The name of its metric.
    criterion: Option<String>,
    /// What a case counts as when the system gave no answer.
    #[serde(default)]
    on_execution_error: OnError,
}

/// One entry of `evaluators`.
pub struct EvaluatorConfig {
    pub criterion: Criterion,
    pub lower_is_better: bool,
    pub checks_steps: bool,
    pub needs: Needs,
    /// The entry's location in the file, for error messages.
    pub place: String,
    source: Box<dyn Load>,
}

impl Kind {
    fn all_keys(&self) -> Keys {
        Keys::of::<CommonKeys>().with("type", json!({"const": self.name})).and((self.keys)())
    }
}

impl EvaluatorConfig {
    pub fn schema() -> Value {
        any_of(KINDS.iter().map(|kind| kind.all_keys().schema()))
    }

    pub fn read_all(file: &ConfigFile, models: &Models) -> Result<Vec<Self>, BadInput> {
        let (document, list) = (&file.document, Key::of("evaluators"));
        document.require(&list, file.evaluator_count() > 0, "at least one evaluator")?;
        let mut evaluators: Vec<Self> = Vec::new();
        for index in 0..file.evaluator_count() {
            let section = Section { document, key: &list.item(index), models };
            let evaluator = Self::read(section)?;
            let name = &evaluator.criterion.name;
            section.require("criterion", !name.trim().is_empty(), "a name")?;
            if evaluators.iter().any(|earlier| earlier.criterion.name == *name) {
                let problem = format!("an earlier evaluator is also named `{name}`");
                return Err(section.error("criterion", problem, "give each its own `criterion`"));
            }
            evaluators.push(evaluator);
        }
        Ok(evaluators)
    }

    fn read(section: Section) -> Result<Self, BadInput> {
        let CommonKeys { kind, criterion, on_execution_error } = section.read()?;
        let kind = KINDS.iter().find(|known| known.name == kind).ok_or_else(|| {
            let names: Vec<&str> = KINDS.iter().map(|known| known.name).collect();
            let problem = format!("this version does not support the evaluator `{kind}`");
            section.error("type", problem, suggest(&kind, &names))
        })?;
        section.document.refuse_unknown(section.key, &kind.all_keys().names())?;
        let Definition {
            identity,
            default_criterion,
            score_range,
            lower_is_better,
            checks_steps,
            needs_validation,
            label,
            needs,
            source,
        } = (kind.read)(section)?;
        let name =
            criterion.or(default_criterion).ok_or_else(|| section.missing("criterion", "..."))?;
        for switch in ["on_execution_error", "on_crash"] {
            if score_range.is_some() && section.optional(switch)? == Some(OnError::Fail) {
                let problem = "a score does not pass or fail, so `fail` has no meaning here";
                return Err(section.error(switch, problem, "remove the key"));
            }
        }
        let digest = Digest::of_json("evaluator/v1", &identity);
        let criterion =
            Criterion { name, digest, on_execution_error, score_range, needs_validation, label };
        Ok(Self { criterion, lower_is_better, checks_steps, needs, place: section.place(), source })
    }

    /// Loads the evaluator. The criterion returned has a digest that also covers its files and
    /// code.
    pub async fn load(&self, loader: &mut Loader<'_>) -> Result<(Evaluator, Criterion)> {
        let (evaluator, contents) = self.source.load(loader).await?;
        let digest = Digest::of_json("criterion/v1", &json!([self.criterion.digest, contents]));
        Ok((evaluator, Criterion { digest, ..self.criterion.clone() }))
    }
}

/// Reads the key `name` as a range of scores, `[lowest, highest]`.
pub fn read_range(section: Section, name: &str) -> Result<[f64; 2], BadInput> {
    let ends: Vec<f64> = section.optional(name)?.ok_or_else(|| section.missing(name, "[0, 1]"))?;
    let ends = <[f64; 2]>::try_from(ends).ok().filter(|&[lowest, highest]| {
        -LARGEST_SCORE <= lowest && lowest < highest && highest <= LARGEST_SCORE
    });
    let wanted = "the lowest value and then the highest, such as `[0, 1]`";
    section.require(name, ends.is_some(), wanted).map(|()| ends.unwrap_or_default())
}
