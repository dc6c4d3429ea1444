//! The project asks, the user grants. A project file may come from a stranger, so what it names
//! outside its own folder is listed and asked once. The answer is kept outside the project.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::error::BadInput;
use crate::evidence::{Hasher, printable};
use crate::user_dirs;

#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    /// Given on the command line, for this command alone.
    Given,
    /// Remembered, or else asked for in a terminal.
    Ask,
    /// Remembered, or else refused.
    Remembered,
}

impl Consent {
    /// `outside` maps each path to the place that names it.
    pub(super) fn require(self, root: &Path, outside: BTreeMap<PathBuf, String>) -> Result<()> {
        if outside.is_empty() || self == Self::Given {
            return Ok(());
        }
        let mut request = Hasher::new("consent/v1");
        for path in [root].into_iter().chain(outside.keys().map(PathBuf::as_path)) {
            request.add_field(path.as_os_str().as_encoded_bytes());
        }
        let record = user_dirs::data("consent")?.join(request.finish().hex());
        if record.exists() {
            return Ok(());
        }

        let list: Vec<String> = (outside.iter())
            .map(|(path, place)| format!("read {} ({place})", path.display()))
            .collect();
        if self == Self::Ask
            && io::stdin().is_terminal()
            && io::stderr().is_terminal()
            && ask(&list)?
        {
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

fn ask(list: &[String]) -> io::Result<bool> {
    let mut terminal = io::stderr();
    writeln!(terminal, "This project wants to go outside its folder:")?;
    for item in list {
        writeln!(terminal, "    {}", printable(item))?;
    }
    write!(terminal, "Allow this, now and on later runs? [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
