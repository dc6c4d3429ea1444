//! A system whose answers already exist.

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

use crate::calls::{Callee, Session};
use crate::evidence::{Attempt, Case, Digest, Failure, FailureKind};
use crate::project::Answers;

pub struct RecordedSystem {
    digest: Digest,
    answers: Answers,
}

impl RecordedSystem {
    pub fn new(label: &Value, answers: Answers) -> Self {
        let mut each: Vec<_> =
            answers.iter().map(|answer| Digest::of_json("answer/v1", &json!(answer)).0).collect();
        each.sort_unstable();
        Self {
            digest: Digest::of_json(
                "recorded-system/v1",
                &json!([label, Digest::of_bytes(each.as_flattened())]),
            ),
            answers,
        }
    }
}

#[async_trait]
impl Callee for RecordedSystem {
    fn digest(&self) -> Digest {
        self.digest
    }

    /// Two cases with one input may have been answered differently.
    fn input_for(&self, case: &Case) -> String {
        case.id.clone()
    }

    async fn session(&self, _replicate: u32) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Session for &RecordedSystem {
    async fn attempt(&mut self, id: &str, _number: u32) -> Result<Attempt> {
        Ok(match self.answers.get(id).cloned() {
            Some((output, artifacts)) => Attempt { artifacts, ..Attempt::of(Ok(output)) },
            None => {
                Attempt::of(Err(Failure::new(FailureKind::Failed, "no answer is recorded for it")))
            }
        })
    }
}
