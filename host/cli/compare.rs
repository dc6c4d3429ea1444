//! `oloproof compare`.

use anyhow::Result;
use clap::Args;

use super::outputs::OutputChoice;
use super::shared::{Common, PolicyChoice};
use crate::app::results;
use crate::decision::exit_code;
use crate::evidence::BadInput;
use crate::report::json_line;
use crate::store::Comparison;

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
    #[command(flatten)]
    outputs: OutputChoice,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let common = &arguments.common;
    let outputs = arguments.outputs.check()?;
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
    let results = results::of_comparison(&store, &comparison)?;
    let policy = arguments.policy.for_subject(&common.config, &results)?;
    store.add_comparison(&comparison)?;

    let summary = results::summarize_and_decide(&store, &results, policy.as_ref())?;
    let channel = outputs.channel();
    channel.print(&match common.json {
        true => json_line(&summary.comparison_document(&comparison)),
        false => summary.text(channel.width()) + &format!("Comparison {}\n", comparison.id()),
    })?;
    let code = match policy {
        Some(_) => summary.gate_code(),
        None => summary.exit_code().unwrap_or(exit_code::OK),
    };
    outputs.write(&store, &summary, code)
}
