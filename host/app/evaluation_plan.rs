//! A project's system and judges, ready to be called.

use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use crate::calls::Callee;
use crate::calls::providers::Model;
use crate::datasets::DatasetScan;
use crate::decision::Policy;
use crate::evaluators::{
    AbsoluteError, Contains, CustomJudge, Evaluator, FieldCheck, OneOf, RegexCheck, RubricJudge,
    SchemaCheck, TokenF1, ValueCheck,
};
use crate::evidence::{BadInput, Case, Criterion, Digest, Manifest, Run, Shard, Suite, shortened};
use crate::net::Network;
use crate::project::{
    Check, Comparer, Concurrency, EvaluatorDefinition, LocatedCode, LocatedGuest, Project,
    PromptConfig, SliceCounter, SystemKind, Variables,
};
use crate::store::Folder;
use crate::systems::{GuestSystem, HttpSystem, ModelSystem, NativeSystem, RecordedSystem};
use crate::toolchain::{Program, Setup};

pub struct EvaluationPlan {
    pub system: Arc<dyn Callee>,
    pub name: String,
    pub version: Option<String>,
    pub is_native: bool,
    /// In the order of `criteria`.
    pub judges: Vec<Evaluator>,
    pub criteria: Vec<Criterion>,
    /// Those that run in the sandbox, each with the name of its system or criterion.
    pub programs: Vec<(String, Arc<Program>)>,
    pub network: Arc<Network>,
}

struct Assembly<'a> {
    project: &'a Project,
    setup: Setup,
    concurrency: Concurrency,
    variables: Variables,
    network: Arc<Network>,
    guests: std::slice::Iter<'a, LocatedGuest>,
    programs: Vec<(String, Arc<Program>)>,
}

impl EvaluationPlan {
    /// `store` is where its calls would be kept.
    pub async fn gather(project: &Project, store: &Folder, setup: Setup) -> Result<Self> {
        Self::with_system_of(project, project, store, setup).await
    }

    /// The system of `owner`, and all else of `project`.
    pub async fn with_system_of(
        owner: &Project,
        project: &Project,
        store: &Folder,
        setup: Setup,
    ) -> Result<Self> {
        let config = &project.config;
        let variables = Variables::read([config, &owner.config])?;
        let shard = project.dataset.selection.shard.unwrap_or(Shard::WHOLE);
        let network = Network::new(
            config,
            shard,
            [config.targets(), owner.config.targets()].concat(),
            &variables,
        );
        let guests = owner.guests.iter();
        let mut assembly = Assembly {
            project: owner,
            setup,
            concurrency: config.concurrency,
            variables,
            network,
            guests,
            programs: Vec::new(),
        };
        let system = assembly.system(project, store).await?;
        let system_guests = usize::from(matches!(config.system.kind, SystemKind::Guest(_)));
        (assembly.project, assembly.guests) = (project, project.guests[system_guests..].iter());
        let (mut judges, mut criteria) = (Vec::new(), Vec::new());
        for evaluator in &config.evaluators {
            let (judge, contents) = assembly.judge(evaluator).await?;
            let digest =
                Digest::of_json("criterion/v1", &json!([evaluator.criterion.digest, contents]));
            criteria.push(Criterion { digest, ..evaluator.criterion.clone() });
            judges.push(judge);
        }
        let (name, version) =
            (owner.config.system.name.clone(), owner.config.system.version.clone());
        let is_native = owner.config.is_native();
        let Assembly { programs, network, .. } = assembly;
        Ok(Self { system, name, version, is_native, judges, criteria, programs, network })
    }

    /// For a system that is a component: takes the name and version that it states, if any.
    pub async fn adopt_stated_name(&mut self) -> Result<()> {
        let (shown_as, program) = &mut self.programs[0];
        if let Some((name, version)) = program.stated_name().await? {
            self.system = Arc::new(GuestSystem::new(&json!([name, version]), program.clone()));
            (*shown_as, self.name, self.version) = (name.clone(), name, version);
        }
        Ok(())
    }

