//! Reads and checks one rule of `release.yaml`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::decision::{Measure, Requirement, Rule, Shape, Side};
use crate::evidence::{Analysis, BadInput, Criterion, GLOBAL, REGRESSION, suggest};
use crate::files::{Document, Key, schema_of};

const A_SHARE: &str = "a share from 0 to 1, such as 0.70 for 70%";

/// The criteria and metrics that a rule may name.
pub struct MetricCatalog<'a> {
    pub criteria: &'a [Criterion],
    pub analysis: &'a Analysis,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map such as `{id: floor, metric: correct, min: 0.8}`")]
struct RawRule {
    id: String,
    /// A criterion, or the id of one of `metrics`.
    metric: String,
    /// For a comparison with a baseline.
    kind: Option<Kind>,
    /// The least that the metric may be, such as 0.8 for 80%.
    min: Option<f64>,
    /// The most that the metric may be.
    max: Option<f64>,
    /// The most cases that may fail or be missing.
    max_failures: Option<u64>,
    /// The difference from the baseline that does not matter, such as 0.05 for 5 points.
    margin: Option<f64>,
    direction: Option<Direction>,
    /// For a comparison or `max_failures`, one slice: `slice/metadata.KEY=VALUE`.
    scope: Option<String>,
    min_support: Option<u64>,
    /// The largest share of cases that may be missing.
    max_missing_fraction: Option<f64>,
    #[serde(default)]
    requires_manual_review: bool,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    ObservedCount,
    Superiority,
    NonInferiority,
    Equivalence,
}

/// `max` is for a metric on which lower is better.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Direction {
    Min,
    Max,
}

pub(super) fn schema() -> serde_json::Value {
    schema_of::<RawRule>()
}

pub(super) fn read_rule(
    document: &Document,
    key: &Key,
    catalog: &MetricCatalog,
) -> Result<Rule, BadInput> {
    let written: RawRule = document.read(key)?;
    document.require(&key.child("id"), !written.id.trim().is_empty(), "a name")?;
    let measures = Measure::all(catalog.criteria, catalog.analysis);
    let Some(measure) = measures.iter().find(|measure| measure.name == written.metric) else {
        let names: Vec<&str> = measures.iter().map(|measure| measure.name.as_str()).collect();
        let problem =
            format!("no evaluator has the criterion `{}`, and no metric that id", written.metric);
        return Err(document.error(
            &key.child("metric"),
            problem,
            suggest(&written.metric, &names),
        ));
    };
    let requirement = written.requirement(document, key, measure.shape)?;
    if measure.counts_errors() && matches!(requirement.sides()[..], [Side::Below(_)]) {
        let problem = format!(
            "`{}` counts an error as a failure, so errors would help this rule to pass",
            written.metric
        );
        return Err(document.error(key, problem, "remove its `on_execution_error: fail`"));
    }

    let scope = written.scope.unwrap_or(GLOBAL.into());
    let allowed: &[&str] = match requirement {
        Requirement::MaxFailures(_) => &["max_failures", "kind"],
        Requirement::Bound(_) => &["min", "max", "max_missing_fraction"],
        Requirement::Superiority(_) => {
            &["kind", "direction", "min_support", "max_missing_fraction"]
        }
        Requirement::NonInferiority(_) => {
            &["kind", "margin", "direction", "min_support", "max_missing_fraction"]
        }
        Requirement::Equivalence(_) => &["kind", "margin", "min_support", "max_missing_fraction"],
    };
    let known = [&["id", "metric", "scope", "requires_manual_review"], allowed].concat();
    (document.refuse_unknown(key, &known)).map_err(|error| {
        error.reworded("this key does not go with this kind of rule", "remove the key")
    })?;
    if scope != GLOBAL {
        let refuse = |problem, fix| Err(document.error(&key.child("scope"), problem, fix));
        if matches!(requirement, Requirement::Bound(_)) {
            return refuse(
                "only a comparison or `max_failures` can be about a slice",
                "remove the key",
            );
        } else if scope != format!("slice/metadata.{REGRESSION}=true")
            && !catalog.analysis.slices.iter().any(|slice| scope.starts_with(&slice.prefix()))
        {
            return refuse(
                "this is none of the run's slices",
                "write `slice/metadata.KEY=VALUE`, with that key among `slices`",
            );
        }
    }
    let is_share = written.max_missing_fraction.is_none_or(|share| (0.0..=1.0).contains(&share));
    document.require(&key.child("max_missing_fraction"), is_share, A_SHARE)?;
    Ok(Rule {
        id: written.id,
        metric: written.metric,
        scope,
        requirement,
        max_missing_fraction: written.max_missing_fraction,
        min_support: written.min_support,
        requires_manual_review: written.requires_manual_review,
    })
}

impl RawRule {
    fn requirement(
        &self,
        document: &Document,
        key: &Key,
        shape: Shape,
    ) -> Result<Requirement, BadInput> {
        let [lowest, highest] = shape.range();
        let limit = |name, value: f64| {
            let wanted = match shape {
                Shape::Rate => A_SHARE.into(),
                Shape::Mean(_) => format!("a score from {lowest} to {highest}"),
                Shape::Quantile(..) => "a number from 0".into(),
            };
            document
                .require(&key.child(name), (lowest..=highest).contains(&value), &wanted)
                .map(|()| value)
        };
        let margin = || {
            let margin = self.margin.ok_or_else(|| {
                document.error(
                    key,
                    "`margin` is missing",
                    "add one, such as `margin: 0.05` for 5 points",
                )
            })?;
            let wanted = match shape {
                Shape::Rate => "a share above 0 and below 1, such as 0.05 for 5 points",
                _ => "a number above 0, and below the width of the metric's range",
            };
            document
                .require(&key.child("margin"), 0.0 < margin && margin < highest - lowest, wanted)
                .map(|()| margin)
        };
        // Only a pass rate has a default direction. Where lower is better, that default would pass
        // a system that got worse.
        let toward = |slack: f64| match (self.direction, shape) {
            (Some(Direction::Max), _) => Ok(Side::Below(slack)),
            (Some(Direction::Min), _) | (None, Shape::Rate) => Ok(Side::Above(0.0 - slack)),
            (None, _) => Err(document.error(
                key,
                "`direction` is missing, and this metric is not a pass rate",
                "add `direction: min` if higher is better, or `direction: max` if lower is",
            )),
        };
        Ok(match (self.kind, self.min, self.max, self.max_failures) {
            (Some(Kind::Superiority), ..) => Requirement::Superiority(toward(0.0)?),
            (Some(Kind::NonInferiority), ..) => Requirement::NonInferiority(toward(margin()?)?),
            (Some(Kind::Equivalence), ..) => Requirement::Equivalence(margin()?),
            (_, Some(least), None, None) => Requirement::Bound(Side::Above(limit("min", least)?)),
            (_, None, Some(most), None) => Requirement::Bound(Side::Below(limit("max", most)?)),
            (_, None, None, Some(most)) if shape == Shape::Rate => Requirement::MaxFailures(most),
            (_, None, None, Some(_)) => {
                let problem = format!("`{}` does not pass or fail", self.metric);
                return Err(document.error(
                    &key.child("max_failures"),
                    problem,
                    "use `min` or `max`",
                ));
            }
            _ => {
                let problem = "a rule takes exactly one of `min`, `max` and `max_failures`, or a comparison's `kind`";
                return Err(document.error(key, problem, "write one rule for each limit"));
            }
        })
    }
}
