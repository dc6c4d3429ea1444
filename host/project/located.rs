//! A guest whose paths have been found.

use std::path::{Path, PathBuf};

use super::paths::Resolver;
use super::{Code, Config, GrantedFile, GuestConfig, PythonPath, Remote, files};
use crate::evidence::BadInput;
use crate::files::CHECK_THE_PATH;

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
    Remote(Box<Remote>),
    Python(PythonPath),
}

impl LocatedGuest {
    /// One guest, whatever the state of the others. It asks no consent.
    pub fn for_build(config: &Config, guest: &GuestConfig) -> Result<Self, BadInput> {
        let dataset = config.root.join(&config.dataset.path.written).canonicalize();
        Self::new(config, guest, &mut Resolver::new(&config.root), &dataset.unwrap_or_default())
    }

    pub(super) fn new(
        config: &Config,
        guest: &GuestConfig,
        resolver: &mut Resolver,
        dataset: &Path,
    ) -> Result<Self, BadInput> {
        let code = match &guest.code {
            Code::Component { file, source } => {
                let source =
                    source.as_ref().filter(|named| config.root.join(&named.written).exists());
                let fix = source.map_or(CHECK_THE_PATH, |_| "run `oloproof build`");
                LocatedCode::Component {
                    source: source.map(|named| resolver.folder(named)).transpose()?,
                    file: resolver.file(file, fix)?,
                }
            }
            Code::Remote { remote, .. } => LocatedCode::Remote(remote.clone()),
            Code::Python { callable, python_path, .. } => {
                let callables: Vec<_> = (config.guests())
                    .filter(|(_, guest)| matches!(guest.code, Code::Python { .. }))
                    .map(|(_, guest)| guest.code.named())
                    .collect();
                LocatedCode::Python(PythonPath::resolve(
                    callable,
                    python_path,
                    &callables,
                    resolver,
                    dataset,
                )?)
            }
        };
        let files = files::expand(&guest.files, resolver, dataset)?;
        Ok(Self { config: guest.clone(), code, files })
    }
}
