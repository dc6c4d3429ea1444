//! `oloproof rank`: ranks stored runs.

use anyhow::Result;
use clap::Args;

use super::outputs::OutputChoice;
use super::shared::{Common, MetricChoice, PolicyChoice};
use crate::app;

#[derive(Args)]
pub struct Arguments {
    /// Systems' names or runs [default: each system that was ranked on the newest cases]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    #[command(flatten)]
    metric: MetricChoice,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    outputs: OutputChoice<false, true>,
}

pub fn execute(Arguments { runs, metric, common, policy, outputs }: &Arguments) -> Result<u8> {
    let outputs = outputs.check()?;
    let (store, ranking) =
        app::rank(&common.workspace().with_policy(policy), runs, &metric.rank_by())?;
    outputs.print_ranking(&store, &ranking, common.json, (!common.json).then(|| outputs.channel()))
}
