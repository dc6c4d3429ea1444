//! Reads `conversation` and `environment`, which make each case an episode of several steps.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{GuestConfig, ModelConfig, Models, Needs, Role, Section, TextSource};
use crate::evidence::BadInput;
use crate::files::{Document, Key, Keys, any_of};

const MOST_STEPS: u32 = 10_000;
const PROMPT_KEYS: [&str; 2] = ["prompt", "prompt_file"];

/// Who takes part in a case besides the system. By default, nobody.
#[derive(Clone, Default)]
pub struct EpisodeConfig {
    pub conversation: Option<ConversationConfig>,
    pub environment: Option<EnvironmentConfig>,
}

#[derive(Clone)]
pub struct ConversationConfig {
    /// Without one, each case's `turns` are the whole script.
    pub user: Option<UserConfig>,
    pub max_turns: u32,
}

/// A simulated user.
#[derive(Clone)]
pub enum UserConfig {
    Model(Box<ModelConfig>, Option<TextSource>),
    Guest(Box<GuestConfig>),
}

#[derive(Clone)]
pub struct EnvironmentConfig {
    pub guest: GuestConfig,
    pub max_steps: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map such as `{max_turns: 30}`, or `{}`")]
struct RawConversation {
    /// The most replies from the system. The default is 30.
    max_turns: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map such as `{model: customer}`")]
#[expect(dead_code, reason = "`TextSource` reads the prompt")]
struct RawModelUser {
    /// A name in `models`.
    model: String,
    /// How to play the user. The case's `user` follows it, or takes the place of `{{user}}`.
    prompt: Option<String>,
    prompt_file: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map such as `{callable: \"shop:Shop\"}`")]
struct RawEnvironment {
    /// The most tool calls and replies of the system in one episode. The default is 100.
    max_steps: Option<u32>,
}

/// Every episode gets fresh, sandboxed instances of these guests.
fn guest_keys() -> Keys {
    GuestConfig::keys().without(&["native", "reuse_instances"])
}

impl EpisodeConfig {
    pub fn conversation_keys() -> Keys {
        let user: Value = any_of([Keys::of::<RawModelUser>().schema(), guest_keys().schema()]);
        Keys::of::<RawConversation>().with("user", user)
    }

    pub fn environment_keys() -> Keys {
        guest_keys().and(Keys::of::<RawEnvironment>())
    }

    pub fn read(document: &Document, models: &Models) -> Result<Self, BadInput> {
        let keys = ["conversation", "environment"].map(Key::of);
        let [conversation, environment] =
            keys.each_ref().map(|key| document.get(key).map(|_| Section { document, key, models }));
        Ok(Self {
            conversation: conversation.map(read_conversation).transpose()?,
            environment: environment.map(read_environment).transpose()?,
        })
    }

    pub fn is_used(&self) -> bool {
        self.conversation.is_some() || self.environment.is_some()
    }

    pub fn needs(&self) -> Needs {
        let guests = Vec::from_iter(self.environment.iter().map(|it| it.guest.clone()));
        let mut needs = Needs { guests, ..Needs::default() };
        match self.conversation.as_ref().and_then(|conversation| conversation.user.as_ref()) {
            Some(UserConfig::Guest(guest)) => needs.guests.push((**guest).clone()),
            Some(UserConfig::Model(model, prompt)) => {
                needs.targets.push(model.keyed_target());
                needs.texts.extend(prompt.clone());
            }
            None => {}
        }
        needs
    }
}

fn read_conversation(section: Section) -> Result<ConversationConfig, BadInput> {
    let RawConversation { max_turns } = section.read()?;
    section.document.refuse_unknown(section.key, &EpisodeConfig::conversation_keys().names())?;
    let user = Section { key: &section.key.child("user"), ..section };
    Ok(ConversationConfig {
        user: section.has("user").then(|| read_user(user)).transpose()?,
        max_turns: limit(section, "max_turns", max_turns.unwrap_or(30))?,
    })
}

fn read_user(section: Section) -> Result<UserConfig, BadInput> {
    let Section { document, key, models } = section;
    if section.has("callable") || section.has("component") {
        document.refuse_unknown(key, &guest_keys().names())?;
        return Ok(UserConfig::Guest(
            GuestConfig::read(section, Role::User, "user".into())?.into(),
        ));
    }
    document.refuse_unknown(key, &Keys::of::<RawModelUser>().names())?;
    let RawModelUser { model, .. } = section.read()?;
    let model = models.find(document, &key.child("model"), &model)?;
    Ok(UserConfig::Model(model.into(), TextSource::read(section, PROMPT_KEYS)?))
}

fn read_environment(section: Section) -> Result<EnvironmentConfig, BadInput> {
    let RawEnvironment { max_steps } = section.read()?;
    section.document.refuse_unknown(section.key, &EpisodeConfig::environment_keys().names())?;
    Ok(EnvironmentConfig {
        guest: GuestConfig::read(section, Role::Environment, "environment".into())?,
        max_steps: limit(section, "max_steps", max_steps.unwrap_or(100))?,
    })
}

fn limit(section: Section, name: &str, value: u32) -> Result<u32, BadInput> {
    let wanted = format!("a whole number from 1 to {MOST_STEPS}");
    section.require(name, (1..=MOST_STEPS).contains(&value), &wanted).map(|()| value)
}
