//! The project's files, checked into plain types.

mod analysis;
mod checks;
mod code;
mod config;
mod consent;

mod evaluator;
mod files;
mod guest;
mod located;
mod model;
mod paths;
mod policy;
mod python;
mod recorded;
mod rule;

mod secrets;

mod system;
mod target;
mod template;
mod text;

use anyhow::Result;

use crate::datasets::Dataset;
use crate::evidence::BadInput;
use crate::files::CHECK_THE_PATH;
use consent::Requests;
use paths::Resolver;
use template::Placeholders;

pub use analysis::SliceCounter;
pub use checks::{
    AgentCheck, Canary, CitationValidity, Comparer, Equality, Fields, PassIf, Pattern, RankMetric,
    Ranking, RelevanceUnit, Tolerance,
};
pub use code::{Code, Remote};
pub use config::{Budget, Concurrency, Config, Retries, config_schema};
pub use consent::Consent;

pub use evaluator::{Check, EvaluatorDefinition};
pub use files::GrantedFile;
pub use guest::{GuestConfig, Limits, Role};
pub use located::{LocatedCode, LocatedGuest};
pub use model::{ModelConfig, Provider};
pub use paths::folder_of;
pub use policy::{policy_file, policy_schema, read_policy};
pub use python::PythonPath;
pub use recorded::Answers;
pub use rule::MetricCatalog;

pub use secrets::Variables;

pub use system::{Format, HttpConfig, Method, PromptConfig, SystemKind};
pub use target::Target;
pub use template::Template;
pub use text::TextSource;

/// A project whose paths all exist, and which has consent for all that it asks.
pub struct Project {
    pub config: Config,
    pub dataset: Dataset,
    /// The file of `system.recorded`, if it names one.
    recorded: Option<Dataset>,
    /// In the order of `Config::guests`.
    pub guests: Vec<LocatedGuest>,
}

impl Project {
    /// Reads no file that the configuration names until `consent` covers those outside the project.
    pub fn open(config: Config, consent: Consent) -> Result<Self> {
        let mut resolver = Resolver::new(&config.root);
        let dataset = resolver.file(&config.dataset.path, CHECK_THE_PATH)?;
        let guests = (config.guests())
            .map(|(_, guest)| LocatedGuest::new(&config, guest, &mut resolver, &dataset))
            .collect::<Result<_, _>>()?;
        let mut recorded = None;
        if let SystemKind::Recorded(settings) = &config.system.kind
            && let Some((named, _)) = &settings.file
        {
            recorded =
                Some(Dataset::unmapped(resolver.file(named, CHECK_THE_PATH)?, named.clone()));
        }
        config.texts().try_for_each(|text| text.resolve(&mut resolver))?;
        consent.require(&config.root, &Requests::of(&config, resolver.into_outside()))?;
        Ok(Self { dataset: Dataset::new(dataset, &config.dataset), config, recorded, guests })
    }

    /// A prompt, a rubric or a schema.
    pub fn text(&self, source: &TextSource) -> Result<String, BadInput> {
        source.contents(&self.config.root)
    }

    /// The user's message and the system prompt of a model that is the system.
    pub fn prompts(
        &self,
        user: &TextSource,
        system: Option<&TextSource>,
    ) -> Result<(Template, Option<Template>), BadInput> {
        let parse = |source: &TextSource| {
            Template::parse(self.text(source)?.trim_end_matches('\n'), Placeholders::Input)
                .map_err(|(problem, fix)| BadInput::new(source.place(), problem, fix))
        };
        let prompts = (parse(user)?, system.map(parse).transpose()?);
        if !prompts.0.reads_input() && !prompts.1.as_ref().is_some_and(Template::reads_input) {
            let fix = "put `{{input}}` or `{{input.NAME}}` in it";
            return Err(BadInput::new(user.place(), "every case would send the same prompt", fix));
        }
        Ok(prompts)
    }
}
