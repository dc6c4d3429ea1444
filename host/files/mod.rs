//! Reading the files that users write, so that every error says where the problem is.

mod digest;
mod labels;
mod named_path;
mod text;
pub mod yaml;

pub use digest::{digest_of_contents, digest_of_file};
pub use labels::{LABELS, labels_file, retirements_file};
pub use named_path::{CHECK_THE_PATH, COMMAND_LINE, NamedPath};
pub use text::{decoded, not_utf8, read_limited, read_text};
pub use yaml::{Document, Key, Keys, LONGEST_WAIT_S, any_of, list_of, schema_of};
