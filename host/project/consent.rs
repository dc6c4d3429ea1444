//! Asks for the user's consent to what a project wants beyond its own folder.
//!
//! A project file may come from a stranger, so all its requests are listed and asked once. The
//! answer is kept outside the project.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::remote::Address;
use super::{Code, Config};
use crate::evidence::{BadInput, Hasher, printable};
use crate::files::COMMAND_LINE;
use crate::platform::{Ui, user_dirs};

/// How a command gets the user's consent.
#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    /// Given on the command line, for this command alone.
    Given,
    /// Use a remembered consent, or else ask in a terminal.
    Ask,
    /// Use a remembered consent, or else fail.
    Remembered,
    /// Given and remembered, for a project that `init` has just written.
    Granted,
}

/// What a project asks for, as the user sees it, each with the place in the file that asks.
#[derive(Default)]
pub struct Requests(BTreeMap<String, String>);

impl Requests {
    pub fn add(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(super) fn of(config: &Config, outside: BTreeMap<PathBuf, String>) -> Self {
        let mut asked: BTreeMap<String, String> = outside
            .into_iter()
            .map(|(path, place)| (format!("read {}", path.display()), place))
            .collect();
        let mut targets = config.targets();
        for guest in config.guests() {
            let named = guest.code.named();
            let is_typed = named.place == COMMAND_LINE;
            let request = match &guest.code {
                _ if is_typed && guest.targets().is_empty() => continue,
                _ if is_typed => {
                    format!("lend the system's network and models to {}", named.written)
                }
                Code::Remote { remote, .. } if matches!(remote.address, Address::Registry(_)) => {
                    format!("pull {}, with any credentials that Docker has for it", named.written)
                }
                Code::Remote { remote, .. } => {
                    targets.push(remote.target.clone());
                    continue;
                }
                code if code.is_native() => {
                    format!("run {} outside the sandbox, with all your rights", named.written)
                }
                _ => continue,
            };
            asked.insert(request, named.place.clone());
        }
        for named in &config.needs.commands {
            asked.insert(
                format!("run {} outside the sandbox, with all your rights", named.written),
                named.place.clone(),
            );
        }
        for target in targets {
            asked.extend(
                target.requests().into_iter().map(|request| (request, target.place.clone())),
            );
        }
        Self(asked)
    }
}

impl Consent {
    /// Fails unless the user consents to every request of the project at `root`.
    pub fn require(self, root: &Path, Requests(asked): &Requests, ui: &dyn Ui) -> Result<()> {
        if asked.is_empty() || self == Self::Given {
            return Ok(());
        }
        let mut request = Hasher::new("consent/v1");
        request.add_field(root.as_os_str().as_encoded_bytes());
        asked.keys().for_each(|words| request.add_field(words));
        let record = user_dirs::data("consent")?.join(request.finish().hex());
        if record.exists() {
            return Ok(());
        }

        let list: Vec<String> =
            asked.iter().map(|(words, place)| format!("{words} ({place})")).collect();
        if self == Self::Granted || (self == Self::Ask && ask(&list, ui)?) {
            let note = format!("{}\n{}\n", root.display(), list.join("\n"));
            return fs::write(&record, note)
                .with_context(|| format!("cannot write {}", record.display()));
        }
        let fix = "if you trust the project, pass --trust or set OLOPROOF_TRUST=1, or run in a \
                   terminal to be asked once";
        let problem = "the project needs your consent to go outside its folder:";
        Err(BadInput::new(root.display(), problem, fix).listing(list).into())
    }
}

fn ask(list: &[String], ui: &dyn Ui) -> Result<bool> {
    let items: String = list.iter().map(|item| format!("    {}\n", printable(item))).collect();
    ui.confirm(&format!(
        "This project wants to go outside its folder:\n{items}Allow this, now and on later runs?"
    ))
}
