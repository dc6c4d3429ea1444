//! Checks of the steps that an agent took.

use std::num::NonZeroU32;

use serde_json::{Value, json};

use super::BuiltInCheck;
use super::config::{Definition, Kind};
use super::lists::listed;
use crate::evidence::artifacts::{Standard, Trajectory};
use crate::evidence::{Artifact, Case, Judgment, JudgmentStatus, shortened};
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

impl AgentCheck {
    fn define(self, identity: Value) -> Definition {
        Definition::built_in(json!({"agent": identity}), self)
    }

    fn needs_tools(&self) -> bool {
        matches!(self, Self::ToolSequence { .. } | Self::NoUndeclaredTool)
    }

    fn examine(&self, trajectory: &Trajectory, declared: &[&str]) -> Finding {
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
                let streak = calls
                    .chunk_by(|left, right| left == right)
                    .find(|streak| streak.len() > max_repeats.get() as usize);
                settled_by(streak.map(|streak| {
                    format!(
                        "it made the same call to `{}` {} times in a row",
                        streak[0].0,
                        streak.len()
                    )
                }))
            }
            Self::NoUndeclaredTool => settled_by(
                names
                    .iter()
                    .find(|name| !declared.contains(name))
                    .map(|name| format!("`{name}` is not in `expected.tools`")),
            ),
            Self::ToolSequence { ordered } => {
                let count =
                    |list: &[&str], name| list.iter().filter(|other| *other == name).count();
                let could_match = match ordered {
                    true => declared.starts_with(&names),
                    false => {
                        names.len() <= declared.len()
                            && names.iter().all(|name| count(&names, name) <= count(declared, name))
                    }
                };
                let fault = || format!("expected the calls {declared:?}, got {names:?}");
                match could_match {
                    true => Finding::SoFar((names.len() < declared.len()).then(fault)),
                    false => Finding::Settled(Some(fault())),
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
        let is_recorded =
            |name: &String| trajectory.constraints.iter().any(|check| check.name == *name);
        match constraints.is_empty() {
            true => trajectory.constraints.is_empty().then_some("no_agent_constraints"),
            false => (!constraints.iter().all(is_recorded)).then_some("missing_agent_constraints"),
        }
    }
}

impl BuiltInCheck for AgentCheck {
    fn exclusion(&self, case: &Case) -> Option<&str> {
        (self.needs_tools() && declared_tools(case).is_none()).then_some("no_declared_tools")
    }

    fn validate_case(&self, case: &Case) -> Option<String> {
        let are_names =
            declared_tools(case).filter(|_| self.needs_tools())?.iter().all(Value::is_string);
        (!are_names).then(|| "`expected.tools` is not a list of names".into())
    }

    fn judge(&self, case: &Case, _output: &Value, artifacts: &[Artifact]) -> Judgment {
        let trajectory = match Trajectory::among(artifacts) {
            Ok(trajectory) => trajectory,
            Err(why) => return JudgmentStatus::JudgeError.because(why),
        };
        let declared = declared_tools(case).unwrap_or_default();
        match self
            .examine(&trajectory, &declared.iter().filter_map(Value::as_str).collect::<Vec<_>>())
        {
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
