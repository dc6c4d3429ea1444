//! What the host keeps for one instance: its view of the world, its limits and its records.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result};
use wasmtime::{Engine, Store, UpdateDeadline};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::{FsPerms, HostMonotonicClock, WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::Egress;
use super::SourceMap;
use super::command::{self, Streams};
use super::http::{Hooks, Traffic};
use super::imports::Records;
use super::limits::{self, MemoryBudget};
use super::log::Log;
use super::queueing::yield_core;
use crate::evidence::CASE_FOLDER;
use crate::platform::input_files;
use crate::project::{Limits, SearchPath};

/// All that a guest is given.
#[derive(Clone)]
pub struct Grants {
    pub env: Vec<(String, String)>,
    /// The folder that the guest sees, read-only, as its working folder.
    pub folder: Option<PathBuf>,
    /// The copy of the installed Python packages that it sees, read-only, as `/site-packages`.
    pub packages: Option<PathBuf>,
    /// The project's paths, for code that was not written for a sandbox. They tell whether a file
    /// that the guest did not find is one that it should have been granted.
    pub project: Option<SearchPath>,
    /// For a JavaScript bundle, where its lines came from.
    pub source_map: Option<Arc<SourceMap>>,
    pub limits: Limits,
}

impl Grants {
    pub fn none(limits: Limits) -> Self {
        Self {
            env: Vec::new(),
            folder: None,
            packages: None,
            project: None,
            source_map: None,
            limits,
        }
    }

    pub(super) fn output_bytes(&self) -> usize {
        self.limits.output_bytes()
    }
}

/// The data in an instance's wasmtime store.
pub struct State {
    pub wasi: WasiP1Ctx,
    http: WasiHttpCtx,
    pub hooks: Hooks,
    memory: MemoryBudget,
    pub log: Log,
    pub records: Records,
}

/// Makes the wasmtime store for one instance, with its grants and limits applied.
pub fn new_store(
    engine: &Engine,
    grants: &Grants,
    egress: Arc<dyn Egress>,
    streams: Option<Streams>,
) -> Result<Store<State>> {
    let log = Log::default();
    let mut wasi = WasiCtx::builder();
    wasi.stdout(log.clone())
        .stderr(log.clone())
        .envs(&grants.env)
        .monotonic_clock(SharedClock)
        // Files are few and local, and handing each read to another thread slows imports.
        .allow_blocking_current_thread(true)
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .max_random_size(limits::MOST_RANDOM_BYTES);
    // Go finds no absolute path under a folder that is named `.`.
    let home = if streams.is_some() { "/" } else { "." };
    if let Some(Streams { input, config, output }) = streams {
        wasi.stdin(MemoryInputPipe::new(input))
            .stdout(output)
            .env(command::CONFIG, config)
            .arg("main");
    }
    for (folder, name) in [(&grants.folder, home), (&grants.packages, "/site-packages")] {
        let Some(folder) = folder else { continue };
        (wasi.preopened_dir(folder, name, FsPerms::ReadOnly).map_err(anyhow::Error::from))
            .with_context(|| format!("cannot open {}", folder.display()))?;
    }
    for digest in egress.case_files() {
        // Only a digest that a system made up has no folder.
        let _ = wasi.preopened_dir(
            input_files::folder_of(digest)?,
            format!("{CASE_FOLDER}{digest}"),
            FsPerms::ReadOnly,
        );
    }
    let mut http = WasiHttpCtx::new();
    http.set_field_size_limit(limits::MOST_HEADER_BYTES);
    // The folders keep their setting. With it, WASI 0.1 would also sleep on the thread, past a timeout.
    let mut wasi = wasi.allow_blocking_current_thread(false).build_p1();
    wasi.ctx().table.set_max_capacity(limits::MOST_HOST_RESOURCES);

    let state = State {
        wasi,
        http,
        hooks: Hooks(Traffic::new(egress, log.clone(), grants.limits.max_requests)),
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

/// A monotonic clock that does not start again with each instance or run, so that a time which a
/// snapshot holds is never in the future.
struct SharedClock;

impl HostMonotonicClock for SharedClock {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        // It counts from a recent date, so that its seconds keep their precision as floats.
        const ORIGIN: Duration = Duration::from_secs(1_767_225_600);
        static START: LazyLock<(Instant, Duration)> =
            LazyLock::new(|| (Instant::now(), (UNIX_EPOCH + ORIGIN).elapsed().unwrap_or_default()));
        (START.1 + START.0.elapsed()).as_nanos() as u64
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.wasi.ctx()
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView {
            ctx: &mut self.http,
            table: self.wasi.ctx().table,
            hooks: &mut self.hooks,
        }
    }
}
