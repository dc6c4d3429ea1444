//! `system.recorded`: answers that already exist.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::LoadContext;
use super::answer_file::{Answer, AnswerFile};
use super::config::{Definition, Kind, Load};
use crate::calls::{CallContext, Callee, Session, Task};
use crate::datasets::{Dataset, identifier};
use crate::evidence::{
    Artifact, Attempt, BadInput, Case, Digest, Failure, FailureKind, find_member, shortened,
    suggest,
};
use crate::files::{Keys, NamedPath};
use crate::project::{Needs, Section};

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
        Ok(Arc::new(RecordedSystem::new(&context.label, self.answers(&context)?)))
    }
}

impl RecordedConfig {
    /// The answers to the cases that are to be run.
    fn answers(&self, context: &LoadContext) -> Result<AnswerFile> {
        let cases = context.dataset.ids_and_inputs()?;
        let own_file = self.file.as_ref().map(|(named, _)| {
            Dataset::unmapped(context.loader.paths.data_file(named).into(), named.clone())
        });
        let mut answers = self.answers_in(own_file.as_ref().unwrap_or(context.dataset), &cases)?;
        if let Some(asked) = context.other_dataset {
            let theirs: HashMap<String, u64> = cases.into_iter().collect();
            for (id, input) in asked.ids_and_inputs()? {
                match theirs.get(&id) {
                    Some(other) if *other != input => {
                        let problem = format!(
                            "its case {:?} has another input than this project's, so its answer does not apply",
                            shortened(&id, 60)
                        );
                        return Err(BadInput::new(
                            &self.place,
                            problem,
                            "give the cases ids that last, and a new one to a case that changes",
                        )
                        .into());
                    }
                    Some(_) => {}
                    None => answers.remove(&id),
                }
            }
        }
        Ok(answers)
    }

    fn answers_in(&self, file: &Dataset, cases: &[(String, u64)]) -> Result<AnswerFile> {
        let mut columns: Vec<&str> =
            [&self.output].into_iter().chain(self.artifacts.values()).map(String::as_str).collect();
        let id_column = self.file.as_ref().map(|(_, column)| column.as_str());
        columns.extend(id_column);
        let table = file.with_columns(&columns, &[]);

        let (mut answers, mut keys) = (AnswerFile::new()?, Vec::new());
        for (index, row) in table.rows()?.enumerate() {
            let row = row?;
            let id = match id_column {
                Some(column) => identifier(
                    column,
                    find_member(&row.fields, column).cloned().unwrap_or_default(),
                )
                .map_err(|(problem, fix)| table.error(row.line, problem, fix))?,
                None => cases
                    .get(index)
                    .ok_or_else(|| table.error(row.line, "the file has changed", "run again"))?
                    .0
                    .clone(),
            };
            if let Some(answer) = self.answer_in(&row.fields)
                && !answers.add(&id, &answer)?
            {
                return Err(table
                    .error(
                        row.line,
                        format!("the case {id:?} has an answer already"),
                        "keep one of the two",
                    )
                    .into());
            }
            keys = row.fields.into_iter().map(|(key, _)| key).collect();
        }
        if keys.is_empty() {
            return Err(BadInput::new(
                &self.place,
                "the file holds no answers",
                "add at least one row",
            )
            .into());
        } else if answers.is_empty() {
            let fix = match keys.contains(&self.output) {
                true => "it is null in every row, so fill it in".into(),
                false => {
                    suggest(&self.output, &keys.iter().map(String::as_str).collect::<Vec<_>>())
                }
            };
            return Err(
                BadInput::new(&self.place, format!("no row has `{}`", self.output), fix).into()
            );
        } else if !cases.iter().any(|(id, _)| answers.has(id)) {
            return Err(BadInput::new(
                &self.place,
                "no answer has the id of a case",
                "check `id` here and in `dataset`",
            )
            .into());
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
    answers: AnswerFile,
}

impl RecordedSystem {
    pub fn new(label: &Value, answers: AnswerFile) -> Self {
        Self {
            digest: Digest::of_json("recorded-system/v1", &json!([label, answers.digest()])),
            answers,
        }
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
