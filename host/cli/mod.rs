//! The commands, one file each. They wire the other modules together.

mod build;
mod check;
mod compare;
mod doctor;
mod estimate;
mod evaluators;
mod failure;
mod gate;
mod init;
mod inspect;
mod interrupts;
mod labels;
mod plan;
mod run;
mod runs;
mod scores;
mod shared;

use anyhow::Result;
use clap::Parser;

use crate::decision::exit_code;
use crate::report::Channel;
use crate::sandbox;

/// Tells you whether your AI system may ship
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES)]
pub enum Command {
    /// Write a project that runs at once
    Init(init::Arguments),
    /// Validate the project, try one case, and show what each guest is granted
    Check(check::Arguments),
    /// Run the system over the dataset, judge the answers and gate the release
    Run(run::Arguments),
    /// Decide a stored run again, calling nothing
    Gate(gate::Arguments),
    /// Compare two runs case by case, and decide the policy's comparisons
    Compare(compare::Arguments),
    /// Say how many more cases would decide each undecided rule
    Plan(plan::Arguments),
    /// List stored runs, newest first
    Runs(runs::Arguments),
    /// Show a stored run, its failures or one of its cases
    Inspect(inspect::Arguments),
    /// Have people label a run's answers, to check a judge against
    #[command(subcommand)]
    Labels(labels::Action),
    /// List, validate or retire the project's judges
    #[command(subcommand)]
    Evaluators(evaluators::Action),
    /// Gate and compare the scores that another tool gave
    #[command(subcommand)]
    Scores(scores::Action),
    /// Turn the system and each custom judge into a component
    Build(build::Arguments),
    /// Report this machine's toolchains and caches
    Doctor(doctor::Arguments),
    #[command(name = sandbox::COMPILE_COMMAND, hide = true)]
    Compile { length: usize },
}

const EXIT_CODES: &str = "\
Exit codes:
  0  allowed, or nothing to gate    4  a rule needs a person's review
  1  a rule failed                  5  interrupted, partial or internal error
  2  bad input                      6  waiting for approval
  3  not enough evidence";

impl Command {
    /// Returns the exit code.
    pub fn execute(self) -> u8 {
        let (outcome, json) = match self {
            Self::Init(arguments) => (init::execute(&arguments), false),
            Self::Check(arguments) => (check::execute(&arguments), arguments.common.json),
            Self::Doctor(arguments) => (doctor::execute(&arguments), arguments.json),
            Self::Run(arguments) => (run::execute(&arguments), arguments.common.json),
            Self::Gate(arguments) => (gate::execute(&arguments), arguments.common.json),
            Self::Plan(arguments) => (plan::execute(&arguments), arguments.common.json),
            Self::Runs(arguments) => (runs::execute(&arguments), arguments.common.json),
            Self::Inspect(arguments) => (inspect::execute(&arguments), arguments.common.json),
            Self::Compare(arguments) => (compare::execute(&arguments), arguments.common.json),
            Self::Labels(action) => (action.execute(), action.common().json),
            Self::Evaluators(action) => (action.execute(), action.common().json),
            Self::Scores(scores::Action::Import(arguments)) => {
                (scores::execute(&arguments), arguments.common.json)
            }
            Self::Build(arguments) => (build::execute(&arguments), false),
            Self::Compile { length } => return compile(length),
        };
        outcome.unwrap_or_else(|error| failure::report(&error, json))
    }
}

/// Its parent quotes what it prints, so there is no prefix.
fn compile(length: usize) -> u8 {
    let Err(error) = sandbox::serve_compile(length) else {
        return exit_code::OK;
    };
    let _ = Channel::Stderr.print(&format!("{error:#}"));
    exit_code::BAD_INPUT
}

/// Runs `work` to its end, and does not wait for what it abandoned.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}
