//! Opens a project: resolves its paths, and loads its system and evaluators.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use serde_json::json;
use tokio::sync::OnceCell;
use tracing::info;

use super::ProjectFile;
use crate::calls::{Callee, Meter};
use crate::datasets::{Dataset, DatasetScan};
use crate::engine::{Episodes, EvaluationPlan};
use crate::evaluators::{Evaluator, EvaluatorConfig};
use crate::evidence::{BadInput, Case, Criterion, Shard, StepChecks, shortened};
use crate::net::{Network, RateLimits};
use crate::project::{Config, Consent, EpisodeConfig, Paths, Requests, SliceCounter, Variables};
use crate::systems::{LoadContext, SystemConfig, load_user};
use crate::toolchain::{Loader, Program, Setup};

impl ProjectFile {
    /// Resolves the project's paths, and checks consent for what it asks.
    pub fn open(self, consent: Consent, setup: Setup) -> Result<Project> {
        let (paths, requests) = Paths::resolve(&self.config)?;
        consent.require(&self.config.root, &requests, &*setup.ui)?;
        Ok(self.with_paths(paths, setup))
    }

    /// Opens each system's project, and asks once for consent to all that they ask. One whose files
    /// cannot be found does not keep the others from opening.
    pub(super) fn open_together(
        files: Vec<Self>,
        consent: Consent,
        setup: &Setup,
    ) -> Result<Vec<Result<Project, BadInput>>> {
        let (root, mut all_requests) = (files[0].config.root.clone(), Requests::default());
        let (meter, rate_limits) = (
            Meter::new(files[0].config.budget, &files[0].config.pricing),
            Arc::<RateLimits>::default(),
        );
        let open = |file: Self| {
            let (paths, requests) = Paths::resolve(&file.config)?;
            all_requests.add(requests);
            Ok(Project {
                meter: Arc::new(meter.for_entrant()).into(),
                rate_limits: rate_limits.clone(),
                ..file.with_paths(paths, setup.clone())
            })
        };
        let projects = files.into_iter().map(open).collect();
        consent.require(&root, &all_requests, &*setup.ui).map(|()| projects)
    }

    fn with_paths(self, paths: Paths, setup: Setup) -> Project {
        let Self { config, dataset, system, evaluators } = self;
        let dataset = Dataset::new(paths.dataset.clone(), &dataset, config.regressions_file());
        Project {
            config,
            dataset,
            system,
            evaluators,
            paths,
            setup,
            environment: OnceCell::new(),
            meter: OnceLock::new(),
            rate_limits: Arc::default(),
        }
    }
}

/// A project whose paths all exist, and which has consent for all that it asks.
pub struct Project {
    pub config: Config,
    pub dataset: Dataset,
    pub system: SystemConfig,
    evaluators: Vec<EvaluatorConfig>,
    paths: Paths,
    setup: Setup,
    environment: OnceCell<Arc<Program>>,
    /// The project's plans share `meter` and `rate_limits`, so that a command has one budget and
    /// one set of rate limits.
    pub(super) meter: OnceLock<Arc<Meter>>,
    rate_limits: Arc<RateLimits>,
}

/// A project's evaluators, loaded.
#[derive(Default)]
pub struct Evaluators {
    pub evaluators: Vec<Evaluator>,
    pub criteria: Vec<Criterion>,
    programs: Vec<Arc<Program>>,
}

impl Project {
    /// Loads the system and the evaluators.
    pub async fn plan(&self) -> Result<EvaluationPlan> {
        self.plan_with(self, None).await
    }

    /// Loads the system of `owner`, which may be another checkout, with this project's evaluators
    /// and settings. The judges among `loaded` are not loaded again.
    pub async fn plan_with(
        &self,
        owner: &Self,
        loaded: Option<&Evaluators>,
    ) -> Result<EvaluationPlan> {
        let config = &self.config;
        let (variables, network) = self.connections(owner)?;
        let mut loader = Loader {
            config: &owner.config,
            paths: &owner.paths,
            ..self.loader(&variables, &network)
        };
        let SystemConfig { name, version, definition, .. } = &owner.system;
        let context = LoadContext {
            label: json!([name, owner.system.version_in(&variables)?]),
            loader: &mut loader,
            dataset: &owner.dataset,
            other_dataset: (!std::ptr::eq(owner, self)).then_some(&self.dataset),
        };
        let system = definition.source.load(context).await?;
        let is_service = definition.is_service
            || config.episode.needs().guests.iter().any(|guest| !guest.network.is_empty());
        let (system, of_episodes) = self
            .in_episodes(
                system,
                is_service || owner.config.is_native(),
                self.loader(&variables, &network),
            )
            .await?;
        let component = loader.programs.first().and_then(|program| program.provenance.clone());
        let Evaluators { evaluators, criteria, programs } =
            self.load_evaluators(self.loader(&variables, &network), loaded).await?;
        info!(system = name, digest = %system.digest(), evaluators = criteria.len(), "loaded the project");
        let meter = || Meter::new(config.budget.share_for(self.shard()), &config.pricing).into();
        Ok(EvaluationPlan {
            project: config.project.clone(),
            system_name: name.clone(),
            system_version: version.clone(),
            is_entrant: owner.config.is_entrant,
            is_native: owner.config.is_native(),
            is_service,
            step_checks: self.step_checks(definition.is_run_by_host),
            is_recorded: !definition.is_live,
            has_version: version.is_some(),
            may_stop_early: true,
            lower_is_better: self.lower_is_better(),
            analysis: config.analysis.clone(),
            concurrency: config.concurrency,
            retries: config.retries,
            pricing: config.pricing.clone(),
            programs: [loader.programs, of_episodes, programs].concat(),
            meter: self.meter.get_or_init(meter).clone(),
            system,
            component,
            evaluators,
            criteria,
            network,
        })
    }

