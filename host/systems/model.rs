//! A system that is a model and a prompt.

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

use crate::calls::providers::{self, Finish, Message, Model, Reply, Request};
use crate::calls::{Callee, Session};
use crate::evidence::{Attempt, Digest, FailureKind, parse_json, shortened};
use crate::net::{CallError, Turn};
use crate::project::{Format, Template};

pub struct ModelSystem {
    /// Its name and version.
    pub label: Value,
    pub model: Model,
    pub prompt: Template,
    pub system_prompt: Option<Template>,
    pub format: Format,
}

impl ModelSystem {
    /// An error says what the input lacks.
    fn request(&self, input: &Value) -> Result<Request, String> {
        let system = self.system_prompt.as_ref().map(|prompt| prompt.text(input)).transpose()?;
        Ok(Request {
            messages: system
                .map(Message::System)
                .into_iter()
                .chain([Message::User(self.prompt.text(input)?)])
                .collect(),
            format: match self.format {
                Format::Text => providers::Format::Text,
                Format::Json => providers::Format::JsonObject,
            },
            ..Request::default()
        })
    }

    /// A refusal, and text that was cut off, are what the system's users would have got.
    fn answer_in(&self, reply: &Reply) -> Result<Value, String> {
        let cause = if reply.finish == Finish::Length {
            ", and was cut off; raise `max_tokens`"
        } else {
            ""
        };
        match self.format {
            Format::Text if reply.text.is_empty() && reply.finish == Finish::Length => {
                Err(format!("the model wrote no answer{cause}"))
            }
            Format::Text => Ok(json!(reply.text)),
            Format::Json => parse_json(unfenced(&reply.text))
                .map_err(|_| format!("the model's reply is not JSON{cause}")),
        }
    }
}

fn unfenced(text: &str) -> &str {
    let inside = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inside.map_or(text, |inside| inside.trim_start_matches("json"))
}

#[async_trait]
impl Callee for ModelSystem {
    fn digest(&self) -> Digest {
        let Self { label, model, prompt, system_prompt, format } = self;
        Digest::of_json(
            "model-system/v1",
            &json!([label, model.config, prompt, system_prompt, format]),
        )
    }

    fn validate_input(&self, input: &Value) -> Option<String> {
        self.request(input).err()
    }

    async fn session(&self, _replicate: u32) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Session for &ModelSystem {
    async fn attempt(&mut self, input: &str, number: u32) -> Result<Attempt> {
        let request = self.request(&serde_json::from_str(input)?).map_err(anyhow::Error::msg)?;
        let (turn, mut usage, mut log) = (Turn::new(number), Vec::new(), String::new());
        let answer = self.model.complete(request, &turn, &mut usage).await?.and_then(|reply| {
            let answer = self.answer_in(&reply);
            log = match (&answer, reply.finish) {
                (Err(_), _) => shortened(&reply.text, 4000),
                (_, Finish::Length) => {
                    "[oloproof] the reply was cut off by a limit on tokens".into()
                }
                (_, Finish::Refusal) => "[oloproof] the reply is a refusal".into(),
                _ => String::new(),
            };
            answer.map_err(|flaw| CallError::lasting(FailureKind::Malformed, flaw))
        });
        let attempt = Attempt { usage, log, ..turn.attempt_of(answer) };
        Ok(attempt.and_then(|answer| self.model.redactor().reject_if_redacted(answer)))
    }
}
