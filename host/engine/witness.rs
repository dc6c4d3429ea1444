//! The host's own record of an episode. Every message and every tool call passes through it, so the
//! system can neither add to it nor hide from it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

use crate::calls::{CallContext, Tools};
use crate::evidence::artifacts::{Arguments, Standard, Trajectory};
use crate::evidence::{
    Artifact, Attempt, CalledTool, ChatMessage, Conversation, ENVIRONMENT_STATE, Ending, Failure,
    FailureKind, Halt, Speaker, Tool, ToolOutput, Usage, as_text, shortened,
};
use crate::platform::locked;
use crate::toolchain::{Environment, Program};

/// The most that a system's replies, tool calls and artifacts may add up to in one episode.
const MOST_MB: usize = 64;
const LONGEST_LOG: usize = 256 << 10;

/// Who made an attempt.
#[derive(Clone, Copy, PartialEq)]
pub enum Party {
    System,
    User,
    Environment,
}

/// Runs an episode's environment, and records what happens.
pub struct Witness {
    context: Arc<CallContext>,
    /// `None` if there is no environment.
    max_steps: Option<u32>,
    /// Locked for a whole tool call, so that calls take effect in the order of the record.
    environment: tokio::sync::Mutex<Option<Environment>>,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    conversation: Conversation,
    tools: Vec<Tool>,
    /// The system's tool calls and replies.
    steps: u32,
    system_bytes: usize,
    /// The first failure of any party, and the least wait if the episode may be retried.
    failure: Option<(Failure, Option<Duration>)>,
    /// Whether the system was stopped in the middle of a turn, whose outcome then means nothing.
    is_cut_off: bool,
    is_uncacheable: bool,
    usage: Vec<Usage>,
    artifacts: Vec<Artifact>,
    log: String,
}

impl Witness {
    pub fn new(context: Arc<CallContext>, max_steps: Option<u32>) -> Self {
        Self { context, max_steps, environment: None.into(), record: Mutex::default() }
    }

    pub async fn start_environment(
        &self,
        program: &Arc<Program>,
        initial_state: Option<&Value>,
    ) -> Result<()> {
        let mut environment = Environment::new(program.clone());
        self.take(Party::Environment, environment.start(initial_state, &self.context).await?);
        locked(&self.record).tools = environment.tools.clone();
        *self.environment.lock().await = Some(environment);
        Ok(())
    }

    pub fn is_over(&self) -> bool {
        let record = locked(&self.record);
        record.failure.is_some() || record.conversation.ended_by.is_some()
    }

    /// Ends the episode, unless it is over.
    pub fn end(&self, ending: Ending) {
        if !self.is_over() {
            locked(&self.record).conversation.ended_by = Some(ending);
        }
    }

    pub fn steps(&self) -> u32 {
        locked(&self.record).steps
    }

    /// Whether the system may take another step. If its steps are used up, that ends the episode.
    pub fn has_a_step_left(&self) -> bool {
        if self.max_steps.is_some_and(|most| self.steps() >= most) {
            self.end(Ending::MaxSteps);
        }
        !self.is_over()
    }

    /// What the user and the system have said, as text. Neither is shown the tool calls.
    pub fn dialogue(&self) -> Value {
        let record = locked(&self.record);
        let spoken =
            record.conversation.messages.iter().filter(|message| message.role != Speaker::Tool);
        spoken
            .map(|message| json!({"role": message.role, "content": as_text(&message.content)}))
            .collect()
    }

    pub fn said(&self, role: Speaker, content: Value) {
        self.add(ChatMessage { role, call: None, content });
    }

    /// Records how a turn of the system ended.
    pub fn replied(&self, mut attempt: Attempt) {
        if locked(&self.record).is_cut_off {
            attempt.answer = Ok(json!(""));
        }
        let is_ours = |kind: &str| {
            [Conversation::KIND, ENVIRONMENT_STATE].contains(&kind)
                || (kind == Trajectory::KIND && self.max_steps.is_some())
        };
        attempt.artifacts.retain(|artifact| !is_ours(&artifact.kind));
        let values =
            attempt.artifacts.iter().map(|artifact| &artifact.payload).chain(&attempt.answer);
        self.charge(values.map(|value| value.to_string().len()).sum());
        locked(&self.record).artifacts.append(&mut attempt.artifacts);
        let Some(reply) = self.take(Party::System, attempt) else { return };
        // A system may say goodbye after its environment has ended the conversation.
        let is_a_farewell = locked(&self.record).conversation.ended_by == Some(Ending::Environment);
        if (is_a_farewell && !as_text(&reply).is_empty()) || self.has_a_step_left() {
            self.said(Speaker::Assistant, reply);
        }
    }

    /// Keeps an attempt's usage and log, and returns its answer. A failure ends the episode.
    pub fn take<T>(&self, party: Party, attempt: Attempt<T>) -> Option<T> {
        let Attempt { answer, retry_after, mut usage, log, is_reusable, .. } = attempt;
        let mut record = locked(&self.record);
        let blame = match party {
            Party::System => None,
            Party::User => Some((FailureKind::SimulatedUser, "simulated user")),
            Party::Environment => Some((FailureKind::Environment, "environment")),
        };
        if record.log.len() < LONGEST_LOG || answer.is_err() {
            let prefix = blame.map(|(_, name)| format!("[{name}] ")).unwrap_or_default();
            record.log.extend(log.lines().map(|line| format!("{prefix}{line}\n")));
        }
        record.usage.append(&mut usage);
        record.is_uncacheable |= !is_reusable;
        let keep = |mut failure: Failure| {
            record.is_uncacheable |= failure.is_outage || failure.kind == FailureKind::Transient;
            if let Some((kind, name)) = blame {
                failure = Failure {
                    kind,
                    message: format!("the {name} failed: {}", failure.message),
                    is_outage: true,
                };
            }
            record.failure.get_or_insert((failure, retry_after));
        };
        answer.map_err(keep).ok()
    }

