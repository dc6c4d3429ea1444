//! `oloproof scores import`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;

use super::outputs::OutputChoice;
use super::shared::{Common, PolicyChoice};
use crate::calls::Callee;
use crate::calls::Meter;
use crate::datasets::Scores;
use crate::decision::Policy;
use crate::engine::{Job, Observer};
use crate::evaluators::{Evaluator, Imported};
use crate::evidence::{
    Analysis, BadInput, Case, Event, Manifest, Run, RunStatus, Suite, SuiteBuilder,
};
use crate::platform::Stop;
use crate::project::{Budget, Concurrency, MetricCatalog, Retries};
use crate::store::{Store, SuiteId};
use crate::systems::RecordedSystem;

#[derive(Subcommand)]
pub enum Action {
    /// Store another tool's scores as a run, and gate it
    Import(Arguments),
}

#[derive(Args)]
pub struct Arguments {
    /// The scores of the system that you would ship
    file: PathBuf,
    /// Those of the system that it would replace, to compare with
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    policy: PolicyChoice,
    #[command(flatten)]
    outputs: OutputChoice,
}

const ANALYSIS: Analysis =
    Analysis { metrics: Vec::new(), replicates: 1, slices: Vec::new(), min_slice_support: 0 };

pub fn execute(arguments: &Arguments) -> Result<u8> {
    let common = &arguments.common;
    let outputs = arguments.outputs.check()?;
    let candidate = Scores::read(&arguments.file)?;
    let baseline = arguments
        .baseline
        .as_deref()
        .map(|path| Scores::read(path).map(|scores| (path, scores)))
        .transpose()?;
    if let Some((path, _)) =
        baseline.as_ref().filter(|(_, baseline)| baseline.criteria != candidate.criteria)
    {
        let problem = "its criteria, their ranges or their judges are not the candidate's";
        return Err(
            BadInput::new(path.display(), problem, "score both systems in the same way").into()
        );
    }
    let policy = arguments.policy.read(
        &common.config,
        &MetricCatalog { criteria: &candidate.criteria, analysis: &ANALYSIS },
    )?;

    // A case that only one file has is missing in the other.
    let ids =
        candidate.cases.keys().chain(baseline.iter().flat_map(|(_, scores)| scores.cases.keys()));
    let store = Store::create(&common.folder()?)?;
    let importer = Importer::new(&store, ids.collect(), policy.as_ref())?;
    let baseline =
        baseline.as_ref().map(|(path, scores)| importer.import(path, scores, None)).transpose()?;
    let run = importer.import(&arguments.file, &candidate, baseline)?;
    outputs.conclude(&store, run, policy.as_ref(), common.json)
}

struct Importer<'a> {
    store: &'a Store,
    suite: Suite,
    suite_id: SuiteId,
    confidence_level: f64,
}

impl<'a> Importer<'a> {
    fn new(store: &'a Store, ids: BTreeSet<&String>, policy: Option<&Policy>) -> Result<Self> {
        let cases = || {
            ids.iter().map(|id| Case {
                id: (*id).clone(),
                input: json!(id),
                expected: None,
                metadata: Default::default(),
                group_id: None,
                time_order: None,
            })
        };
        let mut suite = SuiteBuilder::new();
        cases().for_each(|case| suite.add(&case, 0).expect("a set has no id twice"));
        let suite = suite.finish();
        let batch = store.batch()?;
        let suite_id =
            batch.add_suite(&suite, |add_case| cases().try_for_each(|case| add_case(&case)))?;
        batch.commit()?;
        Ok(Self {
            store,
            suite,
            suite_id,
            confidence_level: policy.map_or(Policy::DEFAULT_CONFIDENCE, Policy::confidence),
        })
    }

    fn import(&self, path: &Path, scores: &Scores, baseline: Option<Run>) -> Result<Run> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let answers =
            scores.cases.iter().map(|(id, judgments)| (id.clone(), (json!(judgments), Vec::new())));
        let system = Arc::new(RecordedSystem::new(&json!(name), answers.collect()));
        let concurrency = Concurrency::default();
        let manifest = Manifest {
            project: "imported scores".into(),
            suite: self.suite.clone(),
            is_subset: false,
            shard: None,
            system_name: name,
            system_version: None,
            system_digest: system.digest(),
            sandboxed: true,
            criteria: scores.criteria.clone(),
            analysis: ANALYSIS,
            dataset_digest: self.suite.rows_digest,
            baseline: baseline.map(|run| run.id),
            shuffle_seed: None,
            system_concurrency: concurrency.system,
            judge_concurrency: concurrency.judge,
            pricing: Vec::new(),
            confidence_level: self.confidence_level,
        };
        let (mut run, _heartbeat) = self.store.start_run(self.suite_id, manifest)?;
        let stop = Stop::default();
        let job = Job {
            store: self.store,
            run: &run,
            suite: self.suite_id,
            system,
            judges: scores
                .criteria
                .iter()
                .map(|criterion| Evaluator::BuiltIn(Arc::new(Imported(criterion.name.clone()))))
                .collect(),
            concurrency,
            retries: Retries::default(),
            meter: Meter::new(Budget::default(), &[]).into(),
            referee: None,
            use_cache: true,
            stop: stop.clone(),
        };
        super::block_on(async { Ok(job.run(&mut Nobody).await) })?;
        stop.cause().map_or(Ok(()), |cause| Err(anyhow::anyhow!("{cause}")))?;
        run.status = RunStatus::Decided;
        self.store.finish_run(&run, None)?;
        Ok(run)
    }
}

struct Nobody;

impl Observer for Nobody {
    fn event(&mut self, _event: &Event) {}

    fn flush(&mut self) {}
}
