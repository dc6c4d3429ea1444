//! Runs each case as an episode: a conversation with a user, an environment's tools, or both. To the
//! rest of the engine, the system with its user and its environment is one callee.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};
use ulid::Ulid;

use super::retry::attempts;
use super::witness::{Party, Witness};
use crate::calls::{CallContext, Callee, Session, Task, Tools};
use crate::evidence::{Attempt, Case, Digest, Ending, EpisodeSetup, Speaker, Usage};
use crate::systems::STOP;
use crate::toolchain::Program;

const LONGEST_USER_MESSAGE: usize = 256 << 10;
/// The session of a system that starts afresh for each episode. Being fixed, it keeps the system's
/// model calls in the cache, and says nothing about the case.
const ONLY_SESSION: &str = "session";

/// A system, with all that takes part in its cases.
pub struct Episodes {
    pub system: Arc<dyn Callee>,
    /// `None` if there is no conversation, and the system is called once with the case's input.
    pub max_turns: Option<u32>,
    pub user: Option<Arc<dyn Callee>>,
    /// The environment, and the limit on the system's steps.
    pub environment: Option<(Arc<Program>, u32)>,
    /// Whether some party is a service or a process, which may remember earlier episodes.
    pub reaches_outside: bool,
}

impl Episodes {
    /// Combines one digest of each party.
    fn combined(
        &self,
        of_callee: fn(&dyn Callee) -> Digest,
        of_program: fn(&Program) -> Digest,
    ) -> Digest {
        let environment =
            self.environment.as_ref().map(|(program, steps)| (of_program(program), steps));
        let user = self.user.as_ref().map(|user| of_callee(&**user));
        Digest::of_json(
            "episodes/v1",
            &json!([of_callee(&*self.system), self.max_turns, user, environment]),
        )
    }

    /// Plays an episode until it ends or a party fails. `witness` then knows which.
    async fn play(&self, context: &CallContext, witness: &Arc<Witness>) -> Result<()> {
        let (input, setup): (Value, EpisodeSetup) = serde_json::from_str(&context.task.input)?;
        let task_of = |input: &Value| context.part("", input.to_string(), None);
        let mut system = self.system.session(&task_of(&input).task).await?;
        let mut user = match (&self.user, &setup.user) {
            (Some(user), Some(told)) => Some((user.session(&task_of(told).task).await?, told)),
            _ => None,
        };
        if let Some((program, _)) = &self.environment {
            witness.start_environment(program, setup.initial_state.as_ref()).await?;
        }
        let session =
            if self.reaches_outside { Ulid::generate().to_string() } else { ONLY_SESSION.into() };
        let mut turn = 0;
        while !witness.is_over() {
            match (setup.turns.get(turn), &mut user) {
                (Some(message), _) => witness.said(Speaker::User, json!(message)),
                (None, Some((user, told))) => {
                    hear_user(&mut **user, told, turn, context, witness).await?
                }
                (None, None) if turn > 0 => witness.end(Ending::LastTurn),
                (None, None) => {}
            }
            if self.max_turns.is_some_and(|most| turn >= most as usize) {
                witness.end(Ending::MaxTurns);
            }
            if !witness.has_a_step_left() {
                break;
            }
            let sent = self
                .max_turns
                .map_or(input.clone(), |_| turn_input(&input, witness.dialogue(), &session));
            let tools = self.environment.is_some().then(|| witness.clone() as Arc<dyn Tools>);
            let (part, steps) =
                (context.part(&format!("system {turn}"), sent.to_string(), tools), witness.steps());
            // A tool call cannot be undone, so after one the whole episode is retried, and not the turn.
            let (attempt, latency) =
                attempts(&mut *system, &part, || witness.steps() == steps).await?;
            context.clock().replay(latency);
            if attempt.answer.is_ok()
                && self.system.should_report_usage()
                && !self.system.calls_only_models()
            {
                context.meter().note_answer(attempt.usage.iter().any(Usage::is_known));
            }
            witness.replied(attempt);
            turn += 1;
        }
        Ok(())
    }
}

