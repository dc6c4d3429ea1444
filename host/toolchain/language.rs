//! Building a `source` folder, in whichever language it is written.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::go;
use super::stamp::Stamp;
use super::{Target, c, javascript, rust};
use crate::evidence::{BadInput, Digest};
use crate::files::NamedPath;
use crate::platform::Ui;
use crate::project::{Config, Role};
use crate::sandbox::ComponentFile;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Language {
    Python,
    /// JavaScript or TypeScript
    Js,
    Rust,
    C,
    Go,
}

/// The command-line options of a build.
#[derive(Clone, Copy, Default)]
pub struct Options {
    pub target: Option<Target>,
    pub force: bool,
}

/// A request to build one `source` folder.
pub struct Build<'a> {
    pub project: &'a Config,
    pub role: Role,
    pub named: &'a NamedPath,
    /// The source folder, with links resolved.
    pub source: &'a Path,
    /// The component from the last build, if there is one.
    pub previous: Option<&'a ComponentFile>,
    pub options: Options,
    pub ui: &'a dyn Ui,
}

/// The result of a language's build.
pub(super) struct BuildOutput {
    pub component: Vec<u8>,
    pub builder: String,
    /// The local files and folders that the build read, except packages from a registry.
    pub inputs: Vec<PathBuf>,
    /// The digest of all that went in, for a toolchain that never gives the same bytes twice.
    pub bundle: Option<Digest>,
}

impl Build<'_> {
    /// Builds the component and stamps it. Returns `None` if the previous one is up to date.
    pub async fn run(&self) -> Result<Option<Vec<u8>>> {
        let language = self.language()?;
        let builder = match language {
            Language::Js => Some(javascript::builder()),
            Language::C => Some(c::builder()),
            Language::Go => Some(go::BUILDER.into()),
            _ => self.options.target.map(|target| target.triple().into()),
        };
        if let Some(stamp) = self.previous_stamp()
            && builder.is_none_or(|builder| builder == stamp.builder)
            && !stamp.reaches_outside
            && stamp.change(self.project, self.source)?.is_none()
        {
            return Ok(None);
        }
        let product = match language {
            Language::Js => javascript::build(self).await?,
            Language::C => c::build(self)?,
            Language::Go => go::build(self)?,
            _ => rust::build(self)?,
        };
        Ok(Some(Stamp::apply(product, self.project, self.source)?))
    }

    pub(super) fn previous_stamp(&self) -> Option<Stamp> {
        self.previous.filter(|_| !self.options.force).and_then(Stamp::of)
    }

    fn language(&self) -> Result<Language, BadInput> {
        if self.source.join("Cargo.toml").is_file() {
            Ok(Language::Rust)
        } else if self.source.join("go.mod").is_file() || self.source.join("main.go").is_file() {
            Ok(Language::Go)
        } else if self.source.join("package.json").is_file() {
            Ok(Language::Js)
        } else if !c::sources(self.source).is_empty() {
            Ok(Language::C)
        } else {
            let fix = "name a folder that has one; Python needs only `callable: app:answer`";
            Err(self.named.error("has no Cargo.toml, go.mod, package.json or .c file", fix))
        }
    }
}
