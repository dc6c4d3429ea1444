//! Validates and retires judges.

use anyhow::Result;
use serde_json::json;

use super::Workspace;
use super::judge_labels::{JudgeLabels, carry_over};
use crate::datasets::LabelFiles;
use crate::decision::{JudgeThresholds, Policy, Validation, ValidationStatus};
use crate::engine::{EvaluationPlan, LabelCheck};
use crate::evaluators::Evaluator;
use crate::evidence::{BadInput, Criterion, Retirement, Stopped, suggest};
use crate::store::Store;

/// What a person may do to the current version of a judge.
#[derive(Clone, Copy)]
pub enum StatusChange {
    Validate,
    Retire,
}

/// How well the project's evaluators agree with people's labels.
pub struct Review {
    pub evaluators: Vec<(Criterion, Validation)>,
    pub thresholds: JudgeThresholds,
    pub confidence: f64,
    /// Whether a validation was asked for, and the labels fell short.
    pub was_refused: bool,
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
    let plan = project.plan().await?;
    let chosen = chosen(&plan.criteria, name)?;

    let store =
        if change.is_some() { Some(Store::create(&folder)?) } else { Store::open(&folder)? };
    let mut review = Review { evaluators: Vec::new(), thresholds, confidence, was_refused: false };
    for index in chosen {
        let (criterion, files) = (&plan.criteria[index], LabelFiles(&folder.root));
        let load =
            || JudgeLabels::load(&folder, store.as_ref(), criterion).map(|it| it.validation());
        match change.zip(store.as_ref()) {
            Some(((StatusChange::Retire, by, reason), _)) => {
                files.set_retirement(criterion.digest, Some(retirement(criterion, by, reason)?))?
            }
            Some(((StatusChange::Validate, by, reason), store)) => {
                carry_over(store, &plan.criteria, &*workspace.ui)?;
                judge_labels(workspace, store, &plan, index).await?;
                let validation = Validation { is_retired: false, ..load()? };
                let agreement = validation.errors.agreement();
                if agreement.agreed().observed() == 0 {
                    return Err(no_labels(criterion).into());
                }
                review.was_refused =
                    validation.status(thresholds, confidence) != ValidationStatus::Validated;
                let status = if review.was_refused { "refused" } else { "validated" };
                store.add_validation(criterion.digest, &json!({status: agreement}), by, reason)?;
                if !review.was_refused {
                    files.set_retirement(criterion.digest, None)?;
                }
            }
            None => {}
        }
        review.evaluators.push((criterion.clone(), load()?));
    }
    Ok(review)
}

/// Runs the evaluator at `index` on the labelled answers that it has given no verdict on.
async fn judge_labels(
    workspace: &Workspace,
    store: &Store,
    plan: &EvaluationPlan,
    index: usize,
) -> Result<()> {
    let criterion = &plan.criteria[index];
    if criterion.score_range.is_some() {
        let place = format!("criterion `{}`", criterion.name);
        return Err(BadInput::new(place, "it gives scores", "name one that passes or fails").into());
    }
    let unjudged = JudgeLabels::load(store.folder(), Some(store), criterion)?.into_unjudged(true);
    let labels: Vec<_> = unjudged.map(|answer| (index, answer)).collect();
    if let Evaluator::Called(judge) = &plan.evaluators[index]
        && !labels.is_empty()
    {
        plan.network.check()?;
        judge.verify().await?;
    }
    let stop = workspace.ui.catch_interrupts();
    LabelCheck { store, plan, run: None, use_cache: true, stop: stop.clone() }.run(&labels).await?;
    stop.cause().map_or(Ok(()), |cause| Err(Stopped(cause.to_string()).into()))
}

fn retirement(
    criterion: &Criterion,
    by: &str,
    reason: Option<&str>,
) -> Result<Retirement, BadInput> {
    if !criterion.needs_validation {
        let place = format!("criterion `{}`", criterion.name);
        let problem = "only a model's verdicts can be retired";
        return Err(BadInput::new(place, problem, "change or remove the evaluator"));
    }
    let (by, reason) = (by.into(), reason.map(Into::into));
    Ok(Retirement { criterion: criterion.name.clone(), version: criterion.digest, by, reason })
}

/// The index of the criterion `name`, or else the indexes of all.
fn chosen(criteria: &[Criterion], name: Option<&str>) -> Result<std::ops::Range<usize>, BadInput> {
    let Some(name) = name else { return Ok(0..criteria.len()) };
    let names: Vec<&str> = criteria.iter().map(|criterion| criterion.name.as_str()).collect();
    let index = names.iter().position(|known| *known == name).ok_or_else(|| {
        let place = format!("criterion `{name}`");
        BadInput::new(place, "the project has none of that name", suggest(name, &names))
    })?;
    Ok(index..index + 1)
}

fn no_labels(criterion: &Criterion) -> BadInput {
    BadInput::new(
        LabelFiles::name_of(&criterion.name),
        "there is no labelled answer to check the judge on",
        "run the project, and label its answers with `oloproof labels export`",
    )
}
