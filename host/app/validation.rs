//! Validates and retires judges.

use anyhow::Result;

use super::Workspace;
use crate::decision::{JudgeThresholds, Policy};
use crate::evidence::{BadInput, Criterion, ValidationStatus, suggest};
use crate::stats::Agreement;
use crate::store::Store;

/// What a person may do to the current version of a judge.
#[derive(Clone, Copy)]
pub enum StatusChange {
    Validate,
    Retire,
}

/// How well the project's evaluators agree with people's labels.
pub struct Review {
    pub evaluators: Vec<EvaluatorStatus>,
    pub thresholds: JudgeThresholds,
    pub confidence: f64,
    /// Whether a validation was asked for, and the labels fell short.
    pub was_refused: bool,
}

/// One evaluator's validation status, and its agreement with the labels.
pub struct EvaluatorStatus {
    pub criterion: Criterion,
    /// The validation status, or `None` if nobody has validated or retired this version.
    pub status: Option<ValidationStatus>,
    pub agreement: Agreement,
}

/// Reports on the evaluator `name`, or on all. A `change` is applied first; it holds the action,
/// who is responsible and their reason.
pub async fn review_evaluators(
    workspace: &Workspace,
    name: Option<&str>,
    change: Option<(StatusChange, &str, Option<&str>)>,
) -> Result<Review> {
    let file = workspace.project_file()?;
    let policy = workspace.policy_for_project(&file.config)?;
    let thresholds = policy.as_ref().and_then(|policy| policy.judge_thresholds).unwrap_or_default();
    let confidence = policy.map_or(Policy::DEFAULT_CONFIDENCE, |policy| policy.confidence_level);
    let (project, folder) = (workspace.open(file)?, workspace.folder()?);
    let criteria = chosen(project.plan().await?.criteria, name)?;

    let store = Store::create(&folder)?;
    let runs = store.runs()?;
    let judged = |agreement| match thresholds.are_met(agreement, confidence) {
        true => ValidationStatus::Validated(agreement),
        false => ValidationStatus::Refused(agreement),
    };
    let mut review = Review { evaluators: Vec::new(), thresholds, confidence, was_refused: false };
    for criterion in criteria {
        let agreement = store.agreement(&criterion, &runs)?;
        if let Some((change, by, reason)) = change {
            let status = match change {
                StatusChange::Retire if !criterion.needs_validation => {
                    let place = format!("criterion `{}`", criterion.name);
                    let problem = "only a model's verdicts can be retired";
                    return Err(
                        BadInput::new(place, problem, "change or remove the evaluator").into()
                    );
                }
                StatusChange::Retire => ValidationStatus::Retired,
                StatusChange::Validate if agreement.agreed().observed() == 0 => {
                    return Err(no_labels(&criterion).into());
                }
                StatusChange::Validate => judged(agreement),
            };
            store.add_validation(criterion.digest, status, by, reason)?;
            review.was_refused |= matches!(status, ValidationStatus::Refused(_));
        }
        // The policy may have become stricter since it was validated.
        let status = store.validations()?.remove(&criterion.digest).map(|status| match status {
            ValidationStatus::Validated(shown) => judged(shown),
            other => other,
        });
        review.evaluators.push(EvaluatorStatus { criterion, status, agreement });
    }
    Ok(review)
}

fn chosen(criteria: Vec<Criterion>, name: Option<&str>) -> Result<Vec<Criterion>, BadInput> {
    let Some(name) = name else { return Ok(criteria) };
    let names: Vec<&str> = criteria.iter().map(|criterion| criterion.name.as_str()).collect();
    let found = criteria.iter().find(|criterion| criterion.name == name);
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