/// What a system is sent in one turn of a conversation.
fn turn_input(input: &Value, messages: Value, session: &str) -> Value {
    json!({"input": input, "messages": messages, "session": session})
}

/// Gets the simulated user's next message.
async fn hear_user(
    user: &mut (dyn Session + '_),
    told: &Value,
    turn: usize,
    context: &CallContext,
    witness: &Witness,
) -> Result<()> {
    let sent = json!({"user": told, "messages": witness.dialogue()}).to_string();
    let (attempt, _) =
        attempts(user, &context.part(&format!("user {turn}"), sent, None), || true).await?;
    let attempt = attempt.and_then(|message| match message {
        Value::String(text) if text.trim().is_empty() => Err("its message is empty".into()),
        Value::String(text) if text.len() > LONGEST_USER_MESSAGE => {
            Err(format!("its message is over {} KiB", LONGEST_USER_MESSAGE >> 10))
        }
        Value::String(text) if turn == 0 && text.contains(STOP) => {
            Err("it ended the conversation before it began".into())
        }
        Value::String(text) => Ok(text),
        _ => Err("its message is not text".into()),
    });
    if let Some(message) = witness.take(Party::User, attempt) {
        witness.said(Speaker::User, json!(message));
        if message.contains(STOP) {
            witness.end(Ending::User);
        }
    }
    Ok(())
}

#[async_trait]
impl Callee for Episodes {
    fn digest(&self) -> Digest {
        self.combined(|callee| callee.digest(), |program| program.digest)
    }

    fn cache_digest(&self) -> Digest {
        self.combined(
            |callee| callee.cache_digest(),
            |program| program.with_settings(program.digest),
        )
    }

    fn limits_digest(&self) -> Digest {
        self.combined(|callee| callee.limits_digest(), |program| program.limits_digest)
    }

    /// Those of the user and the environment too, since the system may have provoked them.
    fn keeps_failures(&self) -> bool {
        true
    }

    fn calls_only_models(&self) -> bool {
        !self.reaches_outside
    }

    /// Other systems report their usage themselves, and that is checked in each turn.
    fn should_report_usage(&self) -> bool {
        self.system.should_report_usage() && self.system.calls_only_models()
    }

    async fn verify(&self) -> Result<()> {
        for callee in self.user.iter().chain([&self.system]) {
            callee.verify().await?;
        }
        if let Some((program, _)) = &self.environment {
            program.verify().await?;
        }
        Ok(())
    }

    fn validate_for(&self, case: &Case) -> Option<String> {
        let Some(most) = self.max_turns else { return self.system.validate_input(&case.input) };
        let EpisodeSetup { turns, user, .. } = case.episode.as_deref()?;
        match (turns.len(), user, &self.user) {
            (_, Some(_), None) => {
                Some("it has a `user`, and `conversation` has no `user` to play the part".into())
            }
            (0, None, _) => {
                Some("a conversation needs `turns` or a `user`, and it has neither".into())
            }
            (count, ..) if count > most as usize => {
                Some(format!("it has {count} `turns`, and `max_turns` is {most}"))
            }
            _ => {
                let first = json!([{"role": "user", "content": turns.first().map_or("Hello", String::as_str)}]);
                self.system.validate_input(&turn_input(&case.input, first, ONLY_SESSION))
            }
        }
    }

    fn input_for(&self, case: &Case) -> String {
        let mut setup = case.episode.clone().unwrap_or_default();
        if self.max_turns.is_none() {
            (setup.turns, setup.user) = Default::default();
        }
        json!([case.input, setup]).to_string()
    }

    async fn session(&self, _task: &Task) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Session for &Episodes {
    async fn attempt(&mut self, context: &Arc<CallContext>) -> Result<Attempt> {
        // An episode's latency is that of the system's turns alone.
        let _pause = context.clock().pause();
        let witness =
            Arc::new(Witness::new(context.clone(), self.environment.as_ref().map(|it| it.1)));
        self.play(context, &witness).await?;
        witness.finish().await
    }
}
