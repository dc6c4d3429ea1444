//! Finds, reads and checks the policy, `release.yaml`.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::rule::{self, MetricCatalog, read_rule};
use crate::decision::{
    DifferenceMethod, EarlyStoppingMode, JudgeThresholds, Policy, Requirement, Rule, State,
};
use crate::evidence::{BadInput, nearest, suggest};
use crate::files::{Document, Key, Keys, any_of, list_of, schema_of};

const DEFAULT_NAME: &str = "release.yaml";
const MOST_LOOKS: u32 = 1000;

const UNSUPPORTED: &[&str] =
    &["require_suite_role", "proofs", "review_rule", "minimum_simulated_user_realism"];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RawPolicy {
    version: Option<u64>,
    /// Two-sided. The default is 0.95.
    confidence_level: Option<f64>,
    /// How often a rule may be decided on new evidence.
    looks: Option<u32>,
    /// What a release must meet.
    #[schemars(with = "Vec<serde_json::Value>")]
    rules: Vec<IgnoredAny>,
    /// Rules whose FAILs are corrected together.
    #[serde(default)]
    families: Vec<RawFamily>,
    /// The states that block. The default is all but PASS.
    block_on: Option<Vec<State>>,
    /// The states that only warn.
    #[serde(default)]
    warn_on: Vec<State>,
    block_on_partial_run: Option<bool>,
    #[serde(default)]
    require_approval: bool,
    require_validated_evaluators: Option<bool>,
    minimum_evaluator_agreement: Option<f64>,
    maximum_evaluator_bias: Option<f64>,
    judge_floor: Option<JudgeFloor>,
    min_clusters: Option<u64>,
    #[serde(default)]
    difference_method: DifferenceMethod,
    /// Whether a run may stop once it is decided.
    #[schemars(with = "Option<serde_json::Value>")]
    early_stopping: Option<IgnoredAny>,
    early_stopping_seed: Option<u64>,
    /// It changes nothing, since a run looks after every case.
    #[serde(rename = "early_stopping_batch_size")]
    _early_stopping_batch_size: Option<u64>,
    /// It changes nothing, since no method needs it.
    #[serde(rename = "allow_approximate_methods")]
    _allow_approximate_methods: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map such as `{id: regressions, rules: [a, b]}`")]
struct RawFamily {
    #[serde(rename = "id")]
    _id: String,
    #[serde(rename = "correction")]
    _correction: Option<Correction>,
    rules: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Correction {
    Holm,
}

#[derive(Deserialize, JsonSchema)]
enum JudgeFloor {
    #[serde(rename = "judge_floor@1")]
    Usual,
    #[serde(rename = "none")]
    None,
}

pub fn policy_schema() -> serde_json::Value {
    let early_stopping = any_of([schema_of::<bool>(), schema_of::<EarlyStoppingMode>()]);
    Keys::of::<RawPolicy>()
        .with("rules", list_of(rule::schema()))
        .with("early_stopping", early_stopping)
        .schema()
}

/// The file that was asked for, or else `release.yaml` beside the configuration, if there is one.
pub fn policy_file(config: &Path, asked: Option<&Path>) -> Result<Option<PathBuf>, BadInput> {
    let default = config.with_file_name(DEFAULT_NAME);
    if asked.is_some() || default.symlink_metadata().is_ok() {
        return Ok(Some(asked.map_or(default, Path::to_path_buf)));
    }
    // Without a policy a run exits 0, so a typo in the name must not go unnoticed.
    let neighbours = super::folder_of(config)?.read_dir().into_iter().flatten().flatten();
    let slip = neighbours
        .filter_map(|entry| entry.file_name().into_string().ok())
        .find(|name| nearest(name.trim_end_matches(".txt"), [DEFAULT_NAME]).is_some());
    match slip {
        Some(name) => Err(BadInput::new(
            config.with_file_name(name).display(),
            format!("this looks like the policy, which is read from `{DEFAULT_NAME}`"),
            "rename it, or name it with --policy",
        )),
        None => Ok(None),
    }
}

/// Reads a policy. Its rules may name only the metrics in `catalog`.
pub fn read_policy(path: &Path, catalog: &MetricCatalog) -> Result<Policy, BadInput> {
    let document = Document::load(path, "check the path of the policy")?;
    document.refuse_unsupported(&Key::default(), UNSUPPORTED)?;
    let written: RawPolicy = document.read(&Key::default())?;
    document.require_version_one(written.version)?;

    let confidence_level = written.confidence_level.unwrap_or(Policy::DEFAULT_CONFIDENCE);
    document.require(
        &Key::of("confidence_level"),
        (0.5..1.0).contains(&confidence_level),
        "a level from 0.5 and below 1, such as 0.95",
    )?;

    let looks = written.looks.unwrap_or(1);
    document.require(
        &Key::of("looks"),
        (1..=MOST_LOOKS).contains(&looks),
        &format!("a whole number from 1 to {MOST_LOOKS}"),
    )?;
    let judge_thresholds = written.judge_thresholds(&document)?;
    let early_stopping = match document.get(&Key::of("early_stopping")).map(|value| value.as_bool())
    {
        _ if written.early_stopping.is_none() => None,
        Some(Some(is_on)) => is_on.then_some(EarlyStoppingMode::Sequential),
        _ => Some(document.read(&Key::of("early_stopping"))?),
    };

    let not_passed = [State::Fail, State::InsufficientEvidence, State::ManualReview];
    let (block_on, warn_on) = (written.block_on.unwrap_or(not_passed.into()), written.warn_on);
    for (name, states) in [("block_on", &block_on), ("warn_on", &warn_on)] {
        document.require(
            &Key::of(name),
            !states.contains(&State::Pass),
            "the list without PASS",
        )?;
    }
    if let Some(state) = warn_on.iter().find(|state| block_on.contains(state)) {
        return Err(document.error(
            &Key::of("warn_on"),
            format!("{state} is also in `block_on`, which by default holds every state but PASS"),
            format!("write a `block_on` without {state}"),
        ));
    }

    let list = Key::of("rules");
    document.require(&list, !written.rules.is_empty(), "at least one rule")?;
    let mut rules: Vec<Rule> = Vec::new();
    for key in (0..written.rules.len()).map(|index| list.item(index)) {
        let rule = read_rule(&document, &key, catalog)?;
        if rules.iter().any(|earlier| earlier.id == rule.id) {
            let problem = format!("an earlier rule is also named `{}`", rule.id);
            return Err(document.error(&key.child("id"), problem, "give each its own `id`"));
        }
        rules.push(rule);
    }
    let families: Vec<Vec<String>> =
        written.families.into_iter().map(|family| family.rules).collect();
    check_families(&document, &families, &rules)?;
    Ok(Policy {
        confidence_level,
        looks,
        rules,
        families,
        block_on,
        warn_on,
        block_on_partial_run: written.block_on_partial_run.unwrap_or(true),
        require_approval: written.require_approval,
        judge_thresholds,
        min_clusters: written.min_clusters,
        difference_method: written.difference_method,
        early_stopping,
        early_stopping_seed: written.early_stopping_seed,
    })
}

impl RawPolicy {
    fn judge_thresholds(&self, document: &Document) -> Result<Option<JudgeThresholds>, BadInput> {
        let (agreement, bias) = (self.minimum_evaluator_agreement, self.maximum_evaluator_bias);
        for (name, threshold) in
            [("minimum_evaluator_agreement", agreement), ("maximum_evaluator_bias", bias)]
        {
            document.require(
                &Key::of(name),
                threshold.is_none_or(|threshold| 0.0 < threshold && threshold < 1.0),
                "a share above 0 and below 1",
            )?;
        }
        let floor = match self.judge_floor {
            Some(JudgeFloor::Usual) => {
                JudgeThresholds { least_agreement: Some(0.7), most_bias: Some(0.35) }
            }
            Some(JudgeFloor::None) | None => JudgeThresholds::default(),
        };
        // Setting a threshold requires validation, since an unmeasured judge cannot meet it.
        let is_required = self.require_validated_evaluators.unwrap_or(true)
            || agreement.or(bias).or(floor.most_bias).is_some();
        Ok(is_required.then(|| JudgeThresholds {
            least_agreement: agreement.or(floor.least_agreement),
            most_bias: bias.or(floor.most_bias),
        }))
    }
}

fn check_families(
    document: &Document,
    families: &[Vec<String>],
    rules: &[Rule],
) -> Result<(), BadInput> {
    let (ids, mut placed): (Vec<&str>, Vec<&str>) =
        (rules.iter().map(|rule| rule.id.as_str()).collect(), Vec::new());
    for (family, members) in families.iter().enumerate() {
        for (index, id) in members.iter().enumerate() {
            let (problem, fix) =
                match rules.iter().find(|rule| rule.id == *id).map(|rule| rule.requirement) {
                    None => ("is not a rule's id", suggest(id, &ids)),
                    Some(Requirement::MaxFailures(_)) => {
                        ("is a count, which owes nothing to chance", "remove it".into())
                    }
                    Some(_) if placed.contains(&id.as_str()) => {
                        ("is in a family already", "list it once".into())
                    }
                    Some(_) => {
                        placed.push(id);
                        continue;
                    }
                };
            let key = Key::of("families").item(family).child("rules").item(index);
            return Err(document.error(&key, format!("`{id}` {problem}"), fix));
        }
    }
    Ok(())
}
