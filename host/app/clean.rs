//! Removes old runs and the user's caches.

use anyhow::Result;

use super::Workspace;
use crate::evidence::Run;
use crate::platform::user_dirs;
use crate::store::{Reserve, Store};
use crate::toolchain::doctor::{self, Cache};

/// What `clean` would remove.
pub struct Cleanup {
    pub runs: Vec<Run>,
    pub caches: Vec<Cache>,
    /// The size of the caches that will be kept.
    pub kept_cache_bytes: u64,
    store: Option<Store>,
    keep: usize,
}

impl Cleanup {
    /// Finds what to remove. `keep` is how many of the newest runs stay.
    pub fn plan(workspace: &Workspace, keep: usize, with_caches: bool) -> Result<Self> {
        let needs_no_project = with_caches && !workspace.config.exists();
        let store = if needs_no_project {
            None
        } else {
            // Even opening the store takes room.
            Reserve::release(&workspace.folder()?);
            workspace.store()?
        };
        let runs =
            store.as_ref().map(|store| store.old_runs(keep)).transpose()?.unwrap_or_default();
        let (caches, kept): (Vec<Cache>, _) =
            doctor::caches()?.into_iter().partition(|cache| with_caches && cache.bytes > 0);
        Ok(Self {
            runs,
            caches,
            kept_cache_bytes: kept.iter().map(|cache| cache.bytes).sum(),
            store,
            keep,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.caches.is_empty()
    }

    /// Removes the runs and caches, and returns how many bytes that freed.
    pub fn remove(&self) -> Result<u64> {
        if !self.caches.is_empty() {
            user_dirs::have_caches_alone()?;
        }
        let mut freed = 0;
        for cache in &self.caches {
            cache.empty()?;
            freed += cache.bytes;
        }
        if let Some(store) = self.store.as_ref().filter(|_| !self.runs.is_empty()) {
            let before = store.bytes();
            store.remove_runs(&self.runs, self.keep)?;
            freed += before.saturating_sub(store.bytes());
        }
        Ok(freed)
    }
}
