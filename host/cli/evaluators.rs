//! `oloproof evaluators`.

use anyhow::Result;
use clap::{Args, Subcommand};

use super::shared::{Common, PolicyChoice, Trust};
use crate::app::EvaluationPlan;
use crate::decision::{Policy, exit_code};
use crate::evidence::{BadInput, Criterion, ValidationStatus, suggest};
use crate::project::{Config, Consent, Project};
use crate::report::judges::JudgeView;
use crate::report::{Channel, json_line};
use crate::store::Store;
use crate::toolchain::Setup;

#[derive(Subcommand)]
pub enum Action {
    /// Show each evaluator as the project now has it, and how it agrees with people
    List {
        /// Show only this one
        criterion: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Let rules rest on a judge, if its agreement with the labels meets the policy's thresholds
    Validate(Ruling),
    /// Leave every rule that rests on this version of a judge to a person
    Retire(Ruling),
}

#[derive(Args)]
pub struct Ruling {
    criterion: String,
    /// Who answers for this
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    by: String,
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
            Self::Validate(ruling) | Self::Retire(ruling) => {
                (Some(&ruling.criterion), &ruling.options)
            }
        }
    }

    pub fn common(&self) -> &Common {
        &self.parts().1.common
    }

    pub fn execute(&self) -> Result<u8> {
        let (name, Options { common, policy, trust }) = self.parts();
        let config = Config::load(&common.config)?;
        let policy = policy.for_project(&common.config, &config)?;
        let thresholds =
            policy.as_ref().and_then(|policy| policy.judge_thresholds).unwrap_or_default();
        let confidence =
            policy.map_or(Policy::DEFAULT_CONFIDENCE, |policy| policy.confidence_level);
        let project = Project::open(config, trust.or(Consent::Ask))?;
        let criteria = chosen(
            super::block_on(EvaluationPlan::gather(
                &project,
                &self.common().folder()?,
                Setup::Allowed,
            ))?
            .criteria,
            name,
        )?;
        let store = Store::create(&self.common().folder()?)?;
        let runs = store.runs()?;

        let mut code = exit_code::OK;
        for criterion in &criteria {
            let agreement = store.agreement(criterion, &runs)?;
            let ruled = match self {
                Self::List { .. } => None,
                Self::Retire(_) if !criterion.needs_validation => {
                    let place = format!("criterion `{}`", criterion.name);
                    return Err(BadInput::new(
                        place,
                        "only a model's verdicts can be retired",
                        "change or remove the evaluator",
                    )
                    .into());
                }
                Self::Retire(ruling) => Some((ValidationStatus::Retired, ruling)),
                Self::Validate(_) if agreement.agreed().observed() == 0 => {
                    return Err(no_labels(criterion).into());
                }
                Self::Validate(ruling) if thresholds.are_met(agreement, confidence) => {
                    Some((ValidationStatus::Validated(agreement), ruling))
                }
                Self::Validate(ruling) => Some((ValidationStatus::Refused(agreement), ruling)),
            };
            if let Some((status, Ruling { by, reason, .. })) = ruled {
                store.add_validation(criterion.digest, status, by, reason.as_deref())?;
                if let ValidationStatus::Refused(_) = status {
                    code = exit_code::BAD_INPUT;
                }
            }
            let status =
                store.validations()?.remove(&criterion.digest).map(|status| match status {
                    ValidationStatus::Validated(shown)
                        if !thresholds.are_met(shown, confidence) =>
                    {
                        ValidationStatus::Refused(shown)
                    }
                    other => other,
                });
            let view = JudgeView::new(criterion, status, agreement, confidence);
            Channel::Stdout.print(&if common.json {
                json_line(&view)
            } else {
                view.text(thresholds)
            })?;
        }
        Ok(code)
    }
}

fn chosen(criteria: Vec<Criterion>, name: Option<&String>) -> Result<Vec<Criterion>, BadInput> {
    let Some(name) = name else { return Ok(criteria) };
    let names: Vec<&str> = criteria.iter().map(|criterion| criterion.name.as_str()).collect();
    let found = criteria.iter().find(|criterion| criterion.name == *name);
    let unknown = || {
        BadInput::new(
            format!("criterion `{name}`"),
            "the project has none of that name",
            suggest(name, &names),
        )
    };
    Ok(vec![found.ok_or_else(unknown)?.clone()])
}

fn no_labels(criterion: &Criterion) -> BadInput {
    BadInput::new(
        format!("criterion `{}`", criterion.name),
        "no labelled answer has a verdict from this version of its judge",
        "run the project as it is now, and label its answers with `oloproof labels export`",
    )
}
