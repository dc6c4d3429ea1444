//! Storing and reading a run's results for each case.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use rusqlite::{Row, ToSql, named_params, params};

use super::columns::{Json, json};
use super::executions::{EXECUTION, execution_from};
use super::{Batch, ExecutionId, Store};
use crate::evidence::{
    BadInput, Case, CaseRecord, Execution, ExecutionStatus, Judgment, JudgmentRecord,
    JudgmentStatus, Observations, Run, RunStatus,
};

/// The SQL query for every replicate of every case of the run's suite, finished or not.
fn cases_of(run: &Run) -> String {
    let replicates = Vec::from_iter(0..run.manifest.analysis.replicates);
    format!(
        "SELECT {EXECUTION}, content, cases.position, due.value AS replicate, from_cache, execution
         FROM cases CROSS JOIN json_each('{replicates:?}') AS due
         LEFT JOIN results ON results.run = :run AND results.position = cases.position
                          AND results.replicate = due.value
         LEFT JOIN executions ON executions.number = results.execution
         WHERE cases.suite = (SELECT suite FROM runs WHERE number = :run)"
    )
}

/// The SQL condition that a replicate failed a criterion, is missing for one, or never finished.
const WENT_WRONG: &str = "(
    (results.run IS NULL AND :every_case_was_due) OR executions.failure IS NOT NULL OR EXISTS (
        SELECT 1 FROM judgments
        WHERE judgments.run = :run AND judgments.position = cases.position
          AND judgments.replicate = results.replicate AND judgments.status IN (:failed, :judge_error)))";

/// A finished replicate of a case.
pub struct CaseResult {
    pub position: u64,
    pub replicate: u32,
    pub case_id: String,
    pub execution: ExecutionId,
    pub status: ExecutionStatus,
    /// Whether the execution failed through no fault of the system's own.
    pub is_outage: bool,
    pub latency_ms: f64,
    pub from_cache: bool,
    /// Each judgment with any call that produced it, in the order of the run's criteria.
    pub judgments: Vec<(Judgment, Option<JudgeCall>)>,
}

impl CaseResult {
    pub fn record_in(&self, observations: &mut Observations) {
        for (criterion, (judgment, _)) in self.judgments.iter().enumerate() {
            observations
                .record([self.position as usize, self.replicate as usize, criterion], judgment);
        }
    }
}

#[derive(Clone, Copy)]
pub struct JudgeCall {
    pub id: ExecutionId,
    pub from_cache: bool,
}

impl Batch<'_> {
    pub fn add_results(&self, run: &Run, results: &[CaseResult]) -> Result<()> {
        self.insert_all("results", 5, results, |result, bind| {
            bind(params![
                run.number,
                result.position as i64,
                result.replicate,
                result.execution.0,
                result.from_cache
            ])
        })?;
        let judgments = Vec::from_iter(results.iter().flat_map(|result| {
            (0_u32..)
                .zip(&result.judgments)
                .map(move |(criterion, judged)| (result, criterion, judged))
        }));
        self.insert_all(
            "judgments",
            10,
            &judgments,
            |(result, criterion, (judgment, call)), bind| {
                bind(params![
                    run.number,
                    result.position as i64,
                    result.replicate,
                    criterion,
                    Json(judgment.status),
                    judgment.score,
                    call.map(|call| call.id.0),
                    call.is_some_and(|call| call.from_cache),
                    judgment.detail,
                    judgment.lacks_field
                ])
            },
        )
    }
}

impl Store {
    /// Each replicate of the case with this id, finished or not, with its transcripts. It fails if there
    /// is no such case.
    pub fn find_case(&self, run: &Run, id: &str) -> Result<Vec<CaseRecord>> {
        let replicates = self.records_with(run, "id", &id, true)?;

        ensure!(
            !replicates.is_empty(),
            BadInput::new(
                format!("case `{id}`"),
                format!("{} has no such case", run.id),
                Case::GIVE_AN_ID
            )
        );
        Ok(replicates)
    }

    /// Each replicate of the case at this position, with its transcripts.
    pub fn whole_records_at(&self, run: &Run, position: u32) -> Result<Vec<CaseRecord>> {
        self.records_with(run, "position", &position, true)
    }

