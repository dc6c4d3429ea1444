//! Checks of what a system retrieved and cited.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::BuiltInCheck;
use super::fields::brief;
use crate::evidence::artifacts::{Citations, Context, Id, Passage, Retrieval, Standard};
use crate::evidence::{Artifact, Case, Judgment, JudgmentStatus, parse_json, shortened};
use crate::project::{CitationValidity, RankMetric, Ranking, RelevanceUnit};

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

    /// Only the positive ones. A unit that is labelled twice has the higher.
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

/// A table's cell holds a list as text: JSON, or ids in brackets as in `[12 40]` and `['a', 'b']`.
pub(super) fn listed(value: Option<&Value>) -> Vec<Value> {
    match value {
        None | Some(Value::Null) => Vec::new(),
        Some(Value::Array(items)) => items.clone(),
        Some(Value::String(text)) if text.trim_start().starts_with('[') => match parse_json(text) {
            Ok(Value::Array(items)) => items,
            _ => printed_items(text.trim().trim_start_matches('[').trim_end_matches(']')),
        },
        Some(one) => vec![one.clone()],
    }
}

/// As Python and NumPy print them. Without commas, spaces separate.
fn printed_items(mut text: &str) -> Vec<Value> {
    let mut items = Vec::new();
    let has_commas = text.contains(',');
    loop {
        text = text.trim_start_matches(|letter: char| letter == ',' || letter.is_whitespace());
        let quoted = |quote| text.strip_prefix(quote)?.split_once(quote);
        let bare = || {
            text.split_once(|letter: char| letter == ',' || (!has_commas && letter.is_whitespace()))
        };
        let (item, rest) = match quoted('\'').or_else(|| quoted('"')) {
            _ if text.is_empty() => return items,
            Some(parts) => parts,
            None => bare().map_or((text.trim(), ""), |(item, rest)| (item.trim(), rest)),
        };
        items.push(item.into());
        text = rest;
    }
}

impl BuiltInCheck for Ranking {
    fn exclusion(&self, case: &Case) -> Option<&str> {
        self.grades(case).is_ok_and(|grades| grades.is_empty()).then_some("no_relevance_labels")
    }

    fn validate_case(&self, case: &Case) -> Option<String> {
        self.grades(case).err()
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
        // A unit that is repeated counts once, and still takes up its later places.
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

impl BuiltInCheck for CitationValidity {
    fn judge(&self, _case: &Case, _output: &Value, artifacts: &[Artifact]) -> Judgment {
        let both = Citations::among(artifacts)
            .and_then(|citations| Ok((citations.ids, Context::among(artifacts)?.items)));
        let (ids, items) = match both {
            Ok(both) => both,
            Err(why) => return JudgmentStatus::JudgeError.because(why),
        };
        let names = |Passage { doc_id, chunk_id, .. }| {
            let chunk = chunk_id.map(|chunk| format!("{}#{}", doc_id.0, chunk.0));
            [doc_id.0].into_iter().chain(chunk)
        };
        let shown: std::collections::HashSet<String> = items.into_iter().flat_map(names).collect();
        match ids.iter().find(|id| !shown.contains(&id.0)) {
            Some(Id(id)) => JudgmentStatus::Failed
                .because(format!("`{}` is cited, and is not in the context", shortened(id, 120))),
            None => Judgment::passes_if(!(ids.is_empty() && self.require_citations), || {
                "nothing is cited".into()
            }),
        }
    }
}
