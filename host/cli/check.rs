//! `oloproof check`: validates a project and tries one case.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::block_on;
use super::failure;
use super::shared::{Common, PolicyChoice, SystemChoice, Trust};
use super::terminal::Terminal;
use crate::app::{self, Workspace};
use crate::decision::exit_code;
use crate::evidence::BadInput;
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
    block_on(async {
        let workspace = Workspace {
            ui: Arc::new(Terminal::interruptible(common.json)?),
            ..common.workspace().with_policy(policy).with_system(system).with_trust(trust)
        };
        let (files, mut code) = (workspace.project_files()?, exit_code::OK);
        let has_several = files.len() > 1;
        for file in files {
            let checked = match app::check(&workspace, file, case.as_deref(), !no_call).await {
                // The next system may have a problem of its own.
                Err(error) if has_several && error.is::<BadInput>() => {
                    code = failure::report(&error, common.json);
                    continue;
                }
                checked => checked?,
            };
            let report = CheckReport::new(&checked);
            Channel::Stdout.print(&if common.json {
                json_line(&report.document())
            } else {
                report.text()
            })?;
            code = if code == exit_code::OK { checked.exit_code() } else { code };
        }
        Ok(code)
    })
}
