//! `system.recorded`: answers that already exist.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::LoadContext;
use super::config::{Definition, Kind, Load};
use crate::calls::{CallContext, Callee, Session, Task};
use crate::datasets::{Dataset, Row, identifier};
use crate::evidence::{
    Artifact, Attempt, BadInput, Case, Digest, Failure, FailureKind, find_member, shortened,
    suggest,
};
use crate::files::{Keys, NamedPath};
use crate::project::{Needs, Section};
use crate::store::{Answer, AnswerTable};

pub const KIND: Kind =
    Kind { key: "recorded", keys: || Keys::default().with_type::<RawRecorded>("recorded"), read };

struct RecordedConfig {
    /// The file of answers and its id column, or `None` if the answers are in the dataset.
    file: Option<(NamedPath, String)>,
    output: String,
    artifacts: BTreeMap<String, String>,
    place: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a map such as `{output: COLUMN}`, with a `path` if that is not in the dataset"
)]
struct RawRecorded {
    path: Option<String>,
    id: Option<String>,
    output: Option<String>,
    #[serde(default)]
    artifacts: BTreeMap<String, String>,
}

fn read(section: Section) -> Result<Definition, BadInput> {
    let (document, key) = (section.document, &section.key.child("recorded"));
    let RawRecorded { path, id, output, artifacts } = document.read(key)?;
    if path.is_none() && id.is_some() {
        return Err(document.error(
            &key.child("id"),
            "answers in the dataset need no id",
            "remove it, or add `path`",
        ));
    }
    let path = path.map(|path| NamedPath::new(document, &key.child("path"), path)).transpose()?;
    let needs = Needs { data_files: Vec::from_iter(path.clone()), ..Needs::default() };
    let config = RecordedConfig {
        file: path.map(|path| (path, id.unwrap_or("id".into()))),
        output: output.unwrap_or("output".into()),
        artifacts,
        place: document.place(key),
    };
    Ok(Definition { is_live: false, ..Definition::new(needs, config) })
}

#[async_trait]
impl Load for RecordedConfig {
    async fn load(&self, context: LoadContext<'_, '_>) -> Result<Arc<dyn Callee>> {
        Ok(Arc::new(RecordedSystem::new(&context.label, self.answers(&context)?)?))
    }
}

impl RecordedConfig {
    /// The answers to the cases that are to be run.
    fn answers(&self, context: &LoadContext) -> Result<AnswerTable> {
        let dataset = context.dataset.whole();
        let own_file = self.file.as_ref().map(|(named, _)| {
            Dataset::unmapped(context.loader.paths.data_file(named).into(), named.clone())
        });
        let answers = self.answers_in(own_file.as_ref().unwrap_or(&dataset), &dataset)?;
        if let Some(asked) = context.other_dataset {
            let mut theirs = HashMap::new();
            dataset.visit(|case| {
                theirs.insert(case.id.clone(), case.input_fingerprint());
                Ok(())
            })?;
            asked.whole().visit(|case| match theirs.get(&case.id) {
                Some(other) if *other != case.input_fingerprint() => {
                    let problem = format!(
                        "its case {:?} has another input than this project's, so its answer does not apply",
                        shortened(&case.id, 60)
                    );
                    Err(BadInput::new(&self.place, problem, "give the cases ids that last, and a new one to a case that changes").into())
                }
                Some(_) => Ok(()),
                None => answers.remove(&case.id),
            })?;
        }
        Ok(answers)
    }

