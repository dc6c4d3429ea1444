//! Storing people's labels, and the validation status of each judge.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};
use serde_json::Value;

use super::columns::{Json, json};
use super::{Batch, CANNOT_WRITE, ExecutionId, Store};
use crate::evidence::{Case, Criterion, Digest, JudgmentStatus, Run, ValidationStatus};
use crate::stats::Agreement;

/// A case of a run, and the answer of its first replicate.
pub struct JudgedAnswer {
    pub case: Case,
    pub execution: ExecutionId,
    pub output: Value,
}

/// A person's verdict on one answer, for one criterion.
pub struct Label<'a> {
    pub answer: &'a JudgedAnswer,
    pub criterion: &'a str,
    pub passed: bool,
    pub by: &'a str,
    pub note: &'a str,
}

impl Batch<'_> {
    /// Stores a label, replacing an earlier one of the same answer and criterion.
    pub fn add_label(&self, Label { answer, criterion, passed, by, note }: Label) -> Result<()> {
        let JudgedAnswer { case, execution, .. } = answer;
        self.0
            .prepare_cached("INSERT OR REPLACE INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?
            .execute(params![
                execution.0,
                criterion,
                case.id,
                Json(case.digest()),
                passed,
                by,
                note,
                Json(Timestamp::now()),
            ])?;
        Ok(())
    }
}

impl Store {
    /// The case at `position` with its first replicate's answer, or `None` if it has no answer.
    pub fn answer_at(&self, run: &Run, position: u32) -> Result<Option<JudgedAnswer>> {
        let mut query = self.connection.prepare_cached(
            "SELECT content, execution, output FROM results JOIN executions ON executions.number = execution
             JOIN runs ON runs.number = results.run JOIN cases USING (suite, position)
             WHERE results.run = ? AND position = ? AND replicate = 0 AND failure IS NULL",
        )?;
        let found = query.query_one(params![run.number, position], |row| {
            Ok(JudgedAnswer {
                case: json(row, "content")?,
                execution: ExecutionId(row.get("execution")?),
                output: json(row, "output")?,
            })
        });
        Ok(found.optional()?)
    }

    /// Counts how this version of the judge agrees with the labels on the answers that it gave a
    /// verdict on, in any of `runs`. A case counts once, in the first of them that has it.
    pub fn agreement(&self, criterion: &Criterion, runs: &[Run]) -> Result<Agreement> {
        let mut query = self.connection.prepare(
            "SELECT case_id, case_digest, content, passed, judgments.status
             FROM results JOIN labels ON labels.execution = results.execution AND labels.criterion = ?2
             JOIN judgments USING (run, position, replicate) JOIN runs ON runs.number = run
             JOIN cases ON cases.suite = runs.suite AND cases.position = results.position AND cases.id = case_id
             WHERE run = ?1 AND replicate = 0 AND judgments.criterion = ?3",
        )?;
        let (mut agreement, mut counted) = (Agreement::default(), HashSet::<String>::new());
        for run in runs {
            let is_this_version = |known: &Criterion| {
                known.digest == criterion.digest && known.name == criterion.name
            };
            let Some(index) = run.manifest.criteria.iter().position(is_this_version) else {
                continue;
            };
            let mut rows = query.query(params![run.number, criterion.name, index as i64])?;
            while let Some(row) = rows.next()? {
                let status: JudgmentStatus = json(row, "status")?;
                let is_same_case =
                    json::<Case>(row, "content")?.digest() == json(row, "case_digest")?;
                let has_verdict = matches!(status, JudgmentStatus::Passed | JudgmentStatus::Failed);
                if is_same_case && has_verdict && counted.insert(row.get("case_id")?) {
                    agreement.add(status == JudgmentStatus::Passed, row.get("passed")?);
                }
            }
        }
        Ok(agreement)
    }

    /// The newest validation status of each judge, by the digest of its criterion.
    pub fn validations(&self) -> Result<HashMap<Digest, ValidationStatus>> {
        let mut query =
            self.connection.prepare("SELECT criterion, status FROM validations ORDER BY number")?;
        Ok(query
            .query_map([], |row| Ok((json(row, "criterion")?, json(row, "status")?)))?
            .collect::<Result<_, _>>()?)
    }

    pub fn add_validation(
        &self,
        criterion: Digest,
        status: ValidationStatus,
        by: &str,
        reason: Option<&str>,
    ) -> Result<()> {
        let insert = "INSERT INTO validations VALUES (NULL, ?, ?, ?, ?, ?)";
        let row = params![Json(criterion), Json(status), by, reason, Json(Timestamp::now())];
        self.connection.execute(insert, row).context(CANNOT_WRITE).map(drop)
    }
}