    /// Takes the environment's final state, and returns the whole episode as one attempt.
    pub async fn finish(&self) -> Result<Attempt> {
        let (environment, mut state) = (self.environment.lock().await.take(), None);
        if let Some(environment) = environment.filter(|_| locked(&self.record).failure.is_none()) {
            state = self.take(Party::Environment, environment.final_state(&self.context).await?);
        }
        self.context.note_message(None);
        let Record { conversation, failure, is_uncacheable, usage, mut artifacts, log, .. } =
            std::mem::take(&mut *locked(&self.record));
        let trajectory = if self.max_steps.is_some() {
            Some(trajectory_of(&conversation))
        } else {
            joined_trajectories(&mut artifacts)
        };
        let ours = [
            (Conversation::KIND, Some(json!(conversation))),
            (Trajectory::KIND, trajectory),
            (ENVIRONMENT_STATE, state),
        ];
        artifacts.extend(
            ours.into_iter().filter_map(|(kind, payload)| {
                Some(Artifact { kind: kind.into(), payload: payload? })
            }),
        );
        let last_reply =
            conversation.messages.into_iter().rfind(|message| message.role == Speaker::Assistant);
        let (failure, retry_after) = failure.unzip();
        let answer = failure.map_or(Ok(last_reply.map_or(json!(""), |reply| reply.content)), Err);
        Ok(Attempt {
            answer,
            retry_after: retry_after.flatten(),
            usage,
            artifacts,
            log,
            is_reusable: !is_uncacheable,
        })
    }

    fn add(&self, message: ChatMessage) {
        let mut record = locked(&self.record);
        record.steps += u32::from(message.role != Speaker::User);
        self.context.note_message(Some((record.conversation.messages.len(), &message)));
        record.conversation.messages.push(message);
    }

    /// Counts bytes that the system has produced against the episode's limit.
    fn charge(&self, bytes: usize) {
        let mut record = locked(&self.record);
        record.system_bytes += bytes;
        if record.system_bytes > MOST_MB << 20 {
            let message =
                format!("its replies, tool calls and artifacts add up to over {MOST_MB} MB");
            record.failure.get_or_insert((Failure::new(FailureKind::OutputLimit, message), None));
        }
    }
}

#[async_trait]
impl Tools for Witness {
    fn list(&self) -> Vec<Tool> {
        locked(&self.record).tools.clone()
    }

    async fn call(&self, name: &str, arguments: &str) -> Result<Option<ToolOutput>, Halt> {
        let (mut environment, mut output) = (self.environment.lock().await, None);
        self.charge(arguments.len());
        if let Some(environment) = environment.as_mut().filter(|_| self.has_a_step_left()) {
            let attempt =
                (environment.call(name, arguments, &self.context).await).map_err(|error| {
                    error.downcast().unwrap_or_else(|error| Halt::Hopeless(format!("{error:#}")))
                })?;
            output = self.take(Party::Environment, attempt);
            let (content, is_error) =
                output.as_ref().map_or((Value::Null, true), |it| (json!(it.content), it.is_error));
            let arguments = if arguments.trim().is_empty() {
                json!({})
            } else {
                Arguments::from(json!(arguments)).0
            };
            self.add(ChatMessage {
                role: Speaker::Tool,
                call: Some(CalledTool { name: shortened(name, 200), arguments, is_error }),
                content,
            });
        }
        match &output {
            Some(output) if output.ends_conversation => self.end(Ending::Environment),
            Some(_) => {}
            None => locked(&self.record).is_cut_off = true,
        }
        Ok(output)
    }
}

/// The system's steps, for the agent checks: one for each tool call and each reply.
fn trajectory_of(conversation: &Conversation) -> Value {
    let taken = conversation.messages.iter().filter(|message| message.role != Speaker::User);
    let step = |(index, message): (u32, &ChatMessage)| match &message.call {
        Some(CalledTool { name, arguments, is_error }) => {
            json!({"index": index, "kind": "tool_call", "tool_name": name, "arguments": arguments, "is_error": is_error})
        }
        None => json!({"index": index, "kind": "message"}),
    };
    json!({"steps": Value::from_iter((1..).zip(taken).map(step))})
}

/// Takes the trajectories that the system recorded in its turns out of `artifacts`, and joins them,
/// since the checks read only the last. A malformed one takes the place of all.
fn joined_trajectories(artifacts: &mut Vec<Artifact>) -> Option<Value> {
    let own =
        Vec::from_iter(artifacts.extract_if(.., |artifact| artifact.kind == Trajectory::KIND));
    if let Some(malformed) = own.chunks(1).find(|one| Trajectory::among(one).is_err()) {
        return Some(malformed[0].payload.clone());
    }
    let all = |key: &'static str| {
        own.iter().filter_map(move |it| it.payload[key].as_array()).flatten().cloned()
    };
    let numbered = |(index, mut step): (u32, Value)| {
        step.get_mut("index").into_iter().for_each(|old| *old = index.into());
        step
    };
    (!own.is_empty()).then(|| {
        json!({
            "steps": Value::from_iter((1..).zip(all("steps")).map(numbered)),
            "truncated": own.iter().any(|it| it.payload["truncated"] == true),
            "constraints": Value::from_iter(all("constraints")),
        })
    })
}
