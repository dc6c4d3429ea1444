//! Resolving the links in a path.

use std::io;
use std::path::{Path, PathBuf};

pub trait RealPath {
    /// The absolute path, with links resolved. Unlike `canonicalize`, on Windows it avoids the form
    /// that starts with `\\?\`, which other programs neither print nor all accept.
    fn real_path(&self) -> io::Result<PathBuf>;
}

impl RealPath for Path {
    fn real_path(&self) -> io::Result<PathBuf> {
        dunce::canonicalize(self)
    }
}