    /// Joins `system` with the project's simulated user and environment, if it has either. Also returns
    /// those of the two that are guests.
    async fn in_episodes(
        &self,
        system: Arc<dyn Callee>,
        reaches_outside: bool,
        mut loader: Loader<'_>,
    ) -> Result<(Arc<dyn Callee>, Vec<Arc<Program>>)> {
        let episode @ EpisodeConfig { conversation, environment } = &self.config.episode;
        if !episode.is_used() {
            return Ok((system, Vec::new()));
        }
        let user = match conversation.as_ref().and_then(|conversation| conversation.user.as_ref()) {
            Some(user) => Some(load_user(user, &mut loader).await?),
            None => None,
        };
        let program = loader.environment().await?;
        loader.programs.extend(program.clone());
        let episodes = Episodes {
            max_turns: conversation.as_ref().map(|conversation| conversation.max_turns),
            environment: program.zip(environment.as_ref().map(|environment| environment.max_steps)),
            system,
            user,
            reaches_outside,
        };
        Ok((Arc::new(episodes), loader.programs))
    }

    fn step_checks(&self, is_run_by_host: bool) -> StepChecks {
        let names =
            self.evaluators.iter().filter(|it| it.checks_steps).map(|it| it.criterion.name.clone());
        let (recorded_by_host, reported_by_system) =
            names.partition(|_| is_run_by_host || self.config.episode.environment.is_some());
        StepChecks { recorded_by_host, reported_by_system }
    }

    /// Loads the evaluators alone.
    pub async fn evaluators(&self) -> Result<Evaluators> {
        let (variables, network) = self.connections(self)?;
        self.load_evaluators(self.loader(&variables, &network), None).await
    }

    /// The criteria whose scores are errors.
    pub fn lower_is_better(&self) -> Vec<String> {
        self.evaluators
            .iter()
            .filter(|it| it.lower_is_better)
            .map(|it| it.criterion.name.clone())
            .collect()
    }

    async fn load_evaluators(
        &self,
        mut loader: Loader<'_>,
        loaded: Option<&Evaluators>,
    ) -> Result<Evaluators> {
        let mut all = Evaluators::default();
        for (index, settings) in self.evaluators.iter().enumerate() {
            let (evaluator, criterion) =
                match loaded.map(|it| (&it.evaluators[index], &it.criteria[index])) {
                    Some((judge @ Evaluator::Called(_), criterion)) => {
                        (judge.clone(), criterion.clone())
                    }
                    // A built-in check depends on whether the system's answers are a table's cells.
                    _ => settings.load(&mut loader).await?,
                };
            all.evaluators.push(evaluator);
            all.criteria.push(criterion);
        }
        Ok(Evaluators { programs: loader.programs, ..all })
    }

    fn shard(&self) -> Shard {
        self.dataset.selection.shard.unwrap_or(Shard::WHOLE)
    }

    fn connections(&self, owner: &Self) -> Result<(Variables, Arc<Network>)> {
        let config = &self.config;
        let variables =
            Variables::read([config, &owner.config], owner.system.version_has_variables())?;
        let targets = [config.targets(), owner.config.targets()].concat();
        let network = Network::new(
            targets,
            &variables,
            config.retries,
            self.shard().count,
            self.rate_limits.clone(),
        );
        Ok((variables, network))
    }

    fn loader<'a>(&'a self, variables: &'a Variables, network: &'a Arc<Network>) -> Loader<'a> {
        let Self { config, paths, setup, .. } = self;
        Loader {
            config,
            paths,
            setup,
            concurrency: config.concurrency,
            variables,
            network,
            episode: &config.episode,
            environment: &self.environment,
            programs: Vec::new(),
        }
    }

    /// Fails if `case` cannot be sent to `system`.
    pub fn check_input(&self, system: &dyn Callee, case: &Case) -> Result<(), BadInput> {
        system.validate_for(case).map_or(Ok(()), |flaw| {
            let problem = format!(
                "has the case `{}`, which the system cannot be sent: {flaw}",
                shortened(&case.id, 60)
            );
            Err(self.config.dataset.error(problem, "correct the case, or the system's `{{input}}`"))
        })
    }

    /// Validates every row and passes it to `visit`, so that a bad row is found before any call.
    pub fn check_dataset(
        &self,
        plan: &EvaluationPlan,
        mut visit: impl FnMut(&Case) -> Result<()>,
    ) -> Result<DatasetScan> {
        self.check_references(&plan.evaluators, |case| {
            self.check_input(&*plan.system, case)?;
            visit(case)
        })
    }

    /// Like [`Self::check_dataset`], but with no system.
    pub fn check_references(
        &self,
        evaluators: &[Evaluator],
        mut visit: impl FnMut(&Case) -> Result<()>,
    ) -> Result<DatasetScan> {
        let config = &self.config;
        let (mut any_applies, mut near_miss) = (false, None);
        let mut slices = SliceCounter::new(&config.analysis);
        let reading = self.dataset.read(|case| {
            let id = || shortened(&case.id, 60);
            for (judge, evaluator) in evaluators.iter().zip(&self.evaluators) {
                any_applies = any_applies || !judge.excludes(case);
                if let Some(flaw) = judge.validate_case(case) {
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
