//! `oloproof clean`: removes old runs and caches.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::shared::Common;
use crate::app::Cleanup;
use crate::decision::exit_code;
use crate::report::doctor::megabytes;
use crate::report::{Channel, confirm, json_line};

#[derive(Args)]
pub struct Arguments {
    /// How many of the newest runs to keep. The newest whole run stays too, as do baselines and runs that labels came from
    #[arg(long, value_name = "N", default_value_t = 10)]
    keep: usize,
    /// Also empty the caches that all your projects share: compiled code, toolchains and copies of files
    #[arg(long)]
    caches: bool,
    /// Remove without asking
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    pub common: Common,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let common = &arguments.common;
    let cleanup = Cleanup::plan(&common.workspace(), arguments.keep, arguments.caches)?;
    let channel = if common.json { Channel::Stderr } else { Channel::Stdout };
    channel.print(&cleanup.text())?;
    let removes = !cleanup.is_empty() && (arguments.yes || confirm("Remove it?")?);
    let freed = if removes { cleanup.remove()? } else { 0 };
    if removes {
        channel.print(&format!("Removed, which freed {}.\n", megabytes(freed)))?;
    } else if !cleanup.is_empty() {
        channel.print("Nothing was removed. --yes removes it.\n")?;
    }
    if common.json {
        let runs: Vec<&String> = cleanup.runs.iter().map(|run| &run.id).collect();
        Channel::Stdout.print(&json_line(
            &json!({"runs": runs, "caches": cleanup.caches, "removed": removes, "freed_bytes": freed}),
        ))?;
    }
    Ok(exit_code::OK)
}
