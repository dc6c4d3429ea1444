//! Arguments and steps that several commands have in common.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::app::{EvaluationPlan, results};
use crate::decision::{Policy, RunResults};
use crate::evidence::{BadInput, Manifest, Run, printable};
use crate::project::{
    Config, Consent, MetricCatalog, Project, folder_of, policy_file, read_policy,
};
use crate::store::{Comparison, Folder, Store};
use crate::toolchain::Setup;

pub const DEFAULT_CONFIG: &str = "oloproof.yaml";
pub const RUN_HELP: &str = "`latest`, `latest~N`, or the start or end of a run's id";

pub const SUBJECT_HELP: &str =
    "`latest`, `latest~N`, the start or end of a run's id, or the start of a comparison's";

#[derive(Args)]
pub struct Common {
    /// The project's file. Paths in it, and the store, are relative to its folder
    #[arg(long, value_name = "PATH", default_value = DEFAULT_CONFIG)]
    pub config: PathBuf,
    /// Print JSON, one document a line
    #[arg(long)]
    pub json: bool,
}

impl Common {
    pub fn folder(&self) -> Result<Folder> {
        Folder::of(&folder_of(&self.config)?)
    }

    /// Absent if the project has never been run.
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

    pub fn baseline(&self, name: Option<&str>) -> Result<Option<Run>> {
        name.map(|name| Ok(self.stored_run(name)?.1)).transpose()
    }

    /// A run or a comparison.
    pub fn stored_subject(&self, name: &str) -> Result<(Store, RunResults)> {
        let store = self.existing_store()?;
        let results = match Comparison::is_an_id(name) {
            true => results::of_comparison(&store, &store.find_comparison(name)?),
            false => results::of_run(&store, store.find_run(name)?),
        }?;
        Ok((store, results))
    }

    /// What to add to a suggested command so that it finds this project, quoted for a shell.
    pub fn config_flag(&self) -> String {
        match self.config.to_str() {
            Some(DEFAULT_CONFIG) => String::new(),
            _ => format!(" --config {}", shell_word(&self.config)),
        }
    }
}

pub fn shell_word(path: &Path) -> String {
    let path = printable(&path.to_string_lossy());
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "/._-".contains(letter);
    if path.chars().all(is_plain) { path } else { format!("'{}'", path.replace('\'', r"'\''")) }
}

#[derive(Args)]
pub struct SystemChoice {
    /// Use this component in place of the project's system, with the same grants and limits
    #[arg(long, value_name = "FILE")]
    component: Option<PathBuf>,
}

impl SystemChoice {
    pub fn open(&self, mut config: Config, trust: &Trust) -> Result<Project> {
        if let Some(file) = &self.component {
            config.system.replace_with(file);
        }
        Project::open(config, trust.or(Consent::Ask))
    }

    pub async fn gather(&self, project: &Project, store: &Folder) -> Result<EvaluationPlan> {
        let mut plan = EvaluationPlan::gather(project, store, Setup::Allowed).await?;
        if self.component.is_some() {
            plan.adopt_stated_name().await?;
        }
        Ok(plan)
    }
}

#[derive(Args)]
pub struct PolicyChoice {
    /// The rules to decide by [default: release.yaml beside the project's file]
    #[arg(long, value_name = "PATH")]
    policy: Option<PathBuf>,
}

impl PolicyChoice {
    pub fn is_named(&self) -> bool {
        self.policy.is_some()
    }

    pub fn read(&self, config: &Path, catalog: &MetricCatalog) -> Result<Option<Policy>, BadInput> {
        let file = policy_file(config, self.policy.as_deref())?;
        file.map(|file| read_policy(&file, catalog)).transpose()
    }

    pub fn for_project(&self, path: &Path, config: &Config) -> Result<Option<Policy>, BadInput> {
        self.read(path, &MetricCatalog { criteria: &config.criteria(), analysis: &config.analysis })
    }

    pub fn for_subject(
        &self,
        config: &Path,
        results: &RunResults,
    ) -> Result<Option<Policy>, BadInput> {
        let Manifest { criteria, analysis, .. } = &results.run.manifest;
        let policy = self.read(config, &MetricCatalog { criteria, analysis })?;
        // To pass over such a rule would help the gate pass.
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

    pub fn require(&self, config: &Path, results: &RunResults) -> Result<Policy, BadInput> {
        self.for_subject(config, results)?.ok_or_else(|| no_policy(config))
    }
}

pub fn no_policy(config: &Path) -> BadInput {
    let fix = "write rules in release.yaml beside it, or name a file with --policy";
    BadInput::new(config.display(), "this project has no policy", fix)
}

#[derive(Args)]
pub struct Trust {
    /// Consent to all that the project asks for: origins, secrets, paths outside its folder and
    /// running without the sandbox [env: OLOPROOF_TRUST=1]
    #[arg(long)]
    trust: bool,
}

impl Trust {
    pub fn or(&self, otherwise: Consent) -> Consent {
        let in_environment = std::env::var_os("OLOPROOF_TRUST").is_some_and(|value| value == "1");
        if self.trust || in_environment { Consent::Given } else { otherwise }
    }
}
