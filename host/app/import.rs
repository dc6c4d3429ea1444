//! Stores another tool's scores as a run.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::lifecycle::ActiveRun;
use super::suite::StoredSuite;
use super::{Conclusion, Workspace};
use crate::datasets::{Scores, SuiteBuilder};
use crate::engine::{EvaluationPlan, Sources};
use crate::evaluators::{Evaluator, Imported};
use crate::evidence::{Analysis, BadInput, Case, Criterion, StepChecks};
use crate::project::{Concurrency, Retries};
use crate::store::{AnswerTable, Store};
use crate::systems::RecordedSystem;

const ANALYSIS: Analysis =
    Analysis { metrics: Vec::new(), replicates: 1, slices: Vec::new(), min_slice_support: 0 };

/// Makes a run of the scores in `file`, compares it with those in `baseline`, and decides it.
pub async fn import_scores(
    workspace: &Workspace,
    file: &Path,
    baseline: Option<&Path>,
) -> Result<Conclusion> {
    let candidate = Scores::read(file)?;
    let baseline =
        baseline.map(|path| Scores::read(path).map(|scores| (path, scores))).transpose()?;
    if let Some((path, _)) =
        baseline.as_ref().filter(|(_, other)| other.criteria != candidate.criteria)
    {
        let problem = "its criteria, their ranges or their judges are not the candidate's";
        return Err(
            BadInput::new(path.display(), problem, "score both systems in the same way").into()
        );
    }
    let policy = workspace.read_policy(&candidate.criteria, &ANALYSIS)?;

    // A case that only one file has is missing in the other.
    let ids =
        candidate.cases.keys().chain(baseline.iter().flat_map(|(_, scores)| scores.cases.keys()));
    let (store, ui) = (Store::create(&workspace.folder()?)?, &*workspace.ui);
    let suite = store_suite(&store, ids.collect())?;
    let mut baseline_run = None;
    if let Some((path, scores)) = &baseline {
        let plan = plan_for(path, scores)?;
        let mut run = ActiveRun::start(&store, &suite, &plan, None, None)?;
        run.execute(ui, None, &Sources::ALL).await?;
        baseline_run = Some(run.finish_as_baseline()?);
    }
    let plan = plan_for(file, &candidate)?;
    let mut run = ActiveRun::start(&store, &suite, &plan, policy.as_ref(), baseline_run.as_ref())?;
    run.execute(ui, None, &Sources::ALL).await?;
    Ok(Conclusion { summary: run.finish()?, store })
}

/// Stores a suite with one case for each id.
fn store_suite(store: &Store, ids: BTreeSet<&String>) -> Result<StoredSuite> {
    let cases = || {
        ids.iter().map(|id| Case {
            id: (*id).clone(),
            input: json!(id),
            expected: None,
            metadata: Default::default(),
            group_id: None,
            time_order: None,
            episode: None,
        })
    };
    let mut suite = SuiteBuilder::new();
    cases().try_for_each(|case| suite.add(&case, 0, true))?;
    let suite = suite.finish()?.expect("a set has no id twice");
    let id = store
        .add_suite(&suite, |add_case| cases().try_for_each(|case| add_case((&case).into())))?
        .expect("the cases are the same");
    Ok(StoredSuite { id, dataset_digest: suite.rows_digest, suite, is_subset: false, shard: None })
}

/// Returns a plan whose system answers with the scores, and whose evaluators read them back.
fn plan_for(path: &Path, scores: &Scores) -> Result<EvaluationPlan> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let answers = AnswerTable::new()?;
    for (id, judgments) in &scores.cases {
        answers.add(id, &(json!(judgments), Vec::new()))?;
    }
    let evaluator =
        |criterion: &Criterion| Evaluator::BuiltIn(Arc::new(Imported(criterion.name.clone())));
    Ok(EvaluationPlan {
        project: "imported scores".into(),
        system: Arc::new(RecordedSystem::new(&json!(name), answers)?),
        system_name: name,
        system_version: None,
        is_entrant: false,
        component: None,
        lower_is_better: Vec::new(),
        step_checks: StepChecks::default(),
        is_native: false,
        is_service: false,
        is_recorded: true,
        has_version: false,
        // Every score is in hand, so stopping early would save nothing.
        may_stop_early: false,
        evaluators: scores.criteria.iter().map(evaluator).collect(),
        criteria: scores.criteria.clone(),
        analysis: ANALYSIS,
        concurrency: Concurrency::default(),
        retries: Retries::default(),
        pricing: Vec::new(),
        programs: Vec::new(),
        network: Arc::default(),
        meter: Arc::default(),
    })
}
