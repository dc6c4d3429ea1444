//! `oloproof gate`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::outputs::OutputChoice;
use super::shared::{Common, PolicyChoice, SUBJECT_HELP, Trust};
use crate::app::{EvaluationPlan, results};
use crate::decision::Freshness;
use crate::evidence::Manifest;
use crate::project::{Config, Consent, Project};
use crate::report::json_line;
use crate::report::run::gate_text;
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
    #[command(flatten)]
    outputs: OutputChoice,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let common = &arguments.common;
    let outputs = arguments.outputs.check()?;
    let (store, results) = common.stored_subject(&arguments.run)?;
    let policy = arguments.policy.require(&common.config, &results)?;
    let mut summary = results::summarize_and_decide(&store, &results, Some(&policy))?;

    // The run is decided on its own evidence, whatever has become of the project.
    let changed =
        changes(common, arguments.trust.or(Consent::Remembered), &results.run.manifest).ok();
    if let Some(verdict) = &mut summary.verdict {
        verdict.evidence = changed.as_ref().map(|parts| match parts[..] {
            [] => Freshness::Current,
            _ => Freshness::Stale,
        });
    }
    let (channel, code) = (outputs.channel(), summary.gate_code());
    channel.print(&match (&summary.verdict, common.json) {
        (Some(verdict), true) => json_line(verdict),
        (Some(verdict), false) => gate_text(&summary, verdict, &changed.unwrap_or_default(), channel.width()),
        (None, true) => json_line(&json!({"run_id": results.run.id, "release_action": null, "exit_code": code, "decisions": []})),
        (None, false) => summary.why_nothing_was_decided() + "\n",
    })?;
    outputs.write(&store, &summary, code)
}

/// The parts of the project that are not what they were for the run.
fn changes(common: &Common, consent: Consent, then: &Manifest) -> Result<Vec<&'static str>> {
    let project = Project::open(Config::load(&common.config)?, consent)?;
    let plan = super::block_on(EvaluationPlan::gather(&project, &common.folder()?, Setup::Never))?;
    // The same bytes need not be parsed.
    let has_same_cases = project.dataset.digest()? == then.dataset_digest
        || project.dataset.read(|_| Ok(()))?.suite == then.suite;
    let parts = [
        ("the system", plan.system.digest() != then.system_digest),
        ("the dataset", !has_same_cases),
        ("the evaluators", plan.criteria != then.criteria),
        ("the metrics, replicates or slices", project.config.analysis != then.analysis),
    ];
    Ok(parts.into_iter().filter(|(_, changed)| *changed).map(|(part, _)| part).collect())
}
