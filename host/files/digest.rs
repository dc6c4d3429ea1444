//! The digest of a file's contents.

use std::io::{self, Read};
use std::path::Path;

use super::text::open_regular;
use crate::evidence::{Digest, Hasher};

/// Digests a file's contents.
pub fn digest_of_contents(mut contents: impl Read) -> io::Result<Digest> {
    let mut digest = Hasher::new("file/v1");
    io::copy(&mut contents, &mut digest)?;
    Ok(digest.finish())
}

/// Digests the file at `path`. Fails for anything but a regular file.
pub fn digest_of_file(path: &Path) -> io::Result<Digest> {
    digest_of_contents(open_regular(path)?)
}
