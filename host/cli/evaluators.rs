//! `oloproof evaluators`: lists, validates and retires judges.

use std::sync::Arc;

use anyhow::Result;
use clap::{Args, Subcommand};

use super::block_on;
use super::shared::{Common, PolicyChoice, Trust};
use super::terminal::Terminal;
use crate::app::{self, StatusChange, Workspace};
use crate::decision::exit_code;
use crate::report::judges::JudgeView;
use crate::report::{Channel, json_line};

#[derive(Subcommand)]
pub enum Action {
    /// Show each evaluator as the project now has it, and how it agrees with people
    List {
        /// Show only this one
        criterion: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Run a judge on the labelled answers, and list where it disagrees with people
    Validate(Signature),
    /// Leave every rule that rests on this version of a judge to a person
    Retire(Signature),
}

#[derive(Args)]
pub struct Signature {
    criterion: String,
    /// Who answers for this
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    by: Option<String>,
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    trust: Trust,
}

impl Action {
    fn parts(&self) -> (Option<&String>, &Options) {
        match self {
            Self::List { criterion, options } => (criterion.as_ref(), options),
            Self::Validate(change) | Self::Retire(change) => {
                (Some(&change.criterion), &change.options)
            }
        }
    }

    pub fn common(&self) -> &Common {
        &self.parts().1.common
    }

    pub fn execute(&self) -> Result<u8> {
        let (name, Options { common, policy, trust }) = self.parts();
        let workspace = common.workspace().with_policy(policy).with_trust(trust);
        let change = match self {
            Self::List { .. } => None,
            Self::Validate(Signature { by, reason, .. }) => {
                Some((StatusChange::Validate, by.as_deref().unwrap_or_default(), reason.as_deref()))
            }
            Self::Retire(Signature { by, reason, .. }) => {
                Some((StatusChange::Retire, by.as_deref().unwrap_or_default(), reason.as_deref()))
            }
        };
        let review = block_on(async {
            let workspace =
                Workspace { ui: Arc::new(Terminal::interruptible(false)?), ..workspace };
            app::review_evaluators(&workspace, name.map(String::as_str), change).await
        })?;
        for (criterion, validation) in &review.evaluators {
            let view = JudgeView::new(criterion, validation, review.thresholds, review.confidence);
            Channel::Stdout.print(&if common.json { json_line(&view) } else { view.text() })?;
        }
        Ok(if review.was_refused { exit_code::BAD_INPUT } else { exit_code::OK })
    }
}
