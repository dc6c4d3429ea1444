//! Runs a project again whenever it changes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

use super::gate::changes;
use super::{FinishedRun, ProjectFile, RunOptions, Summary, Workspace, results, run};
use crate::calls::Meter;
use crate::evidence::{BadInput, Manifest};

const BETWEEN_LOOKS: Duration = Duration::from_millis(150);
const SKIPPED_FOLDERS: [&str; 4] = ["node_modules", "target", "__pycache__", "venv"];

/// The runs of one `run --watch`. They share the budget that the project had at the start.
pub struct Watch<'a> {
    workspace: &'a Workspace,
    options: RunOptions,
    /// The project's folder, and its dataset, which may be elsewhere.
    paths: [PathBuf; 2],
    /// The state of those files when the last run began.
    files: u64,
    /// What the last run was of, unless it did not start or did not finish.
    last: Option<Manifest>,
    /// Whether the last run was started by a change during a run that did not finish.
    is_second_try: bool,
}

impl<'a> Watch<'a> {
    pub fn new(
        workspace: &'a Workspace,
        ProjectFile { config, .. }: &ProjectFile,
        options: RunOptions,
    ) -> Self {
        let watched_by = Some(Meter::new(config.budget, &config.pricing).into());
        let paths = [config.root.clone(), config.root.join(&config.dataset.written)];
        Self {
            workspace,
            options: RunOptions { watched_by, ..options },
            paths,
            files: 0,
            last: None,
            is_second_try: false,
        }
    }

    /// Makes a run, and compares it with the system's newest complete run if it can.
    pub async fn run(&mut self) -> Result<FinishedRun> {
        (self.files, self.last) = (self.file_states(), None);
        let mut finished =
            run(self.workspace, self.workspace.only_project_file()?, &self.options).await?;
        let (store, summary) = (&finished.conclusion.store, &mut finished.conclusion.summary);
        let now = summary.results.run.clone();
        let earlier = store.runs()?.into_iter().find(|run| {
            run.number < now.number
                && run.status.is_complete()
                && run.manifest.system_name == now.manifest.system_name
        });
        if let Some(earlier) = earlier.filter(|_| now.status.is_complete()) {
            match results::load(store, now.clone(), Some(earlier), &[], true) {
                Ok(compared) => *summary = Summary::new(store, compared, None)?,
                Err(error) if error.is::<BadInput>() => self.workspace.ui.note(
                    "The run before had other cases or evaluators, so the two are not compared.\n",
                )?,
                Err(error) => return Err(error),
            }
        }
        summary.is_watched = true;
        self.last = now.status.is_complete().then_some(now.manifest);
        Ok(finished)
    }

    /// Waits for a change that calls for another run. Files that a run writes itself, such as reports and
    /// logs, must not count, or runs would go on for ever.
    pub async fn changed(&mut self) {
        let mut seen = self.file_states();
        let has_changed = seen != self.files;
        // A run that did not finish leaves nothing to compare the project with. So a change during it
        // starts another, but only once, since the run may have made that change itself.
        self.is_second_try = has_changed && self.last.is_none() && !self.is_second_try;
        let mut is_changing =
            self.is_second_try || (has_changed && self.is_outdated().await == Some(true));
        let mut pause = BETWEEN_LOOKS;
        loop {
            tokio::time::sleep(pause).await;
            let started = Instant::now();
            let now = self.file_states();
            // An editor or a checkout writes in several steps, so the files must first be at rest.
            let is_still = std::mem::replace(&mut seen, now) == now;
            if std::mem::replace(&mut is_changing, !is_still) && is_still {
                // Outside the sandbox, any file may matter.
                let is_sandboxed = self.last.as_ref().is_some_and(|last| last.sandboxed);
                if !is_sandboxed || self.is_outdated().await != Some(false) {
                    return;
                }
            }
            pause = BETWEEN_LOOKS.max(started.elapsed() * 5);
        }
    }

    /// Whether the project differs from the last run's. Returns `None` if that run did not finish.
    async fn is_outdated(&self) -> Option<bool> {
        let changed =
            changes(self.workspace, self.last.as_ref()?, self.options.selection.clone()).await;
        Some(!changed.is_ok_and(|parts| parts.is_empty()))
    }

    /// A hash of the path, size and time of each file.
    fn file_states(&self) -> u64 {
        let is_watched = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0
                || name == ".env"
                || !(name.starts_with('.') || SKIPPED_FOLDERS.contains(&&*name))
        };
        let mut hasher = DefaultHasher::new();
        for path in &self.paths {
            for entry in WalkDir::new(path)
                .sort_by_file_name()
                .into_iter()
                .filter_entry(is_watched)
                .flatten()
            {
                if let Some(file) = entry.path().metadata().ok().filter(|it| it.is_file()) {
                    (entry.path(), file.len(), file.modified().ok()).hash(&mut hasher);
                }
            }
        }
        hasher.finish()
    }
}
