//! A project whose cases are checked and stored, ready for runs.

use std::collections::HashSet;

use anyhow::Result;

use crate::evidence::{Suite, count_of};
use crate::lineup::Lineup;
use crate::project::Project;
use crate::report::Channel;
use crate::store::{Folder, Store, SuiteId};

pub struct Stage {
    pub project: Project,
    pub store: Store,
    pub suite: Suite,
    pub suite_id: SuiteId,
}

impl Stage {
    pub fn set(project: Project, lineup: &Lineup, folder: &Folder) -> Result<Self> {
        let suite = check_dataset(&project, lineup)?;
        let store = Store::create(folder)?;
        Ok(Self { suite_id: store_suite(&store, &project, &suite)?, project, store, suite })
    }

    /// Finds, before any call, a system or a judge that does not load.
    pub async fn verify(&self, lineup: &Lineup) -> Result<()> {
        // One that has loaded before may not be needed at all.
        for callee in lineup.callees() {
            if !self.store.is_verified(callee.digest(), callee.limits_digest())? {
                callee.verify().await?;
                self.store.mark_verified(callee.digest(), callee.limits_digest())?;
            }
        }
        Ok(())
    }
}

fn check_dataset(project: &Project, lineup: &Lineup) -> Result<Suite> {
    let mut inputs = HashSet::new();
    let reading = lineup.check_dataset(project, |case| {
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
