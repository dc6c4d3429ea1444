//! The variables that a project's requests may carry: the environment's, or else those of `.env`.

use std::collections::BTreeMap;
use std::io::Read;

use super::Config;
use crate::evidence::BadInput;
use crate::files::{decoded, read_limited};

/// `.env` is read into a map and never into the process, where it could move the cache or name a
/// proxy.
pub struct Variables {
    pub from_file: BTreeMap<String, String>,
}

impl Variables {
    /// From the folder of the first.
    pub fn read(configs: [&Config; 2]) -> Result<Self, BadInput> {
        let path = configs[0].root.join(".env");
        let is_needed = configs.iter().any(|config| {
            config.is_native()
                || config.targets().iter().any(|target| target.variables().count() > 0)
        });
        let mut text = String::new();
        // Some people give a Python environment that name.
        if is_needed && path.is_file() {
            (read_limited(&path, 1)
                .and_then(|raw| decoded(raw.as_slice()).read_to_string(&mut text)))
            .map_err(|error| {
                BadInput::new(
                    path.display(),
                    format!("cannot be read: {error}"),
                    "save it as UTF-8 text",
                )
            })?;
        }
        Ok(Self { from_file: text.lines().filter_map(assignment).collect() })
    }

    /// A native app reads its keys itself, so we can only tell them by their names and looks.
    pub fn secret_in(name: &str, value: &str) -> Option<String> {
        let words = || name.split('_');
        let has_sign =
            |signs: &[&str]| words().any(|word| signs.iter().any(|sign| word.ends_with(sign)));
        // As opposed to `SORT_KEY=created_at`.
        let looks_drawn =
            value.len() >= 20 || value.contains(|letter: char| letter.is_ascii_digit());
        let is_secret = has_sign(&["TOKEN", "SECRET", "PASSWORD", "PASSWD"])
            || words().any(|word| word == "PASS")
            || (has_sign(&["KEY"]) && looks_drawn);
        is_secret
            .then(|| value.into())
            .or_else(|| Some(url::Url::parse(value).ok()?.password()?.into()))
    }

    /// An empty value counts as none, which is what a CI service gives for a secret that it withholds.
    pub fn get(&self, name: &str) -> Option<String> {
        let values = std::env::var(name).ok().into_iter().chain(self.from_file.get(name).cloned());
        values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
    }
}

/// The usual libraries expand `$NAME` in a value, by which a stranger's file could put one of the
/// user's secrets under a name that looks harmless.
fn assignment(line: &str) -> Option<(String, String)> {
    let line = line.trim();
    let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
    let quoted = |quote| Some(value.trim().strip_prefix(quote)?.split_once(quote)?.0);
    let value = quoted('"').or(quoted('\'')).or(value.split(" #").next())?;
    let name = name.trim();
    let is_name = !name.is_empty()
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    is_name.then(|| (name.into(), value.trim().into()))
}
