//! `oloproof gate`.

use std::path::Path;

use anyhow::Result;
use clap::Args;

use super::shared::{Common, PolicyChoice, RUN_HELP, Trust, metrics};
use crate::decision::{self, Currency};
use crate::evidence::Manifest;
use crate::lineup::Lineup;
use crate::project::{Config, Consent, Project};
use crate::report::run::gate_text;
use crate::report::{Channel, json_line};
use crate::toolchain::Setup;

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    run: String,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    trust: Trust,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let common = &arguments.common;
    let (store, run) = common.stored_run(&arguments.run)?;
    let policy = arguments.policy.require(&common.config, &run)?;
    let metrics = metrics(&store, &run, policy.confidence_level)?;
    let mut verdict = decision::gate(&run, &policy, &metrics);

    // The run is decided on its own evidence, whatever has become of the project.
    let changed =
        changes(&common.config, arguments.trust.or(Consent::Remembered), &run.manifest).ok();
    verdict.evidence = changed.as_ref().map(|parts| match parts[..] {
        [] => Currency::Current,
        _ => Currency::Stale,
    });
    Channel::Stdout.print(&match common.json {
        true => json_line(&verdict),
        false => gate_text(&run, &verdict, &changed.unwrap_or_default()),
    })?;
    Ok(verdict.exit_code)
}

/// The parts of the project that are not what they were for the run.
fn changes(config: &Path, consent: Consent, then: &Manifest) -> Result<Vec<&'static str>> {
    let project = Project::open(Config::load(config)?, consent)?;
    let lineup = super::block_on(Lineup::gather(&project, Setup::Never))?;
    let parts = [
        ("the system", lineup.system.digest() != then.system_digest),
        ("the dataset", project.dataset.read(|_| Ok(()))?.suite.digest != then.suite.digest),
        ("the evaluators", lineup.criteria != then.criteria),
    ];
    Ok(parts.into_iter().filter(|(_, changed)| *changed).map(|(part, _)| part).collect())
}
