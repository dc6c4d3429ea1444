//! Where a project keeps people's labels and corrections.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

/// The folder of labels, beside `oloproof.yaml`.
pub const LABELS: &str = "labels";

/// The characters that some system does not allow in a file's name, and the escape character.
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b'/')
    .add(b'\\')
    .add(b':')
    .add(b'*')
    .add(b'?')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'|')
    .add(b'%');

/// The file of a criterion's labels, in the project whose folder is `root`.
pub fn labels_file(root: &Path, criterion: &str) -> PathBuf {
    root.join(LABELS).join(format!("{}.jsonl", utf8_percent_encode(criterion, ESCAPED)))
}

/// The file that lists the retired versions of judges. Its extension is that of no criterion's file.
pub fn retirements_file(root: &Path) -> PathBuf {
    root.join(LABELS).join("retired.ndjson")
}

/// The file of a dataset's regression cases, in the project whose folder is `root`. `dataset` is its path
/// as the project writes it.
pub fn regressions_file(root: &Path, dataset: &str) -> PathBuf {
    let name = Path::new(dataset.trim_end_matches(".gz")).file_stem().unwrap_or_default();
    root.join(format!("{}.regressions.jsonl", name.display()))
}
