//! Looks up the variables that a project's requests may carry, in the environment or else `.env`.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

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

    /// Returns the secrets that a variable seems to hold: its value, or the password in a URL or a
    /// connection string. A native app reads its keys itself, so they can only be guessed from
    /// names and values.
    pub fn secrets_in(name: &str, value: &str) -> Vec<String> {
        static INSIDE: LazyLock<Regex> = LazyLock::new(|| {
            let in_url = r"://(?:[^/:@\s]*:([^/\s]+)|(\w{20,}))@";
            let setting = r"(?i)(?:password|pwd|secret|token|key|sig)\s*=\s*([^;,&\s]+)";
            Regex::new(&format!("{in_url}|{setting}")).expect("it is valid")
        });
        let name = name.to_uppercase();
        let words = || name.split('_').map(|word| word.trim_end_matches(char::is_numeric));
        let has_sign =
            |signs: &[&str]| words().any(|word| signs.iter().any(|sign| word.ends_with(sign)));
        // A key looks random or is `user:password`, unlike the value in `SORT_KEY=created_at`.
        let looks_drawn = value.len() >= 20
            || value.contains(|letter: char| letter.is_ascii_digit() || letter == ':');
        let is_path = value.starts_with('/') && Path::new(value).exists();
        let is_secret =
            has_sign(&["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "AUTHORIZATION"])
                || words().any(|word| matches!(word, "PASS" | "PAT" | "PIN" | "PWD" | "PW"))
                || (has_sign(&["KEY", "KEYS", "AUTH", "CREDENTIAL", "CREDENTIALS"]) && looks_drawn);
        let mut secrets: Vec<String> = Vec::new();
        if is_secret && !is_path {
            // It may be a list of keys, or a key after `Bearer`.
            let parts = value.split([',', ' ']).filter(|part| part.len() >= 12);
            secrets.extend(parts.chain([value]).map(Into::into));
        }
        for found in
            INSIDE.captures_iter(value).filter_map(|found| found.iter().skip(1).flatten().next())
        {
            secrets.extend([
                found.as_str().into(),
                percent_decode_str(found.as_str()).decode_utf8_lossy().into(),
            ]);
        }
        secrets
    }

    /// Returns a variable from the environment, or else from `.env`. An empty value counts as
    /// unset, since that is what a CI service gives for a secret that it withholds.
    pub fn get(&self, name: &str) -> Option<String> {
        let values = std::env::var(name).ok().into_iter().chain(self.from_file.get(name).cloned());
        values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
    }
}