    fn answers_in(&self, file: &Dataset, dataset: &Dataset) -> Result<AnswerTable> {
        let mut columns: Vec<&str> =
            [&self.output].into_iter().chain(self.artifacts.values()).map(String::as_str).collect();
        let id_column = self.file.as_ref().map(|(_, column)| column.as_str());
        columns.extend(id_column);
        let (table, answers) = (file.with_columns(&columns, &[]), AnswerTable::new()?);

        let (mut keys, mut has_any, mut answers_a_case) = (Vec::new(), false, id_column.is_none());
        let mut add = |id: &str, row: Row| {
            if let Some(answer) = self.answer_in(&row.fields) {
                has_any = true;
                // If the ids are the dataset's own, reading it reports a repeat, with both lines.
                if !answers.add(id, &answer)? && id_column.is_some() {
                    let problem = format!("the case {id:?} has an answer already");
                    return Err(table.error(row.line, problem, "keep one of the two").into());
                }
            }
            keys = row.fields.into_iter().map(|(key, _)| key).collect();
            Ok(())
        };
        let (mut rows, mut first_ids) = (table.rows()?.fuse(), [None, None]);
        if let Some(column) = id_column {
            for row in rows {
                let row = row?;
                let id = identifier(
                    column,
                    find_member(&row.fields, column).cloned().unwrap_or_default(),
                );
                let id = id.map_err(|(problem, fix)| table.error(row.line, problem, fix))?;
                first_ids[0].get_or_insert_with(|| shortened(&id, 60));
                add(&id, row)?;
            }
            dataset.read(|case| {
                first_ids[1].get_or_insert_with(|| shortened(&case.id, 60));
                answers_a_case = answers_a_case || answers.has(&case.id)?;
                Ok(())
            })?;
        } else {
            // The regression cases come after the last row.
            dataset.read(|case| rows.next().map_or(Ok(()), |row| add(&case.id, row?)))?;
            if let Some(row) = rows.next() {
                return Err(table.error(row?.line, "the file has changed", "run again").into());
            }
        }
        if keys.is_empty() {
            return Err(BadInput::new(
                &self.place,
                "the file holds no answers",
                "add at least one row",
            )
            .into());
        } else if !has_any {
            let fix = match keys.contains(&self.output) {
                true => "it is null in every row, so fill it in".into(),
                false => {
                    suggest(&self.output, &keys.iter().map(String::as_str).collect::<Vec<_>>())
                }
            };
            return Err(
                BadInput::new(&self.place, format!("no row has `{}`", self.output), fix).into()
            );
        } else if !answers_a_case {
            let [answer, case] = first_ids.map(Option::unwrap_or_default);
            let problem = format!(
                "no answer has the id of a case: the first answer has `{answer}`, and the first case `{case}`"
            );
            let fix = "check `id` here and in `dataset`, and write the ids alike in both files";
            return Err(BadInput::new(&self.place, problem, fix).into());
        }
        Ok(answers)
    }

    fn answer_in(&self, row: &Map<String, Value>) -> Option<Answer> {
        let artifact = |(kind, column): (&String, &String)| {
            let cell = find_member(row, column)?;
            // A table holds an artifact as JSON text.
            let payload = cell.as_str().and_then(|text| crate::evidence::parse_json(text).ok());
            Some(Artifact { kind: kind.clone(), payload: payload.unwrap_or(cell.clone()) })
        };
        let output = find_member(row, &self.output).filter(|output| !output.is_null())?;
        Some((output.clone(), self.artifacts.iter().filter_map(artifact).collect()))
    }
}

/// A system that looks up each case's answer by its id.
pub struct RecordedSystem {
    digest: Digest,
    answers: AnswerTable,
}

impl RecordedSystem {
    pub fn new(label: &Value, answers: AnswerTable) -> Result<Self> {
        Ok(Self {
            digest: Digest::of_json("recorded-system/v1", &json!([label, answers.digest()?])),
            answers,
        })
    }
}

#[async_trait]
impl Callee for RecordedSystem {
    fn digest(&self) -> Digest {
        self.digest
    }

    /// Returns the case's id, since two cases with the same input may have different answers.
    fn input_for(&self, case: &Case) -> String {
        case.id.clone()
    }

    async fn session(&self, _task: &Task) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Session for &RecordedSystem {
    async fn attempt(&mut self, context: &Arc<CallContext>) -> Result<Attempt> {
        Ok(match self.answers.get(&context.task.input)? {
            Some((output, artifacts)) => Attempt { artifacts, ..Attempt::of(Ok(output)) },
            None => {
                Attempt::of(Err(Failure::new(FailureKind::Failed, "no answer is recorded for it")))
            }
        })
    }
}
