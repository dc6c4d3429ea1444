//! `oloproof plan`: says how many cases the rules need to be decided.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::block_on;
use super::shared::{Common, PolicyChoice, RUN_OR_COMPARISON_HELP, Trust};
use crate::app;
use crate::decision::exit_code;
use crate::evidence::count_of;
use crate::report::{self, Channel, json_line};

#[derive(Args)]
pub struct Arguments {
    #[arg(help = format!("{RUN_OR_COMPARISON_HELP} [default: say what the project's suite is able to decide]"))]
    id: Option<String>,
    /// Accepted for the Python Oloproof's sake: an id says what it names
    #[arg(long = "run", hide = true)]
    _run: bool,
    /// The chance of a decision that the larger size is to give
    #[arg(long, value_name = "SHARE", default_value = "0.8", value_parser = power)]
    power: f64,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    trust: Trust,
}

fn power(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|share| (0.5..=0.999).contains(share));
    share.ok_or("write a share from 0.5 to 0.999, such as 0.9")
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let Arguments { common, policy, trust, .. } = arguments;
    let workspace = common.workspace().with_policy(policy).with_trust(trust);
    Channel::Stdout.print(&match &arguments.id {
        Some(id) => {
            let plan = app::plan_more_cases(&workspace, id, arguments.power)?;
            if common.json { json_line(&plan) } else { report::plan::text(&plan) }
        }
        None => match block_on(app::suite_feasibility(&workspace))? {
            (cases, rules) if common.json => json_line(&json!({"cases": cases, "rules": rules})),
            (cases, rules) => {
                format!(
                    "This suite has {}.\n{}",
                    count_of(cases, "case"),
                    report::plan::feasibility(&rules)
                )
            }
        },
    })?;
    Ok(exit_code::OK)
}