    /// The position and the replicate of each result whose case, answer, error or rationales have `word`.
    /// Only ASCII letters match in either case.
    pub fn search(&self, run: &Run, word: &str) -> Result<HashSet<(u32, u32)>> {
        let mut query = self.connection.prepare_cached(r"
            SELECT results.position, replicate FROM results JOIN executions ON number = execution
            JOIN cases ON suite = (SELECT suite FROM runs WHERE number = :run) AND cases.position = results.position
            WHERE results.run = :run AND (output LIKE :json ESCAPE '\' OR (failure LIKE :json ESCAPE '\' AND failure ->> 'message' LIKE :text ESCAPE '\')
                OR (content LIKE :json ESCAPE '\' AND concat_ws(' ', id, content ->> 'input', content ->> 'expected', content ->> 'episode') LIKE :text ESCAPE '\'))
            UNION ALL SELECT position, replicate FROM judgments WHERE run = :run AND detail LIKE :text ESCAPE '\'")?;
        let in_json = serde_json::to_string(word)?;
        let [text, json] = [word, &in_json[1..in_json.len() - 1]].map(|it| {
            format!("%{}%", it.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
        });
        let found = query
            .query_map(named_params! {":run": run.number, ":text": text, ":json": json}, |row| {
                Ok((row.get(0)?, row.get(1)?))
            })?;
        Ok(found.collect::<Result<_, _>>()?)
    }

    /// Each replicate of the case at this position, without its transcripts.
    pub fn records_at(&self, run: &Run, position: u32) -> Result<Vec<CaseRecord>> {
        self.records_with(run, "position", &position, false)
    }

    fn records_with(
        &self,
        run: &Run,
        column: &str,
        value: &dyn ToSql,
        with_transcripts: bool,
    ) -> Result<Vec<CaseRecord>> {
        let query = format!("{} AND cases.{column} = :value ORDER BY due.value", cases_of(run));
        let mut query = self.connection.prepare_cached(&query)?;
        let found = query
            .query_map(named_params! {":run": run.number, ":value": value}, |row| {
                self.record_from(run, row, with_transcripts)
            })?;
        Ok(found.collect::<Result<_, _>>()?)
    }

    /// Calls `visit` for each replicate of each case, finished or not.
    pub fn visit_cases(
        &self,
        run: &Run,
        mut visit: impl FnMut(CaseRecord) -> Result<()>,
    ) -> Result<()> {
        let mut query = self
            .connection
            .prepare(&format!("{} ORDER BY cases.position, due.value", cases_of(run)))?;
        let mut rows = query.query(named_params! {":run": run.number})?;
        while let Some(row) = rows.next()? {
            visit(self.record_from(run, row, false)?)?;
        }
        Ok(())
    }

    /// Gives `visit` the first `limit` cases that went wrong, each in the first replicate that did,
    /// and returns how many did in all.
    pub fn visit_failures(
        &self,
        run: &Run,
        limit: u64,
        mut visit: impl FnMut(CaseRecord) -> Result<()>,
    ) -> Result<u64> {
        let mut query = (self.connection).prepare(&format!(
            "{} AND {WENT_WRONG} ORDER BY cases.position, due.value",
            cases_of(run)
        ))?;
        let mut rows = query.query(named_params! {
            ":run": run.number,
            ":every_case_was_due": run.status != RunStatus::DecidedEarly,
            ":failed": Json(JudgmentStatus::Failed),
            ":judge_error": Json(JudgmentStatus::JudgeError),
        })?;
        let (mut count, mut last) = (0, -1);
        while let Some(row) = rows.next()? {
            let position: i64 = row.get("position")?;
            if std::mem::replace(&mut last, position) == position {
                continue;
            }
            count += 1;
            if count <= limit {
                visit(self.record_from(run, row, true)?)?;
            }
        }
        Ok(count)
    }

    fn record_from(
        &self,
        run: &Run,
        row: &Row,
        with_transcripts: bool,
    ) -> rusqlite::Result<CaseRecord> {
        let from_cache: Option<bool> = row.get("from_cache")?;
        let position: i64 = row.get("position")?;
        let replicate = row.get::<_, u32>("replicate")?;
        let mut judgments = self.connection.prepare_cached(&format!(
            "SELECT {EXECUTION}, status, score, detail, lacks_field, call, from_cache FROM judgments LEFT JOIN executions ON number = call
             WHERE judgments.run = ? AND position = ? AND replicate = ? ORDER BY criterion",
        ))?;
        let execution = |row: &Row, number: Option<i64>| {
            let whole = |number| -> rusqlite::Result<_> {
                let transcript =
                    if with_transcripts { self.transcript(number)? } else { Vec::new() };
                Ok(Execution { transcript, ..execution_from(row)? })
            };
            number.map(whole).transpose()
        };
        let judgment_record = |row: &Row| {
            Ok(JudgmentRecord {
                judgment: judgment_from(row)?,
                call: execution(row, row.get("call")?)?,
                from_cache: row.get("from_cache")?,
            })
        };
        let case: Case = json(row, "content")?;
        let is_unfinished = with_transcripts && from_cache.is_none();
        Ok(CaseRecord {
            messages_so_far: if is_unfinished {
                self.messages(run, &case.id, replicate)?
            } else {
                Vec::new()
            },
            case,
            replicate,
            execution: execution(row, row.get("execution")?)?,
            from_cache: from_cache == Some(true),
            judgments: judgments
                .query_map([run.number, position, replicate.into()], judgment_record)?
                .collect::<Result<_, _>>()?,
        })
    }
}

fn judgment_from(row: &Row) -> rusqlite::Result<Judgment> {
    Ok(Judgment {
        status: json(row, "status")?,
        score: row.get("score")?,
        detail: row.get("detail")?,
        lacks_field: row.get("lacks_field")?,
    })
}
