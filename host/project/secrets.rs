//! Looks up the variables that a project's requests may carry, in the environment or else `.env`.

use std::collections::BTreeMap;
use std::io::Read;

use super::{Config, dotenv};
use crate::evidence::BadInput;
use crate::files::{decoded, fix_for, read_limited};

/// The variables of the environment and of `.env`. The file is read into a map and never into the
/// process's environment, where it could move the cache or name a proxy.
pub struct Variables {
    pub from_file: BTreeMap<String, String>,
}

impl Variables {
    /// Reads `.env` from the first project's folder, if it `is_needed` or either project's
    /// requests need it.
    pub fn read(configs: [&Config; 2], is_needed: bool) -> Result<Self, BadInput> {
        let path = configs[0].root.join(".env");
        let is_needed = is_needed
            || configs.iter().any(|config| {
                config.is_native()
                    || config.targets().iter().any(|target| target.variables().count() > 0)
            });
        let mut text = String::new();
        // `.env` may be a folder: some people give a Python environment that name.
        if is_needed && path.is_file() {
            (read_limited(&path, 1)
                .and_then(|raw| decoded(raw.as_slice()).read_to_string(&mut text)))
            .map_err(|error| {
                BadInput::new(
                    path.display(),
                    format!("cannot be read: {error}"),
                    fix_for(&error, "check the file's permissions"),
                )
            })?;
        }
        let too_large = || {
            BadInput::new(
                path.display(),
                "its `${NAME}` references make more than 4 MiB",
                "use fewer",
            )
        };
        Ok(Self {
            from_file: if text.is_empty() {
                BTreeMap::new()
            } else {
                dotenv::parse(&text).ok_or_else(too_large)?
            },
        })
    }

    /// Returns the secret that a variable seems to hold: its value, or the password in a URL or a
    /// connection string. A
    /// native app reads its keys itself, so they can only be guessed from names and values.
    pub fn secret_in(name: &str, value: &str) -> Option<String> {
        let name = name.to_uppercase();
        let words = || name.split('_');
        let has_sign =
            |signs: &[&str]| words().any(|word| signs.iter().any(|sign| word.ends_with(sign)));
        // A key looks random, unlike the value in `SORT_KEY=created_at`.
        let looks_drawn =
            value.len() >= 20 || value.contains(|letter: char| letter.is_ascii_digit());
        let is_secret = has_sign(&["TOKEN", "SECRET", "PASSWORD", "PASSWD"])
            || words().any(|word| matches!(word, "PASS" | "PAT"))
            || (has_sign(&["KEY"]) && looks_drawn);
        is_secret
            .then(|| value.into())
            .or_else(|| Some(url::Url::parse(value).ok()?.password()?.into()))
            .or_else(|| {
                let mut settings =
                    value.split([';', ' ']).filter_map(|setting| setting.split_once('='));
                let is_secret = |key: &str| {
                    ["PASSWORD", "PWD", "ACCOUNTKEY", "SHAREDACCESSKEY"]
                        .contains(&&*key.to_uppercase())
                };
                Some(settings.find(|(key, _)| is_secret(key))?.1.into())
            })
    }

    /// Returns a variable from the environment, or else from `.env`. An empty value counts as
    /// unset, since that is what a CI service gives for a secret that it withholds.
    pub fn get(&self, name: &str) -> Option<String> {
        let values = std::env::var(name).ok().into_iter().chain(self.from_file.get(name).cloned());
        values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
    }
}
