//! Arguments and steps that several commands have in common.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::decision::{self, Metric, Policy};
use crate::error::BadInput;
use crate::evidence::{Criterion, Run, printable};
use crate::lineup::Lineup;
use crate::project::{Config, Consent, Project, folder_of, policy_file, read_policy};
use crate::store::Store;
use crate::toolchain::Setup;

pub const DEFAULT_CONFIG: &str = "oloproof.yaml";
pub const RUN_HELP: &str = "`latest`, `latest~N`, or the start or end of a run's id";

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
    /// Absent if the project has never been run.
    pub fn store(&self) -> Result<Option<Store>> {
        let store = Store::open(&folder_of(&self.config)?)?;
        if store.is_none() && !self.config.exists() {
            let fix = "run this in a project's folder, or name its file with --config";
            return Err(BadInput::new(self.config.display(), "there is no such file", fix).into());
        }
        Ok(store)
    }

    pub fn stored_run(&self, name: &str) -> Result<(Store, Run)> {
        let store = self.store()?.ok_or_else(|| {
            BadInput::new(
                self.config.display(),
                "this project has no runs",
                "run `oloproof run` first",
            )
        })?;
        let run = store.find_run(name)?;
        Ok((store, run))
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
    pub async fn open(&self, mut config: Config, trust: &Trust) -> Result<(Project, Lineup)> {
        if let Some(file) = &self.component {
            config.system.replace_with(file);
        }
        let project = Project::open(config, trust.or(Consent::Ask))?;
        let mut lineup = Lineup::gather(&project, Setup::Allowed).await?;
        if self.component.is_some() {
            lineup.adopt_stated_name().await?;
        }
        Ok((project, lineup))
    }
}

#[derive(Args)]
pub struct PolicyChoice {
    /// The rules to decide by [default: release.yaml beside the project's file]
    #[arg(long, value_name = "PATH")]
    policy: Option<PathBuf>,
}

impl PolicyChoice {
    pub fn read(&self, config: &Path, criteria: &[Criterion]) -> Result<Option<Policy>, BadInput> {
        let file = policy_file(config, self.policy.as_deref())?;
        file.map(|file| read_policy(&file, criteria)).transpose()
    }

    pub fn require(&self, config: &Path, run: &Run) -> Result<Policy, BadInput> {
        self.read(config, &run.manifest.criteria)?.ok_or_else(|| {
            let fix = "write rules in release.yaml beside it, or name a file with --policy";
            BadInput::new(config.display(), "this project has no policy", fix)
        })
    }
}

#[derive(Args)]
pub struct Trust {
    /// Let the project read the paths that it names outside its folder, without asking
    /// [env: OLOPROOF_TRUST=1]
    #[arg(long)]
    trust: bool,
}

impl Trust {
    pub fn or(&self, otherwise: Consent) -> Consent {
        let in_environment = std::env::var_os("OLOPROOF_TRUST").is_some_and(|value| value == "1");
        if self.trust || in_environment { Consent::Given } else { otherwise }
    }
}

pub fn metrics(store: &Store, run: &Run, confidence: f64) -> Result<Vec<Metric>> {
    Ok(decision::metrics(&run.manifest, &store.tallies(run)?, confidence))
}
