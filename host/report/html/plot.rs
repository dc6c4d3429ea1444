//! Plots intervals on a shared axis. Positions are percentages, so that a plot fits any width.

use crate::decision::{Metric, MetricSet, RuleDecision, Unit};
use crate::evidence::{GLOBAL, visible};
use crate::report::summary::{CORRECTED, slice_name};
use crate::stats::Interval;

/// Maps values to positions from 0 to 100.
pub struct Axis {
    lowest: f64,
    highest: f64,
}

impl Axis {
    /// Returns an axis with round ends that covers `values`. For a rate, it stays within 0 to 100%.
    pub fn around(values: impl IntoIterator<Item = f64>, unit: Unit) -> Self {
        let ends = values.into_iter().fold(None, |ends: Option<(f64, f64)>, value| {
            Some(ends.map_or((value, value), |(least, most)| (least.min(value), most.max(value))))
        });
        let (least, most) = ends.unwrap_or((0.0, 1.0));
        let spread = if most > least { most - least } else { least.abs().max(0.1) };
        let step = 10_f64.powf(spread.log10().floor()) / 2.0;
        let (floor, ceiling) = match unit {
            Unit::Percent => (0.0, 1.0),
            Unit::Points => (-1.0, 1.0),
            Unit::Number(_) => (if least < 0.0 { f64::MIN } else { 0.0 }, f64::MAX),
        };
        Self {
            lowest: (((least - spread / 20.0) / step).floor() * step).max(floor),
            highest: (((most + spread / 20.0) / step).ceil() * step).min(ceiling),
        }
    }

    pub fn place(&self, value: f64) -> f64 {
        ((value - self.lowest) / (self.highest - self.lowest) * 1e4).round() / 100.0
    }

    /// Returns the positions of an interval's ends. An unbounded end runs to the edge.
    pub fn span(&self, interval: Interval) -> [f64; 2] {
        [
            interval.lower.map_or(0.0, |end| self.place(end)),
            interval.upper.map_or(100.0, |end| self.place(end)),
        ]
    }

    pub fn ends(&self, unit: Unit) -> [String; 2] {
        [self.lowest, self.highest].map(|end| unit.estimate(end))
    }
}

pub fn values(estimate: Option<f64>, interval: Option<Interval>) -> impl Iterator<Item = f64> {
    interval.into_iter().flat_map(|ends| [ends.lower, ends.upper]).chain([estimate]).flatten()
}

/// A forest plot: estimates and their intervals on one axis.
pub struct Forest {
    pub bars: Vec<Bar>,
    /// The position of the guide line: zero for a difference, or else the whole run's estimate if
    /// there are slices.
    pub guide: Option<f64>,
    pub ends: [String; 2],
    pub has_marks: bool,
}

/// One row of a forest plot.
pub struct Bar {
    pub name: String,
    pub is_slice: bool,
    pub figures: String,
    pub counts: String,
    pub estimate: Option<f64>,
    pub span: Option<[f64; 2]>,
    pub thresholds: Vec<f64>,
}

impl Forest {
    /// Plots a rule's interval against its thresholds. Returns `None` for a rule on a count, which
    /// has no interval to draw.
    pub fn of_rule(rule: &RuleDecision, figures: &MetricSet) -> Option<Self> {
        let mut all = figures.metrics.iter().chain(&figures.differences);
        let unit =
            all.find(|metric| metric.metric == rule.metric && is_of_kind(rule, metric))?.unit;
        let limits = Some(thresholds(rule)).filter(|limits| !limits.is_empty())?;
        let axis = Axis::around(values(rule.estimate, rule.interval).chain(limits.clone()), unit);
        let bar = Bar {
            name: String::new(),
            is_slice: false,
            figures: rule.details.join("; "),
            counts: String::new(),
            estimate: rule.estimate.map(|value| axis.place(value)),
            span: rule.interval.map(|interval| axis.span(interval)),
            thresholds: limits.into_iter().map(|limit| axis.place(limit)).collect(),
        };
        Some(Self { bars: vec![bar], guide: None, ends: axis.ends(unit), has_marks: false })
    }

    /// Returns a plot for each metric, with its slices under it.
    pub fn of_metrics(metrics: &[Metric], rules: &[RuleDecision]) -> Vec<Self> {
        let limits = |metric: &Metric| -> Vec<f64> {
            let is_about = |rule: &&RuleDecision| {
                (&rule.metric, &rule.scope) == (&metric.metric, &metric.scope)
                    && is_of_kind(rule, metric)
            };
            rules.iter().filter(is_about).flat_map(thresholds).collect()
        };
        let forest = |whole: &Metric| {
            let rows: Vec<&Metric> =
                metrics.iter().filter(|row| row.metric == whole.metric).collect();
            let guide = whole.signs.map(|_| 0.0).or(whole.estimate.filter(|_| rows.len() > 1));
            let shown = rows.iter().flat_map(|row| {
                let corrected = row
                    .corrected
                    .filter(|_| row.interval.is_some())
                    .into_iter()
                    .flat_map(|it| values(it.estimate, Some(it.interval)));
                values(row.estimate, row.interval).chain(corrected).chain(limits(row))
            });
            let axis = Axis::around(shown.chain(guide), whole.unit);
            let bar = |row: &&Metric| Bar {
                name: match row.scope.as_str() {
                    GLOBAL => visible(&row.metric),
                    scope => visible(&slice_name(scope)) + if row.stands_out { " *" } else { "" },
                },
                is_slice: row.scope != GLOBAL,
                figures: format!(
                    "{} {}",
                    row.display.estimate.as_deref().unwrap_or_default(),
                    row.display.interval.as_deref().unwrap_or("no interval")
                ),
                counts: row.display.denominator.clone(),
                estimate: row.estimate.map(|value| axis.place(value)),
                span: row.interval.map(|interval| axis.span(interval)),
                thresholds: limits(row).into_iter().map(|limit| axis.place(limit)).collect(),
            };
            let corrected = |row: &&Metric| {
                let (figures, corrected, judged) =
                    (row.corrected_display()?, row.corrected?, bar(row));
                Some(Bar {
                    name: format!("{}, corrected", judged.name),
                    figures: figures.join(" "),
                    counts: CORRECTED.into(),
                    estimate: corrected.estimate.map(|value| axis.place(value)),
                    span: Some(axis.span(corrected.interval)),
                    ..judged
                })
            };
            Self {
                bars: rows
                    .iter()
                    .flat_map(|row| [Some(bar(row)), corrected(row)])
                    .flatten()
                    .collect(),
                guide: guide.map(|value| axis.place(value)),
                ends: axis.ends(whole.unit),
                has_marks: rows.iter().any(|row| row.stands_out),
            }
        };
        metrics.iter().filter(|metric| metric.scope == GLOBAL).map(forest).collect()
    }
}

fn is_of_kind(rule: &RuleDecision, metric: &Metric) -> bool {
    rule.is_comparison() == metric.signs.is_some()
}

/// Returns a rule's thresholds. An equivalence rule has no direction, so it has one on each side.
fn thresholds(rule: &RuleDecision) -> Vec<f64> {
    let mirrored = rule.threshold.filter(|_| rule.direction.is_none()).map(|margin| -margin);
    mirrored.into_iter().chain(rule.threshold).collect()
}
