//! Calling a system component.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use wasmtime::component::InstancePre;
use wasmtime::component::types::ComponentItem;
use wasmtime::{Store, WasmBacktrace};

use super::bindings::exports::oloproof::eval::answerer::Identity;
use super::bindings::oloproof::eval::types::CallError;
use super::bindings::{System, SystemPre};
use super::crash::{self, LONGEST_MESSAGE};
use super::imports::{Records, linker};
use super::state::{Grants, State, new_store};
use super::{ComponentFile, Request, compile, engine};
use crate::evidence::{Attempt, Failure, FailureKind, parse_json, shortened};

/// A component that is compiled, linked and known to be a system.
pub struct SystemGuest {
    pre: SystemPre<State>,
    grants: Grants,
}

pub struct Instance {
    store: Store<State>,
    /// Absent until the first call, since starting up runs guest code too.
    exports: Option<System>,
}

/// What one call left behind.
struct Outcome<T> {
    returned: Result<T, Failure>,
    records: Records,
    log: String,
}

impl SystemGuest {
    pub async fn load(file: &ComponentFile, grants: Grants) -> Result<Self> {
        let engine = engine::engine()?;
        let component = compile::load(engine, file).await?;
        let linked = linker(engine)?.instantiate_pre(&component).map_err(|error| {
            let problem = "imports more than WASI 0.2 and oloproof:eval@0.1";
            file.error(problem, &format!("{error:#}"))
        })?;
        let pre = (check_signatures(&linked).and_then(|()| SystemPre::new(linked)))
            .map_err(|error| file.error("is not a system", &format!("{error:#}")))?;
        engine::start(engine);
        Ok(Self { pre, grants })
    }

    /// The name and version that the component states, or why it could not be asked.
    pub async fn describe(&self) -> Result<Result<Option<Identity>, Failure>> {
        let ask = async |system: &System, store: &mut Store<State>| {
            system.oloproof_eval_answerer().call_describe(store).await
        };
        Ok(self.call(&mut None, ask).await?.returned)
    }

    /// Uses the instance in `slot`, or a fresh one. It is put back only if the guest returned.
    pub async fn answer(&self, slot: &mut Option<Instance>, request: &Request) -> Result<Attempt> {
        let ask = async |system: &System, store: &mut Store<State>| {
            system.oloproof_eval_answerer().call_answer(store, request).await
        };
        let Outcome { returned, mut records, log } = self.call(slot, ask).await?;
        let failure = |kind, message: &str| Failure::new(kind, shortened(message, LONGEST_MESSAGE));
        let mut retry_after = None;
        let answer = returned.and_then(|reply| match reply {
            Ok(text) => {
                records
                    .charge(text.len())
                    .map_err(|_| crash::output_too_large(&self.grants.limits))?;
                match &records.flaw {
                    Some(flaw) => Err(flaw.clone()),
                    None => parse_json(&text)
                        .map_err(|error| format!("its answer is not JSON: {error}")),
                }
                .map_err(|flaw| failure(FailureKind::Malformed, &flaw))
            }
            Err(CallError::Failed(message)) => Err(failure(FailureKind::Failed, &message)),
            Err(CallError::Transient(error)) => {
                let wait = Duration::from_millis(error.retry_after_ms.unwrap_or(0));
                retry_after = error.retryable.then_some(wait);
                Err(failure(FailureKind::Transient, &error.message))
            }
        });
        Ok(Attempt { answer, retry_after, usage: records.usage, artifacts: records.artifacts, log })
    }

    async fn call<T>(
        &self,
        slot: &mut Option<Instance>,
        ask: impl AsyncFnOnce(&System, &mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<Outcome<T>> {
        // Taken out, so that a call that is dropped half way takes its instance with it.
        let Instance { mut store, mut exports } = match slot.take() {
            Some(instance) => instance,
            None => Instance { store: new_store(self.pre.engine(), &self.grants)?, exports: None },
        };
        store.data_mut().records.bytes_left = self.grants.output_bytes();
        store.set_epoch_deadline(1);
        let start_and_ask = async {
            let system = match &mut exports {
                Some(system) => system,
                none => none.insert(self.pre.instantiate_async(&mut store).await?),
            };
            ask(system, &mut store).await
        };
        let limits = &self.grants.limits;
        // The store is dropped after a panic, so nothing that it left half done is seen.
        let ended =
            tokio::time::timeout(limits.timeout, AssertUnwindSafe(start_and_ask).catch_unwind())
                .await;

        let records = std::mem::take(&mut store.data_mut().records);
        let returned = match ended {
            Ok(Ok(Ok(value))) => Ok(value),
            Ok(Ok(Err(error))) => {
                match crash::recognise(&error, records.panic.as_deref(), limits) {
                    Some(failure) => Err(failure),
                    None if exports.is_some() || error.is::<WasmBacktrace>() => {
                        Err(crash::trapped(&error.root_cause().to_string()))
                    }
                    // No guest code was running, so this is the host's trouble, such as a failed mapping.
                    None => {
                        return Err(anyhow::Error::from(error).context("cannot start an instance"));
                    }
                }
            }
            Ok(Err(_panic)) => Err(crash::trapped("a host function could not handle its call")),
            Err(_elapsed) => Err(crash::timed_out(limits)),
        };
        let log = store.data().log.take();
        if returned.is_ok() {
            *slot = Some(Instance { store, exports });
        }
        Ok(Outcome { returned, records, log })
    }
}

/// The generated bindings check the exports' types only once an instance has started.
fn check_signatures(linked: &InstancePre<State>) -> wasmtime::Result<()> {
    const INTERFACE: &str = "oloproof:eval/answerer@0.1.0";
    let component = linked.component();
    let interface = component.get_export_index(None, INTERFACE);
    let function = |name| match component.get_export(interface.as_ref(), name) {
        Some((ComponentItem::ComponentFunc(function), _)) => Ok(function),
        _ => Err(wasmtime::format_err!("it does not export `{name}` of {INTERFACE}")),
    };
    let types = linked.instance_type();
    function("answer")?.typecheck::<(&Request,), (Result<String, CallError>,)>(&types)?;
    function("describe")?.typecheck::<(), (Option<Identity>,)>(&types)
}
