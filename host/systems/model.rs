//! A system that is a model and a prompt.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::LoadContext;
use super::config::{Definition, Kind, Load};
use super::messages;
use crate::calls::{CallContext, CallError, Callee, Completion, Model, Session, Task, named_files};
use crate::evidence::artifacts::{Arguments, Standard, Trajectory};
use crate::evidence::{
    Artifact, Attempt, BadInput, Digest, Finish, Message, ModelReply, ModelRequest, ReplyFormat,
    ToolCall, ToolOutput, WHOLE_REPLY, json_in, shortened,
};
use crate::files::{Key, Keys};
use crate::net::reject_if_redacted;
use crate::project::{
    JsonTemplate, ModelConfig, Needs, Placeholders, Section, Template, TextSource,
    template_variables,
};

pub const KIND: Kind = Kind { key: "model", keys: Keys::of::<RawPrompt>, read };

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "`TextSource` reads the prompts")]
struct RawPrompt {
    /// A name in `models`.
    model: String,
    /// The user's message, with `{{input}}` or `{{input.NAME}}` in it.
    prompt: Option<String>,
    prompt_file: Option<String>,
    /// In place of `prompt`: a list of chat messages, or a placeholder for one, such as `{{input}}`.
    messages: Option<Value>,
    system_prompt: Option<String>,
    system_prompt_file: Option<String>,
    #[serde(default)]
    format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Text,
    Json,
}

/// What a case is asked with, after any system prompt.
enum Prompt<Text> {
    /// The user's message. In a conversation, each of them.
    Text(Text),
    Messages(JsonTemplate),
}

struct PromptConfig {
    model: ModelConfig,
    prompt: Prompt<TextSource>,
    /// Where the prompt is written, for errors.
    place: String,
    system_prompt: Option<TextSource>,
    format: Format,
}

fn read(section: Section) -> Result<Definition, BadInput> {
    let RawPrompt { model: name, format, messages, .. } = section.read()?;
    let model = section.models.find(section.document, &section.key.child("model"), &name)?;
    let system_prompt = TextSource::read(section, ["system_prompt", "system_prompt_file"])?;
    let mut texts = Vec::from_iter(system_prompt.clone());
    let (prompt, place) = match messages {
        None => {
            let keys = ["prompt", "prompt_file"];
            let text = match TextSource::read(section, keys)? {
                None if section.document.get(&Key::of("conversation")).is_some() => {
                    TextSource::Inline { text: "{{message}}".into(), place: section.place() }
                }
                _ => TextSource::require(section, keys)?,
            };
            texts.insert(0, text.clone());
            let place = text.place().into();
            (Prompt::Text(text), place)
        }
        Some(_) if section.has("prompt") || section.has("prompt_file") => {
            return Err(section.error(
                "messages",
                "a prompt is written too",
                "keep one of the two",
            ));
        }
        Some(messages) => {
            let messages = JsonTemplate::parse(&messages)
                .map_err(|(problem, fix)| section.error("messages", problem, fix))?;
            (Prompt::Messages(messages), section.document.place(&section.key.child("messages")))
        }
    };
    let needs = Needs { targets: vec![model.keyed_target()], texts, ..Needs::default() };
    Ok(Definition {
        is_run_by_host: true,
        ..Definition::new(needs, PromptConfig { model, prompt, place, system_prompt, format })
    })
}

