//! Reading a file of scores from another tool.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::case::Flaw;
use super::label_sheet::verdict_of;
use super::{Dataset, identifier};
use crate::evidence::{
    BadInput, Criterion, Digest, Judgment, JudgmentStatus, OnError, as_text, shortened,
};
use crate::files::{COMMAND_LINE, NamedPath};

#[derive(Default)]
pub struct Scores {
    pub criteria: Vec<Criterion>,
    /// The judgments, by the id of the case and then by criterion. A blank score has no entry.
    pub cases: BTreeMap<String, BTreeMap<String, Judgment>>,
}

impl Scores {
    pub fn read(path: &Path) -> Result<Self, BadInput> {
        let named = NamedPath { written: path.display().to_string(), place: COMMAND_LINE.into() };
        if !path.is_file() {
            return Err(named.error("is not a file", "check the path"));
        }
        let optional = ["passed", "score", "score_min", "score_max", "judge", "judge_version"];
        let table = Dataset::unmapped(path.into(), named)
            .with_columns(&["case_id", "criterion"], &optional);
        let mut scores = Self::default();
        for row in table.rows()? {
            let row = row?;
            scores
                .add(&row.fields)
                .map_err(|(problem, fix)| table.error(row.line, problem, fix))?;
        }
        if scores.criteria.is_empty() {
            return Err(BadInput::new(
                path.display(),
                "no row has a value for `passed` or `score`",
                "add rows, with one of those columns",
            ));
        }
        scores.criteria.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(scores)
    }

    fn add(&mut self, row: &Map<String, Value>) -> Result<(), Flaw> {
        let [id, name] = ["case_id", "criterion"].map(|key| {
            identifier(key, row.get(key).cloned().unwrap_or_default())
                .map(|name| name.trim().to_owned())
        });
        let (judgments, name) = (self.cases.entry(id?).or_default(), name?);
        let cell = |key: &str| {
            row.get(key)
                .map(|value| as_text(value).trim().to_owned())
                .filter(|text| !text.is_empty())
        };
        let refuse = |key: &str, fix: &str| {
            (
                format!("`{key}` is {:?}", shortened(&cell(key).unwrap_or_default(), 40)),
                fix.to_owned(),
            )
        };
        let number = |key: &str| {
            let number = cell(key)
                .and_then(|text| text.parse::<f64>().ok())
                .filter(|number| number.abs() <= 1e15);
            number.ok_or_else(|| {
                refuse(
                    key,
                    "a score needs numbers such as 0.5 in `score`, `score_min` and `score_max`",
                )
            })
        };
        let (judgment, score_range) = match (cell("passed"), cell("score")) {
            (Some(word), _) => {
                match verdict_of(&word).ok_or_else(|| refuse("passed", "write true or false"))? {
                    true => (JudgmentStatus::Passed.into(), None),
                    false => (JudgmentStatus::Failed.into(), None),
                }
            }
            (None, Some(_)) => match (number("score")?, number("score_min")?, number("score_max")?)
            {
                (score, least, most) if least < most && (least..=most).contains(&score) => {
                    (Judgment::scored(score), Some([least, most]))
                }
                _ => return Err(refuse("score", "write one from `score_min` to `score_max`")),
            },
            (None, None) => return Ok(()),
        };
        let digest = Digest::of_json(
            "imported/v1",
            &json!([name, cell("judge"), cell("judge_version"), score_range]),
        );
        match self.criteria.iter().find(|known| known.name == name) {
            Some(known) if known.digest != digest => {
                let problem =
                    format!("earlier rows of `{name}` have another judge, range or kind of result");
                return Err((problem, "give each its own `criterion`".into()));
            }
            Some(_) => {}
            None => {
                let (name, on_execution_error) = (name.clone(), OnError::Missing);
                self.criteria.push(Criterion {
                    name,
                    digest,
                    on_execution_error,
                    score_range,
                    needs_validation: true,
                    label: None,
                });
            }
        }
        match judgments.insert(name, judgment) {
            Some(_) => Err((
                "this case has a result for this criterion already".into(),
                "keep one of the two".into(),
            )),
            None => Ok(()),
        }
    }
}
