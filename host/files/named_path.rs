//! A path, with the place where the user wrote it.

use super::{Document, Key};
use crate::evidence::BadInput;

pub const CHECK_THE_PATH: &str = "check the path, which is relative to the project's folder";

/// The `place` of a path that the user typed as an argument. Such a path is relative to the working
/// folder, and needs no consent.
pub const COMMAND_LINE: &str = "the command line";

/// A path as a project file gives it.
#[derive(Clone)]
pub struct NamedPath {
    pub written: String,
    /// Where the path is written, for error messages.
    pub place: String,
}

impl NamedPath {
    pub fn new(document: &Document, key: &Key, written: String) -> Result<Self, BadInput> {
        document.require(key, !written.trim().is_empty(), "a path")?;
        let place = document.place(key);
        Ok(Self { written, place })
    }

    pub fn list(
        document: &Document,
        list: &Key,
        written: &[String],
    ) -> Result<Vec<Self>, BadInput> {
        (written.iter().enumerate())
            .map(|(index, path)| Self::new(document, &list.item(index), path.clone()))
            .collect()
    }

    /// An error about this path. In the message, `problem` follows the path.
    pub fn error(&self, problem: impl AsRef<str>, fix: impl ToString) -> BadInput {
        BadInput::new(&self.place, format!("`{}` {}", self.written, problem.as_ref()), fix)
    }
}