#[async_trait]
impl Load for PromptConfig {
    async fn load(&self, context: LoadContext<'_, '_>) -> Result<Arc<dyn Callee>> {
        let LoadContext { label, loader, .. } = context;
        let parse = |source: &TextSource| {
            Template::parse(loader.text(source)?.trim_end_matches('\n'), Placeholders::InPrompt)
                .map_err(|(problem, fix)| BadInput::new(source.place(), problem, fix))
        };
        let prompt = match &self.prompt {
            Prompt::Text(text) => Prompt::Text(parse(text)?),
            Prompt::Messages(messages) => Prompt::Messages(messages.clone()),
        };
        let reads = |test: fn(&Template) -> bool| match &prompt {
            Prompt::Text(text) => test(text),
            Prompt::Messages(messages) => messages.any(test),
        };
        let prompt_identity = match &prompt {
            Prompt::Text(text) => text.identity(),
            Prompt::Messages(messages) => messages.identity(),
        };
        let system_prompt = self.system_prompt.as_ref().map(parse).transpose()?;
        let is_conversation = loader.episode.conversation.is_some();
        if is_conversation && !reads(Template::reads_messages) {
            let fix = "put `{{message}}` in `prompt`, or `{{messages}}` in `messages`, or write neither key";
            return Err(
                BadInput::new(&self.place, "the model would never hear the user", fix).into()
            );
        } else if loader.episode.environment.is_some()
            && self.model.extra_body.contains_key("tools")
        {
            return Err(BadInput::new(
                &self.place,
                "the model's own `tools` would hide those of the `environment`",
                "remove them from `extra_body`",
            )
            .into());
        } else if !reads(Template::reads_input)
            && !system_prompt.as_ref().is_some_and(Template::reads_input)
        {
            let problem = "every case would send the same prompt";
            let fix = "put `{{input}}` or `{{input.NAME}}` in it";
            return Err(BadInput::new(&self.place, problem, fix).into());
        }
        let identity = json!([
            label,
            self.model.identity(),
            prompt_identity,
            system_prompt.as_ref().map(Template::identity),
            self.format,
        ]);
        Ok(Arc::new(ModelSystem {
            digest: Digest::of_json("model-system/v1", &identity),
            model: Model::new(&self.model, loader.network),
            format: self.format,
            is_conversation,
            prompt,
            system_prompt,
        }))
    }
}

struct ModelSystem {
    digest: Digest,
    model: Model,
    prompt: Prompt<Template>,
    system_prompt: Option<Template>,
    format: Format,
    is_conversation: bool,
}

impl ModelSystem {
    /// Builds the request for a case's input, or says what the input lacks. `history` holds the earlier
    /// turns of a conversation.
    fn request(&self, input: Value, history: &[Message]) -> Result<ModelRequest, String> {
        let input = &template_variables(input, self.is_conversation);
        let system = self.system_prompt.as_ref().map(|prompt| prompt.text(input)).transpose()?;
        let messages = match &self.prompt {
            Prompt::Text(text) => [history, &[Message::User(text.text(input)?)]].concat(),
            Prompt::Messages(template) => messages::read(&template.fill(input)?)?,
        };
        Ok(ModelRequest {
            messages: system.map(Message::System).into_iter().chain(messages).collect(),
            format: match self.format {
                Format::Text => ReplyFormat::Text,
                Format::Json => ReplyFormat::JsonObject,
            },
            ..ModelRequest::default()
        })
    }

    fn offers_tools(&self) -> bool {
        self.model.config.extra_body.contains_key("tools")
    }

    /// Extracts the answer from a reply. A refusal or truncated text counts as an answer, because
    /// the system's users would have received it.
    fn answer_in(&self, reply: &ModelReply) -> Result<Value, String> {
        let cause = if reply.finish == Finish::Length {
            ", and was cut off; raise `max_tokens`"
        } else {
            ""
        };
        match self.format {
            _ if !reply.tool_calls.is_empty() => {
                let call =
                    |call: &ToolCall| json!({"name": call.name, "arguments": arguments_of(call)});
                Ok(
                    json!({"text": reply.text, "tool_calls": reply.tool_calls.iter().map(call).collect::<Value>()}),
                )
            }
            Format::Text if reply.text.is_empty() && reply.finish == Finish::Length => {
                Err(format!("the model wrote no answer{cause}"))
            }
            Format::Text => Ok(json!(reply.text)),
            Format::Json => {
                json_in(&reply.text).ok_or_else(|| format!("the model's reply is not JSON{cause}"))
            }
        }
    }
}

#[async_trait]
impl Callee for ModelSystem {
    fn digest(&self) -> Digest {
        self.digest
    }

    /// The answers cached under the plain digest lack their tool calls, or were cut off by a smaller
    /// default cap.
    fn cache_digest(&self) -> Digest {
        self.model.with_settings(match self.offers_tools() || self.model.default_cap().is_some() {
            true => Digest::of_json("model-system-cache/v2", &json!(self.digest)),
            false => self.digest,
        })
    }

