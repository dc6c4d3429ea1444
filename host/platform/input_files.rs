//! The copies of cases' files, each in a folder of the user's cache that is named by its digest.
//! What a system is given is therefore what was hashed, and a guest can be shown one file alone.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::user_dirs;
use crate::evidence::{Attachment, CASE_FOLDER, InputFile};

pub fn folder_of(digest: &str) -> Result<PathBuf> {
    Ok(user_dirs::cache("inputs")?.join(digest))
}

pub fn contents(file: &InputFile) -> Result<Vec<u8>> {
    fs::read(folder_of(file.digest)?.join(file.name))
        .with_context(|| format!("cannot read {}; it must be a file of the dataset", file.json))
}

pub fn attachment(file: &InputFile) -> Result<Attachment> {
    Ok(Attachment {
        placeholder: file.json.to_string(),
        name: file.name.into(),
        media_type: file.media_type(),
        base64: STANDARD.encode(contents(file)?),
    })
}

/// A case's input for a process outside the sandbox, with the real paths of its files.
pub fn with_real_paths(input: &str) -> Result<String> {
    InputFile::digests_in(input).into_iter().try_fold(input.to_owned(), |input, digest| {
        let folder = serde_json::to_string(&folder_of(digest)?)?;
        Ok(input.replace(
            &format!("\"{CASE_FOLDER}{digest}"),
            folder.strip_suffix('"').unwrap_or(&folder),
        ))
    })
}
