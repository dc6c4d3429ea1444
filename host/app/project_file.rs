//! Reads `oloproof.yaml` once for each system that a command is about.

use std::path::Path;

use serde_json::{Value, json};

use crate::calls::{model_keys, read_models};
use crate::datasets::DatasetConfig;
use crate::evaluators::EvaluatorConfig;
use crate::evidence::{BadInput, suggest};
use crate::files::{COMMAND_LINE, Key, NamedPath, list_of};
use crate::project::{Address, Code, Config, ConfigFile, EpisodeConfig, MOST_SYSTEMS, each_system};
use crate::systems::SystemConfig;

/// The systems that the user has chosen. By default, those of the project.
#[derive(Clone, Default)]
pub struct SystemChoice {
    /// One of the project's systems.
    pub name: Option<String>,
    /// The paths or addresses of components, in place of the project's systems.
    pub components: Vec<String>,
}

/// The validated contents of `oloproof.yaml`, with one system. The paths in it have not been
/// checked yet.
pub struct ProjectFile {
    pub config: Config,
    pub(super) dataset: DatasetConfig,
    pub system: SystemConfig,
    pub(super) evaluators: Vec<EvaluatorConfig>,
}

impl ProjectFile {
    pub fn schema() -> Value {
        let models = json!({"type": "object", "additionalProperties": model_keys().schema()});
        ConfigFile::keys()
            .with("dataset", DatasetConfig::schema())
            .with("system", SystemConfig::schema())
            .with("systems", list_of(SystemConfig::entry_schema()))
            .with("evaluators", list_of(EvaluatorConfig::schema()))
            .with("models", models)
            .schema()
    }

    /// Reads the project file at `path`, with its first system.
    pub fn load(path: &Path) -> Result<Self, BadInput> {
        Ok(Self::load_each(path, &SystemChoice::default())?.swap_remove(0))
    }

    /// Reads the project file at `path` for each chosen system. There is at least one.
    pub fn load_each(path: &Path, choice: &SystemChoice) -> Result<Vec<Self>, BadInput> {
        let file = ConfigFile::load(path)?;
        let (models, document) = (read_models(&file)?, &file.document);
        let [has_one, has_many] =
            ["system", "systems"].map(|key| document.get(&Key::of(key)).is_some());
        let read = |file: &ConfigFile, system: SystemConfig, is_entrant| {
            let dataset = DatasetConfig::read(&file.document)?;
            let evaluators = EvaluatorConfig::read_all(file, &models)?;
            let (mut needs, episode) =
                (system.definition.needs.clone(), EpisodeConfig::read(&file.document, &models)?);
            system.check_episode(&file.document, &episode)?;
            needs.add(&episode.needs());
            evaluators.iter().for_each(|evaluator| needs.add(&evaluator.needs));
            let criteria = evaluators.iter().map(|evaluator| evaluator.criterion.clone()).collect();
            let config = file.config(dataset.path.clone(), criteria, needs, episode, is_entrant)?;
            system.check_metrics(&file.document, &config.analysis)?;
            Ok(Self { config, dataset, system, evaluators })
        };
        if !choice.components.is_empty() {
            let own = has_one.then(|| SystemConfig::read(document, &models)).transpose()?;
            let entry = |(name, code)| {
                read(&file, SystemConfig::of_component(name, code, own.as_ref()), true)
            };
            return named_components(&choice.components)?.into_iter().map(entry).collect();
        } else if !has_one && !has_many {
            let fix = "add `system: {name: ..., callable: app:answer}`, or name components with --component";
            return Err(document.error(&Key::default(), "`system` is missing", fix));
        }
        let documents = if has_many { each_system(document)? } else { vec![document.clone()] };
        let entry = |document| {
            let file = file.amended(document);
            read(&file, SystemConfig::read(&file.document, &models)?, has_many)
        };
        let mut all: Vec<Self> = documents.into_iter().map(entry).collect::<Result<_, _>>()?;
        let Some(name) = &choice.name else { return Ok(all) };
        let names = Vec::from_iter(all.iter().map(|file| file.system.name.as_str()));
        let index = names.iter().position(|known| known == name).ok_or_else(|| {
            BadInput::new(
                "--system",
                format!("the project has no system `{name}`"),
                suggest(name, &names),
            )
        })?;
        Ok(vec![all.swap_remove(index)])
    }
}

/// Names each component by its file or repository, and by all that was written if another has the
/// same name. What a component calls itself is only its claim.
fn named_components(written: &[String]) -> Result<Vec<(String, Code)>, BadInput> {
    if written.len() > MOST_SYSTEMS {
        return Err(BadInput::new(
            "--component",
            format!("there are more than {MOST_SYSTEMS}"),
            "name fewer",
        ));
    }
    let code = |written: &String| {
        Code::of_component(NamedPath { written: written.clone(), place: COMMAND_LINE.into() })
    };
    let codes: Vec<Code> = written.iter().map(code).collect::<Result<_, _>>()?;
    let short = |code: &Code| match code {
        Code::Remote { remote, .. } if let Address::Registry(reference) = &remote.address => {
            reference.repository().rsplit('/').next().unwrap_or_default().into()
        }
        _ => Path::new(&code.named().written)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
    };
    let mut named: Vec<(String, Code)> = Vec::new();
    for code in &codes {
        let (name, whole) = (short(code), &code.named().written);
        let is_unique =
            !name.is_empty() && codes.iter().filter(|other| short(other) == name).count() == 1;
        let name = if is_unique { name } else { whole.trim_end_matches(".wasm").into() };
        if named.iter().any(|(earlier, _)| *earlier == name) {
            return Err(code.named().error("is named twice", "name each component once"));
        }
        named.push((name, code.clone()));
    }
    Ok(named)
}