    fn keeps_failures(&self) -> bool {
        true
    }

    fn should_report_usage(&self) -> bool {
        true
    }

    fn calls_only_models(&self) -> bool {
        true
    }

    fn validate_input(&self, input: &Value) -> Option<String> {
        match self.request(input.clone(), &[]) {
            Ok(request) => {
                named_files(&request.messages, input).find_map(|file| file.flaw_for_a_model())
            }
            Err(flaw) => Some(flaw),
        }
    }

    async fn session(&self, _task: &Task) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(Chat { system: self, history: Vec::new() }))
    }
}

/// The turns of one case.
struct Chat<'a> {
    system: &'a ModelSystem,
    /// What the model has been sent and has said, its tool calls included, less the system prompt.
    history: Vec<Message>,
}

impl Chat<'_> {
    /// Calls the model, and the tools that it asks for, until it replies. Returns `None` if the episode
    /// ends first.
    async fn reply(
        &mut self,
        context: &CallContext,
    ) -> Result<Option<Result<Completion, CallError>>> {
        let input = serde_json::from_str(&context.task.input)?;
        let mut request = self.system.request(input, &self.history).map_err(anyhow::Error::msg)?;
        request.tools = context.list_tools();
        loop {
            let completion = match self.system.model.complete(request.clone(), context).await? {
                Ok(completion) => completion,
                Err(error) => return Ok(Some(Err(error))),
            };
            let ModelReply { text, tool_calls, .. } = completion.reply.clone();
            let calls = if request.tools.is_empty() { Vec::new() } else { tool_calls };
            request.messages.push(Message::Assistant {
                text,
                tool_calls: calls.clone(),
                raw: None,
            });
            if calls.is_empty() {
                self.history = request.messages.split_off(self.system.system_prompt.iter().len());
                return Ok(Some(Ok(completion)));
            }
            for ToolCall { id, name, arguments } in calls {
                let Some(ToolOutput { content, is_error, ends_conversation: false }) =
                    context.call_tool(&name, &arguments).await?
                else {
                    return Ok(None);
                };
                request.messages.push(Message::ToolResult { call_id: id, content, is_error });
            }
        }
    }
}

#[async_trait]
impl Session for Chat<'_> {
    async fn attempt(&mut self, context: &Arc<CallContext>) -> Result<Attempt> {
        let Completion { reply, is_redacted, .. } = match self.reply(context).await? {
            Some(Ok(completion)) => completion,
            Some(Err(error)) => return Ok(error.into()),
            None => return Ok(Attempt::of(Ok(json!("")))),
        };
        let answer = self.system.answer_in(&reply);
        let log = match (&answer, reply.finish) {
            (Err(_), _) => shortened(&reply.text, 4000),
            (_, Finish::Length) => "[oloproof] the reply was cut off by a limit on tokens".into(),
            (_, Finish::Refusal) => "[oloproof] the reply is a refusal".into(),
            _ => String::new(),
        };
        let has_tools = self.system.offers_tools() || !reply.tool_calls.is_empty();
        let mut artifacts = Vec::from_iter(has_tools.then(|| trajectory(&reply)));
        artifacts.extend(
            reply
                .with_reasoning
                .map(|text| Artifact { kind: WHOLE_REPLY.into(), payload: text.into() }),
        );
        Ok(reject_if_redacted(
            Attempt { log, artifacts, ..Attempt::of(Ok(())) }.and_then(|()| answer),
            is_redacted,
        ))
    }
}

fn arguments_of(call: &ToolCall) -> Value {
    Arguments::from(json!(call.arguments)).0
}

/// A reply's tool calls as a trajectory, for the agent checks.
fn trajectory(reply: &ModelReply) -> Artifact {
    let step = |(index, call): (u32, &ToolCall)| json!({"index": index, "kind": "tool_call", "tool_name": call.name, "arguments": arguments_of(call)});
    let steps: Value = (1..).zip(&reply.tool_calls).map(step).collect();
    Artifact { kind: Trajectory::KIND.into(), payload: json!({"steps": steps}) }
}
