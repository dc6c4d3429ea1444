//! The simulated user of a conversation. It is called as a system is, with the case's `user` and the
//! `messages` so far, and answers with its next message.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

use super::guest::GuestSystem;
use crate::calls::{CallContext, Callee, Model, Session, Task};
use crate::evidence::{Attempt, Digest, Finish, Message, ModelRequest, as_text};
use crate::project::UserConfig;
use crate::toolchain::Loader;

/// What a simulated user writes to end the conversation.
pub const STOP: &str = "###STOP###";
const PLACEHOLDER: &str = "{{user}}";
const USUAL_PROMPT: &str = "You play a person who is talking to an assistant. Write only that person's next message, \
and never the assistant's part. Give information when it is needed, and invent none. This is who you are and what you want:";
const OPENING: &str = "The assistant is waiting. Write your first message.";

pub async fn load_user(user: &UserConfig, loader: &mut Loader<'_>) -> Result<Arc<dyn Callee>> {
    Ok(match user {
        UserConfig::Guest(guest) => {
            Arc::new(GuestSystem::new(&json!("user"), loader.program(guest).await?))
        }
        UserConfig::Model(model, prompt) => {
            let prompt =
                prompt.as_ref().map_or(Ok(USUAL_PROMPT.into()), |prompt| loader.text(prompt))?;
            let place = if prompt.contains(PLACEHOLDER) {
                String::new()
            } else {
                format!("\n\n{PLACEHOLDER}")
            };
            let prompt = format!(
                "{}{place}\n\nWhen you have what you wanted, or cannot get it, write {STOP} and nothing else.",
                prompt.trim_end()
            );
            Arc::new(ModelUser { model: Model::new(model, loader.network), prompt })
        }
    })
}

struct ModelUser {
    model: Model,
    prompt: String,
}

#[async_trait]
impl Callee for ModelUser {
    fn digest(&self) -> Digest {
        Digest::of_json(
            "model-user/v1",
            &json!([self.model.config.identity(), self.prompt, OPENING]),
        )
    }

    fn cache_digest(&self) -> Digest {
        self.model.with_settings(self.digest())
    }

    fn calls_only_models(&self) -> bool {
        true
    }

    async fn session(&self, _task: &Task) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Session for &ModelUser {
    async fn attempt(&mut self, context: &Arc<CallContext>) -> Result<Attempt> {
        let sent: Value = serde_json::from_str(&context.task.input)?;
        let prompt = self.prompt.replace(PLACEHOLDER, &as_text(&sent["user"]));
        // The model plays the user, so the roles change places. Providers refuse an empty message.
        let swapped = sent["messages"].as_array().into_iter().flatten().map(|message| {
            let text = as_text(&message["content"]).into_owned();
            match message["role"] == "user" {
                true => Message::Assistant { text, tool_calls: Vec::new(), raw: None },
                false if text.trim().is_empty() => {
                    Message::User("(The assistant said nothing.)".into())
                }
                false => Message::User(text),
            }
        });
        let messages = [Message::System(prompt), Message::User(OPENING.into())]
            .into_iter()
            .chain(swapped)
            .collect();
        Ok(
            match self
                .model
                .complete_about(
                    &Value::Null,
                    ModelRequest { messages, ..ModelRequest::default() },
                    context,
                )
                .await?
            {
                Err(error) => Attempt { is_reusable: false, ..error.into() },
                Ok(completion) => {
                    Attempt::of(Ok(completion.reply)).and_then(|reply| match reply.finish {
                        Finish::Length => Err("its message was cut off; raise `max_tokens`".into()),
                        Finish::Refusal => Err("its model refused to play the part".into()),
                        Finish::Complete | Finish::ToolCalls => Ok(reply.text.into()),
                    })
                }
            },
        )
    }
}
