//! A system that is a model and a prompt.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::LoadContext;
use super::config::{Definition, Kind, Load};
use crate::calls::{CallContext, Callee, Model, Session};
use crate::evidence::artifacts::{Arguments, Standard, Trajectory};
use crate::evidence::{
    Artifact, Attempt, BadInput, Digest, Finish, Message, ModelReply, ModelRequest, ReplyFormat,
    ToolCall, json_in, shortened,
};
use crate::files::Keys;
use crate::project::{ModelConfig, Needs, Placeholders, Section, Template, TextSource};

pub const KIND: Kind = Kind { key: "model", keys: Keys::of::<RawPrompt>, read };

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "`TextSource` reads the prompts")]
struct RawPrompt {
    /// A name in `models`.
    model: String,
    /// The user's message, with `{{input}}` or `{{input.NAME}}` in it.
    prompt: Option<String>,
    prompt_file: Option<String>,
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

struct PromptConfig {
    model: ModelConfig,
    prompt: TextSource,
    system_prompt: Option<TextSource>,
    format: Format,
}

fn read(section: Section) -> Result<Definition, BadInput> {
    let RawPrompt { model: name, format, .. } = section.read()?;
    let model = section.models.find(section.document, &section.key.child("model"), &name)?;
    let prompt = TextSource::require(section, ["prompt", "prompt_file"])?;
    let system_prompt = TextSource::read(section, ["system_prompt", "system_prompt_file"])?;
    let needs = Needs {
        targets: vec![model.keyed_target()],
        texts: [&prompt].into_iter().chain(&system_prompt).cloned().collect(),
        ..Needs::default()
    };
    Ok(Definition::new(needs, PromptConfig { model, prompt, system_prompt, format }))
}

#[async_trait]
impl Load for PromptConfig {
    async fn load(&self, context: LoadContext<'_, '_>) -> Result<Arc<dyn Callee>> {
        let LoadContext { label, loader, .. } = context;
        let parse = |source: &TextSource| {
            Template::parse(loader.text(source)?.trim_end_matches('\n'), Placeholders::Input)
                .map_err(|(problem, fix)| BadInput::new(source.place(), problem, fix))
        };
        let prompt = parse(&self.prompt)?;
        let system_prompt = self.system_prompt.as_ref().map(parse).transpose()?;
        if !prompt.reads_input() && !system_prompt.as_ref().is_some_and(Template::reads_input) {
            let problem = "every case would send the same prompt";
            let fix = "put `{{input}}` or `{{input.NAME}}` in it";
            return Err(BadInput::new(self.prompt.place(), problem, fix).into());
        }
        let identity = json!([
            label,
            self.model.identity(),
            prompt.identity(),
            system_prompt.as_ref().map(Template::identity),
            self.format,
        ]);
        Ok(Arc::new(ModelSystem {
            digest: Digest::of_json("model-system/v1", &identity),
            model: Model::new(&self.model, loader.network),
            format: self.format,
            prompt,
            system_prompt,
        }))
    }
}

struct ModelSystem {
    digest: Digest,
    model: Model,
    prompt: Template,
    system_prompt: Option<Template>,
    format: Format,
}

impl ModelSystem {
    /// Builds the request for a case's input, or says what the input lacks.
    fn request(&self, input: &Value) -> Result<ModelRequest, String> {
        let system = self.system_prompt.as_ref().map(|prompt| prompt.text(input)).transpose()?;
        Ok(ModelRequest {
            messages: system
                .map(Message::System)
                .into_iter()
                .chain([Message::User(self.prompt.text(input)?)])
                .collect(),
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

    /// The answers cached under the plain digest lack their tool calls.
    fn cache_digest(&self) -> Digest {
        match self.offers_tools() {
            true => Digest::of_json("model-system-cache/v2", &json!(self.digest)),
            false => self.digest,
        }
    }

    fn keeps_failures(&self) -> bool {
        true
    }

    fn calls_only_models(&self) -> bool {
        true
    }

    fn validate_input(&self, input: &Value) -> Option<String> {
        self.request(input).err()
    }

    async fn session(&self) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Session for &ModelSystem {
    async fn attempt(&mut self, context: &Arc<CallContext>) -> Result<Attempt> {
        let input = serde_json::from_str(&context.task.input)?;
        let request = self.request(&input).map_err(anyhow::Error::msg)?;
        let reply = match self.model.complete(request, context).await? {
            Ok((reply, _)) => reply,
            Err(error) => return Ok(error.into()),
        };
        let answer = self.answer_in(&reply);
        let log = match (&answer, reply.finish) {
            (Err(_), _) => shortened(&reply.text, 4000),
            (_, Finish::Length) => "[oloproof] the reply was cut off by a limit on tokens".into(),
            (_, Finish::Refusal) => "[oloproof] the reply is a refusal".into(),
            _ => String::new(),
        };
        let answer = answer.and_then(|answer| self.model.redactor().reject_if_redacted(answer));
        let has_tools = self.offers_tools() || !reply.tool_calls.is_empty();
        let artifacts = Vec::from_iter(has_tools.then(|| trajectory(&reply)));
        Ok(Attempt { log, artifacts, ..Attempt::of(Ok(())) }.and_then(|()| answer))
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
