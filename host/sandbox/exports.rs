//! The functions that guests export.

use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::Result;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{
    Component, ComponentExportIndex, ComponentNamedList, InstancePre, Lift, Lower,
};

use super::bindings::exports::oloproof::eval::evaluator::Judgment;
use super::bindings::exports::oloproof::eval::simulator::{Setup, ToolOutcome};
use super::bindings::exports::oloproof::python::preparation::Compiled;
use super::bindings::oloproof::eval::models;
use super::bindings::oloproof::eval::types::CallError;
use super::command::RUN;
use super::guest::Outcome;
use super::state::State;
use super::{
    Applicability, Declared, Egress, Guest, Identity, Instance, Request, Scenario, Submission,
};
use crate::evidence::{Attempt, Failure, Tool, ToolOutput, parse_json};
use crate::project::Role;

const ANSWERER: &str = "oloproof:eval/answerer@0.1.0";
const EVALUATOR: &str = "oloproof:eval/evaluator@0.1.0";
const SIMULATOR: &str = "oloproof:eval/simulator@0.1.0";
const PREPARATION: &str = "oloproof:python/preparation";

type Reply<T> = Result<T, CallError>;

const DESCRIBE: Export<(), Option<Identity>> = Export::new(ANSWERER, "describe");
const ANSWER: Export<(Request,), Reply<String>> = Export::new(ANSWERER, "answer");
const APPLIES: Export<(Scenario,), Reply<Applicability>> = Export::new(EVALUATOR, "applies");
const EVALUATE: Export<(Submission,), Reply<Judgment>> = Export::new(EVALUATOR, "evaluate");
const START: Export<(Setup,), Reply<Vec<models::Tool>>> = Export::new(SIMULATOR, "start");
const RUN_TOOL: Export<(String, String), Reply<ToolOutcome>> = Export::new(SIMULATOR, "run-tool");
const FINAL_STATE: Export<(), Reply<String>> = Export::new(SIMULATOR, "final-state");
const COMPILE: Export<(Vec<u8>,), Compiled> = Export::new(PREPARATION, "compile");
const LOAD: Export<(), Result<Declared, String>> = Export::new(PREPARATION, "load");

const WARM_UP: Export<(String,), bool> = Export::new(PREPARATION, "warm-up");
const FREEZE: Export<(), bool> = Export::new(PREPARATION, "freeze");
const FREEZE_JAVASCRIPT: Export<(), bool> =
    Export::new("oloproof:javascript/preparation", "freeze");

/// The name and the signature of a function that a guest exports.
pub(super) struct Export<Parameters, Returned> {
    interface: &'static str,
    name: &'static str,
    signature: PhantomData<fn(Parameters) -> Returned>,
}

impl<Parameters: ComponentNamedList + Lower, Returned: Lift> Export<Parameters, Returned> {
    pub(super) const fn new(interface: &'static str, name: &'static str) -> Self {
        Self { interface, name, signature: PhantomData }
    }

    pub(super) fn index(&self, component: &Component) -> wasmtime::Result<ComponentExportIndex> {
        (component.get_export_index(None, self.interface))
            .and_then(|interface| component.get_export_index(Some(&interface), self.name))
            .ok_or_else(|| self.absent())
    }

    fn check(&self, linked: &InstancePre<State>) -> wasmtime::Result<()> {
        let component = linked.component();
        match component.get_export(None, self.index(component)?) {
            Some((ComponentItem::ComponentFunc(function), _)) => {
                function.typecheck::<Parameters, (Returned,)>(&linked.instance_type())
            }
            _ => Err(self.absent()),
        }
    }

    fn absent(&self) -> wasmtime::Error {
        wasmtime::format_err!("it does not export `{}` of {}", self.name, self.interface)
    }
}

/// Whether a component is a WASI command, and not a guest that was built against the contract.
pub(super) fn is_command(linked: &InstancePre<State>) -> bool {
    let has = |interface| linked.component().get_export_index(None, interface).is_some();
    ![ANSWERER, EVALUATOR, SIMULATOR].into_iter().any(has) && RUN.check(linked).is_ok()
}

/// Checks that a component exports the functions of its role. This runs before any instance starts,
/// so that a wrong component is bad input and not a run of errors.
pub(super) fn check(linked: &InstancePre<State>, role: Role) -> wasmtime::Result<()> {
    match role {
        Role::Environment => START
            .check(linked)
            .and_then(|()| RUN_TOOL.check(linked))
            .and_then(|()| FINAL_STATE.check(linked)),
        _ if is_command(linked) => Ok(()),
        Role::System | Role::User => ANSWER.check(linked).and_then(|()| DESCRIBE.check(linked)),
        Role::Judge => EVALUATE.check(linked).and_then(|()| APPLIES.check(linked)),
    }
}

/// Calls to a guest's exports. A method with a `slot` uses the instance in it, or a fresh one, and
/// puts it back if the guest returns.
impl Guest {
    /// Asks a system for its name and version.
    pub async fn describe(
        &self,
        egress: Arc<dyn Egress>,
    ) -> Result<Result<Option<Identity>, Failure>> {
        if self.is_command {
            return Ok(Ok(None));
        }
        Ok(self.call(&mut None, DESCRIBE, (), egress).await?.returned)
    }

    pub async fn answer(
        &self,
        slot: &mut Option<Instance>,
        request: Request,
        egress: Arc<dyn Egress>,
    ) -> Result<Attempt> {
        if self.is_command {
            return self.run_command(&request.input, &request.config, egress).await;
        }
        let outcome = self.call(slot, ANSWER, (request,), egress).await?;
        Ok(self.with_advice(outcome.into_attempt(self.limits(), String::len)).and_then(|text| {
            parse_json(&text).map_err(|error| format!("its answer is not JSON: {error}"))
        }))
    }

