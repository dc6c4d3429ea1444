//! Arguments that several commands have in common.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use super::terminal::Terminal;
use crate::app;
use crate::app::Workspace;
use crate::evidence::printable;

pub const DEFAULT_CONFIG: &str = "oloproof.yaml";
pub const RUN_HELP: &str =
    "`latest`, `latest~N`, a system's name, or the start or end of a run's id";

pub const RUN_OR_COMPARISON_HELP: &str = "`latest`, `latest~N`, a system's name, the start or end of a run's id, or the start of a comparison's";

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
    /// A workspace with the default policy and system, and no consent given beforehand.
    pub fn workspace(&self) -> Workspace {
        Workspace {
            config: self.config.clone(),
            policy: None,
            systems: app::SystemChoice::default(),
            is_trusted: false,
            ui: Arc::new(Terminal::default()),
        }
    }

    /// What to add to a suggested command so that it finds this project, quoted for a shell.
    pub fn config_flag(&self) -> String {
        match self.config.to_str() {
            Some(DEFAULT_CONFIG) => String::new(),
            _ => format!(" --config {}", shell_word(&self.config)),
        }
    }
}

/// Returns a path as one shell word, quoted if necessary.
pub fn shell_word(path: &Path) -> String {
    let path = printable(&path.to_string_lossy());
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "/._-".contains(letter);
    if path.chars().all(is_plain) { path } else { format!("'{}'", path.replace('\'', r"'\''")) }
}

#[derive(Args)]
pub struct SystemChoice {
    /// Use only this one of the project's `systems`
    #[arg(long, value_name = "NAME")]
    system: Option<String>,
    /// Use these components in place of the project's system, with the same grants and limits. Each
    /// is a path, `URL#sha256=DIGEST` or `oci://REFERENCE`
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "system")]
    component: Vec<String>,
}

#[derive(Args)]
pub struct MetricChoice {
    /// The metric to rank systems by [default: the first criterion]
    #[arg(long, value_name = "METRIC")]
    pub by: Option<String>,
    /// Rank the system with the lowest value first
    #[arg(long)]
    pub lower_is_better: bool,
}

impl MetricChoice {
    pub fn rank_by(&self) -> app::RankBy {
        app::RankBy { metric: self.by.clone(), lower_is_better: self.lower_is_better }
    }
}

#[derive(Args)]
pub struct PolicyChoice {
    /// The rules to decide by [default: release.yaml beside the project's file]
    #[arg(long, value_name = "PATH")]
    policy: Option<PathBuf>,
}

#[derive(Args)]
pub struct Trust {
    /// Consent to all that the project asks for: origins, secrets, paths outside its folder and
    /// running without the sandbox [env: OLOPROOF_TRUST=1]
    #[arg(long)]
    trust: bool,
}

impl Workspace {
    pub(super) fn with_policy(self, choice: &PolicyChoice) -> Self {
        Self { policy: choice.policy.clone(), ..self }
    }

    pub(super) fn with_system(self, choice: &SystemChoice) -> Self {
        Self {
            systems: app::SystemChoice {
                name: choice.system.clone(),
                components: choice.component.clone(),
            },
            ..self
        }
    }

    pub(super) fn with_trust(self, Trust { trust }: &Trust) -> Self {
        let in_environment = std::env::var_os("OLOPROOF_TRUST").is_some_and(|value| value == "1");
        Self { is_trusted: *trust || in_environment, ..self }
    }
}
