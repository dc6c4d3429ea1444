//! Takes in the files that a case names with `{"$file": PATH}`.

use std::path::{Component, Path};

use anyhow::Result;
use serde_json::Value;

use super::Dataset;
use crate::evidence::{Digest, FILE_KEY, InputFile, parse_json, shortened};
use crate::files::{LABELS, RealPath, read_limited};
use crate::platform::{input_files, user_dirs};

const LARGEST_MIB: u64 = 32;

/// Copies each file that `value` names, and puts its digest into `value`. Returns whether there is
/// any. The row is on `line` of `file`.
pub fn take_in(dataset: &Dataset, file: &Dataset, line: u64, value: &mut Value) -> Result<bool> {
    // A table's cell holds the object as text.
    if let Some(text) =
        value.as_str().filter(|text| text.starts_with('{') && text.contains(FILE_KEY))
        && let Some(object) = parse_json(text).ok().filter(|it| it.get(FILE_KEY).is_some())
    {
        *value = object;
    }
    let inside = |any: bool, value| Ok(take_in(dataset, file, line, value)? || any);
    match value {
        Value::Array(items) => items.iter_mut().try_fold(false, inside),
        Value::Object(members) if let Some(Value::String(written)) = members.get(FILE_KEY) => {
            if let Value::Object(described) = copy(dataset, file, line, written)? {
                members.extend(described);
            }
            Ok(true)
        }
        Value::Object(members) => members.values_mut().try_fold(false, inside),
        _ => Ok(false),
    }
}

fn copy(dataset: &Dataset, file: &Dataset, line: u64, written: &str) -> Result<Value> {
    let refuse = |problem: String, fix| {
        file.error(line, format!("the file `{}` {problem}", shortened(written, 200)), fix)
    };
    let folder = dataset.path.parent().unwrap_or(Path::new(""));
    let real = (folder.join(written).real_path()).map_err(|error| {
        refuse(format!("cannot be opened: {error}"), "write its path from the dataset's folder")
    })?;
    // The dataset may be a stranger's, and the file is sent to the system.
    let is_hidden = |part: Component| part.as_os_str().as_encoded_bytes().starts_with(b".");
    if real == dataset.path
        || real.starts_with(folder.join(LABELS))
        || !real.strip_prefix(folder).is_ok_and(|path| !path.components().any(is_hidden))
    {
        return Err(refuse(
            "is outside the dataset's folder, hidden, among the labels, or the dataset".into(),
            "move it beside the dataset",
        )
        .into());
    }
    let contents = read_limited(&real, LARGEST_MIB).map_err(|error| {
        refuse(format!("cannot be read: {error}"), "name a regular file of that size at most")
    })?;
    if contents.starts_with(super::LFS_POINTER.as_bytes()) {
        return Err(refuse("has not been fetched".into(), super::FETCH_FROM_LFS).into());
    }
    let (digest, name) =
        (Digest::of_bytes(&contents).hex(), real.file_name().unwrap_or_default().to_string_lossy());
    let copy = input_files::folder_of(&digest)?.join(&*name);
    if !copy.metadata().is_ok_and(|copy| copy.len() == contents.len() as u64) {
        user_dirs::write_whole(&copy, &contents)?;
    }
    Ok(InputFile::describe(written, &digest, &name))
}
