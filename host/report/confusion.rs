//! The confusion matrix: which labels a system mistakes for which.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::table::Table;
use crate::evaluators::LabelExtractor;
use crate::evidence::{BadInput, JudgmentStatus, Run, count_of, printable, shortened, suggest};
use crate::stats::percent;
use crate::store::Store;

const MOST_CLASSES: usize = 1000;
const WIDEST_MATRIX: usize = 12;
/// The label shown for an answer from which none could be extracted.
const NO_LABEL: &str = "(none)";

/// The confusion matrix of one `exact_match` criterion.
#[derive(Default)]
pub struct Confusion {
    /// The number of answers, by expected label and then by given label.
    counts: BTreeMap<String, BTreeMap<String, u64>>,
    missing: u64,
}

#[derive(Serialize)]
struct Class<'a> {
    label: &'a str,
    cases: u64,
    precision: Option<f64>,
    recall: f64,
    answers: &'a BTreeMap<String, u64>,
}

impl Confusion {
    /// Counts the labels that the `exact_match` of this name compared.
    pub fn of(store: &Store, run: &Run, name: &str) -> Result<Self> {
        let criteria = &run.manifest.criteria;
        let found = criteria.iter().enumerate().find(|(_, criterion)| criterion.name == name);
        let (index, settings) = found
            .and_then(|(index, criterion)| Some((index, criterion.label.as_ref()?)))
            .ok_or_else(|| {
                let names: Vec<&str> = criteria
                    .iter()
                    .filter(|known| known.label.is_some())
                    .map(|known| known.name.as_str())
                    .collect();
                BadInput::new(
                    "--confusion",
                    format!("the run has no `exact_match` named `{name}`"),
                    suggest(name, &names),
                )
            })?;
        let (labels, mut confusion) = (LabelExtractor::new(settings)?, Confusion::default());
        store.visit_cases(run, |record| {
            let output =
                record.execution.as_ref().and_then(|execution| execution.answer.as_ref().ok());
            match (record.judgments.get(index).map(|judged| judged.judgment.status), output) {
                (Some(JudgmentStatus::Excluded), _) => {}
                (
                    Some(status @ (JudgmentStatus::Passed | JudgmentStatus::Failed)),
                    Some(output),
                ) => {
                    let (expected, given) =
                        labels.of(&record.case, output, status == JudgmentStatus::Passed);
                    *confusion
                        .counts
                        .entry(expected)
                        .or_default()
                        .entry(given.unwrap_or(NO_LABEL.into()))
                        .or_default() += 1;
                }
                _ => confusion.missing += 1,
            }
            match confusion.counts.len() > MOST_CLASSES {
                true => Err(BadInput::new(
                    "--confusion",
                    format!("`{name}` has over {MOST_CLASSES} different labels"),
                    "use --failures",
                )
                .into()),
                false => Ok(()),
            }
        })?;
        Ok(confusion)
    }

    fn classes(&self) -> impl Iterator<Item = Class<'_>> {
        self.counts.iter().map(|(label, answers)| {
            let (right, cases) =
                (answers.get(label).copied().unwrap_or(0) as f64, answers.values().sum());
            let given: u64 = self.counts.values().filter_map(|answers| answers.get(label)).sum();
            Class {
                label,
                cases,
                precision: (given > 0).then(|| right / given as f64),
                recall: right / cases as f64,
                answers,
            }
        })
    }

    pub fn document(&self) -> Value {
        json!({"classes": self.classes().collect::<Vec<_>>(), "missing": self.missing})
    }

    pub fn text(&self, width: Option<usize>) -> String {
        let mut table =
            Table::new(["Expected", "Cases", "Precision", "Recall", "Most often mistaken for"]);
        for Class { label, cases, precision, recall, answers } in self.classes() {
            let mistake = answers
                .iter()
                .rev()
                .filter(|(given, _)| *given != label)
                .max_by_key(|(_, count)| **count);
            let mistake =
                mistake.map(|(given, count)| format!("{} ({count})", shortened(given, 40)));
            let precision = precision.map(percent::estimate).unwrap_or_default();
            table.row([
                &shortened(label, 40),
                &cases.to_string(),
                &precision,
                &percent::estimate(recall),
                &mistake.unwrap_or_default(),
            ]);
        }
        let mut lines = table.lines(width);
        if self.counts.len() <= WIDEST_MATRIX {
            lines.extend(self.matrix());
        }
        lines.push(format!("Left out: {}.", count_of(self.missing, "missing answer")));
        lines.join("\n") + "\n"
    }

    fn matrix(&self) -> Vec<String> {
        let name = |label: &String| printable(&shortened(label, 16));
        let header = ["expected \\ given".into()]
            .into_iter()
            .chain(self.counts.keys().map(name))
            .chain(["other".into()]);
        let mut rows: Vec<Vec<String>> = vec![header.collect()];
        for (label, answers) in &self.counts {
            let known: Vec<u64> =
                self.counts.keys().map(|given| answers.get(given).copied().unwrap_or(0)).collect();
            let other = answers.values().sum::<u64>() - known.iter().sum::<u64>();
            rows.push(
                [name(label)]
                    .into_iter()
                    .chain(known.iter().chain([&other]).map(u64::to_string))
                    .collect(),
            );
        }
        let width_of =
            |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
        let padded = |(column, cell): (usize, &String)| {
            format!("│ {}{cell} ", " ".repeat(width_of(column) - cell.width()))
        };
        rows.iter()
            .map(|row| row.iter().enumerate().map(padded).collect::<String>() + "│")
            .collect()
    }
}
