//! The workers of a native system. Each call in flight has its own, so that a runaway or a crash
//! costs one case alone.

use std::sync::{Mutex, MutexGuard};

use anyhow::Result;
use tokio::sync::{Notify, Semaphore};
use tracing::info;

use super::worker::{Launcher, Worker};
use crate::platform::{locked, machine};

/// Workers that are started as they are needed, and closed when the pool is dropped.
pub struct Pool {
    pub launcher: Launcher,
    state: Mutex<State>,
    /// Limits the workers that start at once to the cores, so that none is timed out by the others.
    starts: Semaphore,
    changed: Notify,
}

#[derive(Default)]
struct State {
    idle: Vec<Worker>,
    /// How many workers are idle or in use.
    alive: usize,
    /// Whether a further worker failed to start, as it does if the app takes a lock or a port.
    is_full: bool,
}

impl Pool {
    pub fn new(launcher: Launcher) -> Self {
        let cores = machine::cores();
        Self {
            launcher,
            state: Mutex::default(),
            starts: Semaphore::new(cores),
            changed: Notify::new(),
        }
    }

    /// Takes an idle worker, or starts one. It must be given back with [`Self::release`].
    pub async fn take(&self) -> Result<Worker> {
        loop {
            let changed = self.changed.notified();
            if let Some(worker) = self.idle_worker() {
                return Ok(worker);
            }
            let is_full = self.state().is_full;
            let _start = tokio::select! {
                biased;
                () = changed => continue,
                start = self.starts.acquire(), if !is_full => start?,
            };
            let started = self.launcher.start().await;
            let mut state = self.state();
            match started {
                Ok(worker) => {
                    state.alive += 1;
                    return Ok(worker);
                }
                Err(error) if state.alive == 0 => return Err(error),
                Err(error) => {
                    info!(workers = state.alive, %error, "no further worker starts");
                    state.is_full = true;
                }
            }
        }
    }

    /// Gives a worker back. `None` says that it has been killed.
    pub fn release(&self, worker: Option<Worker>) {
        let mut state = self.state();
        match worker {
            Some(worker) => state.idle.push(worker),
            None => (state.alive, state.is_full) = (state.alive - 1, false),
        }
        self.changed.notify_one();
    }

    fn idle_worker(&self) -> Option<Worker> {
        loop {
            let mut worker = self.state().idle.pop()?;
            if worker.is_running() {
                return Some(worker);
            }
            self.release(None);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        Worker::close_all(std::mem::take(&mut self.state().idle));
    }
}
