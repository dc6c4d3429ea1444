//! The one engine of the process.

use std::sync::{LazyLock, Once};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use wasmtime::{Config, Engine};

/// How long a guest may compute before it lets others have its thread.
const TIME_SLICE: Duration = Duration::from_millis(2);
/// Eight times the default: interpreters recurse deeply. Only the pages used are real memory.
const WASM_STACK: usize = 4 << 20;
/// For host functions, which run on top of the guest's frames.
const HOST_STACK: usize = 2 << 20;

pub fn engine() -> Result<&'static Engine> {
    static ENGINE: LazyLock<wasmtime::Result<Engine>> = LazyLock::new(|| {
        let mut config = Config::new();
        config
            .epoch_interruption(true)
            .wasm_memory64(false)
            .max_wasm_stack(WASM_STACK)
            .async_stack_size(WASM_STACK + HOST_STACK);
        Engine::new(&config)
    });
    ENGINE.as_ref().map_err(|error| anyhow!("cannot set up the sandbox: {error:#}"))
}

/// Readies the process for running guests.
pub fn start(engine: &'static Engine) {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        raise_open_file_limit();
        // A plain thread, because spinning guests may hold every thread of the runtime.
        thread::spawn(|| {
            loop {
                thread::sleep(TIME_SLICE);
                engine.increment_epoch();
            }
        });
    });
}

/// Under the usual 1,024, guests that hoard open files would starve the others.
fn raise_open_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, getrlimit, setrlimit};
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.maximum.or(limit.current);
        // The old limit still serves guests that behave.
        let _ = setrlimit(Resource::Nofile, limit);
    }
}
