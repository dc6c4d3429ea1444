//! Points the stack traces of a JavaScript bundle at the user's own lines.

use std::path::{Component, PathBuf};
use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Regex};

use crate::evidence::Attempt;

/// Matches a frame of a stack trace: its function, and its line and column if it is the bundle's.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^([^@\s]*)@(?:(?:bundle\.js|.* > eval):(\d+):(\d+)|\S+:\d+:\d+)$\n?")
        .expect("it is valid")
});

/// The source map of a bundle. It is parsed only once a case has failed.
pub struct SourceMap {
    json: Vec<u8>,
    /// The folder that its paths start from.
    base: PathBuf,
    root: PathBuf,
    parsed: OnceLock<Option<sourcemap::SourceMap>>,
}

impl SourceMap {
    pub fn new(json: Vec<u8>, base: PathBuf, root: PathBuf) -> Self {
        Self { json, base, root, parsed: OnceLock::new() }
    }

    /// Rewrites the traces in a failed attempt's log, and adds the first of the user's own places to
    /// its message. The engine's frames are left out.
    pub fn explain<T>(&self, attempt: &mut Attempt<T>) {
        let Err(failure) = &mut attempt.answer else { return };
        let mut own = None;
        let frame = |found: &Captures| {
            let Some(place) = self.place(found) else { return String::new() };
            if !place.contains("node_modules/") {
                own.get_or_insert(place.clone());
            }
            format!(
                "    at {} ({place})\n",
                Some(&found[1]).filter(|name| !name.is_empty()).unwrap_or("<anonymous>")
            )
        };
        attempt.log = FRAME.replace_all(&attempt.log, frame).into();
        failure.message.extend(own.map(|place| format!(" (at {place})")));
    }

    fn place(&self, frame: &Captures) -> Option<String> {
        let [line, column] =
            [2, 3].map(|group| frame.get(group)?.as_str().parse::<u32>().ok()?.checked_sub(1));
        let map = self.parsed.get_or_init(|| sourcemap::SourceMap::from_slice(&self.json).ok());
        let token = map.as_ref()?.lookup_token(line?, column?)?;
        let mut path = self.base.clone();
        for part in std::path::Path::new(token.get_source()?).components() {
            if part == Component::ParentDir {
                path.pop();
            } else {
                path.push(part);
            }
        }
        let shown = path.strip_prefix(&self.root).unwrap_or(&path);
        (!path.starts_with(&self.base))
            .then(|| format!("{}:{}", shown.display(), token.get_src_line() + 1))
    }
}
