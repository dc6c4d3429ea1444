//! `oloproof check`: validates a project and tries one case.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::block_on;
use super::shared::{Common, PolicyChoice, SystemChoice, Trust};
use super::terminal::Terminal;
use crate::app::{self, Workspace};
use crate::report::check::CheckReport;
use crate::report::{Channel, json_line};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    system: SystemChoice,
    /// The case to try [default: the first]
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    case: Option<String>,
    /// Try no case
    #[arg(long, conflicts_with = "case")]
    no_call: bool,
    #[command(flatten)]
    trust: Trust,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let Arguments { common, policy, system, trust, case, no_call } = arguments;
    let checked = block_on(async {
        let workspace = Workspace {
            ui: Arc::new(Terminal::interruptible(common.json)?),
            ..common.workspace().with_policy(policy).with_system(system).with_trust(trust)
        };
        app::check(&workspace, case.as_deref(), !no_call).await
    })?;
    let report = CheckReport::new(&checked);
    Channel::Stdout.print(&if common.json {
        json_line(&report.document())
    } else {
        report.text()
    })?;
    Ok(checked.exit_code())
}
