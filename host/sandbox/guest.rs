//! Links a component and calls it, within its limits.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use wasmtime::component::{self, ComponentNamedList, InstancePre, Lift, Lower, WasmList};
use wasmtime::{Store, WasmBacktrace};
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream};
use wasmtime_wasi::{I32Exit, WasiView};

use super::SourceMap;
use super::bindings::oloproof::eval::types::CallError;
use super::command::Streams;
use super::compile::Code;
use super::component_file::unfit;
use super::crash::{self, LONGEST_MESSAGE};
use super::exports::{self, Export};
use super::http::Traffic;
use super::imports::{Records, linker, module_linker};
use super::linking;
use super::queueing::without_queueing;
use super::state::{Grants, State, new_store};
use super::{Compiled, Egress};
use crate::evidence::{Attempt, Failure, FailureKind, Halt, shortened};
use crate::files::NamedPath;
use crate::project::{Limits, Role};

/// A component that is compiled, linked and known to fit its role.
pub struct Guest {
    pub(super) linked: Linked,
    grants: Grants,
    /// Whether it has a plain `main`, and speaks the standard-stream protocol.
    pub is_command: bool,
}

pub(super) enum Linked {
    Component(InstancePre<State>),
    Module(wasmtime::InstancePre<State>),
}

/// How a call ended: with a value, an error or a panic of the host, or else not in time.
type Ended<T> = Option<std::thread::Result<wasmtime::Result<T>>>;

/// One instance of a guest, with its own memory.
pub struct Instance {
    store: Store<State>,
    /// The started component. `None` until the first call, since starting up runs guest code too.
    exports: Option<component::Instance>,
}

/// The result of one call, with what the guest recorded, logged and requested during it.
pub(super) struct Outcome<T> {
    pub returned: Result<T, Failure>,
    /// The code with which the guest exited, if it did.
    pub exit_code: Option<i32>,
    records: Records,
    log: String,
    traffic: Arc<Traffic>,
}

impl Instance {
    /// Whether it holds no handles but those that the WASI adapter opens: the standard streams and folders.
    pub(super) fn has_only_standard_handles(&mut self) -> bool {
        let mut handles = self.store.data_mut().ctx().table.iter_mut();
        handles.all(|it| {
            it.is::<DynInputStream>() || it.is::<DynOutputStream>() || it.is::<Descriptor>()
        })
    }

    /// Copies the memory of an instance of an interpreter, which is then of no further use.
    pub(super) async fn into_memory(mut self) -> Result<Vec<u8>> {
        let exports = self.exports.context("the instance has not started")?;
        self.store.set_hostcall_fuel(usize::MAX);
        let read =
            exports.get_typed_func::<(), (WasmList<u8>,)>(&mut self.store, linking::READ_MEMORY)?;
        let (memory,) = read.call_async(&mut self.store, ()).await?;
        Ok(memory.as_le_slice(&self.store).into())
    }
}

impl Guest {
    /// Links a component and checks that it fits `role`. The caller must never keep more than
    /// `at_once` instances of it. With 0 it has no pool and no such limit, which suits a single use.
    pub fn link(
        compiled: &Compiled,
        named: &NamedPath,
        role: Role,
        grants: Grants,
        at_once: u32,
    ) -> Result<Self> {
        let component = match compiled.for_instances(at_once) {
            Code::Component(component) => component,
            Code::Module(_) if role == Role::Environment => {
                return Err(unfit(named, "is not an environment", "it has only a `main`").into());
            }
            Code::Module(module) => {
                let pre =
                    module_linker(module.engine())?.instantiate_pre(&module).map_err(|error| {
                        unfit(named, "imports more than WASI 0.1", &format!("{error:#}"))
                    })?;
                return Ok(Self { linked: Linked::Module(pre), is_command: true, grants });
            }
        };
        let mut linker = linker(component.engine())?;
        if let Some(image) = &compiled.image {
            linker.root().module(linking::IMAGE, &image.map(component.engine())?)?;
        }
        let pre = linker.instantiate_pre(&component).map_err(|error| {
            let problem = "imports more than WASI 0.2 and oloproof:eval@0.1";
            unfit(named, problem, &format!("{error:#}"))
        })?;
        exports::check(&pre, role).map_err(|error| {
            unfit(named, &format!("is not {}", role.in_words()), &format!("{error:#}"))
        })?;
        Ok(Self { is_command: exports::is_command(&pre), linked: Linked::Component(pre), grants })
    }

