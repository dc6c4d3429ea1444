//! Episodes: what a case says about one, and the host's record of it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::artifacts::Standard;

/// The kind of the artifact that holds an environment's final state.
pub const ENVIRONMENT_STATE: &str = "environment_state/v1";

/// The parts of a case that are for the simulated user and the environment, and never for the system.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EpisodeSetup {
    /// The user's first messages.
    pub turns: Vec<String>,
    /// What the simulated user is told.
    pub user: Option<Value>,
    pub initial_state: Option<Value>,
}

/// All that was said and done in one episode, in order.
#[derive(Default, Serialize, Deserialize)]
pub struct Conversation {
    pub messages: Vec<ChatMessage>,
    /// `None` if a failure cut it short.
    pub ended_by: Option<Ending>,
}

/// A message from the user, a reply from the system, or a tool call with its result.
#[derive(Clone, Serialize, Deserialize)]
pub struct ChatMessage {
    pub role: Speaker,
    #[serde(flatten)]
    pub call: Option<CalledTool>,
    pub content: Value,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CalledTool {
    pub name: String,
    pub arguments: Value,
    pub is_error: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    User,
    Assistant,
    Tool,
}

/// What ended an episode.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The system answered the last message that there was.
    LastTurn,
    User,
    Environment,
    MaxTurns,
    MaxSteps,
}

/// What a tool call gave.
pub struct ToolOutput {
    pub content: String,
    pub is_error: bool,
    pub ends_conversation: bool,
}

impl Standard for Conversation {
    const KIND: &str = "conversation/v1";
}

impl Ending {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::LastTurn => "the last turn was answered",
            Self::User => "the user ended it",
            Self::Environment => "the environment ended it",
            Self::MaxTurns => "it reached `max_turns`",
            Self::MaxSteps => "it reached `max_steps`",
        }
    }

    pub fn is_a_limit(self) -> bool {
        matches!(self, Self::MaxTurns | Self::MaxSteps)
    }
}

impl ToolOutput {
    /// The host's own refusal of a call.
    pub fn error(problem: impl std::fmt::Display) -> Self {
        Self { content: format!("Error: {problem}"), is_error: true, ends_conversation: false }
    }
}
