//! Reads the `metrics`, `replicates` and `slices` of `oloproof.yaml`.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::evidence::{
    Analysis, BadInput, Case, Criterion, MetricKind, MetricSpec, OnError, SliceKey, Source, suggest,
};
use crate::files::{Document, Key, Keys, NamedPath, any_of};

const MOST_REPLICATES: u32 = 100;
const MOST_SLICES_OF_A_KEY: usize = 500;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct RawAnalysis {
    /// Further metrics, beside that of each criterion.
    #[schemars(with = "Vec<serde_json::Value>")]
    metrics: Vec<IgnoredAny>,
    /// How often the system is called for each case.
    replicates: Option<u32>,
    /// Keys such as `metadata.channel`, for each of whose values the metrics are repeated.
    slices: Vec<String>,
    /// A slice with fewer cases has no interval. The default is 30.
    min_slice_support: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    expecting = "a map such as `{id: slow, type: quantile, source: latency_ms, quantile: 0.95}`"
)]
struct RawMetric {
    id: String,
    #[serde(rename = "type")]
    kind: Type,
    #[serde(default)]
    on_execution_error: OnError,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Type {
    Quantile,
    EveryCriterion,
    EveryReplicate,
    AnyReplicate,
}

#[derive(Deserialize, JsonSchema)]
struct Quantile {
    source: Source,
    quantile: f64,
}
#[derive(Deserialize, JsonSchema)]
struct Several {
    criteria: Vec<String>,
}
#[derive(Deserialize, JsonSchema)]
struct One {
    /// A criterion, or an earlier `every_criterion` metric.
    criterion: String,
    /// How many of the replicates are drawn. The default is all.
    k: Option<u32>,
}

impl Type {
    fn keys(self) -> Keys {
        let common = Keys::of::<RawMetric>().with("type", json!({"const": self}));
        match self {
            Self::EveryCriterion => return common.and(Keys::of::<Several>()),
            Self::Quantile => common.and(Keys::of::<Quantile>()),
            Self::EveryReplicate | Self::AnyReplicate => common.and(Keys::of::<One>()),
        }
        .without(&["on_execution_error"])
    }
}

pub(super) fn keys() -> Keys {
    Keys::of::<RawAnalysis>()
}

pub(super) fn metric_schema() -> Value {
    let types = [Type::Quantile, Type::EveryCriterion, Type::EveryReplicate, Type::AnyReplicate];
    any_of(types.map(|kind| kind.keys().schema()))
}

pub(super) fn read(document: &Document, known: &[Criterion]) -> Result<Analysis, BadInput> {
    let written: RawAnalysis = document.read(&Key::default())?;
    let replicates = written.replicates.unwrap_or(1);
    let wanted = format!("a whole number from 1 to {MOST_REPLICATES}");
    document.require(
        &Key::of("replicates"),
        (1..=MOST_REPLICATES).contains(&replicates),
        &wanted,
    )?;

    let mut slices = Vec::new();
    for (index, slice) in written.slices.iter().enumerate() {
        let name = slice
            .strip_prefix("metadata.")
            .filter(|name| !name.is_empty())
            .map(|name| SliceKey(name.into()));
        let name = name.filter(|name| !slices.contains(name));
        document.require(
            &Key::of("slices").item(index),
            name.is_some(),
            "`metadata.KEY`, once for each key",
        )?;
        slices.extend(name);
    }

    let mut metrics: Vec<MetricSpec> = Vec::new();
    for key in (0..written.metrics.len()).map(|index| Key::of("metrics").item(index)) {
        let metric = read_metric(document, &key, known, &metrics, replicates)?;
        let mut taken =
            known.iter().map(|known| &known.name).chain(metrics.iter().map(|known| &known.id));
        let is_new = !metric.id.trim().is_empty() && !taken.any(|name| *name == metric.id);
        document.require(
            &key.child("id"),
            is_new,
            "a name that no criterion or other metric has",
        )?;
        metrics.push(metric);
    }
    Ok(Analysis {
        metrics,
        replicates,
        slices,
        min_slice_support: written.min_slice_support.unwrap_or(30),
    })
}

fn read_metric(
    document: &Document,
    key: &Key,
    known: &[Criterion],
    earlier: &[MetricSpec],
    replicates: u32,
) -> Result<MetricSpec, BadInput> {
    let RawMetric { id, kind, on_execution_error } = document.read(key)?;
    document.refuse_unknown(key, &kind.keys().names())?;
    let verdicts = known.iter().filter(|known| known.score_range.is_none());
    let verdicts: Vec<&str> = verdicts.map(|known| known.name.as_str()).collect();
    let require_verdicts = |key: Key, name: &str| match verdicts.contains(&name) {
        true => Ok(()),
        false => Err(document.error(
            &key,
            format!("`{name}` is not a criterion that passes or fails"),
            suggest(name, &verdicts),
        )),
    };
    let kind = match kind {
        Type::Quantile => {
            let Quantile { source, quantile } = document.read(key)?;
            document.require(
                &key.child("quantile"),
                0.0 < quantile && quantile < 1.0,
                "a share above 0 and below 1, such as 0.95",
            )?;
            if replicates > 1 {
                return Err(document.error(
                    key,
                    "a quantile has no interval over replicates",
                    "remove it, or `replicates`",
                ));
            }
            MetricKind::Quantile { source, quantile }
        }
        Type::EveryCriterion => {
            let (Several { criteria }, list) = (document.read(key)?, key.child("criteria"));
            document.require(&list, criteria.len() >= 2, "two criteria or more")?;
            (criteria.iter().enumerate())
                .try_for_each(|(index, name)| require_verdicts(list.item(index), name))?;
            MetricKind::EveryCriterion { criteria, on_execution_error }
        }
        Type::EveryReplicate | Type::AnyReplicate => {
            let One { criterion, k } = document.read(key)?;
            let is_combined = |spec: &MetricSpec| {
                spec.id == criterion && matches!(spec.kind, MetricKind::EveryCriterion { .. })
            };
            if !earlier.iter().any(is_combined) {
                require_verdicts(key.child("criterion"), &criterion)?;
            }
            let wanted = format!("a whole number from 1 to `replicates`, which is {replicates}");
            document.require(
                &key.child("k"),
                k.is_none_or(|k| (1..=replicates).contains(&k)),
                &wanted,
            )?;
            let k = k.filter(|k| *k < replicates);
            match kind {
                Type::AnyReplicate => MetricKind::AnyReplicate { criterion, k },
                _ => MetricKind::EveryReplicate { criterion, k },
            }
        }
    };
    Ok(MetricSpec { id, kind })
}

/// Counts the values of each slice key, to reject a key with none or too many before any call.
pub struct SliceCounter<'a>(Vec<(&'a SliceKey, HashSet<String>)>);

impl<'a> SliceCounter<'a> {
    pub fn new(analysis: &'a Analysis) -> Self {
        Self(analysis.slices.iter().map(|key| (key, HashSet::new())).collect())
    }

    pub fn add(&mut self, case: &Case) {
        for (key, values) in
            self.0.iter_mut().filter(|(_, values)| values.len() <= MOST_SLICES_OF_A_KEY)
        {
            values.extend(key.value_in(&case.metadata));
        }
    }

    pub fn check(&self, dataset: &NamedPath) -> Result<(), BadInput> {
        self.0.iter().try_for_each(|(SliceKey(key), values)| match values.len() {
            0 => Err(dataset.error(
                format!("has no case with `metadata.{key}`"),
                "correct `slices`, or the cases' `metadata`",
            )),
            1..=MOST_SLICES_OF_A_KEY => Ok(()),
            _ => Err(dataset.error(
                format!("has over {MOST_SLICES_OF_A_KEY} values of `metadata.{key}`"),
                "slice by a coarser key",
            )),
        })
    }
}
