//! Checks of the steps that an agent took.

use std::borrow::Cow;
use std::num::NonZeroU32;

use serde::Deserialize;
use serde_json::{Value, json};

use super::BuiltInCheck;
use super::config::{Definition, Kind};
use super::exact_match::equal;
use super::references::{listed, misspelling};
use crate::evidence::artifacts::{Arguments, Standard, Trajectory, UNRECORDED_CONSTRAINTS};
use crate::evidence::{Artifact, Case, Judgment, JudgmentStatus, normalized_json, shortened};
use crate::files::Keys;

pub const MAX_STEPS: Kind = Kind {
    name: "agent_max_steps",
    keys: || Keys::default().with_type::<NonZeroU32>("max_steps"),
    read: |section| {
        let max_steps = section.required("max_steps")?;
        let identity = json!({"MaxSteps": {"max_steps": max_steps}});
        let definition = AgentCheck::MaxSteps { max_steps }.define(identity);
        Ok(definition.named(format!("agent_steps_le_{max_steps}")))
    },
};

pub const TOOL_CALLED: Kind = Kind {
    name: "agent_tool_called",
    keys: || Keys::default().with_type::<String>("tool_name").with_type::<NonZeroU32>("min_calls"),
    read: |section| {
        let tool_name: String = section.required("tool_name")?;
        let min_calls = section.optional("min_calls")?.unwrap_or(NonZeroU32::MIN);
        let identity = json!({"ToolCalled": {"tool_name": tool_name, "min_calls": min_calls}});
        let name = format!("agent_tool_{tool_name}_called");
        Ok(AgentCheck::ToolCalled { tool_name, min_calls }.define(identity).named(name))
    },
};

pub const NO_TOOL_LOOP: Kind = Kind {
    name: "agent_no_tool_loop",
    keys: || Keys::default().with_type::<NonZeroU32>("max_repeats"),
    read: |section| {
        let max_repeats =
            section.optional("max_repeats")?.unwrap_or(NonZeroU32::MIN.saturating_add(1));
        let identity = json!({"NoToolLoop": {"max_repeats": max_repeats}});
        Ok(AgentCheck::NoToolLoop { max_repeats }.define(identity).named(NO_TOOL_LOOP.name))
    },
};

pub const TOOL_SEQUENCE: Kind = Kind {
    name: "agent_tool_sequence",
    keys: || Keys::default().with_type::<bool>("ordered"),
    read: |section| {
        let ordered = section.optional("ordered")?.unwrap_or(true);
        let identity = json!({"ToolSequence": {"ordered": ordered}});
        Ok(AgentCheck::ToolSequence { ordered }.define(identity).named(TOOL_SEQUENCE.name))
    },
};

pub const NO_UNDECLARED_TOOL: Kind = Kind {
    name: "agent_no_undeclared_tool",
    keys: Keys::default,
    read: |_| {
        let definition = AgentCheck::NoUndeclaredTool.define(json!("NoUndeclaredTool"));
        Ok(definition.named(NO_UNDECLARED_TOOL.name))
    },
};

pub const CONSTRAINTS_SATISFIED: Kind = Kind {
    name: "agent_constraints_satisfied",
    keys: || Keys::default().with_type::<Vec<String>>("constraints"),
    read: |section| {
        let constraints: Vec<String> = section.optional("constraints")?.unwrap_or_default();
        let identity = json!({"ConstraintsSatisfied": {"constraints": constraints}});
        let definition = AgentCheck::ConstraintsSatisfied { constraints }.define(identity);
        Ok(definition.named(CONSTRAINTS_SATISFIED.name))
    },
};

enum AgentCheck {
    MaxSteps { max_steps: NonZeroU32 },
    ToolCalled { tool_name: String, min_calls: NonZeroU32 },
    NoToolLoop { max_repeats: NonZeroU32 },
    ToolSequence { ordered: bool },
    NoUndeclaredTool,
    ConstraintsSatisfied { constraints: Vec<String> },
}

