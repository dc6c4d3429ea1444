//! `oloproof report`: writes a run or a comparison as an HTML page.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::shared::{Common, PolicyChoice, RUN_OR_COMPARISON_HELP, shell_word};
use crate::app::{self, Conclusion};
use crate::decision::exit_code;
use crate::files::HTML_SIGNATURE;
use crate::report::{Channel, OutputFile, Report, html, json_line};

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_OR_COMPARISON_HELP)]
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
    let file = OutputFile::check(&arguments.html, HTML_SIGNATURE)?;
    let workspace = common.workspace().with_policy(&arguments.policy);
    let (store, results) = workspace.stored_results(&arguments.run)?;
    let Conclusion { store, summary } = &app::summarize(&workspace, store, results)?;
    let report =
        Report { store, summary, exit_code: exit_code::OK, with_content: *include_content };
    file.write(|out| html::write(&report, out))?;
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
