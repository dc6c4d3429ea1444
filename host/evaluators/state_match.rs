//! Passes when the environment ends in the expected state.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Judge;
use super::config::{Definition, Kind, Load, Loaded, loaded_judge};
use super::exact_match::equal;
use super::references::misspelling;
use crate::calls::{CallContext, Callee, Session, Task};
use crate::evidence::artifacts::Standard;
use crate::evidence::{
    Attempt, BadInput, Case, Conversation, Digest, ENVIRONMENT_STATE, Execution, Judgment,
    JudgmentStatus, as_text, list_in, normalized_json, parse_json, shortened,
};
use crate::files::{Key, Keys};
use crate::project::Section;
use crate::toolchain::{Environment, Loader, Program};

const DIFFERENCES_SHOWN: usize = 10;

pub const KIND: Kind = Kind { name: "state_match", keys: Keys::default, read };

fn read(section: Section) -> Result<Definition, BadInput> {
    if section.document.get(&Key::of("environment")).is_none() {
        return Err(section.error(
            "type",
            "the project has no `environment`",
            "add one, or remove this evaluator",
        ));
    }
    Ok(Definition {
        checks_steps: true,
        ..Definition::new(json!(KIND.name), Settings).named(KIND.name)
    })
}

struct Settings;

#[async_trait]
impl Load for Settings {
    async fn load(&self, loader: &mut Loader<'_>) -> Result<Loaded> {
        Ok(loaded_judge(StateMatch(
            loader.environment().await?.expect("`read` has checked for it"),
        )))
    }
}

struct StateMatch(Arc<Program>);

/// What a case's `expected` says the state should be.
#[derive(Serialize, Deserialize)]
pub enum Reference {
    State(Value),
    /// The state after these calls, in a fresh environment.
    Actions(Vec<Action>),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Action {
    name: String,
    #[serde(default)]
    arguments: Value,
}

impl Reference {
    pub fn of(case: &Case) -> Result<Option<Self>, String> {
        let member = |key| case.expected.as_ref()?.get(key).filter(|value| !value.is_null());
        // A table's cell holds either as text.
        match (member("state"), member("actions")) {
            (None, None) => Ok(None),
            (Some(_), Some(_)) => Err("its `expected` has both `state` and `actions`".into()),
            (Some(state), None) => {
                let in_cell =
                    state.as_str().and_then(|text| parse_json(text).ok()).filter(Value::is_object);
                Ok(Some(Self::State(in_cell.unwrap_or_else(|| state.clone()))))
            }
            (None, Some(actions)) => {
                let in_cell = actions.as_str().and_then(list_in).map(Value::from);
                (Vec::deserialize(in_cell.as_ref().unwrap_or(actions))
                    .map(|actions| Some(Self::Actions(actions))))
                .map_err(|error| {
                    format!("`expected.actions` is not a list of `{{name, arguments}}`: {error}")
                })
            }
        }
    }
}

impl Judge for StateMatch {
    fn exclusion(&self, case: &Case) -> Option<&str> {
        matches!(Reference::of(case), Ok(None)).then_some("no_expected_state")
    }

    fn validate_case(&self, case: &Case) -> Option<String> {
        match Reference::of(case) {
            Ok(None) => ["state", "actions"].iter().find_map(|key| misspelling(case, key, &[])),
            found => found.err(),
        }
    }

    fn replays_actions(&self) -> bool {
        true
    }

    fn question(&self, case: &Case, execution: &Execution) -> Option<String> {
        let ending =
            Conversation::among(&execution.artifacts).ok()?.ended_by.filter(|it| !it.is_a_limit());
        let state = execution.artifacts.iter().rfind(|artifact| artifact.kind == ENVIRONMENT_STATE);
        let (state, _) = state.zip(ending).filter(|_| execution.answer.is_ok())?;
        Some(
            json!([
                case.episode.as_ref()?.initial_state,
                Reference::of(case).ok()??,
                state.payload
            ])
            .to_string(),
        )
    }

