//! Finds a command's project, policy and store.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::SystemChoice;
use super::project::Project;
use super::{ProjectFile, results};
use crate::decision::{Policy, RunResults};
use crate::evidence::{Analysis, BadInput, Criterion, Manifest, Run};
use crate::platform::Ui;
use crate::project::{Config, Consent, MetricCatalog, folder_of, policy_file, read_policy};
use crate::store::{Comparison, Folder, Store};
use crate::toolchain::Setup;

/// The files that a command works on, and its interface to the user.
pub struct Workspace {
    /// The path of `oloproof.yaml`.
    pub config: PathBuf,
    /// The policy that was named, in place of `release.yaml`.
    pub policy: Option<PathBuf>,
    pub systems: SystemChoice,
    /// Whether the user consents to all that the project asks for.
    pub is_trusted: bool,
    pub ui: Arc<dyn Ui>,
}

impl Workspace {
    /// The project's file, once for each chosen system.
    pub fn project_files(&self) -> Result<Vec<ProjectFile>, BadInput> {
        ProjectFile::load_each(&self.config, &self.systems)
    }

    /// The project's file with its first system, for a command that calls no system.
    pub fn project_file(&self) -> Result<ProjectFile, BadInput> {
        Ok(self.project_files()?.swap_remove(0))
    }

    /// The project's file, for a command that is about one system.
    pub fn only_project_file(&self) -> Result<ProjectFile, BadInput> {
        let [file] = self.project_files()?.try_into().map_err(|_| {
            BadInput::new(
                self.config.display(),
                "this needs one system, and there are several",
                "choose one with --system NAME",
            )
        })?;
        Ok(file)
    }

    /// Whether running these `files` makes a ranking, and not one gated run.
    pub fn is_ranking(&self, files: &[ProjectFile]) -> bool {
        let SystemChoice { name, components } = &self.systems;
        files[0].config.is_entrant && name.is_none() && components.len() != 1
    }

    /// Resolves a project's paths, asking for consent if need be.
    pub fn open(&self, file: ProjectFile) -> Result<Project> {
        file.open(self.consent(Consent::Ask), self.setup(true))
    }

    /// See [`ProjectFile::open_together`].
    pub fn open_together(&self, files: Vec<ProjectFile>) -> Result<Vec<Result<Project, BadInput>>> {
        ProjectFile::open_together(files, self.consent(Consent::Ask), &self.setup(true))
    }

    /// Opens the project without asking or installing anything. Of several systems it takes the one
    /// with this name, if there is one.
    pub fn open_quietly(&self, system: &str) -> Result<Project> {
        let mut files = self.project_files()?;
        let file = files
            .swap_remove(files.iter().position(|file| file.system.name == system).unwrap_or(0));
        file.open(self.consent(Consent::Remembered), self.setup(false))
    }

    fn consent(&self, otherwise: Consent) -> Consent {
        if self.is_trusted { Consent::Given } else { otherwise }
    }

    fn setup(&self, may_install: bool) -> Setup {
        Setup { may_install, ui: self.ui.clone() }
    }

    /// The folder of the project's store.
    pub fn folder(&self) -> Result<Folder> {
        Folder::of(&folder_of(&self.config)?)
    }

    /// Opens the project's store. Returns `None` if the project has never been run.
    pub fn store(&self) -> Result<Option<Store>> {
        let store = Store::open(&self.folder()?)?;
        if store.is_none() && !self.config.exists() {
            let fix = "run this in a project's folder, or name its file with --config";
            return Err(BadInput::new(self.config.display(), "there is no such file", fix).into());
        }
        Ok(store)
    }

    pub fn existing_store(&self) -> Result<Store> {
        let no_runs = || {
            BadInput::new(
                self.config.display(),
                "this project has no runs",
                "run `oloproof run` first or, after shards, `oloproof merge`",
            )
        };
        Ok(self.store()?.ok_or_else(no_runs)?)
    }

    pub fn stored_run(&self, name: &str) -> Result<(Store, Run)> {
        let store = self.existing_store()?;
        let run = store.find_run(name)?;
        Ok((store, run))
    }

    /// Loads the run or the comparison that has this name.
    pub fn stored_results(&self, name: &str) -> Result<(Store, RunResults)> {
        let store = self.existing_store()?;
        let results = match Comparison::is_an_id(name) {
            true => results::of_comparison(&store, &store.find_comparison(name)?),
            false => results::of_run(&store, store.find_run(name)?),
        }?;
        Ok((store, results))
    }

    /// Reads the policy, if there is one. Its rules must be about these criteria and metrics.
    pub fn read_policy(
        &self,
        criteria: &[Criterion],
        analysis: &Analysis,
    ) -> Result<Option<Policy>, BadInput> {
        let file = policy_file(&self.config, self.policy.as_deref())?;
        file.map(|file| read_policy(&file, &MetricCatalog { criteria, analysis })).transpose()
    }

    pub fn policy_for_project(&self, config: &Config) -> Result<Option<Policy>, BadInput> {
        self.read_policy(&config.criteria, &config.analysis)
    }

    /// Reads the policy for stored results. It fails if a rule needs a metric that they leave out.
    pub fn policy_for_results(&self, results: &RunResults) -> Result<Option<Policy>, BadInput> {
        let Manifest { criteria, analysis, .. } = &results.run.manifest;
        let policy = self.read_policy(criteria, analysis)?;
        // Skipping such a rule would help the gate pass.
        let is_kept = |name: &String| results.measures.iter().any(|measure| measure.name == *name);
        match policy
            .iter()
            .flat_map(|policy| results.rules(policy))
            .find(|rule| !is_kept(&rule.metric))
        {
            Some(rule) => Err(BadInput::new(
                "--criterion",
                format!("it leaves out `{}`, which the rule `{}` needs", rule.metric, rule.id),
                "name that one too, or choose other rules with --policy",
            )),
            None => Ok(policy),
        }
    }

    /// Returns the policy, or an error that says how to add one.
    pub fn require(&self, policy: Option<Policy>) -> Result<Policy, BadInput> {
        let fix = "write rules in release.yaml beside it, or name a file with --policy";
        policy
            .ok_or_else(|| BadInput::new(self.config.display(), "this project has no policy", fix))
    }
}
