//! A project whose cases are checked and stored, ready for runs.

use std::collections::HashSet;

use anyhow::Result;

use super::{EvaluationPlan, results};
use crate::decision::Policy;
use crate::evidence::{Manifest, Run, Suite, count_of};
use crate::project::{Project, SystemKind};
use crate::report::Channel;
use crate::report::run::age_of_answers;
use crate::store::{Folder, Store, SuiteId};

pub struct PreparedRun {
    pub project: Project,
    pub store: Store,
    pub suite: Suite,
    pub suite_id: SuiteId,
}

impl PreparedRun {
    pub fn set(project: Project, plan: &EvaluationPlan, folder: &Folder) -> Result<Self> {
        let suite = check_dataset(&project, plan)?;
        let store = Store::create(folder)?;
        Ok(Self { suite_id: store_suite(&store, &project, &suite)?, project, store, suite })
    }

    /// Finds, before any call, a system or a judge that does not load.
    pub async fn verify(&self, plan: &EvaluationPlan) -> Result<()> {
        // One that has loaded before may not be needed at all.
        for callee in plan.callees() {
            if !self.store.is_verified(callee.digest(), callee.limits_digest())? {
                callee.verify().await?;
                self.store.mark_verified(callee.digest(), callee.limits_digest())?;
            }
        }
        Ok(())
    }

    /// Refuses a baseline that the run could not be compared with.
    pub fn manifest(
        &self,
        plan: &EvaluationPlan,
        policy: Option<&Policy>,
        baseline: Option<&Run>,
    ) -> Result<Manifest> {
        let manifest = plan.manifest(&self.project, self.suite.clone(), policy, baseline)?;
        if let Some(baseline) = baseline {
            results::check_comparable(&self.store, (&manifest, self.suite_id), baseline, &[])?;
        }
        Ok(manifest)
    }

    /// Empty unless the system is an HTTP service, and the run has answers from before it.
    pub fn age_note(&self, run: &Run) -> Result<String> {
        let SystemKind::Http(_) = self.project.config.system.kind else { return Ok(String::new()) };
        let oldest = self.store.oldest_reused_answer(run)?;
        Ok(oldest.map(|oldest| age_of_answers(run, oldest)).unwrap_or_default())
    }
}

fn check_dataset(project: &Project, plan: &EvaluationPlan) -> Result<Suite> {
    let mut inputs = HashSet::new();
    let reading = plan.check_dataset(project, |case| {
        inputs.insert(case.input_fingerprint());
        Ok(())
    })?;
    let mut warnings = String::new();
    if reading.unnamed > 0 {
        warnings += &format!(
            "Warning: {} without an `id` will be named by content, so an edit renames the case.\n",
            count_of(reading.unnamed, "row")
        );
    }
    let copies = reading.suite.cases - inputs.len() as u64;
    if copies > 0 && !reading.suite.is_grouped {
        warnings += &format!(
            "Warning: another case has the same input as {}. Copies make intervals too narrow; \
             remove them, or give them one `group_id`.\n",
            count_of(copies, "case")
        );
    }
    Channel::Stderr.print(&warnings)?;
    Ok(reading.suite)
}

fn store_suite(store: &Store, project: &Project, suite: &Suite) -> Result<SuiteId> {
    if let Some(id) = store.find_suite(suite)? {
        return Ok(id);
    }
    let batch = store.batch()?;
    let id = batch.add_suite(suite, |add_case| {
        if project.dataset.read(add_case)?.suite != *suite {
            let dataset = &project.config.dataset.path;
            return Err(dataset.error("changed while it was being read", "run again").into());
        }
        Ok(())
    })?;
    batch.commit()?;
    Ok(id)
}
