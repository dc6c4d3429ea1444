//! Checks a suite's cases, and copies them into the store.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tracing::info;

use super::project::Project;
use crate::calls::Callee;
use crate::datasets::DatasetScan;
use crate::engine::EvaluationPlan;
use crate::evaluators::Evaluator;
use crate::evidence::{Criterion, Digest, Shard, Suite, WrittenCase, count_of};
use crate::platform::Ui;
use crate::store::{Folder, Store, SuiteId};

/// A suite whose cases are in the store, with the facts about its source that a manifest records.
pub struct StoredSuite {
    pub id: SuiteId,
    pub suite: Suite,
    pub dataset_digest: Digest,
    pub is_subset: bool,
    /// For a shard, which it is and the digest of the whole suite.
    pub shard: Option<(Shard, Digest)>,
}

/// A project whose cases are checked and stored, so that runs of it can start.
pub struct PreparedRun {
    pub project: Project,
    pub store: Store,
    pub suite: StoredSuite,
}

impl PreparedRun {
    /// Checks the dataset and stores its cases. No store is created until every row has passed.
    pub fn new(
        project: Project,
        plan: &EvaluationPlan,
        folder: &Folder,
        ui: &dyn Ui,
    ) -> Result<Self> {
        let (store, suite) = store_suite(
            &project,
            &plan.evaluators,
            &plan.criteria,
            Some(&*plan.system),
            folder,
            ui,
        )?;
        Ok(Self { project, store, suite })
    }

    /// Checks, before any call, that these callees of `plan` load.
    pub async fn verify<'a>(
        &self,
        plan: &EvaluationPlan,
        callees: impl Iterator<Item = &'a dyn Callee>,
    ) -> Result<()> {
        verify(&self.store, plan, callees).await
    }
}

/// See [`PreparedRun::verify`].
pub async fn verify<'a>(
    store: &Store,
    plan: &EvaluationPlan,
    callees: impl Iterator<Item = &'a dyn Callee>,
) -> Result<()> {
    // Skip a callee that has loaded before: if its calls are cached, it is never needed. What a
    // native system loads may have changed unseen.
    for callee in callees {
        let is_native = plan.is_native && callee.digest() == plan.system.digest();
        if is_native || !store.is_verified(callee.digest(), callee.limits_digest())? {
            callee.verify().await?;
            store.mark_verified(callee.digest(), callee.limits_digest())?;
        }
    }
    Ok(())
}

/// What checking a dataset found.
#[derive(Serialize, Deserialize)]
struct Findings {
    suite: Suite,
    dataset_digest: Digest,
    /// For a shard, the digest of the whole suite.
    whole: Option<Digest>,
    warnings: String,
    /// See [`DatasetScan::cases`].
    #[serde(skip)]
    cases: Option<Vec<WrittenCase>>,
}

/// Checks the dataset against the evaluators and any system, and stores its cases. A check that has
/// passed before is not made again.
pub fn store_suite(
    project: &Project,
    evaluators: &[Evaluator],
    criteria: &[Criterion],
    system: Option<&dyn Callee>,
    folder: &Folder,
    ui: &dyn Ui,
) -> Result<(Store, StoredSuite)> {
    let (dataset, config) = (&project.dataset, &project.config);
    let states = dataset.file_states();
    // With the sizes in the key, a file that is too large is refused before it is digested.
    let sizes = states.map(|state| state.map(|(bytes, _)| bytes));
    let (version, digest) = (env!("CARGO_PKG_VERSION"), system.map(Callee::digest));
    let inputs = json!([version, sizes, dataset.episode_keys, criteria, config.analysis, digest]);
    let key = Digest::of_json("dataset-check/v1", &inputs);

    let store = folder.database().exists().then(|| Store::create(folder)).transpose()?;
    let known: Option<Findings> = store.as_ref().map_or(Ok(None), |store| store.findings(key))?;
    let (mut findings, is_new) = match known {
        Some(findings) if findings.dataset_digest == dataset.digest()? => (findings, false),
        _ => (check_dataset(project, evaluators, system)?, true),
    };
    let changed = || config.dataset.error("changed while it was being read", "run again");
    // Otherwise the digest could be of other cases than those that were checked.
    ensure!(dataset.file_states() == states, changed());
    if !findings.warnings.is_empty() {
        ui.note(&findings.warnings)?;
    }
    let store = store.map_or_else(|| Store::create(folder), Ok)?;
    let id = store.add_suite(&findings.suite, |add_case| match findings.cases.take() {
        Some(cases) => cases.into_iter().try_for_each(add_case),
        None => dataset.visit(|case| add_case(case.into())),
    })?;
    let id = id.ok_or_else(changed)?;
    // The dataset's digest does not cover the files that its cases name.
    if is_new && !dataset.names_files() {
        store.keep_findings(id, key, &findings)?;
    }
    let Findings { suite, dataset_digest, whole, .. } = findings;
    let (is_subset, shard) = (dataset.selection.is_a_part(), dataset.selection.shard.zip(whole));
    Ok((store, StoredSuite { id, suite, dataset_digest, is_subset, shard }))
}

fn check_dataset(
    project: &Project,
    evaluators: &[Evaluator],
    system: Option<&dyn Callee>,
) -> Result<Findings> {
    info!("checking the dataset");
    let (mut inputs, mut warnings) = (Vec::new(), String::new());
    let DatasetScan { suite, unnamed, cases } = project.check_references(evaluators, |case| {
        system.map_or(Ok(()), |system| project.check_input(system, case))?;
        inputs.push(case.input_fingerprint());
        Ok(())
    })?;
    if unnamed > 0 {
        warnings += &format!(
            "Warning: {} without an `id` will be named by content, so an edit renames the case.\n",
            count_of(unnamed, "row")
        );
    }
    inputs.sort_unstable();
    inputs.dedup();
    let copies = suite.cases - inputs.len() as u64;
    if copies > 0 && !suite.is_grouped {
        warnings += &format!(
            "Warning: another case has the same input as {}. Copies make intervals too narrow; \
             remove them, or give them one `group_id`.\n",
            count_of(copies, "case")
        );
    }
    let dataset = &project.dataset;
    let whole = dataset.selection.shard.map(|_| dataset.whole().read(|_| Ok(()))).transpose()?;
    let whole = whole.map(|whole| whole.suite.digest);
    Ok(Findings { suite, dataset_digest: dataset.digest()?, whole, warnings, cases })
}
