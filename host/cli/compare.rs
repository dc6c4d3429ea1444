//! `oloproof compare`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::shared::{Common, PolicyChoice};
use crate::decision::exit_code;
use crate::error::BadInput;
use crate::report::{Channel, json_line};
use crate::store::Comparison;
use crate::subjects;

#[derive(Args)]
pub struct Arguments {
    /// The run of the system that you would ship: `latest`, `latest~N`, or the start or end of an id
    candidate: String,
    /// The run of the system that it would replace
    baseline: String,
    /// Compare only this criterion or metric. May be repeated
    #[arg(long = "criterion", value_name = "NAME")]
    criteria: Vec<String>,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let common = &arguments.common;
    let (store, candidate) = common.stored_run(&arguments.candidate)?;
    let baseline = store.find_run(&arguments.baseline)?;
    if candidate.id == baseline.id {
        let fix = "name two runs, the candidate first, as in `compare latest latest~1`";
        return Err(
            BadInput::new(&candidate.id, "it is both the candidate and the baseline", fix).into()
        );
    }
    let comparison = Comparison {
        candidate: candidate.id,
        baseline: baseline.id,
        criteria: arguments.criteria.clone(),
    };
    let subject = subjects::of_comparison(&store, &comparison)?;
    let policy = arguments.policy.for_subject(&common.config, &subject)?;
    store.add_comparison(&comparison)?;

    let mut summary = subjects::summarize(&store, &subject, policy.as_ref())?;
    if let Some(policy) = &policy {
        summary.verdict = subjects::decide(&store, &subject, policy, &summary.figures)?;
    }
    Channel::Stdout.print(&match common.json {
        true => json_line(&json!({
            "id": comparison.id(),
            "spec": comparison,
            "differences": summary.figures.differences,
            "cases": summary.changes,
            "gate": summary.verdict,
        })),
        false => {
            format!("Comparison {}\n{}", comparison.id(), summary.text(Channel::Stdout.width()))
        }
    })?;
    Ok(if policy.is_some() {
        summary.gate_code()
    } else {
        summary.exit_code().unwrap_or(exit_code::OK)
    })
}
