//! `oloproof gate`.

use std::path::Path;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::shared::{Common, PolicyChoice, SUBJECT_HELP, Trust};
use crate::decision::Currency;
use crate::evidence::Manifest;
use crate::lineup::Lineup;
use crate::project::{Config, Consent, Project};
use crate::report::run::gate_text;
use crate::report::{Channel, json_line};
use crate::subjects;
use crate::toolchain::Setup;

#[derive(Args)]
pub struct Arguments {
    #[arg(help = SUBJECT_HELP)]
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
    let (store, subject) = common.stored_subject(&arguments.run)?;
    let policy = arguments.policy.require(&common.config, &subject)?;
    let summary = subjects::summarize(&store, &subject, Some(&policy))?;
    let Some(mut verdict) = subjects::decide(&store, &subject, &policy, &summary.figures)? else {
        let code = summary.gate_code();
        Channel::Stdout.print(&match common.json {
            true => json_line(&json!({"run_id": subject.run.id, "release_action": null, "exit_code": code, "decisions": []})),
            false => summary.why_nothing_was_decided() + "\n",
        })?;
        return Ok(code);
    };

    // The run is decided on its own evidence, whatever has become of the project.
    let changed =
        changes(&common.config, arguments.trust.or(Consent::Remembered), &subject.run.manifest)
            .ok();
    verdict.evidence = changed.as_ref().map(|parts| match parts[..] {
        [] => Currency::Current,
        _ => Currency::Stale,
    });
    Channel::Stdout.print(&match common.json {
        true => json_line(&verdict),
        false => gate_text(&summary, &verdict, &changed.unwrap_or_default()),
    })?;
    Ok(verdict.exit_code)
}

/// The parts of the project that are not what they were for the run.
fn changes(config: &Path, consent: Consent, then: &Manifest) -> Result<Vec<&'static str>> {
    let project = Project::open(Config::load(config)?, consent)?;
    let lineup = super::block_on(Lineup::gather(&project, Setup::Never))?;
    // The same bytes need not be parsed.
    let has_same_cases = project.dataset.digest()? == then.dataset_digest
        || project.dataset.read(|_| Ok(()))?.suite == then.suite;
    let parts = [
        ("the system", lineup.system.digest() != then.system_digest),
        ("the dataset", !has_same_cases),
        ("the evaluators", lineup.criteria != then.criteria),
        ("the metrics, replicates or slices", project.config.analysis != then.analysis),
    ];
    Ok(parts.into_iter().filter(|(_, changed)| *changed).map(|(part, _)| part).collect())
}
