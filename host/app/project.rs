//! Loads a project: reads its file, resolves its paths, and loads its system and evaluators.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use serde_json::{Value, json};
use tracing::info;

use crate::calls::{Meter, model_keys, read_models};
use crate::datasets::{Dataset, DatasetConfig, DatasetScan};
use crate::engine::EvaluationPlan;
use crate::evaluators::{Evaluator, EvaluatorConfig};
use crate::evidence::{BadInput, Case, Shard, shortened};
use crate::files::list_of;
use crate::net::{Network, RateLimits};
use crate::project::{Config, ConfigFile, Consent, Paths, SliceCounter, Variables};

use crate::systems::{GuestSystem, LoadContext, SystemConfig};
use crate::toolchain::{Loader, Setup};

/// The validated contents of `oloproof.yaml`. The paths in it have not been checked yet.
pub struct ProjectFile {
    pub config: Config,
    dataset: DatasetConfig,
    system: SystemConfig,
    evaluators: Vec<EvaluatorConfig>,
    /// Whether the system is a component that was named on the command line.
    is_replaced: bool,
}

impl ProjectFile {
    pub fn schema() -> Value {
        let models = json!({"type": "object", "additionalProperties": model_keys().schema()});
        ConfigFile::keys()
            .with("dataset", DatasetConfig::schema())
            .with("system", SystemConfig::schema())
            .with("evaluators", list_of(EvaluatorConfig::schema()))
            .with("models", models)
            .schema()
    }

    /// Reads the project file at `path`. `component`, if given, replaces the project's system.
    pub fn load(path: &Path, component: Option<&Path>) -> Result<Self, BadInput> {
        let file = ConfigFile::load(path)?;
        let models = read_models(&file)?;
        let dataset = DatasetConfig::read(&file.document)?;
        let own_system = SystemConfig::read(&file.document, &models)?;
        let system = component.map(|file| own_system.replaced_by(file)).unwrap_or(own_system);
        let evaluators = EvaluatorConfig::read_all(&file, &models)?;

        let mut needs = system.definition.needs.clone();
        evaluators.iter().for_each(|evaluator| needs.add(&evaluator.needs));
        let criteria = evaluators.iter().map(|evaluator| evaluator.criterion.clone()).collect();
        let config = file.config(dataset.path.clone(), criteria, needs)?;
        system.check_metrics(&file.document, &config.analysis)?;
        Ok(Self { config, dataset, system, evaluators, is_replaced: component.is_some() })
    }

    pub fn system(&self) -> &SystemConfig {
        &self.system
    }

    /// Resolves the project's paths, and checks consent for what it asks.
    pub fn open(self, consent: Consent, setup: Setup) -> Result<Project> {
        let Self { config, dataset, system, evaluators, is_replaced } = self;
        let paths = Paths::resolve(&config, consent, &*setup.ui)?;
        let dataset = Dataset::new(paths.dataset.clone(), &dataset);
        Ok(Project {
            config,
            dataset,
            system,
            evaluators,
            is_replaced,
            paths,
            setup,
            meter: OnceLock::new(),
            rate_limits: Arc::default(),
        })
    }
}

/// A project whose paths all exist, and which has consent for all that it asks.
pub struct Project {
    pub config: Config,
    pub dataset: Dataset,
    pub system: SystemConfig,
    evaluators: Vec<EvaluatorConfig>,
    is_replaced: bool,
    paths: Paths,
    setup: Setup,
    /// The project's plans share `meter` and `rate_limits`, so that a command has one budget and
    /// one set of rate limits.
    meter: OnceLock<Arc<Meter>>,
    rate_limits: Arc<RateLimits>,
}

impl Project {
    /// Loads the system and the evaluators.
    pub async fn plan(&self) -> Result<EvaluationPlan> {
        self.plan_with_system_of(self).await
    }