    pub fn callees(&self) -> impl Iterator<Item = &dyn Callee> {
        let judges = self.judges.iter().filter_map(|judge| match judge {
            Evaluator::Called(judge) => Some(&**judge as &dyn Callee),
            Evaluator::BuiltIn(_) => None,
        });
        [&*self.system].into_iter().chain(judges)
    }

    /// Reads every row, so that a bad one is found before any call.
    pub fn check_dataset(
        &self,
        project: &Project,
        mut visit: impl FnMut(&Case) -> Result<()>,
    ) -> Result<DatasetScan> {
        let config = &project.config;
        let mut any_applies = false;
        let mut slices = SliceCounter::new(&config.analysis);
        let reading = project.dataset.read(|case| {
            let id = || shortened(&case.id, 60);
            if let Some(flaw) = self.system.validate_input(&case.input) {
                let problem =
                    format!("has the case `{}`, which the system cannot be sent: {flaw}", id());
                return Err(config
                    .dataset
                    .path
                    .error(problem, "correct the case, or the system's `{{input}}`")
                    .into());
            }
            for (judge, evaluator) in self.judges.iter().zip(&config.evaluators) {
                any_applies = any_applies || !judge.excludes(case);
                if let Evaluator::BuiltIn(check) = judge
                    && let Some(flaw) = check.validate_case(case)
                {
                    let problem = format!("it cannot judge the case `{}`: {flaw}", id());
                    return Err(BadInput::new(
                        &evaluator.place,
                        problem,
                        "correct the case, or where the evaluator looks for its reference",
                    )
                    .into());
                }
            }
            slices.add(case);
            visit(case)
        })?;
        if !project.dataset.selection.is_a_part() {
            slices.check(&config.dataset.path)?;
        }
        if !any_applies && project.dataset.selection.shard.is_none() {
            let problem = "no case has the expected value that an evaluator looks for, so nothing could be judged";
            let fix = "check `field` and `expected_field` against the cases' `expected`";
            return Err(BadInput::new(&config.evaluators[0].place, problem, fix).into());
        }
        Ok(reading)
    }

    pub fn manifest(
        &self,
        project: &Project,
        suite: Suite,
        policy: Option<&Policy>,
        baseline: Option<&Run>,
    ) -> Result<Manifest> {
        let config = &project.config;
        // A retry cannot shop for a lucky order, and a fix is not judged on the cases that it was made for.
        let seed = |policy: &Policy| match policy.early_stopping_seed {
            Some(seed) => json!(seed),
            None => json!([suite.digest, self.system.digest()]),
        };
        let shuffling = policy.filter(|policy| policy.early_stopping.is_some());
        let of_whole =
            |shard| anyhow::Ok((shard, project.dataset.whole().read(|_| Ok(()))?.suite.digest));
        Ok(Manifest {
            shard: project.dataset.selection.shard.map(of_whole).transpose()?,
            shuffle_seed: shuffling.map(|policy| Digest::of_json("seed/v1", &seed(policy))),
            is_subset: project.dataset.selection.is_a_part(),
            baseline: baseline.map(|run| run.id.clone()),
            analysis: config.analysis.clone(),
            dataset_digest: project.dataset.digest()?,
            judge_concurrency: config.concurrency.judge,
            project: config.project.clone(),
            suite,
            system_name: self.name.clone(),
            system_version: self.version.clone(),
            system_digest: self.system.digest(),
            sandboxed: !self.is_native,
            criteria: self.criteria.clone(),
            system_concurrency: config.concurrency.system,
            pricing: config.pricing.clone(),
            confidence_level: policy.map_or(Policy::DEFAULT_CONFIDENCE, Policy::confidence),
        })
    }
}

