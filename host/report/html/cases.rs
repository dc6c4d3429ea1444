//! The data of the table of cases, which `page.js` draws.

use std::collections::{BTreeSet, HashMap};
use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};

use crate::app::Summary;
use crate::decision::{CaseValue, RunResults, Shape};
use crate::evidence::{CaseRecord, JudgmentStatus, Run, as_text, shortened, visible};
use crate::report::json_line;
use crate::report::summary::slice_name;
use crate::store::Store;

/// This limit and the next two keep the page small enough for a browser.
const MOST_ROWS: usize = 25_000;
const CHARACTERS_IN_ALL: usize = 40_000_000;
const LONGEST_TEXT: usize = 4000;

/// The cases and the columns that the page shows.
pub struct CaseTable<'a> {
    results: &'a RunResults,
    pub criteria: Vec<&'a str>,
    pub slices: Vec<String>,
    /// The positions of the cases to show. If there are too many, changed cases are kept first, and
    /// then those that went wrong.
    pub positions: Vec<u32>,
    pub cases: usize,
    /// Each changed case's metrics and kinds of change, by position.
    changes: HashMap<usize, Vec<(&'a str, &'static str)>>,
    /// The length limit of each text, or `None` if the cases' text is left out.
    pub longest_text: Option<usize>,
}

impl<'a> CaseTable<'a> {
    pub fn new(summary: &'a Summary, with_content: bool) -> Self {
        let results @ RunResults { observations, measures, .. } = &summary.results;
        let mut changes: HashMap<usize, Vec<_>> = HashMap::new();
        for change in &summary.changes {
            changes
                .entry(change.position)
                .or_default()
                .push((change.metric.as_str(), change.change));
        }
        let went_wrong = |case: usize| {
            measures.iter().any(|measure| match measure.read(observations, case) {
                CaseValue::Observed(value) => measure.shape == Shape::Rate && value < 1.0,
                CaseValue::Missing(_) => true,
                CaseValue::Excluded(_) => false,
            })
        };
        let mut positions: Vec<u32> = (0..observations.cases as u32).collect();
        positions.sort_by_cached_key(|&case| {
            (!changes.contains_key(&(case as usize)), !went_wrong(case as usize))
        });
        positions.truncate(MOST_ROWS / observations.replicates);

        let used: BTreeSet<usize> = measures
            .iter()
            .flat_map(|measure| &measure.criteria)
            .map(|(index, _)| *index)
            .collect();
        let sides = 1 + usize::from(results.baseline.is_some());
        let texts = positions.len() * observations.replicates * (2 + sides * (1 + used.len()));
        Self {
            criteria: used
                .iter()
                .map(|&index| results.run.manifest.criteria[index].name.as_str())
                .collect(),
            slices: observations
                .layout
                .slices
                .keys()
                .map(|scope| visible(&slice_name(scope)))
                .collect(),
            cases: observations.cases,
            longest_text: with_content
                .then(|| (CHARACTERS_IN_ALL / texts.max(1)).clamp(100, LONGEST_TEXT)),
            results,
            positions,
            changes,
        }
    }

    pub fn is_comparison(&self) -> bool {
        self.results.baseline.is_some()
    }

    /// Writes the rows as a JSON array that is safe inside a script element.
    pub fn write(&self, store: &Store, out: &mut dyn Write) -> Result<()> {
        let RunResults { run, baseline, observations, .. } = &self.results;
        let mut separator = "";
        out.write_all(b"[")?;
        for &position in &self.positions {
            let in_slices = observations.layout.slices.values().enumerate();
            let slices: Vec<usize> = in_slices
                .filter(|(_, cases)| cases.binary_search(&position).is_ok())
                .map(|(index, _)| index)
                .collect();
            let theirs = baseline
                .as_ref()
                .map(|side| store.records_at(&side.run, side.positions[position as usize]))
                .transpose()?;
            let changes = self.changes.get(&(position as usize)).into_iter().flatten();
            let changes: Vec<_> =
                changes.map(|(metric, change)| (visible(metric), change)).collect();
            for record in store.records_at(run, position)? {
                let other =
                    theirs.iter().flatten().find(|other| other.replicate == record.replicate);
                let mut sides = vec![self.side(run, Some(&record))];
                sides.extend(baseline.as_ref().map(|side| self.side(&side.run, other)));
                let row = json!({
                    "id": visible(&shortened(&record.case.id, 200)),
                    "replicate": (observations.replicates > 1).then_some(record.replicate),
                    "slices": slices,
                    // Changes belong to the whole case, so only its first replicate has them.
                    "changes": if record.replicate == 0 { &changes[..] } else { &[] },
                    "input": self.text(&as_text(&record.case.opening())),
                    "expected": record.case.expected.as_ref().and_then(|expected| self.text(&as_text(expected))),
                    "sides": sides,
                });
                write!(out, "{separator}{}", json_line(&row).replace('<', "\\u003c"))?;
                separator = ",";
            }
        }
        Ok(out.write_all(b"]")?)
    }

    fn side(&self, run: &Run, record: Option<&CaseRecord>) -> Value {
        let execution = record.and_then(|record| record.execution.as_ref());
        let answer = execution.map(|execution| execution.answer.as_ref());
        let verdict = |name: &&str| {
            let index = run.manifest.criteria.iter().position(|known| known.name == *name);
            let Some(judged) = index.and_then(|index| record?.judgments.get(index)) else {
                return json!({"status": "missing"});
            };
            let status = match judged.judgment.status {
                JudgmentStatus::JudgeError | JudgmentStatus::NoAnswer | JudgmentStatus::Outage => {
                    json!("missing")
                }
                other => json!(other),
            };
            let detail = judged.judgment.detail.as_ref().and_then(|detail| self.text(detail));
            json!({"status": status, "score": judged.judgment.score, "detail": detail})
        };
        json!({
            // A guest can spell out its input in how long it takes.
        "ms": self.longest_text.and(execution).map(|execution| execution.latency_ms),
            "output": answer.and_then(Result::ok).and_then(|output| self.text(&as_text(output))),
            "error": match answer {
                Some(Ok(_)) => None,
                Some(Err(failure)) => self.text(&failure.message).or(Some(failure.kind.in_words().into())),
                None => Some("not run".into()),
            },
            "verdicts": Vec::from_iter(self.criteria.iter().map(verdict)),
        })
    }

    fn text(&self, text: &str) -> Option<String> {
        Some(
            shortened(text, self.longest_text?).lines().map(visible).collect::<Vec<_>>().join("\n"),
        )
    }
}
