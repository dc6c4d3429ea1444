//! People's labels, and the answers that they are about.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Artifact, Case, Digest, Execution};

/// One person's verdict on one answer, with all that a judge is shown of it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Label {
    /// The id of the case.
    pub id: String,
    pub passed: bool,
    pub by: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
    pub input: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<Value>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub metadata: Map<String, Value>,
    pub output: Value,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
}

/// A case with a system's answer to it.
#[derive(Clone)]
pub struct Answer {
    pub case: Case,
    pub output: Value,
    pub artifacts: Vec<Artifact>,
}

impl Answer {
    pub fn labelled(self, passed: bool, by: &str, note: &str) -> Label {
        let Self { case: Case { id, input, expected, metadata, .. }, output, artifacts } = self;
        let (by, note) = (by.into(), note.into());
        Label { id, passed, by, note, input, expected, metadata, output, artifacts }
    }
}

impl Label {
    /// A digest of the answer and its case. It leaves out the id, so that a copy counts once.
    pub fn answer_digest(&self) -> Digest {
        let Self { input, expected, metadata, output, artifacts, .. } = self;
        Digest::of_json("answer/v1", &json!([input, expected, metadata, output, artifacts]))
    }

    /// The case and the execution to put before an evaluator.
    pub fn to_judge(&self) -> (Case, Execution) {
        let Self { id, input, expected, metadata, output, artifacts, .. } = self.clone();
        let execution = Execution {
            answer: Ok(output),
            artifacts,
            latency_ms: 0.0,
            retries: Vec::new(),
            usage: Vec::new(),
            log: String::new(),
            transcript: Vec::new(),
            is_reusable: false,
        };
        (
            Case { id, input, expected, metadata, group_id: None, time_order: None, episode: None },
            execution,
        )
    }
}

/// An answer with the labels that people gave it, one from each.
#[derive(Clone)]
pub struct LabelledAnswer {
    pub digest: Digest,
    pub labels: Vec<Label>,
}

impl LabelledAnswer {
    /// Groups labels by their answer. A person's later label replaces their earlier one.
    pub fn group(labels: impl IntoIterator<Item = Label>) -> Vec<Self> {
        let (mut answers, mut places) = (Vec::<Self>::new(), HashMap::new());
        for label in labels {
            let digest = label.answer_digest();
            let place = *places.entry(digest).or_insert_with(|| {
                answers.push(Self { digest, labels: Vec::new() });
                answers.len() - 1
            });
            let labels = &mut answers[place].labels;
            match labels.iter_mut().find(|earlier| earlier.by == label.by) {
                Some(earlier) => *earlier = label,
                None => labels.push(label),
            }
        }
        answers
    }

    /// Whether people passed the answer, or `None` if they disagree.
    pub fn passed(&self) -> Option<bool> {
        let first = self.labels[0].passed;
        self.labels.iter().all(|label| label.passed == first).then_some(first)
    }
}

/// A person's decision to stop trusting one version of a judge.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retirement {
    pub criterion: String,
    /// The criterion's digest.
    pub version: Digest,
    pub by: String,
    pub reason: Option<String>,
}
