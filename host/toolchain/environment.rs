//! A running environment: one fresh instance, from its start to its final state.

use std::sync::Arc;

use anyhow::Result;
use jsonschema::Validator;
use serde_json::Value;

use super::Program;
use crate::calls::CallContext;
use crate::evidence::{Attempt, Tool, ToolOutput, parse_json, schema_validator, shortened};
use crate::sandbox::{self, EnvironmentSetup, Instance};

/// The most names, or problems with arguments, that an error for the agent lists.
const MOST_LISTED: usize = 40;

/// The environment of one episode. After an attempt that fails, it is of no further use.
pub struct Environment {
    program: Arc<Program>,
    instance: Option<Instance>,
    pub tools: Vec<Tool>,
    calls: u32,
    /// What remains of `output_mb`, which all its tool results share.
    bytes_left: usize,
}

impl Environment {
    pub fn new(program: Arc<Program>) -> Self {
        let bytes_left = program.settings.limits.output_bytes();
        Self { program, instance: None, tools: Vec::new(), calls: 0, bytes_left }
    }

    pub async fn start(
        &mut self,
        initial_state: Option<&Value>,
        episode: &CallContext,
    ) -> Result<Attempt<()>> {
        let setup = EnvironmentSetup {
            initial_state: initial_state.unwrap_or(&Value::Null).to_string(),
            config: self.program.config.clone(),
            replicate: episode.task.replicate,
        };
        let (context, Self { program, instance, .. }) = (self.next_context(episode), &mut *self);
        let mut attempt = program
            .guest()
            .await?
            .start_environment(instance, setup, program.egress(&context))
            .await?;
        context.end_attempt(&mut attempt).await?;
        Ok(attempt.and_then(|tools| {
            self.tools = tools;
            let is_repeated = |(index, tool): &(usize, &Tool)| {
                self.tools[..*index].iter().any(|earlier| earlier.name == tool.name)
            };
            match self.tools.iter().enumerate().find(is_repeated) {
                Some((_, tool)) => {
                    Err(format!("it has two tools named `{}`", shortened(&tool.name, 60)))
                }
                None if self.tools.is_empty() => Err("it has no tools".into()),
                None => Ok(()),
            }
        }))
    }

    /// Runs a tool. A wrong name or wrong arguments are the caller's mistake, and give it a tool error.
    pub async fn call(
        &mut self,
        name: &str,
        arguments: &str,
        episode: &CallContext,
    ) -> Result<Attempt<ToolOutput>> {
        let arguments = match checked_arguments(&self.tools, name, arguments) {
            Ok(Ok(arguments)) => arguments.to_string(),
            Ok(Err(mistake)) => return Ok(Attempt::of(Ok(ToolOutput::error(mistake)))),
            Err(flaw) => return Ok(Attempt::of(Ok(())).and_then(|()| Err(flaw))),
        };
        let (context, Self { program, instance, bytes_left, .. }) =
            (self.next_context(episode), &mut *self);
        let mut attempt = program
            .guest()
            .await?
            .run_tool(instance, name.into(), arguments, program.egress(&context))
            .await?;
        context.end_attempt(&mut attempt).await?;
        match bytes_left
            .checked_sub(attempt.answer.as_ref().map_or(0, |output| output.content.len()))
        {
            Some(left) => *bytes_left = left,
            None => attempt.answer = Err(sandbox::output_too_large(&program.settings.limits)),
        }
        Ok(attempt)
    }

    pub async fn final_state(mut self, episode: &CallContext) -> Result<Attempt> {
        let (context, Self { program, instance, .. }) = (self.next_context(episode), &mut self);
        let mut attempt =
            program.guest().await?.final_state(instance, program.egress(&context)).await?;
        context.end_attempt(&mut attempt).await?;
        Ok(attempt)
    }

    fn next_context(&mut self, episode: &CallContext) -> Arc<CallContext> {
        self.calls += 1;
        let context = episode.part(&format!("environment {}", self.calls), String::new(), None);
        context.begin_attempt();
        context
    }
}

/// The outer error is the environment's own flaw, and the inner one is the caller's mistake.
pub fn checked_arguments(
    tools: &[Tool],
    name: &str,
    arguments: &str,
) -> Result<Result<Value, String>, String> {
    let Some(tool) = tools.iter().find(|tool| tool.name == name) else {
        let names = Vec::from_iter(tools.iter().take(MOST_LISTED).map(|tool| tool.name.as_str()));
        return Ok(Err(format!(
            "there is no tool `{}`; the tools are {}",
            shortened(name, 60),
            names.join(", ")
        )));
    };
    // Models write nothing for a tool that has no parameters.
    let arguments = match parse_json(if arguments.trim().is_empty() { "{}" } else { arguments }) {
        Ok(object @ Value::Object(_)) => object,
        Ok(_) => return Ok(Err("the arguments are not a JSON object".into())),
        Err(error) => return Ok(Err(format!("the arguments are not JSON: {error}"))),
    };
    let problem = |error: jsonschema::ValidationError| match error.instance_path().as_str() {
        "" => shortened(&error.to_string(), 300),
        path => shortened(&format!("at {path}: {error}"), 300),
    };
    let problems =
        Vec::from_iter(validator(tool)?.iter_errors(&arguments).take(MOST_LISTED).map(problem));
    Ok(match problems.is_empty() {
        true => Ok(arguments),
        false => Err(format!("wrong arguments for `{name}`: {}", problems.join("; "))),
    })
}

fn validator(tool: &Tool) -> Result<Validator, String> {
    schema_validator(&tool.parameters).map_err(|error| {
        shortened(&format!("the schema of `{}` cannot be used: {error}", tool.name), 300)
    })
}
