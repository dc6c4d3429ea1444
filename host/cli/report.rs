//! `oloproof report`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::shared::{Common, PolicyChoice, SUBJECT_HELP, shell_word};
use crate::app::results;
use crate::decision::exit_code;
use crate::report::{Channel, OutputFile, html, json_line};

#[derive(Args)]
pub struct Arguments {
    #[arg(help = SUBJECT_HELP)]
    run: String,
    /// The page to write
    #[arg(long, value_name = "FILE")]
    html: PathBuf,
    /// Put inputs, outputs, rationales and error messages into the page
    #[arg(long)]
    include_content: bool,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let Arguments { common, include_content, .. } = arguments;
    let file = OutputFile::check(&arguments.html, html::SIGNATURE)?;
    let (store, results) = common.stored_subject(&arguments.run)?;
    let policy = arguments.policy.for_subject(&common.config, &results)?;
    let summary = match &policy {
        Some(policy) => results::summarize_and_decide(&store, &results, Some(policy))?,
        None => results::summarize_as_stored(&store, &results)?,
    };
    file.write(|out| html::write(&store, &summary, *include_content, out))?;
    let content = match include_content {
        true => "It holds the cases' text.",
        false => "It holds no case's text; --include-content adds that.",
    };
    Channel::Stdout.print(&match common.json {
        true => json_line(&json!({"files": [file.path().to_string_lossy()]})),
        false => format!("Wrote {}. {content}\n", shell_word(file.path())),
    })?;
    Ok(exit_code::OK)
}
