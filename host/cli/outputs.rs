//! The reports that a command which decides can also give.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::json;

use crate::app::results;
use crate::decision::{Policy, exit_code};
use crate::evidence::{BadInput, Run};
use crate::report::summary::Summary;
use crate::report::{Channel, OutputFile, html, json_line, junit, markdown};
use crate::store::Store;

#[derive(Args)]
#[command(next_help_heading = "Reports")]
pub struct OutputChoice {
    /// Print a summary for a CI job or a pull request. The tables go to standard error
    #[arg(long, value_name = "FORMAT", conflicts_with = "json")]
    summary: Option<SummaryFormat>,
    /// Write the gate and each rule as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write one offline page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Put inputs, outputs, rationales and error messages into these reports
    #[arg(long)]
    include_content: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum SummaryFormat {
    Markdown,
}

pub struct Outputs {
    has_summary: bool,
    junit: Option<OutputFile>,
    html: Option<OutputFile>,
    with_content: bool,
}

impl OutputChoice {
    pub fn is_any(&self) -> bool {
        self.summary.is_some() || self.junit.is_some() || self.html.is_some()
    }

    pub fn check(&self) -> Result<Outputs, BadInput> {
        if let Some(path) = self.junit.as_ref().filter(|_| self.junit == self.html) {
            return Err(BadInput::new(
                path.display(),
                "two reports would go there",
                "name two files",
            ));
        }
        let check = |path: &Option<PathBuf>, signature| {
            path.as_ref().map(|path| OutputFile::check(path, signature)).transpose()
        };
        Ok(Outputs {
            has_summary: self.summary.is_some(),
            junit: check(&self.junit, junit::SIGNATURE)?,
            html: check(&self.html, html::SIGNATURE)?,
            with_content: self.include_content,
        })
    }
}

impl Outputs {
    /// For what the command prints anyway.
    pub fn channel(&self) -> Channel {
        if self.has_summary { Channel::Stderr } else { Channel::Stdout }
    }

    /// For a run that was made without events: decides it, records its ending, and reports.
    pub fn conclude(
        &self,
        store: &Store,
        run: Run,
        policy: Option<&Policy>,
        json: bool,
    ) -> Result<u8> {
        let results = results::of_run(store, run)?;
        let summary = results::summarize_and_decide(store, &results, policy)?;
        store.finish_run(
            &results.run,
            summary.verdict.as_ref().map(|verdict| json!(verdict)).as_ref(),
        )?;
        self.channel().print(&match json {
            true => json_line(&summary.document()),
            false => summary.text(self.channel().width()),
        })?;
        self.write(store, &summary, summary.exit_code().unwrap_or(exit_code::OK))
    }

    /// Hands back `code`, which is the command's exit code.
    pub fn write(&self, store: &Store, summary: &Summary, code: u8) -> Result<u8> {
        if self.has_summary {
            Channel::Stdout.print(&markdown::summary(summary, self.with_content))?;
        }
        if let Some(file) = &self.junit {
            file.write(|out| junit::write(summary, code, self.with_content, out))?;
        }
        if let Some(file) = &self.html {
            file.write(|out| html::write(store, summary, self.with_content, out))?;
        }
        Ok(code)
    }
}
