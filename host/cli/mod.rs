//! The commands, one file each. They wire the other modules together.

mod build;
mod cases;
mod check;
mod clean;
mod compare;
mod diagnostics;
mod doctor;
mod evaluators;
mod export;
mod failure;
mod gate;
mod init;
mod inspect;
mod interrupts;
mod labels;
mod merge;
mod outputs;
mod plan;
mod rank;
mod report;
mod run;
mod runs;
mod schema;
mod scores;
mod shared;
mod terminal;
mod view;

use std::process::ExitCode;

#[cfg(test)]
pub use terminal::Terminal;

use anyhow::Result;
use clap::{ArgAction, CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::decision::exit_code;
use crate::platform::{STACK_BYTES, machine, processes};
use crate::report::Channel;
use crate::sandbox;

/// Tells you whether your AI system may ship
#[derive(Parser)]
#[command(version, after_help = examples(&["init my-project", "run", "inspect latest --failures"]) + EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print diagnostics on standard error. Twice, also for each case and request
    #[arg(short, long, global = true, action = ArgAction::Count, display_order = 900)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Write a project that runs at once
    #[command(after_help = examples(&["init my-project", "init my-project --lang js", "init --ci github"]))]
    Init(init::Arguments),
    /// Validate the project, try one case, and show what each guest is granted
    #[command(after_help = examples(&["check", "check --case t-04"]))]
    Check(check::Arguments),
    /// Run the system over the dataset and gate the release, or run several and rank them
    #[command(after_help = examples(&["run --limit 20", "run --baseline latest --html report.html", "run --json | jq .type", "run --summary markdown --junit junit.xml", "run --component entries/*.wasm --race"]))]
    Run(run::Arguments),
    /// Join the parts of `run --shard` into one run, and gate it
    #[command(after_help = examples(&["merge", "merge downloads --html report.html"]))]
    Merge(merge::Arguments),
    /// Decide a stored run again, calling nothing
    #[command(after_help = examples(&["gate latest --policy strict.yaml"]))]
    Gate(gate::Arguments),
    /// Compare two runs case by case, and decide the policy's comparisons
    #[command(after_help = examples(&["compare latest latest~1"]))]
    Compare(compare::Arguments),
    /// Rank the systems of stored runs, with the range of ranks that the evidence allows each
    #[command(after_help = examples(&["rank", "rank small large --by helpful --html ranking.html"]))]
    Rank(rank::Arguments),
    /// Say how many more cases would decide each undecided rule
    #[command(after_help = examples(&["plan latest --power 0.9"]))]
    Plan(plan::Arguments),
    /// List stored runs, newest first
    #[command(after_help = examples(&["runs --limit 5"]))]
    Runs(runs::Arguments),
    /// Show a stored run, its failures or one of its cases
    #[command(after_help = examples(&["inspect latest --failures", "inspect latest --case t-04"]))]
    Inspect(inspect::Arguments),
    /// Read runs and cases, and label answers, in your browser
    #[command(after_help = examples(&["view", "view --no-open --port 8800"]))]
    View(view::Arguments),
    /// Write a run or a comparison as one offline page
    #[command(after_help = examples(&["report latest --html report.html --include-content"]))]
    Report(report::Arguments),
    /// Write a run's cases and results as JSON or CSV
    #[command(after_help = examples(&["export latest --output bundle", "export latest --csv results.csv"]))]
    Export(export::Arguments),
    /// Turn cases that went wrong into regression cases
    #[command(subcommand, after_help = examples(&["cases add latest --case t-04 --expected billing"]))]
    Cases(cases::Action),
    /// Have people label a run's answers, to check a judge against
    #[command(subcommand, after_help = examples(&["labels export latest --criterion helpful", "labels import labels.csv --by NAME"]))]
    Labels(labels::Action),
    /// List, validate or retire the project's judges
    #[command(subcommand, after_help = examples(&["evaluators validate helpful --by NAME"]))]
    Evaluators(evaluators::Action),
    /// Gate and compare the scores that another tool gave
    #[command(subcommand, after_help = examples(&["scores import new.csv --baseline old.csv"]))]
    Scores(scores::Action),
    /// Turn the system and each custom judge into a component
    #[command(after_help = examples(&["build --force"]))]
    Build(build::Arguments),
    /// Report this machine's toolchains and caches
    #[command(after_help = examples(&["doctor"]))]
    Doctor(doctor::Arguments),
    /// Free old runs and caches, showing first what would go
    #[command(after_help = examples(&["clean --keep 3", "clean --caches --yes"]))]
    Clean(clean::Arguments),
    /// Print the JSON Schema of a project file or of the events
    #[command(after_help = examples(&["schema config > schemas/oloproof.json"]))]
    Schema(schema::Arguments),
    /// Print a script that completes commands in a shell
    #[command(after_help = examples(&["completions bash > ~/.local/share/bash-completion/completions/oloproof"]))]
    Completions { shell: Shell },
    #[command(name = sandbox::COMPILE_COMMAND, hide = true)]
    Compile { length: usize },
    #[command(name = processes::WATCHDOG_COMMAND, hide = true)]
    Watch,
}

