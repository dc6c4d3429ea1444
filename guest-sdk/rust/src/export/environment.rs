use std::any::Any;
use std::cell::Cell;
use std::marker::PhantomData;

use bindings::exports::oloproof::eval::simulator::{self as contract, Guest, Setup, ToolOutcome};

use super::{Reply, begin, read};
use crate::environment::{Environment, Outcome, Tool};
use crate::{Error, Result};

pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "environment",
        pub_export_macro: true,
        with: {
            "oloproof:eval/types@0.1.0": crate::export::system::bindings::oloproof::eval::types,
            "oloproof:eval/recorder@0.1.0": crate::export::system::bindings::oloproof::eval::recorder,
            "oloproof:eval/models@0.1.0": crate::export::system::bindings::oloproof::eval::models,
        },
    });
}

thread_local! {
    /// The one environment of this instance, with its tools.
    static RUNNING: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) };
}

pub struct Exported<E>(PhantomData<E>);

impl<E: Environment> Guest for Exported<E> {
    fn start(setup: Setup) -> Reply<Vec<contract::Tool>> {
        let mut call = begin(setup.config);
        call.replicate = setup.replicate;
        let environment = E::new(read(&setup.initial_state, "the case's `initial_state`")?, &call)?;
        let tools = E::tools();
        let declared = (tools.iter().map(|tool| tool.declaration.clone()))
            .map(|it| contract::Tool {
                name: it.name,
                description: it.description,
                parameters: it.parameters.to_string(),
            })
            .collect();
        RUNNING.set(Some(Box::new((environment, tools))));
        Ok(declared)
    }

    fn run_tool(name: String, arguments: String) -> Reply<ToolOutcome> {
        let outcome = with_running::<E, _>(|environment, tools| {
            let tool = tools.iter().find(|tool| tool.declaration.name == name);
            tool.ok_or_else(|| Error::failed("there is no such tool"))?.run(environment, &arguments)
        })?;
        let (content, is_error, ends_conversation) = match outcome {
            Outcome::Done(content) => (content, false, false),
            Outcome::Refused(why) => (format!("Error: {why}"), true, false),
            Outcome::EndsConversation(content) => (content, false, true),
        };
        Ok(ToolOutcome { content, is_error, ends_conversation })
    }

    fn final_state() -> Reply<String> {
        Ok(with_running::<E, _>(|environment, _| environment.state())?.to_string())
    }
}

fn with_running<E: Environment, T>(act: impl FnOnce(&mut E, &[Tool<E>]) -> Result<T>) -> Result<T> {
    let mut running = RUNNING.take();
    let parts = running.as_mut().and_then(|running| running.downcast_mut::<(E, Vec<Tool<E>>)>());
    let result = parts.map_or(Err(Error::failed("it has not started")), |(environment, tools)| {
        act(environment, tools)
    });
    RUNNING.set(running);
    result
}
