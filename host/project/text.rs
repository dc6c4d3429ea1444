//! Reads prompts, rubrics and schemas, written inline or in a file.

use std::io;
use std::path::Path;

use super::Section;
use super::files::is_private;
use super::paths::Resolver;
use crate::evidence::BadInput;
use crate::files::{CHECK_THE_PATH, Document, Key, NamedPath, decoded, fix_for, read_limited};

const LARGEST_TEXT_MIB: u64 = 1;

/// A prompt, a rubric or a schema, written in `oloproof.yaml` or in a file of its own.
#[derive(Clone)]
pub enum TextSource {
    Inline { text: String, place: String },
    File(NamedPath),
}

impl TextSource {
    pub fn file(document: &Document, key: &Key, path: String) -> Result<Self, BadInput> {
        NamedPath::new(document, key, path).map(Self::File)
    }

    /// Reads the source, or returns `None` if there is none. `names` are the key for inline text
    /// and the key for a file.
    pub fn read(
        Section { document, key, .. }: Section,
        names: [&str; 2],
    ) -> Result<Option<Self>, BadInput> {
        let [inline, file] = names.map(|name| key.child(name));
        match (document.read(&inline)?, document.read(&file)?) {
            (None, None) => Ok(None),
            (Some(text), None) => Ok(Some(Self::Inline { text, place: document.place(&inline) })),
            (None, Some(path)) => Self::file(document, &file, path).map(Some),
            _ => Err(document.error(
                &file,
                format!("`{}` is written too", names[0]),
                "keep one of the two",
            )),
        }
    }

    pub fn require(section: Section, names: [&str; 2]) -> Result<Self, BadInput> {
        let [inline, file] = names;
        Self::read(section, names)?.ok_or_else(|| {
            section.document.error(
                section.key,
                format!("`{inline}` is missing"),
                format!("add it, or `{file}`"),
            )
        })
    }

    pub fn place(&self) -> &str {
        match self {
            Self::Inline { place, .. } | Self::File(NamedPath { place, .. }) => place,
        }
    }

    pub(super) fn resolve(&self, resolver: &mut Resolver) -> Result<(), BadInput> {
        let Self::File(named) = self else { return Ok(()) };
        match is_private(&resolver.file(named, CHECK_THE_PATH)?) {
            true => Err(named.error(
                "is never sent anywhere: it is the store, `.git` or `.env`",
                "name another file",
            )),
            false => Ok(()),
        }
    }

    /// Returns the text, with every line end changed to `\n` so that it is the same on every platform.
    pub fn contents(&self, root: &Path) -> Result<String, BadInput> {
        let text = match self {
            Self::Inline { text, .. } => text.clone(),
            Self::File(named) => (read_limited(&root.join(&named.written), LARGEST_TEXT_MIB))
                .and_then(|raw| io::read_to_string(decoded(raw.as_slice())))
                .map_err(|error| {
                    named.error(
                        format!("cannot be read: {error}"),
                        fix_for(&error, "check the file's permissions"),
                    )
                })?,
        };
        match text.trim().is_empty() {
            true => Err(BadInput::new(self.place(), "the text is empty", "write it")),
            false => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        }
    }
}
