//! `oloproof merge`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::outputs::OutputChoice;
use super::shared::{Common, PolicyChoice, SystemChoice, Trust};
use crate::app::{EvaluationPlan, PreparedRun};
use crate::engine::call_key;
use crate::evidence::{BadInput, Case, Digest, Run, RunStatus, Shard, Spent, shortened};
use crate::project::Config;
use crate::report::Channel;
use crate::store::{Folder, Store};

#[derive(Args)]
pub struct Arguments {
    /// Folders with the shards' stores in or under them [default: .oloproof/shards]
    folders: Vec<PathBuf>,
    /// Compare with this earlier run too, and decide the policy's comparisons
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    system: SystemChoice,
    #[command(flatten)]
    trust: Trust,
    #[command(flatten)]
    outputs: OutputChoice,
}

/// The newest run of a shard's store.
struct Part {
    folder: Folder,
    run: Run,
    shard: Shard,
    whole_suite: Digest,
}

pub fn execute(arguments: &Arguments) -> Result<u8> {
    super::block_on(merge(arguments))
}

async fn merge(arguments: &Arguments) -> Result<u8> {
    let Arguments { common, system, .. } = arguments;
    let outputs = arguments.outputs.check()?;
    let config = Config::load(&common.config)?;
    let policy = arguments.policy.for_project(&common.config, &config)?;
    let baseline = common.baseline(arguments.baseline.as_deref())?;
    let folder = common.folder()?;
    let parts = match &arguments.folders[..] {
        [] => find_parts(&[folder.shards()]),
        named => find_parts(named),
    }?;
    let project = system.open(config, &arguments.trust)?;
    let mut plan = system.gather(&project, &folder).await?;
    let prepared @ PreparedRun { project, store, .. } = &PreparedRun::set(project, &plan, &folder)?;

    // A native system's digest is relative to the files that one store has seen read.
    for part in parts.values() {
        let digest = match plan.is_native {
            true => system.gather(project, &part.folder).await?.system.digest(),
            false => plan.system.digest(),
        };
        part.require_same(prepared, &plan, digest)?;
    }
    if plan.is_native {
        parts.values().try_for_each(|part| store.copy_files_read(&open(&part.folder)?))?;
        plan = system.gather(project, &folder).await?;
    }
    let manifest = prepared.manifest(&plan, policy.as_ref(), baseline.as_ref())?;

    let (mut run, _heartbeat) = store.start_run(prepared.suite_id, manifest)?;
    let (merger, mut spent, mut gaps) = (store.merger(&run)?, Spent::default(), gaps(&parts));
    for part in parts.values() {
        let keys = |case: &Case, replicate| {
            let input = plan.system.input_for(case);
            [&part.run, &run].map(|run| call_key(run.manifest.system_digest, replicate, &input))
        };
        if merger.copy(&open(&part.folder)?, &part.run, keys)? > 0 {
            gaps.push(format!("shard {} had inputs with their keys in another order", part.shard));
        }
        let Spent { model_calls, spending } = part.run.spent.unwrap_or_default();
        spent.model_calls += model_calls;
        spent.spending += spending;
    }
    run.spent = Some(spent);
    (run.status, run.stop_cause) = match gaps.is_empty() {
        true => (RunStatus::Decided, None),
        false => (RunStatus::RunError, Some(shortened(&gaps.join(", "), 400))),
    };
    Channel::Stderr.print(&prepared.age_note(&run)?)?;
    outputs.conclude(store, run, policy.as_ref(), common.json)
}

/// By their indexes. There is at least one, and all have one count.
fn find_parts(paths: &[PathBuf]) -> Result<BTreeMap<u64, Part>> {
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
            let newest = runs.into_iter().find_map(|run| Some((run.manifest.shard?, run)));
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
        true => Err(no_shards(&paths[0], "it holds no shard".into()).into()),
        false => Ok(parts),
    }
}

/// The shards that are not there, or did not run to their end.
fn gaps(parts: &BTreeMap<u64, Part>) -> Vec<String> {
    let count = parts.values().next().map_or(0, |part| part.shard.count);
    let gap = |index| match parts.get(&index) {
        None => Some(format!("shard {index}/{count} is absent")),
        Some(part) => (!part.run.status.is_complete())
            .then(|| format!("shard {index}/{count} did not finish")),
    };
    (1..=count).filter_map(gap).collect()
}

/// One at a time, since there may be more shards than files that can be open.
fn open(folder: &Folder) -> Result<Store> {
    Store::open(folder)?.context("a shard's store has gone")
}

impl Part {
    /// As the project now is. So the shards agree with each other too, and none is left over.
    fn require_same(
        &self,
        prepared: &PreparedRun,
        plan: &EvaluationPlan,
        system: Digest,
    ) -> Result<(), BadInput> {
        let then = &self.run.manifest;
        let differences = [
            ("another suite", self.whole_suite != prepared.suite.digest),
            ("another system", then.system_digest != system),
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
        Err(self.error(problem, "run that shard again; its cache serves what has not changed"))
    }

    fn error(&self, problem: String, fix: &str) -> BadInput {
        BadInput::new(self.folder.database().display(), problem, fix)
    }
}
