//! Checks of the steps that an agent took.

use serde_json::Value;

use super::BuiltInCheck;
use super::retrieval::listed;
use crate::evidence::artifacts::{Standard, Trajectory};
use crate::evidence::{Artifact, Case, Judgment, JudgmentStatus, shortened};
use crate::project::AgentCheck;

pub const TRUNCATED: &str =
    "the trajectory is truncated, and its recorded steps do not settle this";

/// A fault, if there is one.
enum Finding {
    /// No later step could change it.
    Settled(Option<String>),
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

    /// The reason for an exclusion, if constraints that it asks about were not recorded.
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