impl Assembly<'_> {
    /// For the cases of `asker`.
    async fn system(&mut self, asker: &Project, store: &Folder) -> Result<Arc<dyn Callee>> {
        let config = &self.project.config;
        let label = json!([config.system.name, config.system.version]);
        Ok(match &config.system.kind {
            SystemKind::Http(http) => Arc::new(HttpSystem::new(&label, http, &self.network)),
            SystemKind::Recorded(recorded) => {
                Arc::new(RecordedSystem::new(&label, recorded.answers(self.project, asker)?))
            }
            SystemKind::Model(settings) => {
                let PromptConfig { model, prompt, system_prompt, format } = &**settings;
                let (prompt, system_prompt) =
                    self.project.prompts(prompt, system_prompt.as_ref())?;
                let model = Model::new(model, &self.network);
                Arc::new(ModelSystem { label, model, prompt, system_prompt, format: *format })
            }
            SystemKind::Guest(_) if config.is_native() => {
                let Some(located @ LocatedGuest { code: LocatedCode::Python(path), .. }) =
                    self.guests.next()
                else {
                    unreachable!("a native system is a callable");
                };
                let meter = self.network.meter.clone();
                Arc::new(NativeSystem::new(
                    &label,
                    (&config.root, store),
                    (located, path),
                    &self.variables,
                    meter,
                )?)
            }
            SystemKind::Guest(_) => {
                Arc::new(GuestSystem::new(&label, self.next_program(&config.system.name).await?))
            }
        })
    }

    /// With a digest of what its settings only name, such as files and code.
    async fn judge(
        &mut self,
        evaluator: &EvaluatorDefinition,
    ) -> Result<(Evaluator, Option<Digest>)> {
        let EvaluatorDefinition { criterion, check, place } = evaluator;
        let mut contents = None;
        let judge = match check {
            Check::Value(both) => {
                let (fields, comparer) = &**both;
                let check: Box<dyn ValueCheck> = match comparer {
                    Comparer::ExactMatch(equality) => Box::new(*equality),
                    Comparer::OneOf(equality) => Box::new(OneOf(*equality)),
                    Comparer::Contains { casefold } => Box::new(Contains { casefold: *casefold }),
                    Comparer::NumericMatch(tolerance) => Box::new(*tolerance),
                    Comparer::TokenF1 => Box::new(TokenF1),
                    Comparer::AbsoluteError(largest) => {
                        Box::new(AbsoluteError { largest: *largest })
                    }
                    Comparer::Regex(pattern) => Box::new(RegexCheck::new(pattern, place)?),
                    Comparer::JsonSchema(schema) => {
                        let text = self.project.text(schema)?;
                        contents = Some(Digest::of_bytes(text.as_bytes()));
                        Box::new(SchemaCheck::new(&text, schema.place())?)
                    }
                };
                Evaluator::BuiltIn(Arc::new(FieldCheck::new(fields, check, place)?))
            }
            Check::Canary(check) => Evaluator::BuiltIn(Arc::new(check.clone())),
            Check::Ranking(check) => Evaluator::BuiltIn(Arc::new(*check)),
            Check::Citations(check) => Evaluator::BuiltIn(Arc::new(*check)),
            Check::Agent(check) => Evaluator::BuiltIn(Arc::new(check.clone())),
            Check::RubricJudge(settings) => Evaluator::Called(Arc::new(RubricJudge {
                model: Model::new(&settings.model, &self.network),
                rubric: settings
                    .rubric
                    .as_ref()
                    .map(|rubric| self.project.text(rubric))
                    .transpose()?,
            })),
            Check::Custom(custom) => Evaluator::Called(Arc::new(CustomJudge {
                program: self.next_program(&criterion.name).await?,
                score_range: criterion.score_range,
                crash_fails: custom.crash_fails,
            })),
        };
        if let Evaluator::Called(judge) = &judge {
            contents = Some(judge.digest());
        }
        Ok((judge, contents))
    }

    /// Guests are met here in the order in which the project lists them.
    async fn next_program(&mut self, name: &str) -> Result<Arc<Program>> {
        let located = self.guests.next().expect("each guest has been located");
        let program = Program::read(&self.project.config, located, self.setup).await?;
        let program = Arc::new(program.connected_to(&self.network, self.concurrency));
        self.programs.push((name.into(), program.clone()));
        Ok(program)
    }
}
