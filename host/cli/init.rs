//! `oloproof init`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::build::build_source;
use super::shared::{DEFAULT_CONFIG, shell_word};
use crate::decision::exit_code;
use crate::project::Config;
use crate::report::Channel;
use crate::toolchain::template::Template;
use crate::toolchain::{Language, Options};

#[derive(Args)]
pub struct Arguments {
    /// Where to write the project
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// The language of the system [default: python]
    #[arg(long)]
    lang: Option<Language>,
    /// Start from this example; a name that is wrong lists them all
    #[arg(long, value_name = "NAME")]
    example: Option<String>,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let folder = &arguments.folder;
    let template = Template::choose(arguments.lang, arguments.example.as_deref())?;
    let written = template.write(folder)?;
    let top: BTreeSet<&str> =
        written.iter().filter_map(|path| path.split_inclusive('/').next()).collect();
    let top: Vec<&str> = top.into_iter().collect();
    Channel::Stdout.print(&format!("Wrote the example {}: {}\n", template.name, top.join(" ")))?;

    // The one language whose components are too large to come built.
    if template.language == Language::Js {
        let config = Config::load(&folder.join(DEFAULT_CONFIG))?;
        for (_, guest) in config.guests() {
            super::block_on(build_source(&config, guest, Options::default())).inspect_err(
                |_| {
                    let _ = Channel::Stderr
                        .print("The project is written, and needs `oloproof build`.\n");
                },
            )?;
        }
    }
    let change_folder = match folder.to_str() {
        Some(".") => String::new(),
        _ => format!("cd {} && ", shell_word(folder)),
    };
    let first =
        if template.name == "banking77" { "get the data as README.md says, then " } else { "" };
    Channel::Stdout.print(&format!("Next: {first}{change_folder}oloproof run\n"))?;
    Ok(exit_code::OK)
}
