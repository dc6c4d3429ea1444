//! `oloproof clean`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::shared::Common;
use crate::decision::exit_code;
use crate::evidence::{count_of, printable};
use crate::platform::user_dirs;
use crate::report::doctor::megabytes;
use crate::report::run::run_line;
use crate::report::{Channel, confirm, json_line};
use crate::toolchain::doctor::{self, Cache};

#[derive(Args)]
pub struct Arguments {
    /// How many of the newest runs to keep. Their baselines stay too, and so do runs that labels need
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
    let needs_no_project = arguments.caches && !common.config.exists();
    let store = if needs_no_project { None } else { common.store()? };
    let runs =
        store.as_ref().map(|store| store.old_runs(arguments.keep)).transpose()?.unwrap_or_default();
    let mut caches = doctor::caches()?;
    let cached: u64 = caches.iter().map(|cache| cache.bytes).sum();
    caches.retain(|cache| arguments.caches && cache.bytes > 0);

    let channel = if common.json { Channel::Stderr } else { Channel::Stdout };
    let is_nothing = runs.is_empty() && caches.is_empty();
    let mut plan =
        String::from(if is_nothing { "Nothing to remove.\n" } else { "This would go:\n" });
    if !runs.is_empty() {
        plan += &format!(
            "  {}, with the answers that no other run uses\n",
            count_of(runs.len() as u64, "run")
        );
        plan.extend(runs.iter().map(|run| format!("    {}\n", run_line(run))));
    }
    for Cache { path, holds, bytes } in &caches {
        plan += &format!(
            "  {}: {holds}, in {}\n",
            megabytes(*bytes),
            printable(&path.to_string_lossy())
        );
    }
    if !arguments.caches && cached > 0 {
        plan += &format!("--caches would free {} more.\n", megabytes(cached));
    }
    channel.print(&plan)?;

    let removes = !is_nothing && (arguments.yes || confirm("Remove it?")?);
    let mut freed = 0;
    if removes {
        if !caches.is_empty() {
            user_dirs::have_caches_alone()?;
        }
        if let Some(store) = store.filter(|_| !runs.is_empty()) {
            let before = store.bytes();
            store.remove_runs(&runs, arguments.keep)?;
            freed += before.saturating_sub(store.bytes());
        }
        for cache in &caches {
            cache.empty()?;
            freed += cache.bytes;
        }
        channel.print(&format!("Removed, which freed {}.\n", megabytes(freed)))?;
    } else if !is_nothing {
        channel.print("Nothing was removed. --yes removes it.\n")?;
    }
    if common.json {
        let runs: Vec<&String> = runs.iter().map(|run| &run.id).collect();
        Channel::Stdout.print(&json_line(
            &json!({"runs": runs, "caches": caches, "removed": removes, "freed_bytes": freed}),
        ))?;
    }
    Ok(exit_code::OK)
}
