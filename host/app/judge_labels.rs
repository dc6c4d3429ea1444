//! Gathers what a project and its store know about a judge: labels, verdicts and any retirement.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::datasets::LabelFiles;
use crate::decision::Validation;
use crate::engine::{EvaluationPlan, LabelToJudge};
use crate::evaluators::Evaluator;
use crate::evidence::{
    Criterion, Digest, Judgment, JudgmentStatus, LabelledAnswer, Shard, printable,
};
use crate::platform::Ui;
use crate::store::{Folder, OldLabel, Store};

/// The labelled answers of a criterion, and what one version of its judge made of them.
pub(super) struct JudgeLabels {
    answers: Vec<LabelledAnswer>,
    verdicts: HashMap<Digest, Judgment>,
    is_retired: bool,
}

impl JudgeLabels {
    /// Reads the project's files and its store, if there is one. It writes nothing.
    pub fn load(folder: &Folder, store: Option<&Store>, criterion: &Criterion) -> Result<Self> {
        let files = LabelFiles(&folder.root);
        let mut is_retired = files.retirements()?.iter().any(|it| it.version == criterion.digest);
        let (mut labels, mut verdicts) = (Vec::new(), HashMap::new());
        if let Some(store) = store {
            for old in store.old_labels()?.into_iter().filter(|it| it.criterion == criterion.name) {
                let verdict =
                    old.verdict.filter(|it| it.0 == criterion.digest && is_settled(&it.1));
                verdicts.extend(verdict.map(|(_, judgment)| (old.label.answer_digest(), judgment)));
                labels.push(old.label);
            }
            verdicts.extend(store.label_verdicts(criterion.digest)?);
            is_retired |= store.old_retirement(criterion)?.is_some();
        }
        labels.extend(files.labels(&criterion.name)?);
        Ok(Self { answers: LabelledAnswer::group(labels), verdicts, is_retired })
    }

    pub fn validation(&self) -> Validation {
        Validation::new(&self.answers, &self.verdicts, self.is_retired)
    }

    /// The digests of the answers that this person has labelled.
    pub fn labelled_by(&self, by: &str) -> HashSet<Digest> {
        self.answers
            .iter()
            .filter(|answer| answer.labels.iter().any(|label| label.by == by))
            .map(|answer| answer.digest)
            .collect()
    }

    /// The answers that the judge has given no verdict on or, without `use_cache`, all of them.
    pub fn into_unjudged(self, use_cache: bool) -> impl Iterator<Item = LabelledAnswer> {
        let Self { answers, verdicts, .. } = self;
        let is_judged =
            move |answer: &LabelledAnswer| verdicts.get(&answer.digest).is_some_and(is_settled);
        answers.into_iter().filter(move |answer| !(use_cache && is_judged(answer)))
    }
}

fn is_settled(judgment: &Judgment) -> bool {
    use JudgmentStatus::{Excluded, Failed, Passed};
    matches!(judgment.status, Passed | Failed | Excluded)
}

/// Whether labels can validate a criterion that needs it. They cannot if it gives scores.
fn takes_labels(criterion: &Criterion) -> bool {
    criterion.needs_validation && criterion.score_range.is_none()
}

/// What is known about each of `criteria` that needs validation, by its name.
pub(super) fn validations(
    store: &Store,
    criteria: &[Criterion],
) -> Result<HashMap<String, Validation>> {
    let of = |criterion: &Criterion| {
        let validation = JudgeLabels::load(store.folder(), Some(store), criterion)?.validation();
        Ok((criterion.name.clone(), validation))
    };
    criteria.iter().filter(|criterion| criterion.needs_validation).map(of).collect()
}

/// The labelled answers that a run of `plan` must judge. Shards share them out.
pub(super) fn labels_to_judge(
    folder: &Folder,
    store: Option<&Store>,
    plan: &EvaluationPlan,
    shard: Option<Shard>,
    use_cache: bool,
) -> Result<Vec<LabelToJudge>> {
    let (mut all, shard) = (Vec::new(), shard.unwrap_or(Shard::WHOLE));
    for (index, (criterion, evaluator)) in plan.criteria.iter().zip(&plan.evaluators).enumerate() {
        if takes_labels(criterion) && matches!(evaluator, Evaluator::Called(_)) {
            let unjudged = JudgeLabels::load(folder, store, criterion)?.into_unjudged(use_cache);
            let ours = unjudged.filter(|answer| shard.holds(&answer.labels[0].to_judge().0));
            all.extend(ours.map(|answer| (index, answer)));
        }
    }
    Ok(all)
}

/// Copies the labels of a store of format 1 into the project's files, once, with the retirements of
/// `criteria`.
pub(super) fn carry_over(store: &Store, criteria: &[Criterion], ui: &dyn Ui) -> Result<()> {
    let files = LabelFiles(&store.folder().root);
    for criterion in criteria {
        if let Some(retirement) = store.old_retirement(criterion)?
            && files.retirements()?.iter().all(|it| it.version != criterion.digest)
        {
            files.set_retirement(criterion.digest, Some(retirement))?;
        }
    }
    if store.old_labels()?.is_empty() {
        return Ok(());
    }
    // The store's lock also keeps two commands from writing the files at once.
    let batch = store.batch()?;
    let mut by_criterion = std::collections::BTreeMap::<String, Vec<_>>::new();
    for OldLabel { criterion, label, verdict } in store.old_labels()? {
        if let Some((judge, judgment)) = verdict.filter(|(_, judgment)| is_settled(judgment)) {
            batch.set_label_verdict(judge, label.answer_digest(), &judgment)?;
        }
        by_criterion.entry(criterion).or_default().push(label);
    }
    for (criterion, old) in by_criterion {
        files.update(&criterion, |newer| [old, newer].concat())?;
        let file = printable(&LabelFiles::name_of(&criterion));
        ui.note(&format!("The labels in the store were copied to {file}. Commit that file.\n"))?;
    }

    batch.mark_labels_carried_over()?;
    batch.commit()
}
