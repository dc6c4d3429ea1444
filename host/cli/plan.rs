//! `oloproof plan`.

use anyhow::Result;
use clap::Args;

use super::shared::{Common, PolicyChoice, RUN_HELP, metrics};
use crate::decision::{self, CallCosts, exit_code};
use crate::evidence::Spending;
use crate::project::Config;
use crate::report::{self, Channel, json_line};

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    id: String,
    /// Take the id as a run's, which is also the default
    #[arg(long = "run")]
    _run: bool,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let common = &arguments.common;
    let (store, run) = common.stored_run(&arguments.id)?;
    let policy = arguments.policy.require(&common.config, &run)?;
    let mut costs = CallCosts::default();
    // The further cases will be bought at today's prices.
    let pricing =
        Config::load(&common.config).map_or(run.manifest.pricing.clone(), |config| config.pricing);
    store.visit_costs(&run, |case| {
        let usage = case.system.iter().chain(case.judges.values().flatten());
        costs.add(case.latency_ms, Spending::of(usage, &pricing));
    })?;
    let metrics = metrics(&store, &run, policy.confidence_level)?;
    let plan = decision::plan(&run, &policy, &metrics, &costs);
    Channel::Stdout.print(&match common.json {
        true => json_line(&plan),
        false => report::plan::text(&plan),
    })?;
    Ok(exit_code::OK)
}
