//! The project's files, checked into plain types.

mod config;
mod consent;
mod dataset;
mod evaluator;
mod files;
mod paths;
mod policy;
mod text;
mod yaml;

use std::path::PathBuf;

use anyhow::Result;

pub use config::{Concurrency, Config, Limits, Retries, SystemConfig};
pub use consent::Consent;
pub use dataset::Dataset;
pub use evaluator::{Check, Evaluator, ExactMatch};
pub use files::GrantedFile;
pub use paths::{NamedPath, folder_of};
pub use policy::{policy_file, read_policy};
pub use text::read_limited;

use paths::Resolver;

/// A project whose paths all exist, and may be read.
pub struct Project {
    pub config: Config,
    pub dataset: Dataset,
    pub component: PathBuf,
    /// Absent if none is named, or the folder is not there.
    pub source: Option<PathBuf>,
    pub files: Vec<GrantedFile>,
}

impl Project {
    /// Reads no file that the configuration names until `consent` covers those outside the project.
    pub fn open(config: Config, consent: Consent) -> Result<Self> {
        let mut resolver = Resolver::new(&config.root);
        let system = &config.system;
        let dataset = resolver.file(&config.dataset.path, paths::CHECK_THE_PATH)?;
        let source = resolver.folder_if_present(system.source.as_ref())?;
        let fix = match source {
            Some(_) => "run `oloproof build`",
            None => paths::CHECK_THE_PATH,
        };
        let component = resolver.file(&system.component, fix)?;
        let files = files::expand(&system.files, &mut resolver, &dataset)?;
        consent.require(&config.root, resolver.into_outside())?;
        Ok(Self {
            dataset: Dataset::new(dataset, &config.dataset),
            config,
            component,
            source,
            files,
        })
    }
}