pub const TRUNCATED: &str =
    "the trajectory is truncated, and its recorded steps do not settle this";

/// The result of checking a trajectory. Each variant holds the fault found, if any.
enum Finding {
    /// The result is final: no later step could change it.
    Settled(Option<String>),
    /// The result holds for the recorded steps, but a later step could change it.
    SoFar(Option<String>),
}

fn declared_tools(case: &Case) -> Option<Vec<Value>> {
    case.expected
        .as_ref()?
        .get("tools")
        .filter(|tools| !tools.is_null())
        .map(|tools| listed(Some(tools)))
}

/// An item of `expected.tools`. Without `arguments`, any arguments will do.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExpectedCall {
    name: String,
    arguments: Option<Arguments>,
}

impl ExpectedCall {
    fn all_of(case: &Case) -> Result<Vec<Self>, serde_json::Error> {
        let read = |item| match item {
            Value::String(name) => Ok(Self { name, arguments: None }),
            other => serde_json::from_value(other),
        };
        declared_tools(case).unwrap_or_default().into_iter().map(read).collect()
    }

    fn matches(&self, (name, arguments): (&str, &Value)) -> bool {
        let [given, wanted] = [Some(arguments), self.arguments.as_ref().map(|wanted| &wanted.0)]
            .map(|value| value.map(|value| normalized_json(Cow::Borrowed(value))));
        self.name == name && given.zip(wanted).is_none_or(|(given, wanted)| equal(&given, &wanted))
    }
}

/// Returns the first call that `expected` has no place for.
fn unexpected<'a>(
    calls: &[(&'a str, &'a Value)],
    expected: &[ExpectedCall],
    ordered: bool,
) -> Option<(&'a str, &'a Value)> {
    let mut unused: Vec<&ExpectedCall> = expected.iter().collect();
    // A call takes a place with its own arguments before one that any call could take.
    unused.sort_by_key(|wanted| !ordered && wanted.arguments.is_none());
    calls.iter().copied().find(|call| {
        let mut open = unused.iter().take(if ordered { 1 } else { usize::MAX });
        let place = open.position(|wanted| wanted.matches(*call));
        place.map(|place| unused.remove(place)).is_none()
    })
}

/// Finds a cycle that comes more than `most` times in a row. Returns it and how often it comes.
fn cycle<T: PartialEq>(calls: &[T], most: usize) -> Option<(&[T], usize)> {
    (1..=calls.len() / (most + 1)).find_map(|period| {
        let repeats = |at: &usize| calls[*at] == calls[at - period];
        // Every such run crosses a multiple of its period, so only those places are tried.
        (period..calls.len()).step_by(period).find_map(|place| {
            let before = (period..place).rev().take_while(repeats).count();
            let times = (before + (place..calls.len()).take_while(repeats).count()) / period + 1;
            (times > most).then(|| (&calls[place - before..][..period], times))
        })
    })
}

impl AgentCheck {
    fn define(self, identity: Value) -> Definition {
        Definition { checks_steps: true, ..Definition::built_in(json!({"agent": identity}), self) }
    }

    fn needs_tools(&self) -> bool {
        matches!(self, Self::ToolSequence { .. } | Self::NoUndeclaredTool)
    }

