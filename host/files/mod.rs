//! Reading the files that users write, so that every error says where the problem is.

mod digest;
mod labels;
mod named_path;
mod real_path;
mod signatures;
mod text;
pub mod yaml;

pub use digest::{digest_of_contents, digest_of_file};
pub use labels::regressions_file;
pub use labels::{LABELS, labels_file, retirements_file};
pub use named_path::{CHECK_THE_PATH, COMMAND_LINE, NamedPath};
pub use real_path::RealPath;
pub use signatures::{
    CSV_SIGNATURE, HTML_SIGNATURE, JUNIT_SIGNATURE, RANKING_SIGNATURE, REPORT_SIGNATURES,
};
pub use text::{decoded, fix_for, not_utf8, read_limited, utf8_text};
pub use yaml::{Document, Key, Keys, LONGEST_WAIT_S, any_of, list_of, schema_of};
