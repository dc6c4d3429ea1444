//! `release.yaml`.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::yaml::{Document, Key, Unsupported};
use crate::decision::{Bound, Policy, Requirement, Rule, State};
use crate::error::{BadInput, nearest, suggest};
use crate::evidence::Criterion;

const DEFAULT_NAME: &str = "release.yaml";
const A_SHARE: &str = "a share from 0 to 1, such as 0.70 for 70%";

const UNSUPPORTED: &[Unsupported] = &[
    ("families", Some("[]")),
    ("early_stopping", Some("false")),
    ("early_stopping_seed", None),
    ("early_stopping_batch_size", Some("25")),
    ("difference_method", None),
    ("min_clusters", None),
    ("judge_floor", None),
    ("looks", Some("1")),
    ("require_suite_role", None),
    ("proofs", None),
    ("review_rule", None),
    ("minimum_simulated_user_realism", None),
];

const UNSUPPORTED_IN_RULE: &[Unsupported] =
    &[("scope", Some("global")), ("margin", None), ("direction", None), ("min_support", None)];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenPolicy {
    version: Option<u64>,
    confidence_level: Option<f64>,
    rules: Vec<IgnoredAny>,
    block_on: Option<Vec<State>>,
    #[serde(default)]
    warn_on: Vec<State>,
    block_on_partial_run: Option<bool>,
    #[serde(default)]
    require_approval: bool,
    require_validated_evaluators: Option<bool>,
    minimum_evaluator_agreement: Option<f64>,
    maximum_evaluator_bias: Option<f64>,
    /// Every method here is exact.
    #[serde(rename = "allow_approximate_methods")]
    _allow_approximate_methods: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map such as `{id: floor, metric: correct, min: 0.8}`")]
struct WrittenRule {
    id: String,
    metric: String,
    kind: Option<String>,
    min: Option<f64>,
    max: Option<f64>,
    max_failures: Option<u64>,
    max_missing_fraction: Option<f64>,
    #[serde(default)]
    requires_manual_review: bool,
}

/// The file that was asked for, or else `release.yaml` beside the configuration, if there is one.
pub fn policy_file(config: &Path, asked: Option<&Path>) -> Result<Option<PathBuf>, BadInput> {
    let default = config.with_file_name(DEFAULT_NAME);
    if asked.is_some() || default.symlink_metadata().is_ok() {
        return Ok(Some(asked.map_or(default, Path::to_path_buf)));
    }
    // Without a policy a run exits 0, so a slip in the name must not go unnoticed.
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

/// Reads a policy whose rules must be about these criteria.
pub fn read_policy(path: &Path, criteria: &[Criterion]) -> Result<Policy, BadInput> {
    let document = Document::load(path, "check the path of the policy")?;
    let written: WrittenPolicy = document.read(&Key::default(), UNSUPPORTED)?;
    document.require_version_one(written.version)?;

    let confidence_level = written.confidence_level.unwrap_or(Policy::DEFAULT_CONFIDENCE);
    document.require(
        &Key::of("confidence_level"),
        (0.5..1.0).contains(&confidence_level),
        "a level from 0.5 and below 1, such as 0.95",
    )?;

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
        let rule = read_rule(&document, &key, criteria)?;
        if rules.iter().any(|earlier| earlier.id == rule.id) {
            let problem = format!("an earlier rule is also named `{}`", rule.id);
            return Err(document.error(&key.child("id"), problem, "give each its own `id`"));
        }
        rules.push(rule);
    }
    Ok(Policy {
        confidence_level,
        rules,
        block_on,
        warn_on,
        block_on_partial_run: written.block_on_partial_run.unwrap_or(true),
        require_approval: written.require_approval,
        // A bar for judges cannot be met by one that has not been measured.
        require_validated_evaluators: written.require_validated_evaluators.unwrap_or(true)
            || written.minimum_evaluator_agreement.or(written.maximum_evaluator_bias).is_some(),
    })
}

fn read_rule(document: &Document, key: &Key, criteria: &[Criterion]) -> Result<Rule, BadInput> {
    let kind = document.get(&key.child("kind")).and_then(|kind| kind.as_str());
    if let Some(kind) = kind.filter(|kind| *kind != "observed_count") {
        let problem = format!("this version does not support rules of kind `{kind}`");
        return Err(document.error(
            &key.child("kind"),
            problem,
            "use `min`, `max` or `max_failures`",
        ));
    }
    let written: WrittenRule = document.read(key, UNSUPPORTED_IN_RULE)?;
    document.require(&key.child("id"), !written.id.trim().is_empty(), "a name")?;
    let metrics: Vec<&str> = criteria.iter().map(|criterion| criterion.name.as_str()).collect();
    if !metrics.contains(&written.metric.as_str()) {
        let problem = format!("no evaluator has the criterion `{}`", written.metric);
        return Err(document.error(
            &key.child("metric"),
            problem,
            suggest(&written.metric, &metrics),
        ));
    }
    if criteria.iter().any(|known| known.name == written.metric && known.score_range.is_some()) {
        return Err(document.error(
            &key.child("metric"),
            format!("`{}` is a score, and this version has no rules about means", written.metric),
            "remove the rule, or have the judge return pass or fail",
        ));
    }
    for (name, share) in [
        ("min", written.min),
        ("max", written.max),
        ("max_missing_fraction", written.max_missing_fraction),
    ] {
        let is_share = share.is_none_or(|share| (0.0..=1.0).contains(&share));
        document.require(&key.child(name), is_share, A_SHARE)?;
    }

    let requirement = match (written.min, written.max, written.max_failures) {
        (Some(least), None, None) => Requirement::Bound(Bound::Min(least)),
        (None, Some(most), None) => Requirement::Bound(Bound::Max(most)),
        (None, None, Some(most)) => Requirement::MaxFailures(most),
        _ => {
            let problem = "a rule takes exactly one of `min`, `max` and `max_failures`";
            return Err(document.error(key, problem, "write one rule for each limit"));
        }
    };
    let (misfit, is_written) = match requirement {
        Requirement::Bound(_) => ("kind", written.kind.is_some()),
        Requirement::MaxFailures(_) => {
            ("max_missing_fraction", written.max_missing_fraction.is_some())
        }
    };
    if is_written {
        let problem = format!("`{misfit}` does not go with this rule's limit");
        return Err(document.error(&key.child(misfit), problem, "remove the key"));
    }
    Ok(Rule {
        id: written.id,
        metric: written.metric,
        requirement,
        max_missing_fraction: written.max_missing_fraction,
        requires_manual_review: written.requires_manual_review,
    })
}
