//! Sets up wasmtime's engines.

use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, ResourcesRequired};

use super::limits::{MOST_INSTANCES, MOST_TABLES};
use crate::platform::machine;

/// How long a guest may compute before it lets others have its thread.
const TIME_SLICE: Duration = Duration::from_millis(10);
/// A guest's stack size: eight times the default, since interpreters recurse deeply. Only the pages
/// used are real memory.
const WASM_STACK: usize = 4 << 20;
/// The extra stack for host functions, which run on top of the guest's frames.
const HOST_STACK: usize = 2 << 20;

/// The most instances in a pool. More calls at once than this are waiting on something, and gain
/// nothing from a pool.
const LARGEST_POOL: u32 = 128;
/// How much of a pooled memory is reset by copying, which costs far less than faulting it in.
const KEPT_RESIDENT: usize = 16 << 20;
const POOLED_TABLE_ELEMENTS: usize = 1 << 20;

/// Returns the shared engine, which has no pool: it maps an instance's memory when that starts.
pub fn engine() -> Result<&'static Engine> {
    static ENGINE: LazyLock<wasmtime::Result<Engine>> = LazyLock::new(|| {
        let engine = Engine::new(&settings())?;
        keep_time(&engine)?;
        Ok(engine)
    });
    ENGINE.as_ref().map_err(|error| anyhow!("cannot set up the sandbox: {error:#}"))
}

/// Makes an engine for `at_once` instances of one component, whose memory is mapped once and reset
/// between them. No two components ever share one. Returns `None` if a pool would not fit or would
/// not help.
pub fn pooled(needs: &ResourcesRequired, at_once: u32) -> Option<Engine> {
    let fits =
        at_once <= LARGEST_POOL && needs.num_memories <= 2 && needs.num_tables <= MOST_TABLES;
    if !fits || machine::address_space().is_some() || cfg!(not(target_os = "linux")) {
        return None;
    }
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(at_once)
        .total_stacks(at_once)
        .total_core_instances(at_once * (MOST_INSTANCES + 1))
        .total_memories(at_once * needs.num_memories)
        .total_tables(at_once * needs.num_tables)
        .max_memories_per_module(needs.num_memories)
        .max_tables_per_module(needs.num_tables)
        .table_elements(POOLED_TABLE_ELEMENTS)
        .max_component_instance_size(usize::MAX / 2)
        .max_core_instance_size(usize::MAX / 2);
    // Without the scan, the pages that were not written to would be copied too.
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.pagemap_scan(Enabled::Yes)
            .linear_memory_keep_resident(KEPT_RESIDENT)
            .table_keep_resident(KEPT_RESIDENT);
    }
    let engine = Engine::new(settings().allocation_strategy(pool)).ok()?;
    keep_time(&engine).ok().map(|()| engine)
}

fn settings() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .wasm_memory64(false)
        .max_wasm_stack(WASM_STACK)
        .async_stack_size(WASM_STACK + HOST_STACK);
    // In place of 4 GiB for each memory, bounds are checked, and a memory moves as it grows.
    if machine::address_space().is_some() {
        config
            .memory_reservation(0)
            .memory_reservation_for_growth(16 << 20)
            .memory_guard_size(64 << 10);
    }
    config
}

/// Starts a thread that advances the engine's epoch every time slice, while the engine lives.
fn keep_time(engine: &Engine) -> std::io::Result<()> {
    let engine = engine.weak();
    // A plain thread, because spinning guests may hold every thread of the runtime.
    thread::Builder::new().spawn(move || {
        while engine.upgrade().map(|engine| engine.increment_epoch()).is_some() {
            thread::sleep(TIME_SLICE);
        }
    })?;
    Ok(())
}
