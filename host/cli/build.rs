//! `oloproof build`: builds a project's guests into components.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::block_on;
use super::shared::DEFAULT_CONFIG;
use super::terminal::Terminal;
use crate::app::Builder;
use crate::decision::exit_code;
use crate::report::Channel;
use crate::report::run::built_line;
use crate::toolchain::{Options, Setup, Target};

#[derive(Args)]
#[command(after_help = "This runs cargo, npm or clang on the project, outside the sandbox.")]
pub struct Arguments {
    /// The project's file
    #[arg(long, value_name = "PATH", default_value = DEFAULT_CONFIG)]
    config: PathBuf,
    /// The Rust target [default: the first of these that is installed]
    #[arg(long)]
    target: Option<Target>,
    /// Build even what has not changed
    #[arg(long)]
    force: bool,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let options = Options { target: arguments.target, force: arguments.force };
    block_on(builder(options).build_all(&arguments.config))?;
    Ok(exit_code::OK)
}

/// A builder that prints a line for each component.
pub fn builder(options: Options) -> Builder {
    let setup = Setup { may_install: true, ui: Arc::new(Terminal::default()) };
    Builder { options, setup, on_built: |built| Channel::Stdout.print(&built_line(built)) }
}
