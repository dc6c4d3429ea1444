//! Finding what went wrong in a run.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rusqlite::params;

use super::Store;
use super::columns::Json;
use crate::evidence::{Failure, FailureGroup, FailureGroupBuilder, JudgmentStatus, Run, shortened};

const LONGEST_INPUT: usize = 200;

impl Store {
    /// Calls `visit` with the position, the replicate and the failure of each call that gave no answer.
    pub fn visit_errors(&self, run: &Run, mut visit: impl FnMut(u32, u32, Failure)) -> Result<()> {
        // The index of failures spares a look-up for each case.
        let mut query = self.connection.prepare(
"SELECT position, replicate, (SELECT failure FROM executions WHERE number = execution) FROM results
             WHERE run = ? AND execution IN (SELECT number FROM executions INDEXED BY failed_executions WHERE failure IS NOT NULL)
             ORDER BY position")?;
        let mut rows = query.query([run.number])?;
        while let Some(row) = rows.next()? {
            visit(row.get(0)?, row.get(1)?, row.get::<_, Json<_>>(2)?.0);
        }
        Ok(())
    }
    /// Groups what went wrong in a run: the system's errors, then the judges', then the failures.
    pub fn failure_groups(&self, run: &Run) -> Result<Vec<FailureGroup>> {
        let mut found: BTreeMap<(bool, Option<u32>), FailureGroupBuilder> = BTreeMap::new();
        let mut query = self.connection.prepare(
            "SELECT position, criterion, status, coalesce(detail, '') FROM judgments
             WHERE run = ? AND status IN (?, ?) ORDER BY position",
        )?;
        let [failed, erred] = [JudgmentStatus::Failed, JudgmentStatus::JudgeError].map(Json);
        let mut rows = query.query(params![run.number, failed, erred])?;
        while let Some(row) = rows.next()? {
            let (Json(status), detail): (Json<JudgmentStatus>, String) = (row.get(2)?, row.get(3)?);
            let way = (status == JudgmentStatus::Failed, row.get(1)?);
            found.entry(way).or_default().add(
                row.get(0)?,
                &detail,
                status == JudgmentStatus::JudgeError,
                None,
            );
        }
        self.visit_errors(run, |position, _, Failure { kind, message, .. }| {
            found.entry((false, None)).or_default().add(position, &message, true, Some(kind));
        })?;
        let suite = self.suite_of(run)?;
        let name = |index: u32| {
            let criterion = run.manifest.criteria.get(index as usize);
            criterion.map(|criterion| criterion.name.clone()).context("the store is damaged")
        };
        let finish =
            |((is_failure, criterion), builder): ((bool, Option<u32>), FailureGroupBuilder)| {
                let mut breakage = builder.finish(criterion.map(name).transpose()?, !is_failure);
                for cause in &mut breakage.causes {
                    let case = self.case_at(suite, cause.position.into())?;
                    (cause.input, cause.case_id) =
                        (shortened(&case.opening().to_string(), LONGEST_INPUT), case.id);
                }
                Ok(breakage)
            };
        found.into_iter().map(finish).collect()
    }
}
