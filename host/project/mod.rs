//! The project's files, checked into plain types.

mod config;
mod consent;
mod dataset;
mod evaluator;
mod files;
mod guest;
mod paths;
mod policy;
mod python;
mod text;
mod yaml;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use config::{Concurrency, Config, Retries};
pub use consent::Consent;
pub use dataset::{Dataset, Reading};
pub use evaluator::{Check, ExactMatch};
pub use files::GrantedFile;
pub use guest::{Code, GuestConfig, Limits, Role};
pub use paths::{NamedPath, folder_of};
pub use policy::{policy_file, read_policy};
pub use python::PythonPath;
pub use text::read_limited;

use crate::error::BadInput;
use paths::Resolver;

/// A project whose paths all exist, and may be read.
pub struct Project {
    pub config: Config,
    pub dataset: Dataset,
    /// In the order of `Config::guests`.
    pub guests: Vec<LocatedGuest>,
}

pub struct LocatedGuest {
    pub config: GuestConfig,
    pub code: LocatedCode,
    pub files: Vec<GrantedFile>,
}

pub enum LocatedCode {
    /// `source` is absent if none is named, or the folder is not there.
    Component {
        file: PathBuf,
        source: Option<PathBuf>,
    },
    Python(PythonPath),
}

impl Project {
    /// Reads no file that the configuration names until `consent` covers those outside the project.
    pub fn open(config: Config, consent: Consent) -> Result<Self> {
        let mut resolver = Resolver::new(&config.root);
        let dataset = resolver.file(&config.dataset.path, paths::CHECK_THE_PATH)?;
        let guests = (config.guests())
            .map(|(_, guest)| LocatedGuest::new(&config, guest, &mut resolver, &dataset))
            .collect::<Result<_, _>>()?;
        consent.require(&config.root, resolver.into_outside())?;
        Ok(Self { dataset: Dataset::new(dataset, &config.dataset), config, guests })
    }
}

impl LocatedGuest {
    /// One guest, whatever the state of the others. It asks no consent.
    pub fn for_build(config: &Config, guest: &GuestConfig) -> Result<Self, BadInput> {
        let dataset = config.root.join(&config.dataset.path.written).canonicalize();
        Self::new(config, guest, &mut Resolver::new(&config.root), &dataset.unwrap_or_default())
    }

    fn new(
        config: &Config,
        guest: &GuestConfig,
        resolver: &mut Resolver,
        dataset: &Path,
    ) -> Result<Self, BadInput> {
        let code = match &guest.code {
            Code::Component { file, source } => {
                let source =
                    source.as_ref().filter(|named| config.root.join(&named.written).exists());
                let fix = source.map_or(paths::CHECK_THE_PATH, |_| "run `oloproof build`");
                LocatedCode::Component {
                    source: source.map(|named| resolver.folder(named)).transpose()?,
                    file: resolver.file(file, fix)?,
                }
            }
            Code::Python { callable, python_path } => {
                let callables: Vec<_> = (config.guests())
                    .filter(|(_, guest)| matches!(guest.code, Code::Python { .. }))
                    .map(|(_, guest)| guest.code.named())
                    .collect();
                let path =
                    PythonPath::resolve(callable, python_path, &callables, resolver, dataset);
                LocatedCode::Python(path?)
            }
        };
        let files = files::expand(&guest.files, resolver, dataset)?;
        Ok(Self { config: guest.clone(), code, files })
    }
}
