//! Merges the runs of shards into one run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::lifecycle::{ActiveRun, manifest};
use super::suite::PreparedRun;
use super::{Conclusion, Workspace};
use crate::calls::ExecutionKey;
use crate::engine::EvaluationPlan;
use crate::evidence::{BadInput, Case, Digest, Manifest, Run, Shard, Spent};
use crate::store::{Folder, Store};

/// The system's newest run in a shard's store.
struct Part {
    folder: Folder,
    run: Run,
    shard: Shard,
    whole_suite: Digest,
}

/// Makes one run of the shards in or under `folders`, and decides it. It leaves out runs that started
/// before `since`.
pub async fn merge(
    workspace: &Workspace,
    folders: &[PathBuf],
    since: Timestamp,
    baseline: Option<&str>,
) -> Result<Conclusion> {
    let file = workspace.only_project_file()?;
    let policy = workspace.policy_for_project(&file.config)?;
    let baseline = super::baseline::find(workspace, baseline, false)?;
    let folder = workspace.folder()?;
    let usual = [folder.shards()];
    let parts =
        find_parts(if folders.is_empty() { &usual } else { folders }, &file.system.name, since)?;
    let project = workspace.open(file)?;
    let plan = project.plan().await?;
    let prepared = PreparedRun::new(project, &plan, &folder, &*workspace.ui)?;
    let PreparedRun { store, suite, .. } = &prepared;
    parts.values().try_for_each(|part| part.require_same(&prepared, &plan))?;

    let (policy, baseline) = (policy.as_ref(), baseline.as_ref());
    let manifest = Manifest { is_merged: true, ..manifest(suite, &plan, policy, baseline) };
    let merged = ActiveRun::start_with(manifest, store, suite, &plan, policy, baseline)?;
    let (merger, mut spent, mut gaps) =
        (store.merger(&merged.run)?, Spent::default(), gaps(&parts));
    for part in parts.values() {
        let keys = |case: &Case, replicate| {
            let input = plan.system.input_for(case);
            ExecutionKey { callee: plan.system.cache_digest(), replicate, input: &input }.digest()
        };
        let left_out = merger
            .copy(&open(&part.folder)?, &part.run, keys)
            .with_context(|| format!("cannot merge {}", part.folder.database().display()))?;
        if left_out > 0 {
            gaps.push(format!("shard {} had inputs with their keys in another order", part.shard));
        }
        spent += part.run.spent.unwrap_or_default();
    }
    let summary = merged.finish_merged(spent, &gaps)?;
    Ok(Conclusion { store: prepared.store, summary })
}

/// Finds the shards in or under `paths`, by index. It fails unless there is at least one, no index
/// is repeated, and all have the same shard count.
fn find_parts(paths: &[PathBuf], system: &str, since: Timestamp) -> Result<BTreeMap<u64, Part>> {
    let no_shards = |path: &Path, problem: String| {
        BadInput::new(
            path.display(),
            problem,
            "run `oloproof run --shard I/N` first, or name the shards' folders",
        )
    };
    let mut parts: BTreeMap<u64, Part> = BTreeMap::new();
    for path in paths {
        for folder in Folder::all_under(path)
            .map_err(|error| no_shards(path, std::io::Error::from(error).kind().to_string()))?
        {
            let runs = open(&folder)
                .and_then(|store| store.check_for_damage().and_then(|()| store.runs()));
            let runs = runs.map_err(|error| {
                let fix = "copy that shard again, to a folder that you can write to, or remove it and run it again";
                BadInput::new(folder.database().display(), error.root_cause(), fix)
            })?;
            // A store may hold shards of several systems. Another's is found only to be refused by name.
            let newest = runs
                .into_iter()
                .filter(|run| run.started_at >= since)
                .filter_map(|run| Some((run.manifest.shard?, run)))
                .min_by_key(|(_, run)| run.manifest.system_name != system);
            let Some(((shard, whole_suite), run)) = newest else { continue };
            let part = Part { folder, run, shard, whole_suite };
            let clashes = |other: &&Part| other.shard.count != shard.count || other.shard == shard;
            if let Some(other) = parts.values().find(clashes) {
                let problem = format!(
                    "it is shard {shard}, and {} is shard {}",
                    other.folder.database().display(),
                    other.shard
                );
                return Err(part
                    .error(problem, "remove one of the two, or name only the folders that you mean")
                    .into());
            }
            parts.insert(shard.index, part);
        }
    }
    match parts.is_empty() {
        true => Err(no_shards(
            &paths[0],
            format!(
                "it holds no shard{}",
                if since > Timestamp::MIN { " that is as new as --since" } else { "" }
            ),
        )
        .into()),
        false => Ok(parts),
    }
}

/// Describes each shard that is absent or did not finish.
fn gaps(parts: &BTreeMap<u64, Part>) -> Vec<String> {
    let count = parts.values().next().map_or(0, |part| part.shard.count);
    let gap = |index| match parts.get(&index) {
        None => Some(format!("shard {index}/{count} is absent")),
        Some(part) => (!part.run.status.is_complete())
            .then(|| format!("shard {index}/{count} did not finish")),
    };
    (1..=count).filter_map(gap).collect()
}

/// Opens a shard's store. Stores are opened one at a time, since there may be more shards than the
/// limit on open files allows.
fn open(folder: &Folder) -> Result<Store> {
    Store::open(folder)?.context("a shard's store has gone")
}

impl Part {
    /// Fails unless the shard ran with the project's current suite, system, evaluators and
    /// replicates. This also ensures that the shards agree with each other.
    fn require_same(&self, prepared: &PreparedRun, plan: &EvaluationPlan) -> Result<(), BadInput> {
        let then = &self.run.manifest;
        let differences = [
            ("another suite", self.whole_suite != prepared.suite.suite.digest),
            ("another system", then.system_digest != plan.system.digest()),
            ("other evaluators", then.criteria != plan.criteria),
            (
                "other replicates",
                then.analysis.replicates != prepared.project.config.analysis.replicates,
            ),
        ];
        let found: Vec<&str> =
            differences.iter().filter(|(_, differs)| *differs).map(|(what, _)| *what).collect();
        if found.is_empty() {
            return Ok(());
        }
        let problem =
            format!("shard {} ran with {} than the project has", self.shard, found.join(" and "));
        Err(self.error(problem, "run that shard again"))
    }

    fn error(&self, problem: String, fix: &str) -> BadInput {
        BadInput::new(self.folder.database().display(), problem, fix)
    }
}
