//! `oloproof doctor`: reports this machine's toolchains and caches.

use anyhow::Result;
use clap::Args;

use crate::decision::exit_code;
use crate::report::{self, Channel, json_line};
use crate::toolchain::doctor::survey;

#[derive(Args)]
pub struct Arguments {
    /// Print one JSON document
    #[arg(long)]
    pub json: bool,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let survey = survey()?;
    Channel::Stdout.print(&match arguments.json {
        true => json_line(&survey),
        false => report::doctor::text(&survey),
    })?;
    Ok(exit_code::OK)
}