    /// The names of the interfaces that it imports, with their versions.
    pub fn imports(&self) -> Vec<String> {
        let pre = match &self.linked {
            Linked::Component(pre) => pre,
            // WASI 0.1 is one interface, which holds what these do.
            Linked::Module(_) => {
                return ["cli", "clocks", "filesystem", "random"]
                    .map(|name| format!("wasi:{name}/preview1"))
                    .into();
            }
        };
        let component = pre.component().component_type();
        component
            .imports(pre.engine())
            .map(|(name, _)| name.into())
            .filter(|name| name != linking::IMAGE)
            .collect()
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.grants.limits
    }

    pub(super) fn output_bytes(&self) -> usize {
        self.grants.output_bytes()
    }

    /// Makes an instance that has not started yet.
    pub(super) fn instance(
        &self,
        egress: Arc<dyn Egress>,
        streams: Option<Streams>,
    ) -> Result<Instance> {
        let engine = match &self.linked {
            Linked::Component(pre) => pre.engine(),
            Linked::Module(pre) => pre.module().engine(),
        };
        Ok(Instance { store: new_store(engine, &self.grants, egress, streams)?, exports: None })
    }

    /// Calls `export` on the instance in `slot`, or a fresh one. A guest's crash is in the outcome.
    pub(super) async fn call<Parameters, Returned>(
        &self,
        slot: &mut Option<Instance>,
        export: Export<Parameters, Returned>,
        parameters: Parameters,
        egress: Arc<dyn Egress>,
    ) -> Result<Outcome<Returned>>
    where
        Parameters: ComponentNamedList + Lower + Send + Sync,
        Returned: Lift + Send + Sync + 'static,
    {
        let Linked::Component(pre) = &self.linked else {
            anyhow::bail!("a core module has only its `main`")
        };
        let index = export.index(pre.component())?;
        // Taken out, so that a call that is dropped half way takes its instance with it.
        let Instance { mut store, mut exports } = match slot.take() {
            Some(instance) => instance,
            None => self.instance(egress.clone(), None)?,
        };
        let traffic = self.begin(&mut store, egress);
        let start_and_ask = async {
            let instance = match &mut exports {
                Some(instance) => instance,
                none => none.insert(pre.instantiate_async(&mut store).await?),
            };
            let function = instance.get_typed_func::<Parameters, (Returned,)>(&mut store, index)?;
            function.call_async(&mut store, parameters).await
        };
        let ended = self.watch(start_and_ask, &traffic).await;
        let outcome = self.conclude(&mut store, ended, traffic, exports.is_some())?;
        if outcome.returned.is_ok() {
            *slot = Some(Instance { store, exports });
        }
        Ok(outcome)
    }

    /// Runs the `main` of a core module.
    pub(super) async fn start_module(
        &self,
        pre: &wasmtime::InstancePre<State>,
        Instance { mut store, .. }: Instance,
        egress: Arc<dyn Egress>,
    ) -> Result<Outcome<()>> {
        let (traffic, mut has_started) = (self.begin(&mut store, egress), false);
        let start = async {
            let instance = pre.instantiate_async(&mut store).await?;
            has_started = true;
            instance
                .get_typed_func(&mut store, "_start")?
                .call_async(&mut store, ())
                .await
                .map(|()| ((),))
        };
        let ended = self.watch(start, &traffic).await;
        self.conclude(&mut store, ended, traffic, has_started)
    }

    /// Gives an instance the allowances of one call.
    fn begin(&self, store: &mut Store<State>, egress: Arc<dyn Egress>) -> Arc<Traffic> {
        store.data_mut().records.bytes_left = self.grants.output_bytes();
        let traffic =
            Traffic::new(egress, store.data().log.clone(), self.grants.limits.max_requests);
        store.data_mut().hooks.0 = traffic.clone();
        store.set_epoch_deadline(1);
        traffic
    }

    /// Runs a call until it ends or passes a limit.
    async fn watch<T>(
        &self,
        call: impl Future<Output = wasmtime::Result<T>>,
        traffic: &Traffic,
    ) -> Ended<T> {
        let (egress, limits) = (&traffic.egress, &self.grants.limits);
        let stopwatch = egress.clock().stopwatch();
        // The store is dropped after a panic, so nothing that it left half done is seen.
        tokio::select! {
            biased;
            ended = AssertUnwindSafe(without_queueing(egress.clone(), call)).catch_unwind() => Some(ended),
            () = stopwatch.reaches(limits.timeout) => None,
            () = traffic.ends() => None,
        }
    }

