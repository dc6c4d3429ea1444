//! Writing to the standard streams.

use std::io::{self, Write};

use anyhow::{Context, Result};
use console::Term;
use serde::Serialize;

use crate::evidence::acts_on_display;

#[derive(Clone, Copy)]
pub enum Channel {
    Stdout,
    Stderr,
}

impl Channel {
    /// A reader that has seen enough is no error: the exit code still carries the verdict.
    pub fn print(self, text: &str) -> Result<()> {
        let written = match self {
            Self::Stdout => io::stdout().write_all(text.as_bytes()),
            Self::Stderr => io::stderr().write_all(text.as_bytes()),
        };
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write the output"),
        }
    }

    /// In columns, if this is a terminal.
    pub fn width(self) -> Option<usize> {
        let terminal = match self {
            Self::Stdout => Term::stdout(),
            Self::Stderr => Term::stderr(),
        };
        terminal.size_checked().map(|(_rows, columns)| columns.into())
    }
}

/// Compact JSON and a newline. What JSON allows raw, but a terminal or a line splitter would act
/// on, is escaped too.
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
    line + "\n"
}
