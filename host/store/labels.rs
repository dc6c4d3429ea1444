//! Storing judges' verdicts on labelled answers, and reading the labels of format 1.

use std::collections::HashMap;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rusqlite::params;
use serde_json::Value;

use super::columns::{Json, json};
use super::{Batch, CANNOT_WRITE, Store};
use crate::evidence::{
    Answer, Case, Criterion, Digest, Judgment, JudgmentStatus, Label, Retirement, Run,
};

/// A label that a store of format 1 holds, and that is not yet in the project's files.
pub struct OldLabel {
    pub criterion: String,
    pub label: Label,
    /// The verdict of one run's judge on the answer, with the digest of its criterion.
    pub verdict: Option<(Digest, Judgment)>,
}

impl Batch<'_> {
    pub fn set_label_verdict(
        &self,
        criterion: Digest,
        answer: Digest,
        judgment: &Judgment,
    ) -> Result<()> {
        let mut insert =
            self.0.prepare_cached("INSERT OR REPLACE INTO label_verdicts VALUES (?, ?, ?)")?;
        insert.execute(params![criterion, answer, Json(judgment)]).context(CANNOT_WRITE).map(drop)
    }

    pub fn mark_labels_carried_over(&self) -> Result<()> {
        self.0.execute("UPDATE labels SET is_carried_over = 1", []).context(CANNOT_WRITE).map(drop)
    }
}

impl Store {
    /// The verdicts of one version of a judge on labelled answers, by the answer's digest.
    pub fn label_verdicts(&self, criterion: Digest) -> Result<HashMap<Digest, Judgment>> {
        let mut query = self
            .connection
            .prepare("SELECT answer, judgment FROM label_verdicts WHERE criterion = ?")?;
        let rows = query.query_map([criterion], |row| Ok((Digest(row.get(0)?), json(row, 1)?)))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// The position and the id of each case whose first replicate passed or failed a criterion.
    pub fn cases_with_verdicts(&self, run: &Run, criterion: usize) -> Result<Vec<(u32, String)>> {
        let mut query = self.connection.prepare(
            "SELECT position, id FROM judgments JOIN cases USING (position)
             WHERE run = ? AND suite = ? AND replicate = 0 AND criterion = ? AND status IN (?, ?)",
        )?;
        let [passed, failed] = [JudgmentStatus::Passed, JudgmentStatus::Failed].map(Json);
        let found = query.query_map(
            params![run.number, self.suite_of(run)?.0, criterion as i64, passed, failed],
            |row| Ok((row.get(0)?, row.get(1)?)),
        )?;
        Ok(found.collect::<Result<_, _>>()?)
    }

    /// Records that a sheet names this run's answers, so that `clean` keeps them.
    pub fn add_sheet(&self, run: &Run) -> Result<()> {
        let insert = "INSERT OR IGNORE INTO sheets VALUES (?)";
        self.connection.execute(insert, [run.number]).context(CANNOT_WRITE).map(drop)
    }

    /// The labels that are yet to be carried over, oldest first. Each comes once for every run that
    /// has its answer.
    pub fn old_labels(&self) -> Result<Vec<OldLabel>> {
        if !self.connection.prepare("SELECT 1 FROM labels WHERE NOT is_carried_over")?.exists([])? {
            return Ok(Vec::new());
        }
        let mut query = self.connection.prepare(
            "SELECT runs.id, position, labels.criterion, case_digest, content, output, artifacts,
                    passed, labelled_by, note
             FROM results JOIN labels USING (execution) JOIN runs ON runs.number = results.run
             JOIN cases USING (suite, position) JOIN executions ON executions.number = execution
             WHERE NOT is_carried_over AND replicate = 0 AND cases.id = case_id
             ORDER BY labelled_at, runs.number",
        )?;
        let (mut rows, mut labels) = (query.query([])?, Vec::new());
        while let Some(row) = rows.next()? {
            let (case, name): (Case, String) = (json(row, "content")?, row.get("criterion")?);
            if case.digest() != json(row, "case_digest")? {
                continue;
            }
            let run = self.run(&row.get::<_, String>("id")?)?;
            let judgments = self.records_at(&run, row.get("position")?)?.swap_remove(0).judgments;
            let verdict = (run.manifest.criteria.iter().zip(judgments))
                .find(|(criterion, _)| criterion.name == name)
                .map(|(criterion, record)| (criterion.digest, record.judgment));
            let answer =
                Answer { case, output: json(row, "output")?, artifacts: json(row, "artifacts")? };
            let (by, note): (String, String) = (row.get("labelled_by")?, row.get("note")?);
            let label = answer.labelled(row.get("passed")?, &by, &note);
            labels.push(OldLabel { criterion: name, label, verdict });
        }
        Ok(labels)
    }

    /// The retirement of this version of a judge, if that is the last thing recorded about it here.
    pub fn old_retirement(&self, criterion: &Criterion) -> Result<Option<Retirement>> {
        let mut query = self.connection.prepare(
            "SELECT status, decided_by, reason FROM validations WHERE criterion = ? ORDER BY number DESC",
        )?;
        let mut rows = query.query([Json(criterion.digest)])?;
        let Some(row) = rows.next()? else { return Ok(None) };
        let (by, reason) = (row.get(1)?, row.get(2)?);
        let retirement =
            Retirement { criterion: criterion.name.clone(), version: criterion.digest, by, reason };
        Ok((json::<Value>(row, 0)? == "retired").then_some(retirement))
    }

    /// Records who validated a version of a judge, and with what result.
    pub fn add_validation(
        &self,
        criterion: Digest,
        status: &Value,
        by: &str,
        reason: Option<&str>,
    ) -> Result<()> {
        let insert = "INSERT INTO validations VALUES (NULL, ?, ?, ?, ?, ?)";
        let row = params![Json(criterion), Json(status), by, reason, Json(Timestamp::now())];
        self.connection.execute(insert, row).context(CANNOT_WRITE).map(drop)
    }
}