    fn examine(&self, trajectory: &Trajectory, expected: &[ExpectedCall]) -> Finding {
        let declared: Vec<&str> = expected.iter().map(|call| &*call.name).collect();
        let calls = trajectory.calls();
        let names: Vec<&str> = calls.iter().map(|(name, _)| *name).collect();
        let settled_by = |fault: Option<String>| {
            fault.map_or(Finding::SoFar(None), |fault| Finding::Settled(Some(fault)))
        };
        match self {
            Self::MaxSteps { max_steps } => {
                let steps = trajectory.steps.len();
                settled_by(
                    (steps > max_steps.get() as usize).then(|| format!("it took {steps} steps")),
                )
            }
            Self::ToolCalled { tool_name, min_calls } => {
                match names.iter().filter(|name| *name == tool_name).count() {
                    count if count >= min_calls.get() as usize => Finding::Settled(None),
                    count => Finding::SoFar(Some(format!(
                        "it made {count} of {min_calls} calls to `{tool_name}`"
                    ))),
                }
            }
            Self::NoToolLoop { max_repeats } => {
                settled_by(cycle(&calls, max_repeats.get() as usize).map(|(cycle, times)| {
                    match cycle {
                        [(name, _)] => {
                            format!("it made the same call to `{name}` {times} times in a row")
                        }
                        _ => format!(
                            "it made the same {} calls, starting with `{}`, {times} times in a row",
                            cycle.len(),
                            cycle[0].0
                        ),
                    }
                }))
            }
            Self::NoUndeclaredTool => settled_by(
                names
                    .iter()
                    .find(|name| !declared.contains(name))
                    .map(|name| format!("`{name}` is not in `expected.tools`")),
            ),
            Self::ToolSequence { ordered } => {
                let fault = || format!("expected the calls {declared:?}, got {names:?}");
                match unexpected(&calls, expected, *ordered) {
                    None => Finding::SoFar((names.len() < declared.len()).then(fault)),
                    Some((name, arguments))
                        if expected.iter().any(|call| call.arguments.is_some()) =>
                    {
                        Finding::Settled(Some(format!(
                            "{}; `{name}` with {arguments} is not expected",
                            fault()
                        )))
                    }
                    Some(_) => Finding::Settled(Some(fault())),
                }
            }
            Self::ConstraintsSatisfied { constraints } => {
                let mut chosen = trajectory
                    .constraints
                    .iter()
                    .filter(|check| constraints.is_empty() || constraints.contains(&check.name));
                Finding::Settled(
                    chosen
                        .find(|check| !check.passed)
                        .map(|check| format!("it broke `{}`", check.name)),
                )
            }
        }
    }

    /// Returns the reason to exclude the case if the constraints to check were not recorded.
    fn unrecorded(&self, trajectory: &Trajectory) -> Option<&'static str> {
        let Self::ConstraintsSatisfied { constraints } = self else { return None };
        let [none, some] = UNRECORDED_CONSTRAINTS;
        let is_recorded =
            |name: &String| trajectory.constraints.iter().any(|check| check.name == *name);
        match constraints.is_empty() {
            true => trajectory.constraints.is_empty().then_some(none),
            false => (!constraints.iter().all(is_recorded)).then_some(some),
        }
    }
}

impl BuiltInCheck for AgentCheck {
    fn exclusion(&self, case: &Case) -> Option<&str> {
        (self.needs_tools() && declared_tools(case).is_none()).then_some("no_declared_tools")
    }

    fn validate_case(&self, case: &Case) -> Option<String> {
        self.needs_tools().then_some(())?;
        let malformed = |error| {
            format!("`expected.tools` is not a list of names, or of `{{name, arguments}}`: {error}")
        };
        ExpectedCall::all_of(case).err().map(malformed).or_else(|| misspelling(case, "tools", &[]))
    }

    fn judge(&self, case: &Case, _output: &Value, artifacts: &[Artifact]) -> Judgment {
        let trajectory = match Trajectory::among(artifacts) {
            Ok(trajectory) => trajectory,
            Err(why) => return JudgmentStatus::JudgeError.because(why),
        };
        match self.examine(&trajectory, &ExpectedCall::all_of(case).unwrap_or_default()) {
            Finding::SoFar(_) if trajectory.truncated => {
                JudgmentStatus::JudgeError.because(TRUNCATED)
            }
            Finding::Settled(Some(fault)) | Finding::SoFar(Some(fault)) => {
                JudgmentStatus::Failed.because(shortened(&fault, 400))
            }
            _ => self.unrecorded(&trajectory).map_or(JudgmentStatus::Passed.into(), |reason| {
                JudgmentStatus::Excluded.because(reason)
            }),
        }
    }
}
