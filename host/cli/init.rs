//! `oloproof init`: writes an example project or a CI workflow.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::block_on;
use super::build::builder;
use super::schema::Format;
use super::shared::{DEFAULT_CONFIG, shell_word};
use crate::app::{self, ProjectFile};
use crate::decision::exit_code;
use crate::report::Channel;
use crate::toolchain::template::Template;
use crate::toolchain::{Language, Options, workflow};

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
    /// Write a workflow that gates pull requests. For a project that exists, write only that
    #[arg(long, value_name = "SERVICE")]
    ci: Option<Service>,
    /// The git address that the workflow installs oloproof from
    #[arg(long, value_name = "URL", requires = "ci")]
    git: Option<String>,
    /// The commit or tag that the workflow installs
    #[arg(long, requires = "ci")]
    rev: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Service {
    Github,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let config = arguments.folder.join(DEFAULT_CONFIG);
    let wants_example = arguments.lang.is_some() || arguments.example.is_some();
    if arguments.ci.is_none() || wants_example || !config.exists() {
        write_project(arguments)?;
    }
    if let Some(Service::Github) = arguments.ci {
        let [git, rev] =
            [&arguments.git, &arguments.rev].map(|it| it.as_deref().unwrap_or_default());
        let path = workflow::write(&ProjectFile::load(&config, None)?.config, git, rev)?;
        Channel::Stdout.print(&format!(
            "Wrote {}. Its first lines say what it still needs.\n",
            shell_word(&path)
        ))?;
    }
    Ok(exit_code::OK)
}

fn write_project(arguments: &Arguments) -> Result<()> {
    let folder = &arguments.folder;
    let template = Template::choose(arguments.lang, arguments.example.as_deref())?;
    let written = template.write(
        folder,
        [("oloproof", Format::Config.schema()), ("release", Format::Release.schema())],
    )?;
    let top: BTreeSet<&str> =
        written.iter().filter_map(|path| path.split_inclusive('/').next()).collect();
    let top: Vec<&str> = top.into_iter().collect();
    Channel::Stdout.print(&format!("Wrote the example {}: {}\n", template.name, top.join(" ")))?;

    let (config, builder) = (folder.join(DEFAULT_CONFIG), builder(Options::default()));
    let is_ready = block_on(app::prepare_example(&config, template.language, builder))?;
    let change_folder = match folder.to_str() {
        Some(".") => String::new(),
        _ => format!("cd {} && ", shell_word(folder)),
    };
    let first = if is_ready { "" } else { "do as README.md says, then " };
    Channel::Stdout.print(&format!("Next: {first}{change_folder}oloproof run\n"))
}
