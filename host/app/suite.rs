//! Checks a suite's cases, and copies them into the store.

use anyhow::Result;

use super::project::Project;
use crate::calls::Callee;
use crate::datasets::DatasetScan;
use crate::engine::EvaluationPlan;
use crate::evaluators::Evaluator;
use crate::evidence::{Digest, Shard, Suite, count_of};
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
        let (store, suite) =
            store_suite(&project, &plan.evaluators, Some(&*plan.system), folder, ui)?;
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

/// Checks the dataset against the evaluators and any system, and stores its cases.
pub fn store_suite(
    project: &Project,
    evaluators: &[Evaluator],
    system: Option<&dyn Callee>,
    folder: &Folder,
    ui: &dyn Ui,
) -> Result<(Store, StoredSuite)> {
    let suite = check_dataset(project, evaluators, system, ui)?;
    let (store, dataset) = (Store::create(folder)?, &project.dataset);
    let id = (store.add_suite(&suite, |add_case| dataset.visit(add_case))?).ok_or_else(|| {
        project.config.dataset.error("changed while it was being read", "run again")
    })?;
    let of_whole = |shard| anyhow::Ok((shard, dataset.whole().read(|_| Ok(()))?.suite.digest));
    let suite = StoredSuite {
        dataset_digest: dataset.digest()?,
        is_subset: dataset.selection.is_a_part(),
        shard: dataset.selection.shard.map(of_whole).transpose()?,
        id,
        suite,
    };
    Ok((store, suite))
}

fn check_dataset(
    project: &Project,
    evaluators: &[Evaluator],
    system: Option<&dyn Callee>,
    ui: &dyn Ui,
) -> Result<Suite> {
    let mut inputs = Vec::new();
    let DatasetScan { suite, unnamed } = project.check_references(evaluators, |case| {
        system.map_or(Ok(()), |system| project.check_input(system, case))?;
        inputs.push(case.input_fingerprint());
        Ok(())
    })?;
    if unnamed > 0 {
        ui.note(&format!(
            "Warning: {} without an `id` will be named by content, so an edit renames the case.\n",
            count_of(unnamed, "row")
        ))?;
    }
    inputs.sort_unstable();
    inputs.dedup();
    let copies = suite.cases - inputs.len() as u64;
    if copies > 0 && !suite.is_grouped {
        ui.note(&format!(
            "Warning: another case has the same input as {}. Copies make intervals too narrow; \
             remove them, or give them one `group_id`.\n",
            count_of(copies, "case")
        ))?;
    }
    Ok(suite)
}
