//! Reading the latency, usage and age of a run's calls.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;

use super::Store;
use super::columns::json;
use crate::evidence::{Run, Spending, Usage};

/// The time and usage of one answered replicate of a case.
pub struct CaseCosts {
    pub latency_ms: f64,
    /// The time of all its judges together.
    pub judging_ms: f64,
    pub system: Vec<Usage>,
    /// The usage of each judge that was called, by the index of its criterion.
    pub judges: BTreeMap<usize, Vec<Usage>>,
}

/// Totals over all the calls to the system that a run made or reused.
#[derive(Default)]
pub struct CallTotals {
    /// The number of calls that gave no answer, by the kind of failure.
    pub failures: BTreeMap<String, u64>,
    pub retries: u64,
    pub spending: Spending,
}

impl Store {
    pub fn call_totals(&self, run: &Run) -> Result<CallTotals> {
        // An agent's retried model calls are among `retries` too.
        let mut query = self.connection.prepare_cached(
  "SELECT iif(failure ->> 'is_outage' AND failure ->> 'kind' NOT IN ('simulated_user', 'environment'),
              'outage', failure ->> 'kind'), json_array_length(retries), usage
   FROM results JOIN executions ON number = execution
   WHERE results.run = ? AND (failure IS NOT NULL OR retries != '[]' OR usage != '[]')")?;
        let (mut rows, mut totals) = (query.query([run.number])?, CallTotals::default());
        while let Some(row) = rows.next()? {
            if let Some(kind) = row.get(0)? {
                *totals.failures.entry(kind).or_default() += 1;
            }
            totals.retries += u64::from(row.get::<_, u32>(1)?);
            totals.spending += Spending::of(&json::<Vec<Usage>>(row, 2)?, &run.manifest.pricing);
        }
        Ok(totals)
    }
    pub fn visit_costs(&self, run: &Run, mut visit: impl FnMut(CaseCosts)) -> Result<()> {
        let mut query = self.connection.prepare(
            "SELECT answers.latency_ms, answers.usage, total(calls.latency_ms) AS judging_ms,
                 json_group_object(criterion, json(calls.usage)) FILTER (WHERE call IS NOT NULL) AS judges
             FROM results JOIN judgments USING (run, position, replicate)
             JOIN executions AS answers ON answers.number = execution
             LEFT JOIN executions AS calls ON calls.number = call
             WHERE results.run = ? AND answers.failure IS NULL
             GROUP BY position, replicate",
        )?;
        let mut rows = query.query([run.number])?;
        while let Some(row) = rows.next()? {
            let latency_ms = row.get("latency_ms")?;
            visit(CaseCosts {
                latency_ms,
                judging_ms: row.get("judging_ms")?,
                system: json(row, "usage")?,
                judges: json(row, "judges")?,
            });
        }
        Ok(())
    }

    /// The latencies of the system's answered calls, fastest first.
    pub fn latencies_ms(&self, run: &Run) -> Result<Vec<f64>> {
        let mut query = self.connection.prepare(
            "SELECT latency_ms FROM results JOIN executions ON number = execution
             WHERE results.run = ? AND failure IS NULL",
        )?;
        let mut all: Vec<f64> =
            query.query_map([run.number], |row| row.get(0))?.collect::<Result<_, _>>()?;
        all.sort_unstable_by(f64::total_cmp);
        Ok(all)
    }

    /// When the oldest answer that this run reused from another run was made, if it reused any.
    pub fn oldest_reused_answer(&self, run: &Run) -> Result<Option<Timestamp>> {
        let query = "SELECT min(made_at) FROM results JOIN executions ON number = execution
                     WHERE results.run = ?1 AND executions.run != ?1";
        let oldest: Option<i64> =
            self.connection.query_one(query, [run.number], |row| row.get(0))?;
        Ok(oldest.map(Timestamp::from_millisecond).transpose()?)
    }
}
