//! Plots each metric over recent runs, up to this one.

use anyhow::Result;

use super::plot::{Axis, values};
use crate::app::results;
use crate::decision::{Figure, Measure};
use crate::evidence::{Run, visible};
use crate::report::run::start_of;
use crate::store::Store;

const RUNS_SHOWN: usize = 20;

/// The plot of one metric over recent runs.
pub struct History {
    pub metric: String,
    pub ends: [String; 2],
    /// One point for each run, oldest first.
    pub points: Vec<Point>,
}

/// One run in the plot. Positions are percentages from the left and from the top.
pub struct Point {
    pub across: f64,
    pub estimate: Option<f64>,
    pub span: Option<[f64; 2]>,
    pub has_other_cases: bool,
    pub run: String,
    pub figures: String,
}

impl History {
    /// Returns the history of each metric of `now` that more than one of `runs` has. Those are newest first.
    pub fn of_each_metric<'a>(
        store: &Store,
        runs: impl Iterator<Item = &'a Run>,
        now: &Run,
    ) -> Result<Vec<Self>> {
        let runs = results::history(store, runs, now, RUNS_SHOWN)?;
        let history = |Measure { name, shape, .. }| {
            let rows: Vec<(&Run, &Figure)> = (runs.iter())
                .filter_map(|(run, figures)| {
                    Some((*run, figures.iter().find(|it| it.metric == name)?))
                })
                .collect();
            let unit = rows.get(1).map(|_| shape.unit(false))?;
            let axis = Axis::around(
                rows.iter().flat_map(|(_, row)| values(row.estimate, row.interval)),
                unit,
            );
            let point = |(index, (run, row)): (usize, &(&Run, &Figure))| {
                let figures = [
                    row.estimate.map(|it| unit.estimate(it)),
                    row.interval.map(|it| unit.interval(it)),
                ]
                .into_iter()
                .flatten();
                let version = run.manifest.system_version.as_deref().unwrap_or_default();
                Point {
                    across: ((index as f64 + 0.5) * 100.0 / rows.len() as f64).round(),
                    estimate: row.estimate.map(|value| 100.0 - axis.place(value)),
                    span: row.interval.map(|interval| axis.span(interval).map(|end| 100.0 - end)),
                    has_other_cases: run.manifest.suite.digest != now.manifest.suite.digest,
                    run: visible(&format!(
                        "{}, {}, {} {version}",
                        start_of(run),
                        run.id,
                        run.manifest.system_name
                    )),
                    figures: figures.map(|figure| format!("{figure} ")).collect::<String>()
                        + &row.denominator,
                }
            };
            let points = rows.iter().enumerate().map(point).collect();
            Some(Self { metric: visible(&name), ends: axis.ends(unit), points })
        };
        Ok(Measure::all(&now.manifest.criteria, &now.manifest.analysis)
            .into_iter()
            .filter_map(history)
            .collect())
    }
}
