//! Loading what the statistics need of a run.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::columns::{Json, json};
use super::{Store, SuiteId};
use crate::evidence::artifacts::{Standard, Trajectory};
use crate::evidence::{
    Artifact, Costs, Judgment, Layout, Manifest, MetricKind, Observations, Run, Spending, Usage,
};

impl Store {
    pub fn suite_of(&self, run: &Run) -> Result<SuiteId> {
        let query = "SELECT suite FROM runs WHERE number = ?";
        Ok(SuiteId(self.connection.query_one(query, [run.number], |row| row.get(0))?))
    }

    pub fn observations(&self, run: &Run) -> Result<Observations> {
        let manifest = &run.manifest;
        let mut observations =
            Observations::new(manifest, self.layout(self.suite_of(run)?, manifest)?);
        // Columns go by number here: looking up a name for each of millions of rows is slow.
        let mut query = self.connection.prepare(
            "SELECT position, replicate, criterion, status, score, iif(status = '\"excluded\"', detail, NULL), lacks_field
             FROM judgments WHERE run = ?",
        )?;
        let limits = [observations.cases, observations.replicates, manifest.criteria.len()];
        let mut rows = query.query([run.number])?;
        while let Some(row) = rows.next()? {
            let place =
                [row.get::<_, u32>(0)?, row.get(1)?, row.get(2)?].map(|index| index as usize);
            ensure!(
                place.iter().zip(limits).all(|(index, limit)| *index < limit),
                "the store is damaged"
            );
            let (score, detail, lacks_field) = (row.get(4)?, row.get(5)?, row.get(6)?);
            observations
                .record(place, &Judgment { status: json(row, 3)?, score, detail, lacks_field });
        }
        if manifest
            .analysis
            .metrics
            .iter()
            .any(|metric| matches!(metric.kind, MetricKind::Quantile { .. }))
        {
            self.add_costs(run, &mut observations)?;
        }
        Ok(observations)
    }

    fn add_costs(&self, run: &Run, observations: &mut Observations) -> Result<()> {
        let mut query = self.connection.prepare(
            "SELECT position, latency_ms, usage, artifacts FROM results JOIN executions ON number = execution
             WHERE results.run = ? AND failure IS NULL",
        )?;
        let mut rows = query.query([run.number])?;
        while let Some(row) = rows.next()? {
            let spending = Spending::of(&json::<Vec<Usage>>(row, "usage")?, &run.manifest.pricing);
            let trajectory = Trajectory::among(&json::<Vec<Artifact>>(row, "artifacts")?).ok();
            let steps = trajectory
                .filter(|whole| !whole.truncated)
                .map(|whole| (whole.steps.len(), whole.calls().len()));
            observations.record_costs(
                row.get::<_, u32>(0)? as usize,
                Costs { latency_ms: row.get(1)?, spending, steps },
            );
        }
        Ok(())
    }

    /// Loads the groups, the slices and the shuffled order of a suite's cases.
    pub fn layout(&self, suite: SuiteId, manifest: &Manifest) -> Result<Layout> {
        #[derive(Deserialize)]
        struct Placing {
            metadata: Map<String, Value>,
            group_id: Option<String>,
        }
        let mut layout = Layout::default();
        if let Some(seed) = manifest.shuffle_seed {
            layout.order = Layout::shuffled(seed, &self.case_ids(suite)?);
        }
        let slices = &manifest.analysis.slices;
        if slices.is_empty() && !manifest.suite.is_grouped {
            return Ok(layout);
        }
        let mut groups = HashMap::new();
        let mut by_value = vec![HashMap::<String, Vec<u32>>::new(); slices.len()];
        let mut query = self
            .connection
            .prepare("SELECT position, content FROM cases WHERE suite = ? ORDER BY position")?;
        let mut rows = query.query([suite.0])?;
        while let Some(row) = rows.next()? {
            let (position, Json(Placing { metadata, group_id })) = (row.get(0)?, row.get(1)?);
            let next = groups.len() as u32;
            layout.groups.extend(group_id.map(|id| *groups.entry(id).or_insert(next)));
            for (key, cases) in slices.iter().zip(&mut by_value) {
                if let Some(value) = key.value_in(&metadata) {
                    cases.entry(value).or_default().push(position);
                }
            }
        }
        for (key, cases) in slices.iter().zip(by_value) {
            layout
                .slices
                .extend(cases.into_iter().map(|(value, cases)| (key.prefix() + &value, cases)));
        }
        Ok(layout)
    }

    /// The ids of a suite's cases, in order of position.
    pub fn case_ids(&self, suite: SuiteId) -> Result<Vec<String>> {
        let mut query =
            self.connection.prepare("SELECT id FROM cases WHERE suite = ? ORDER BY position")?;
        Ok(query.query_map([suite.0], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}