    /// Loads the system of `owner`, which may be another checkout, with this project's evaluators
    /// and settings.
    pub async fn plan_with_system_of(&self, owner: &Self) -> Result<EvaluationPlan> {
        let config = &self.config;
        let variables =
            Variables::read([config, &owner.config], owner.system.version_has_variables())?;
        let shard = self.dataset.selection.shard.unwrap_or(Shard::WHOLE);
        let targets = [config.targets(), owner.config.targets()].concat();
        let network = Network::new(
            targets,
            &variables,
            config.retries,
            shard.count,
            self.rate_limits.clone(),
        );
        let meter = || Meter::new(config.budget.share_for(shard), &config.pricing).into();
        let mut loader = Loader {
            config: &owner.config,
            paths: &owner.paths,
            setup: &self.setup,
            concurrency: config.concurrency,
            variables: &variables,
            network: &network,
            programs: Vec::new(),
        };

        let SystemConfig { name, version, definition, .. } = &owner.system;
        let (mut system_name, mut system_version) = (name.clone(), version.clone());
        let context = LoadContext {
            label: json!([name, owner.system.version_in(&variables)?]),
            loader: &mut loader,
            dataset: &owner.dataset,
            other_dataset: (!std::ptr::eq(owner, self)).then_some(&self.dataset),
        };
        let mut system = definition.source.load(context).await?;
        if owner.is_replaced
            && let Some(stated) = loader.programs[0].stated_name().await?
        {
            system = Arc::new(GuestSystem::new(&json!(stated), loader.programs[0].clone()));
            (system_name, system_version) = stated;
        }

        (loader.config, loader.paths) = (config, &self.paths);
        let (mut evaluators, mut criteria) = (Vec::new(), Vec::new());
        for settings in &self.evaluators {
            let (evaluator, criterion) = settings.load(&mut loader).await?;
            evaluators.push(evaluator);
            criteria.push(criterion);
        }
        info!(system = system_name, digest = %system.digest(), evaluators = criteria.len(), "loaded the project");
        Ok(EvaluationPlan {
            project: config.project.clone(),
            is_native: owner.config.is_native(),
            is_service: definition.is_service,
            has_version: version.is_some(),
            may_stop_early: true,
            analysis: config.analysis.clone(),
            concurrency: config.concurrency,
            retries: config.retries,
            pricing: config.pricing.clone(),
            programs: loader.programs,
            meter: self.meter.get_or_init(meter).clone(),
            system,
            system_name,
            system_version,
            evaluators,
            criteria,
            network,
        })
    }

    /// Validates every row and passes it to `visit`, so that a bad row is found before any call.
    pub fn check_dataset(
        &self,
        plan: &EvaluationPlan,
        mut visit: impl FnMut(&Case) -> Result<()>,
    ) -> Result<DatasetScan> {
        let config = &self.config;
        let (mut any_applies, mut near_miss) = (false, None);
        let mut slices = SliceCounter::new(&config.analysis);
        let reading = self.dataset.read(|case| {
            let id = || shortened(&case.id, 60);
            if let Some(flaw) = plan.system.validate_input(&case.input) {
                let problem =
                    format!("has the case `{}`, which the system cannot be sent: {flaw}", id());
                return Err(config
                    .dataset
                    .error(problem, "correct the case, or the system's `{{input}}`")
                    .into());
            }
            for (judge, evaluator) in plan.evaluators.iter().zip(&self.evaluators) {
                any_applies = any_applies || !judge.excludes(case);
                if let Evaluator::BuiltIn(check) = judge
                    && let Some(flaw) = check.validate_case(case)
                {
                    let problem = format!("it cannot judge the case `{}`: {flaw}", id());
                    let fix = "correct the case, or where the evaluator looks for its reference";
                    let error = BadInput::new(&evaluator.place, problem, fix);
                    if !judge.excludes(case) {
                        return Err(error.into());
                    }
                    // This waits, since if every case is excluded the typo is the evaluator's.
                    near_miss.get_or_insert(error);
                }
            }
            slices.add(case);
            visit(case)
        })?;
        if !self.dataset.selection.is_a_part() {
            slices.check(&config.dataset)?;
        }
        if !any_applies && self.dataset.selection.shard.is_none() {
            let problem = "no case has the expected value that an evaluator looks for, so nothing could be judged";
            let fix = "check `field` and `expected_field` against the cases' `expected`";
            return Err(BadInput::new(&self.evaluators[0].place, problem, fix).into());
        }
        near_miss.map_or(Ok(reading), |error| Err(error.into()))
    }
}
