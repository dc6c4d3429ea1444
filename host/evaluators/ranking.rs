//! Checks of how well a system ranked the relevant documents.

use std::collections::HashMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::BuiltInCheck;
use super::config::{Definition, Kind};
use super::fields::brief;
use super::references::{listed, misspelling};
use crate::evidence::artifacts::{Id, Passage, Retrieval, Standard};
use crate::evidence::{Artifact, BadInput, Case, Judgment, JudgmentStatus};
use crate::files::Keys;
use crate::project::Section;

pub const HIT_RATE: Kind = Kind {
    name: "hit_rate",
    keys: Keys::of::<RawRanking>,
    read: |section| read(section, RankMetric::HitRate),
};
pub const RECALL: Kind = Kind {
    name: "recall",
    keys: Keys::of::<RawRanking>,
    read: |section| read(section, RankMetric::Recall),
};
pub const MRR: Kind = Kind {
    name: "mrr",
    keys: Keys::of::<RawRanking>,
    read: |section| read(section, RankMetric::Mrr),
};
pub const NDCG: Kind = Kind {
    name: "ndcg",
    keys: Keys::of::<RawRanking>,
    read: |section| read(section, RankMetric::Ndcg),
};

#[derive(Deserialize, JsonSchema)]
struct RawRanking {
    /// How many of the first candidates count.
    k: Option<NonZeroU32>,
    #[serde(default)]
    relevance_unit: RelevanceUnit,
}

struct Ranking {
    metric: RankMetric,
    k: usize,
    relevance_unit: RelevanceUnit,
}

#[derive(Clone, Copy, PartialEq)]
enum RankMetric {
    HitRate,
    Recall,
    Mrr,
    Ndcg,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum RelevanceUnit {
    #[default]
    Doc,
    Chunk,
}

fn read(section: Section, metric: RankMetric) -> Result<Definition, BadInput> {
    let (RawRanking { k, relevance_unit }, kind) =
        (section.read()?, section.required::<String>("type")?);
    let usual = if let RankMetric::HitRate | RankMetric::Recall = metric { 5 } else { 10 };
    let k = k.map_or(usual, |k| k.get() as usize);
    let identity = json!({"ranking": {"metric": kind, "k": k, "relevance_unit": relevance_unit}});
    let definition = Definition::built_in(identity, Ranking { metric, k, relevance_unit });
    Ok(Definition {
        score_range: (metric != RankMetric::HitRate).then_some([0.0, 1.0]),
        ..definition.named(format!("{kind}_at_{k}"))
    })
}

/// A document, or one of its chunks.
type Unit = (Id, Option<Id>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Label {
    doc_id: Id,
    chunk_id: Option<Id>,
    grade: Option<f64>,
}

impl Ranking {
    fn unit(&self, doc_id: Id, chunk_id: Option<Id>) -> Unit {
        (doc_id, chunk_id.filter(|_| self.relevance_unit == RelevanceUnit::Chunk))
    }

    /// Returns the grade of each relevant unit, leaving out grades that are not positive. A unit
    /// that is labelled twice gets the higher grade.
    fn grades(&self, case: &Case) -> Result<HashMap<Unit, f64>, String> {
        let mut grades = HashMap::new();
        for written in listed(case.expected.as_ref().and_then(|expected| expected.get("relevant")))
        {
            let label = match written.is_object() {
                true => Label::deserialize(&written),
                false => Id::deserialize(&written).map(|doc_id| Label {
                    doc_id,
                    chunk_id: None,
                    grade: None,
                }),
            };
            let Label { doc_id, chunk_id, grade } = label.map_err(|error| {
                format!("`expected.relevant` holds {}: {error}", brief(&written))
            })?;
            let grade = grade.unwrap_or(1.0);
            if chunk_id.is_none() && self.relevance_unit == RelevanceUnit::Chunk {
                return Err("a label in `expected.relevant` has no `chunk_id`".into());
            } else if grade > 1e9 {
                return Err("a `grade` is above a billion".into());
            } else if grade > 0.0 {
                let known = grades.entry(self.unit(doc_id, chunk_id)).or_insert(grade);
                *known = grade.max(*known);
            }
        }
        Ok(grades)
    }
}

impl BuiltInCheck for Ranking {
    fn exclusion(&self, case: &Case) -> Option<&str> {
        self.grades(case).is_ok_and(|grades| grades.is_empty()).then_some("no_relevance_labels")
    }

    fn validate_case(&self, case: &Case) -> Option<String> {
        self.grades(case).err().or_else(|| misspelling(case, "relevant", &[]))
    }

    fn judge(&self, case: &Case, _output: &Value, artifacts: &[Artifact]) -> Judgment {
        let k = self.k;
        let candidates = match Retrieval::among(artifacts) {
            Ok(Retrieval { depth, candidates }) if depth >= k => candidates,
            Ok(Retrieval { depth, .. }) => {
                return JudgmentStatus::JudgeError
                    .because(format!("the retrieval's `depth` is {depth}, and `k` is {k}"));
            }
            Err(why) => return JudgmentStatus::JudgeError.because(why),
        };
        let mut unfound = self.grades(case).unwrap_or_default();
        let mut best: Vec<f64> = unfound.values().copied().collect();
        best.sort_by(|left, right| right.total_cmp(left));
        // A repeated unit counts once, but each repeat still takes up a rank.
        let grade = |Passage { doc_id, chunk_id, .. }| {
            unfound.remove(&self.unit(doc_id, chunk_id)).unwrap_or(0.0)
        };
        let gains: Vec<f64> = candidates.into_iter().take(k).map(grade).collect();
        let first = gains.iter().position(|gain| *gain > 0.0);
        let discounted = |gains: &[f64]| {
            (2..)
                .zip(gains)
                .take(k)
                .map(|(place, gain)| gain / f64::from(place).log2())
                .sum::<f64>()
        };
        match self.metric {
            RankMetric::HitRate => Judgment::passes_if(first.is_some(), || {
                format!("nothing relevant is among the first {k}")
            }),
            RankMetric::Recall => {
                Judgment::scored((best.len() - unfound.len()) as f64 / best.len() as f64)
            }
            RankMetric::Mrr => {
                Judgment::scored(first.map_or(0.0, |index| 1.0 / (index + 1) as f64))
            }
            RankMetric::Ndcg => {
                Judgment::scored((discounted(&gains) / discounted(&best) + 0.0).min(1.0))
            }
        }
    }
}
