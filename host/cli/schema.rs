//! `oloproof schema`: prints the JSON Schema of a project file or of the events.

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::json;

use crate::app::ProjectFile;
use crate::decision::exit_code;
use crate::project::policy_schema;
use crate::report::{Channel, event_schema};

#[derive(Args)]
pub struct Arguments {
    of: Format,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// oloproof.yaml
    Config,
    /// release.yaml
    Release,
    /// A line of `run --json`
    Events,
}

impl Format {
    pub fn schema(self) -> String {
        let (title, mut schema) = match self {
            Self::Config => ("oloproof.yaml", ProjectFile::schema()),
            Self::Release => ("release.yaml", policy_schema()),
            Self::Events => ("An event of oloproof", event_schema()),
        };
        schema["title"] = json!(title);
        schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
        format!("{schema:#}\n")
    }
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    Channel::Stdout.print(&arguments.of.schema())?;
    Ok(exit_code::OK)
}
