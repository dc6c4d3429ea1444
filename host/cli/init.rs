//! `oloproof init`: writes an example project or a CI workflow.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum};

use super::block_on;
use super::build::builder;
use super::schema::Format;
use super::shared::{DEFAULT_CONFIG, shell_word};
use crate::app::{self, ProjectFile};
use crate::decision::exit_code;
use crate::evidence::printable;
use crate::report::Channel;
use crate::toolchain::example::Example;
use crate::toolchain::{Language, Options, adoption, workflow};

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
    /// Write a project around this function of the folder's own code, such as `bot.app:answer`
    #[arg(long, value_name = "CALLABLE", conflicts_with_all = ["lang", "example"])]
    system: Option<String>,
    /// Write a workflow that gates pull requests. For a project that exists, write only that
    #[arg(long, value_name = "SERVICE")]
    ci: Option<Service>,
    /// The git address that the workflow installs oloproof from
    #[arg(long, value_name = "URL", requires = "ci")]
    git: Option<String>,
    /// The commit or tag that the workflow installs
    #[arg(long, requires = "ci")]
    rev: Option<String>,
    /// Have the workflow install this wheel instead: a URL, or a path in the repository
    #[arg(long, value_name = "WHEEL", requires = "ci", conflicts_with_all = ["git", "rev"])]
    wheel: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Service {
    Github,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let config = arguments.folder.join(DEFAULT_CONFIG);
    let wants_example = arguments.lang.is_some() || arguments.example.is_some();
    if let Some(callable) = &arguments.system {
        adopt(&arguments.folder, callable)?;
    } else if arguments.ci.is_none() || wants_example || !config.exists() {
        write_project(arguments)?;
    }
    if let Some(Service::Github) = arguments.ci {
        let [git, rev] =
            [&arguments.git, &arguments.rev].map(|it| it.as_deref().unwrap_or_default());
        let path = workflow::write(
            &ProjectFile::load(&config)?.config,
            git,
            rev,
            arguments.wheel.as_deref(),
        )?;
        Channel::Stdout.print(&format!(
            "Wrote {}. Its first lines say what it still needs.\n",
            shell_word(&path)
        ))?;
    }
    Ok(exit_code::OK)
}

fn write_project(arguments: &Arguments) -> Result<()> {
    let folder = &arguments.folder;
    let example = Example::choose(arguments.lang, arguments.example.as_deref())?;
    let written = example.write(
        folder,
        [("oloproof", Format::Config.schema()), ("release", Format::Release.schema())],
    )?;
    let top: BTreeSet<&str> =
        written.iter().filter_map(|path| path.split_inclusive('/').next()).collect();
    let top: Vec<&str> = top.into_iter().collect();
    Channel::Stdout.print(&format!("Wrote the example {}: {}\n", example.name, top.join(" ")))?;

    let (config, builder) = (folder.join(DEFAULT_CONFIG), builder(Options::default()));
    let is_ready = block_on(app::prepare_example(&config, example.language, builder))?;
    let steps = match (folder.to_str(), is_ready) {
        (Some("."), true) => String::new(),
        (Some("."), false) => "do as README.md says, and then ".into(),
        (_, true) => format!("cd {} && ", shell_word(folder)),
        (_, false) => format!("cd {}, do as README.md says, and then ", shell_word(folder)),
    };
    Channel::Stdout.print(&format!("Next: {steps}oloproof run\n"))
}

fn adopt(folder: &Path, callable: &str) -> Result<()> {
    let (written, config) =
        (adoption::write_project(folder, callable)?, folder.join(DEFAULT_CONFIG));
    let propose = || adoption::propose_grants(&ProjectFile::load(&config)?.config);
    let grants = propose()
        .inspect_err(|_| written.iter().for_each(|name| _ = fs::remove_file(folder.join(name))))?;
    fs::write(&config, fs::read_to_string(&config)? + &grants)?;
    let shown: String = grants.lines().map(|line| printable(line) + "\n").collect();
    let proposed = if grants.is_empty() { "" } else { "From its code, the system was given:\n" };
    Channel::Stdout.print(&format!(
        "Wrote {}.\n{proposed}{shown}Next: put your own cases into cases.jsonl, and then oloproof run\n",
        written.join(" ")
    ))
}
