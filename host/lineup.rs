//! A project's system and judges, ready to be called.

use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use crate::callee::Callee;
use crate::error::BadInput;
use crate::evidence::{Case, Criterion, Digest, Manifest, Suite};
use crate::judges::{CustomJudge, Judge};
use crate::program::Program;
use crate::project::{Check, Project, Reading};
use crate::systems::GuestSystem;
use crate::toolchain::Setup;

pub struct Lineup {
    pub system: Arc<dyn Callee>,
    pub name: String,
    pub version: Option<String>,
    /// In the order of `criteria`.
    pub judges: Vec<Judge>,
    pub criteria: Vec<Criterion>,
    /// In the order of `Config::guests`.
    pub programs: Vec<Arc<Program>>,
}

impl Lineup {
    pub async fn gather(project: &Project, setup: Setup) -> Result<Self> {
        let config = &project.config;
        let mut programs = Vec::new();
        for guest in &project.guests {
            programs.push(Arc::new(Program::read(config, guest, setup).await?));
        }
        let mut judges_programs = programs[1..].iter().cloned();
        let (mut judges, mut criteria) = (Vec::new(), config.criteria());
        for (evaluator, criterion) in config.evaluators.iter().zip(&mut criteria) {
            judges.push(match &evaluator.check {
                Check::ExactMatch(check) => Judge::BuiltIn(Arc::new(check.clone())),
                Check::Custom(custom) => {
                    let judge = CustomJudge {
                        program: judges_programs.next().expect("each custom judge is a guest"),
                        score_range: criterion.score_range,
                        crash_fails: custom.crash_fails,
                    };
                    let parts = json!([criterion.digest, judge.digest()]);
                    criterion.digest = Digest::of_json("called-evaluator/v1", &parts);
                    Judge::Called(Arc::new(judge))
                }
            });
        }
        let (name, version) = (config.system.name.clone(), config.system.version.clone());
        let system = Arc::new(GuestSystem::new(&name, version.as_deref(), programs[0].clone()));
        Ok(Self { system, name, version, judges, criteria, programs })
    }

    /// Takes the system's name and version from the component, if it states them.
    pub async fn adopt_stated_name(&mut self) -> Result<()> {
        let program = self.programs[0].clone();
        if let Some((name, version)) = program.stated_name().await? {
            self.system = Arc::new(GuestSystem::new(&name, version.as_deref(), program));
            (self.name, self.version) = (name, version);
        }
        Ok(())
    }

    pub fn callees(&self) -> impl Iterator<Item = &dyn Callee> {
        let judges = self.judges.iter().filter_map(|judge| match judge {
            Judge::Called(judge) => Some(&**judge as &dyn Callee),
            Judge::BuiltIn(_) => None,
        });
        [&*self.system].into_iter().chain(judges)
    }

    /// Reads every row, so that a bad one is found before any call.
    pub fn check_dataset(
        &self,
        project: &Project,
        mut visit: impl FnMut(&Case),
    ) -> Result<Reading> {
        let mut any_applies = false;
        let reading = project.dataset.read(|case| {
            any_applies = any_applies || self.judges.iter().any(|judge| !judge.excludes(case));
            visit(case);
            Ok(())
        })?;
        if !any_applies {
            let problem = "no case has the expected value that an evaluator looks for, so nothing could be judged";
            let fix = "check `field` and `expected_field` against the cases' `expected`";
            return Err(BadInput::new(&project.config.evaluators[0].place, problem, fix).into());
        }
        Ok(reading)
    }

    pub fn manifest(&self, project: &Project, suite: Suite, confidence_level: f64) -> Manifest {
        Manifest {
            project: project.config.project.clone(),
            suite,
            system_name: self.name.clone(),
            system_version: self.version.clone(),
            system_digest: self.system.digest(),
            criteria: self.criteria.clone(),
            system_concurrency: project.config.concurrency.system,
            confidence_level,
        }
    }
}