    /// Tells a guest's own crash from a failure of the host, and collects what the call left.
    fn conclude<T>(
        &self,
        store: &mut Store<State>,
        ended: Ended<(T,)>,
        traffic: Arc<Traffic>,
        has_started: bool,
    ) -> Result<Outcome<T>> {
        let limits = &self.grants.limits;

        let mut records = std::mem::take(&mut store.data_mut().records);
        let ungranted = self.ungranted(&records.absent_paths);
        records.met_ungranted_file = ungranted.is_some();
        records.flaw = records.flaw.take().or(ungranted);
        let mut exit_code = None;
        let returned = match ended {
            _ if let Some(breach) = traffic.breach() => Err(breach),
            Some(Ok(Ok((value,)))) => Ok(value),
            Some(Ok(Err(error))) => {
                if let Some(halt) = error.downcast_ref::<Halt>() {
                    return Err(halt.clone().into());
                }
                exit_code = error.downcast_ref().map(|I32Exit(code)| *code);
                match crash::recognise(&error, records.panic.as_deref(), limits) {
                    Some(failure) => Err(failure),
                    None if has_started || error.is::<WasmBacktrace>() => {
                        Err(crash::trapped(&error.root_cause().to_string()))
                    }
                    // No guest code was running, so the error is the host's, such as a failed mmap.
                    None => {
                        return Err(anyhow::Error::from(error).context(
                            "cannot start an instance; if memory is short, lower `concurrency`",
                        ));
                    }
                }
            }
            Some(Err(_panic)) => Err(crash::trapped("a host function could not handle its call")),
            None => Err(crash::timed_out(limits)),
        };
        let log = store.data().log.take();

        Ok(Outcome { returned, exit_code, records, log, traffic })
    }

    pub(super) fn source_map(&self) -> Option<&SourceMap> {
        self.grants.source_map.as_deref()
    }

    pub(super) fn correct_advice(&self, message: &mut String) {
        self.grants.project.iter().for_each(|project| project.correct_advice(message));
    }

    /// Returns an error message if the guest looked for a file that the project has and does not
    /// grant. Code that carries on without the file would otherwise answer as a different system.
    fn ungranted(&self, absent_paths: &[String]) -> Option<String> {
        let project = self.grants.project.as_ref()?;
        let path = absent_paths.iter().find(|path| project.could_grant(path))?;
        Some(format!(
            "it looked for `{path}`, which the project has and does not grant; add `files: [{path}]`"
        ))
    }
}

impl<T> Outcome<T> {
    /// Whether the guest made a request, or looked for a file that it should have been granted.
    pub fn reached_out(&self) -> bool {
        self.traffic.has_requests() || self.records.met_ungranted_file
    }

    pub fn map<U>(
        self,
        change: impl FnOnce(Result<T, Failure>) -> Result<U, Failure>,
    ) -> Outcome<U> {
        let Self { returned, exit_code, records, log, traffic } = self;
        Outcome { returned: change(returned), exit_code, records, log, traffic }
    }
}

impl<T> Outcome<Result<T, CallError>> {
    /// Converts the outcome to an attempt. `size` gives the bytes that a value counts against the
    /// output limit.
    pub fn into_attempt(self, limits: &Limits, size: impl FnOnce(&T) -> usize) -> Attempt<T> {
        let Self { returned, mut records, log, traffic, .. } = self;
        let failure = |kind, message: &str| Failure::new(kind, shortened(message, LONGEST_MESSAGE));
        let mut retry_after = None;
        let answer = returned.and_then(|reply| match reply {
            Ok(value) => {
                records.charge(size(&value)).map_err(|_| crash::output_too_large(limits))?;
                match &records.flaw {
                    Some(flaw) => Err(failure(FailureKind::Malformed, flaw)),
                    None => Ok(value),
                }
            }
            Err(CallError::Failed(message)) => Err(failure(FailureKind::Failed, &message)),
            Err(CallError::Transient(error)) => {
                let wait = Duration::from_millis(error.retry_after_ms.unwrap_or(0));
                retry_after = error.retryable.then_some(wait);
                Err(failure(FailureKind::Transient, &error.message))
            }
        });
        // Add the host's own message, since a guest's report of a denial rarely says how to fix it.
        let answer = answer.map_err(|mut failure| {
            let error = traffic.first_error().filter(|error| !failure.message.contains(error));
            failure.message.extend(error.map(|error| format!("; {error}")));
            failure
        });
        let Records { usage, artifacts, met_ungranted_file, .. } = records;
        Attempt {
            is_reusable: !met_ungranted_file,
            retry_after,
            usage,
            artifacts,
            log,
            ..Attempt::of(answer)
        }
    }
}
