//! Opening the files that users write.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::files::is_private;
use super::paths::{CHECK_THE_PATH, NamedPath, Resolver};
use super::yaml::{Document, Key};
use crate::error::BadInput;

const LARGEST_TEXT_MIB: u64 = 1;

/// A prompt, a rubric or a schema: in the project's file, or in one of its own.
pub enum TextSource {
    Inline { text: String, place: String },
    File(NamedPath),
}

impl TextSource {
    pub(super) fn file(document: &Document, key: &Key, path: String) -> Result<Self, BadInput> {
        NamedPath::new(document, key, path).map(Self::File)
    }

    /// `names` are the key for the text itself and the key for a file.
    pub(super) fn read(
        document: &Document,
        key: &Key,
        names: [&str; 2],
    ) -> Result<Option<Self>, BadInput> {
        let [inline, file] = names.map(|name| key.child(name));
        match (document.read(&inline, &[])?, document.read(&file, &[])?) {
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

    pub(super) fn require(
        document: &Document,
        key: &Key,
        names: [&str; 2],
    ) -> Result<Self, BadInput> {
        let [inline, file] = names;
        Self::read(document, key, names)?.ok_or_else(|| {
            document.error(key, format!("`{inline}` is missing"), format!("add it, or `{file}`"))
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

    /// With the same line ends on every platform.
    pub(super) fn contents(&self, root: &Path) -> Result<String, BadInput> {
        let text = match self {
            Self::Inline { text, .. } => text.clone(),
            Self::File(named) => (read_limited(&root.join(&named.written), LARGEST_TEXT_MIB))
                .and_then(|raw| io::read_to_string(decoded(raw.as_slice())))
                .map_err(|error| {
                    named.error(format!("cannot be read: {error}"), "save it as UTF-8 text")
                })?,
        };
        match text.trim().is_empty() {
            true => Err(BadInput::new(self.place(), "the text is empty", "write it")),
            false => Ok(text.replace("\r\n", "\n")),
        }
    }
}

/// Strips a byte-order mark, and decodes UTF-16 that has one. Other bytes pass as they are.
pub fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

pub fn not_utf8(place: impl ToString) -> BadInput {
    BadInput::new(place, "this line is not UTF-8 text", "save the file as UTF-8")
}

/// `name` is what errors call the file, and `fix` the advice if it cannot be read.
pub fn read_text(path: &Path, name: &str, most_mib: u64, fix: &str) -> Result<String, BadInput> {
    let mut bytes = Vec::new();
    (read_limited(path, most_mib).and_then(|raw| decoded(raw.as_slice()).read_to_end(&mut bytes)))
        .map_err(|error| BadInput::new(name, format!("cannot read the file: {error}"), fix))?;
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        not_utf8(format!("{name}:{}", valid.split(|&byte| byte == b'\n').count()))
    })
}

/// The whole of a regular file of at most `most_mib` mebibytes.
pub fn read_limited(path: &Path, most_mib: u64) -> io::Result<Vec<u8>> {
    // Checked before opening, which would wait for ever on a named pipe.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > most_mib << 20 {
        return Err(io::Error::other(format!("it is over the limit of {most_mib} MiB")));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    File::open(path)?.take(most_mib << 20).read_to_end(&mut bytes)?;
    Ok(bytes)
}