    fn unasked(&self, execution: &Execution) -> Judgment {
        match Conversation::among(&execution.artifacts).map(|conversation| conversation.ended_by) {
            _ if execution.answer.is_err() => JudgmentStatus::NoAnswer.into(),
            Ok(Some(ending)) if ending.is_a_limit() => {
                JudgmentStatus::Failed.because(ending.in_words())
            }
            _ => JudgmentStatus::JudgeError.because("this answer was given without an environment"),
        }
    }

    fn reads_the_network(&self) -> bool {
        !self.0.settings.network.is_empty()
    }
}

#[async_trait]
impl Callee for StateMatch {
    fn digest(&self) -> Digest {
        Digest::of_json("state-match/v1", &json!(self.0.digest))
    }

    fn cache_digest(&self) -> Digest {
        self.0.with_settings(self.digest())
    }

    async fn session(&self, _task: &Task) -> Result<Box<dyn Session + '_>> {
        Ok(Box::new(self))
    }
}

#[async_trait]
impl Session for &StateMatch {
    async fn attempt(&mut self, context: &Arc<CallContext>) -> Result<Attempt> {
        let (initial_state, reference, state): (Option<Value>, Reference, Value) =
            serde_json::from_str(&context.task.input)?;
        let expected = match reference {
            Reference::State(state) => Attempt::of(Ok(state)),
            Reference::Actions(actions) => {
                self.state_after(initial_state, &actions, context).await?
            }
        };
        Ok(expected.and_then(|expected| {
            let (mut found, [expected, state]) =
                (Vec::new(), [expected, state].map(|it| normalized_json(Cow::Owned(it))));
            differences("state", Some(&expected), Some(&state), &mut found);
            let more = found.split_off(DIFFERENCES_SHOWN.min(found.len())).len();
            found.extend((more > 0).then(|| format!("and {more} more")));
            Ok(json!(if found.is_empty() {
                JudgmentStatus::Passed.into()
            } else {
                JudgmentStatus::Failed.because(found.join("; "))
            }))
        }))
    }
}

impl StateMatch {
    /// Replays the actions. One that is refused is an error, since it would leave the state as it
    /// was, and so pass an agent that does nothing.
    async fn state_after(
        &self,
        initial_state: Option<Value>,
        actions: &[Action],
        context: &CallContext,
    ) -> Result<Attempt> {
        let mut environment = Environment::new(self.0.clone());
        let (mut last, mut place) =
            (environment.start(initial_state.as_ref(), context).await?, "the environment".into());
        for (index, Action { name, arguments }) in actions.iter().enumerate() {
            if last.answer.is_ok() {
                let attempt = environment.call(name, &as_text(arguments), context).await?;
                last = attempt.and_then(|output| {
                    if output.is_error { Err(shortened(&output.content, 400)) } else { Ok(()) }
                });
                place = format!("`expected.actions[{index}]`");
            }
        }
        let Err(failure) = &mut last.answer else { return environment.final_state(context).await };
        failure.message = format!("{place} failed: {}", failure.message);
        Ok(last.and_then(|()| Ok(Value::Null)))
    }
}

/// Lists each place at or below `path` where the two states differ.
pub fn differences(
    path: &str,
    expected: Option<&Value>,
    got: Option<&Value>,
    found: &mut Vec<String>,
) {
    match (expected, got) {
        (Some(Value::Object(expected)), Some(Value::Object(got))) => {
            for key in expected.keys().chain(got.keys().filter(|key| !expected.contains_key(*key)))
            {
                differences(
                    &format!("{path}.{}", shortened(key, 60)),
                    expected.get(key),
                    got.get(key),
                    found,
                );
            }
        }
        (Some(Value::Array(expected)), Some(Value::Array(got))) => {
            for index in 0..expected.len().max(got.len()) {
                differences(
                    &format!("{path}[{index}]"),
                    expected.get(index),
                    got.get(index),
                    found,
                );
            }
        }
        (Some(expected), Some(got)) if equal(expected, got) => {}
        _ => {
            let [expected, got] = [expected, got].map(|value| {
                value.map_or("nothing".into(), |value| shortened(&value.to_string(), 120))
            });
            found.push(format!("{path}: expected {expected}, got {got}"));
        }
    }
}