    pub async fn applies(
        &self,
        slot: &mut Option<Instance>,
        scenario: Scenario,
        egress: Arc<dyn Egress>,
    ) -> Result<Attempt<Applicability>> {
        Ok(self.call(slot, APPLIES, (scenario,), egress).await?.into_attempt(self.limits(), |_| 0))
    }

    pub async fn evaluate(
        &self,
        slot: &mut Option<Instance>,
        submission: Submission,
        egress: Arc<dyn Egress>,
    ) -> Result<Attempt<Judgment>> {
        let outcome = self.call(slot, EVALUATE, (submission,), egress).await?;
        let size = |judgment: &Judgment| judgment.rationale.as_ref().map_or(0, String::len);
        Ok(self.with_advice(outcome.into_attempt(self.limits(), size)))
    }

    /// Starts an environment, and returns its tools.
    pub async fn start_environment(
        &self,
        slot: &mut Option<Instance>,
        setup: Setup,
        egress: Arc<dyn Egress>,
    ) -> Result<Attempt<Vec<Tool>>> {
        let size = |tools: &Vec<models::Tool>| {
            tools.iter().map(|tool| tool.description.len() + tool.parameters.len()).sum()
        };
        let tool = |models::Tool { name, description, parameters }| match parse_json(&parameters) {
            Ok(parameters) => Ok(Tool { name, description, parameters }),
            Err(error) => Err(format!("a tool's schema is not JSON: {error}")),
        };
        let attempt =
            self.call(slot, START, (setup,), egress).await?.into_attempt(self.limits(), size);
        Ok(self.with_advice(attempt).and_then(|tools| tools.into_iter().map(tool).collect()))
    }

    pub async fn run_tool(
        &self,
        slot: &mut Option<Instance>,
        name: String,
        arguments: String,
        egress: Arc<dyn Egress>,
    ) -> Result<Attempt<ToolOutput>> {
        let outcome = self.call(slot, RUN_TOOL, (name, arguments), egress).await?;
        let attempt = self.with_advice(outcome.into_attempt(self.limits(), |it| it.content.len()));
        Ok(attempt.and_then(|ToolOutcome { content, is_error, ends_conversation }| {
            Ok(ToolOutput { content, is_error, ends_conversation })
        }))
    }

    pub async fn final_state(
        &self,
        slot: &mut Option<Instance>,
        egress: Arc<dyn Egress>,
    ) -> Result<Attempt> {
        let outcome = self.call(slot, FINAL_STATE, (), egress).await?;
        Ok(self.with_advice(outcome.into_attempt(self.limits(), String::len)).and_then(|text| {
            parse_json(&text).map_err(|error| format!("its state is not JSON: {error}"))
        }))
    }

    fn with_advice<T>(&self, mut attempt: Attempt<T>) -> Attempt<T> {
        if let Err(failure) = &mut attempt.answer {
            self.correct_advice(&mut failure.message);
        }
        self.source_map().inspect(|map| map.explain(&mut attempt));
        attempt
    }

    /// Asks the Python runtime for a module's bytecode and imports.
    pub async fn compile_python(
        &self,
        source: Vec<u8>,
        egress: Arc<dyn Egress>,
    ) -> Result<Result<Compiled, Failure>> {
        Ok(self.call(&mut None, COMPILE, (source,), egress).await?.returned)
    }

    /// Has the Python runtime import installed packages, and returns its memory if that went well.
    pub async fn warm_up_python(
        &self,
        settings: String,
        egress: Arc<dyn Egress>,
    ) -> Result<Option<Vec<u8>>> {
        let mut slot = None;
        let Outcome { returned, .. } = self.call(&mut slot, WARM_UP, (settings,), egress).await?;
        memory_if(returned, slot).await
    }

    /// Returns the memory of an instance of the Python runtime, if it is fit for a snapshot.
    pub async fn freeze_python(
        &self,
        mut slot: Option<Instance>,
        egress: Arc<dyn Egress>,
    ) -> Result<Option<Vec<u8>>> {
        let Outcome { returned, .. } = self.call(&mut slot, FREEZE, (), egress).await?;
        memory_if(returned, slot).await
    }

    /// Has the JavaScript engine run the top level of its bundle, and returns its memory. It returns `None` if
    /// that failed, or did what each case must do for itself: made a request, missed a file, or set a timer.
    pub async fn freeze_javascript(&self, egress: Arc<dyn Egress>) -> Result<Option<Vec<u8>>> {
        let mut slot = None;
        let outcome = self.call(&mut slot, FREEZE_JAVASCRIPT, (), egress).await?;
        let is_fit = !outcome.reached_out()
            && slot.as_mut().is_some_and(Instance::has_only_standard_handles);
        memory_if(outcome.returned.map(|is_loaded| is_loaded && is_fit), slot).await
    }

    /// Has the Python runtime import the function. An error is one line and any traceback.
    pub async fn load_python(
        &self,
        slot: &mut Option<Instance>,
        egress: Arc<dyn Egress>,
    ) -> Result<Result<Declared, String>> {
        let Outcome { returned, .. } = self.call(slot, LOAD, (), egress).await?;
        let mut loaded = returned.unwrap_or_else(|failure| Err(format!("it {}", failure.message)));
        if let Err(report) = &mut loaded {
            self.correct_advice(report);
        }
        Ok(loaded)
    }
}

async fn memory_if(
    is_frozen: Result<bool, Failure>,
    slot: Option<Instance>,
) -> Result<Option<Vec<u8>>> {
    match (is_frozen, slot) {
        (Ok(true), Some(instance)) => instance.into_memory().await.map(Some),
        (outcome, _) => {
            tracing::info!(?outcome, "no snapshot can be made");
            Ok(None)
        }
    }
}
