//! Finds the files that a project names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::consent::Requests;
use super::paths::Resolver;
use super::remote::Remote;
use super::{Code, Config, GrantedFile, GuestConfig, SearchPath, files};
use crate::evidence::BadInput;
use crate::files::{CHECK_THE_PATH, NamedPath};

/// The resolved paths of a project.
pub struct Paths {
    pub dataset: PathBuf,
    guests: Vec<LocatedGuest>,
    /// The path of each data file, keyed by the place in the project's file that names it.
    data_files: BTreeMap<String, PathBuf>,
}

impl Paths {
    /// Resolves the project's paths, and returns what it needs consent for. No file that the project
    /// names may be read until the user has consented.
    pub fn resolve(config: &Config) -> Result<(Self, Requests), BadInput> {
        let mut resolver = Resolver::new(&config.root);
        let dataset = resolver.file(&config.dataset, CHECK_THE_PATH)?;
        let guests = (config.guests())
            .map(|guest| LocatedGuest::new(config, guest, &mut resolver))
            .collect::<Result<_, _>>()?;
        let data_files = (config.needs.data_files.iter())
            .map(|named| Ok((named.place.clone(), resolver.file(named, CHECK_THE_PATH)?)))
            .collect::<Result<_, BadInput>>()?;
        config.needs.texts.iter().try_for_each(|text| text.resolve(&mut resolver))?;
        Ok((Self { dataset, guests, data_files }, Requests::of(config, resolver.into_outside())))
    }

    /// The paths of one of the guests in the project's [`Needs`](super::Needs).
    pub fn guest(&self, guest: &GuestConfig) -> &LocatedGuest {
        let place = &guest.code.named().place;
        let found = self.guests.iter().find(|known| known.config.code.named().place == *place);
        found.expect("every guest is among the project's needs")
    }

    /// The path of one of the data files in the project's [`Needs`](super::Needs).
    pub fn data_file(&self, named: &NamedPath) -> &Path {
        &self.data_files[&named.place]
    }
}

/// A guest whose code and granted files have been found.
pub struct LocatedGuest {
    pub config: GuestConfig,
    pub code: LocatedCode,
    pub files: Vec<GrantedFile>,
}

/// A guest's code, with its paths resolved.
pub enum LocatedCode {
    /// A local component. `source` is `None` if no folder is named, or it does not exist.
    Component {
        file: PathBuf,
        source: Option<PathBuf>,
    },
    Remote(Box<Remote>),
    Python(SearchPath),
    JavaScript(SearchPath),
}

impl LocatedGuest {
    /// Locates one guest for `build`, even if the others are not built yet. It asks no consent.
    pub fn for_build(config: &Config, guest: &GuestConfig) -> Result<Self, BadInput> {
        Self::new(config, guest, &mut Resolver::new(&config.root))
    }

    /// The files that a guest is granted, for `build`. It asks no consent.
    pub fn files_for_build(
        config: &Config,
        guest: &GuestConfig,
    ) -> Result<Vec<GrantedFile>, BadInput> {
        files::expand(&guest.files, &mut Resolver::new(&config.root), &config.files_with_answers())
    }

    pub(super) fn new(
        config: &Config,
        guest: &GuestConfig,
        resolver: &mut Resolver,
    ) -> Result<Self, BadInput> {
        let withheld = &config.files_with_answers();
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
            Code::JavaScript { callable } => LocatedCode::JavaScript(SearchPath::resolve(
                callable,
                &[],
                &[],
                resolver,
                withheld,
            )?),
            Code::Python { callable, python_path, .. } => {
                let callables: Vec<_> = (config.guests())
                    .filter(|guest| matches!(guest.code, Code::Python { .. }))
                    .map(|guest| guest.code.named())
                    .collect();
                LocatedCode::Python(SearchPath::resolve(
                    callable,
                    python_path,
                    &callables,
                    resolver,
                    withheld,
                )?)
            }
        };
        let files = files::expand(&guest.files, resolver, withheld)?;
        Ok(Self { config: guest.clone(), code, files })
    }
}