const EXIT_CODES: &str = "

Exit codes:
  0  allowed, or nothing to gate    4  a rule needs a person's review
  1  a rule failed                  5  interrupted, partial or internal error
  2  bad input                      6  waiting for approval
  3  not enough evidence";

fn examples(commands: &[&str]) -> String {
    commands
        .iter()
        .fold("Examples:".into(), |text, command| format!("{text}\n  oloproof {command}"))
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    machine::spare_address_space();
    let Cli { command, verbose } = Cli::parse();
    diagnostics::show(verbose);
    command.execute().into()
}

impl Command {
    /// Runs the command, reports any error, and returns the exit code.
    fn execute(self) -> u8 {
        let (outcome, json) = match self {
            Self::Init(arguments) => (init::execute(&arguments), false),
            Self::Check(arguments) => (check::execute(&arguments), arguments.common.json),
            Self::Doctor(arguments) => (doctor::execute(&arguments), arguments.json),
            Self::Run(arguments) => (run::execute(&arguments), arguments.common.json),
            Self::Merge(arguments) => (merge::execute(&arguments), arguments.common.json),
            Self::Gate(arguments) => (gate::execute(&arguments), arguments.common.json),
            Self::Rank(arguments) => (rank::execute(&arguments), arguments.common.json),
            Self::Plan(arguments) => (plan::execute(&arguments), arguments.common.json),
            Self::Runs(arguments) => (runs::execute(&arguments), arguments.common.json),
            Self::Inspect(arguments) => (inspect::execute(&arguments), arguments.common.json),
            Self::Compare(arguments) => (compare::execute(&arguments), arguments.common.json),
            Self::Report(arguments) => (report::execute(&arguments), arguments.common.json),
            Self::Export(arguments) => (export::execute(&arguments), arguments.common.json),
            Self::Clean(arguments) => (clean::execute(&arguments), arguments.common.json),
            Self::View(arguments) => (view::execute(&arguments), arguments.common.json),
            Self::Cases(cases::Action::Add(arguments)) => {
                (cases::execute(&arguments), arguments.common.json)
            }
            Self::Schema(arguments) => (schema::execute(&arguments), false),
            Self::Completions { shell } => (completions(shell), false),
            Self::Labels(action) => (action.execute(), action.common().json),
            Self::Evaluators(action) => (action.execute(), action.common().json),
            Self::Scores(scores::Action::Import(arguments)) => {
                (scores::execute(&arguments), arguments.common.json)
            }
            Self::Build(arguments) => (build::execute(&arguments), false),
            Self::Compile { length } => return compile(length),
            Self::Watch => {
                processes::watch();
                return crate::decision::exit_code::OK;
            }
        };
        outcome.unwrap_or_else(|error| failure::report(&error, json))
    }
}

fn completions(shell: Shell) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "oloproof", &mut script);
    Channel::Stdout.print(str::from_utf8(&script)?)?;
    Ok(exit_code::OK)
}

/// Runs the hidden command that compiles a component in a child process. An error has no prefix,
/// because the parent process quotes it.
fn compile(length: usize) -> u8 {
    let Err(error) = sandbox::serve_compile(length) else {
        return exit_code::OK;
    };
    let _ = Channel::Stderr.print(&format!("{error:#}"));
    exit_code::BAD_INPUT
}

/// Runs `work` on a new runtime, and does not wait for tasks that it leaves running.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}
