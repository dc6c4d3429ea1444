//! What the host keeps for one instance: its view of the world, its limits and its records.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, Store, UpdateDeadline};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::Egress;
use super::http::{Hooks, Traffic};
use super::imports::Records;
use super::limits::{self, MemoryBudget};
use super::log::Log;
use super::queueing::yield_core;
use crate::project::{Limits, PythonPath};

/// All that a guest is given.
pub struct Grants {
    pub env: Vec<(String, String)>,
    /// The folder that the guest sees, read-only, as its working folder.
    pub folder: Option<PathBuf>,

    /// The project's paths, for Python that was not written for a sandbox. They tell whether a file
    /// that the guest did not find is one that it should have been granted.
    pub project: Option<PythonPath>,
    pub limits: Limits,
}

impl Grants {
    pub fn none(limits: Limits) -> Self {
        Self { env: Vec::new(), folder: None, project: None, limits }
    }

    pub(super) fn output_bytes(&self) -> usize {
        (self.limits.output_mb as usize) << 20
    }
}

/// The data in an instance's wasmtime store.
pub struct State {
    wasi: WasiCtx,
    http: WasiHttpCtx,
    pub hooks: Hooks,
    resources: ResourceTable,
    memory: MemoryBudget,
    pub log: Log,
    pub records: Records,
}

/// Makes the wasmtime store for one instance, with its grants and limits applied.
pub fn new_store(
    engine: &Engine,
    grants: &Grants,
    egress: Arc<dyn Egress>,
) -> Result<Store<State>> {
    let log = Log::default();
    let mut wasi = WasiCtx::builder();
    wasi.stdout(log.clone())
        .stderr(log.clone())
        .envs(&grants.env)
        // Files are few and local, and handing each read to another thread slows imports.
        .allow_blocking_current_thread(true)
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .max_random_size(limits::MOST_RANDOM_BYTES);
    if let Some(folder) = &grants.folder {
        (wasi.preopened_dir(folder, ".", FsPerms::ReadOnly).map_err(anyhow::Error::from))
            .with_context(|| format!("cannot open {}", folder.display()))?;
    }
    let mut http = WasiHttpCtx::new();
    http.set_field_size_limit(limits::MOST_HEADER_BYTES);
    let mut resources = ResourceTable::new();
    resources.set_max_capacity(limits::MOST_HOST_RESOURCES);

    let state = State {
        wasi: wasi.build(),
        http,
        hooks: Hooks(Traffic::new(egress, log.clone(), grants.limits.max_requests)),
        resources,
        memory: MemoryBudget { bytes_left: (grants.limits.memory_mb as usize) << 20 },
        log,
        records: Records::default(),
    };
    let mut store = Store::new(engine, state);
    store.limiter(|state| &mut state.memory);
    store.set_max_component_handles(limits::MOST_HANDLES);
    // Bounds any one transfer to the host, the answer included, before it is copied.
    store.set_hostcall_fuel(grants.output_bytes());
    // A busy guest yields at each epoch tick, which lets a timeout or a cancellation take effect.
    store.epoch_deadline_callback(|store| {
        let egress = store.data().hooks.0.egress.clone();
        Ok(UpdateDeadline::YieldCustom(1, Box::pin(yield_core(egress))))
    });
    Ok(store)
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.resources }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.resources, hooks: &mut self.hooks }
    }
}
