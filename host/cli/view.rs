//! `oloproof view`: serves the stored runs to the user's browser.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::block_on;
use super::shared::{Common, PolicyChoice};
use crate::report::{Channel, json_line};
use crate::view::Viewer;

#[derive(Args)]
pub struct Arguments {
    /// Only print the address, and open no browser
    #[arg(long)]
    no_open: bool,
    /// The port on 127.0.0.1 to listen on [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
}

pub fn execute(Arguments { no_open, port, common, policy }: &Arguments) -> Result<u8> {
    block_on(async {
        let viewer =
            Viewer::bind(common.workspace().with_policy(policy), port.unwrap_or(0)).await?;
        let address = viewer.address();
        Channel::Stdout.print(&if common.json {
            json_line(&json!({"address": address}))
        } else {
            address + "\n"
        })?;
        if !no_open && viewer.open_in_browser().is_err() {
            Channel::Stderr
                .print("No browser could be started, so open that address yourself.\n")?;
        }
        Channel::Stderr.print("The address is secret. Press Ctrl-C to stop.\n")?;
        viewer.serve().await
    })
}
