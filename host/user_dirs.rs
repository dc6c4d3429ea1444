//! Folders that belong to the user, and that no project can choose.

use std::fs::DirBuilder;
use std::path::PathBuf;

use anyhow::{Context, Result};
use etcetera::{BaseStrategy, choose_base_strategy};

/// A folder for what can be made again.
pub fn cache(name: &str) -> Result<PathBuf> {
    create(choose_base_strategy()?.cache_dir(), name)
}

/// A folder for what the user decided.
pub fn data(name: &str) -> Result<PathBuf> {
    create(choose_base_strategy()?.data_dir(), name)
}

fn create(base: PathBuf, name: &str) -> Result<PathBuf> {
    let folder = base.join("oloproof").join(name);
    let mut builder = DirBuilder::new();
    // They hold native code and copies of project files.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder).with_context(|| {
        format!(
            "cannot create {}; point XDG_CACHE_HOME and XDG_DATA_HOME at folders you can write to",
            folder.display()
        )
    })?;
    Ok(folder)
}
