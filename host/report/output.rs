//! Writes to the standard streams.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};
use console::Term;
use serde::Serialize;

use crate::evidence::{acts_on_display, without_log_commands};

/// Standard output or standard error.
#[derive(Clone, Copy)]
pub enum Channel {
    Stdout,
    Stderr,
}

impl Channel {
    /// Prints `text`. A closed pipe is not an error, since the exit code still carries the
    /// decision.
    pub fn print(self, text: &str) -> Result<()> {
        // GitHub Actions runs a line that starts with `::` as a command, and a name or a wrapped
        // message might start so.
        let defused = |line: &str| match line.trim_start().starts_with("::") {
            true => line.replacen(':', "\\u003a", 1),
            false => line.into(),
        };
        let text: String = text.split_inclusive('\n').map(defused).collect();
        let written = match self {
            Self::Stdout => io::stdout().write_all(text.as_bytes()),
            Self::Stderr => io::stderr().write_all(text.as_bytes()),
        };
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write the output"),
        }
    }

    /// Returns the width in columns, if this is a terminal or `COLUMNS` is set.
    pub fn width(self) -> Option<usize> {
        let terminal = match self {
            Self::Stdout => Term::stdout(),
            Self::Stderr => Term::stderr(),
        };
        let asked = || std::env::var("COLUMNS").ok()?.parse().ok().filter(|columns| *columns > 0);
        terminal.size_checked().map(|(_rows, columns)| columns.into()).or_else(asked)
    }
}

/// Asks the user a yes/no question. Without a terminal, the answer is no.
pub fn confirm(question: &str) -> Result<bool> {
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return Ok(false);
    }
    Channel::Stderr.print(&format!("{question} [y/N] "))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Returns compact JSON and a newline. It also escapes characters that JSON allows but that a
/// terminal or a line splitter would act on.
pub fn json_line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("our documents have only text keys");
    let mut line = String::with_capacity(json.len() + 1);
    for letter in json.chars() {
        if acts_on_display(letter) {
            line += &format!("\\u{:04x}", u32::from(letter));
        } else {
            line.push(letter);
        }
    }
    without_log_commands(line) + "\n"
}
