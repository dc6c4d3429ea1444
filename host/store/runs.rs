//! Starting, ending and finding runs.

use std::fs;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rusqlite::params;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ulid::Ulid;

use super::columns::{Json, json};
use super::folder::Lock;
use super::{CANNOT_WRITE, Store, SuiteId};
use crate::evidence::{BadInput, Manifest, Run, RunStatus, count_of};

const SEE_RUNS: &str = "`oloproof runs` lists them";

/// Shows other processes that a run is alive.
pub struct RunLock(Lock);

impl Drop for RunLock {
    fn drop(&mut self) {
        // If removal fails, the file is left unlocked, which also shows that the run has ended.
        let _ = fs::remove_file(&self.0.path);
    }
}

impl Store {
    pub fn start_run(&self, suite: SuiteId, manifest: Manifest) -> Result<(Run, RunLock)> {
        let id = format!("run_{}", Ulid::generate());
        let heartbeat = RunLock(self.folder.lock(&id, fs::File::lock)?);
        let (started_at, status) = (Timestamp::now(), RunStatus::Running);
        (self.connection)
            .execute(
                "INSERT INTO runs (id, suite, started_at, status, manifest)
                 VALUES (?, ?, ?, ?, ?)",
                params![id, suite.0, Json(started_at), Json(status), Json(&manifest)],
            )
            .context(CANNOT_WRITE)?;
        let number = self.connection.last_insert_rowid();
        let run = Run { number, id, started_at, status, manifest, stop_cause: None, spent: None };
        Ok((run, heartbeat))
    }

    /// Records the run's status, stop cause and spending, the gate's decision and the run's figures.
    pub fn finish_run(
        &self,
        run: &Run,
        decision: Option<&Value>,
        figures: Option<&Value>,
    ) -> Result<()> {
        let Run { status, stop_cause, spent, .. } = run;
        (self.connection)
            .execute(
                "UPDATE runs SET finished_at = ?, status = ?, stop_cause = ?, spent = ?, verdict = ?, figures = ? WHERE number = ?",
                params![
                    Json(Timestamp::now()),
                    Json(status),
                    stop_cause,
                    spent.map(Json),
                    decision.map(Json), figures.map(Json),
                    run.number
                ],
            )
            .context(CANNOT_WRITE)?;
        // The run has ended even if the disk has no room for this. Its keys are found without it.
        let _ = self.index_keys();
        Ok(())
    }

    /// The ids of all runs, newest first.
    pub fn run_ids(&self) -> Result<Vec<String>> {
        let mut query = self.connection.prepare("SELECT id FROM runs ORDER BY number DESC")?;
        Ok(query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// All runs, newest first.
    pub fn runs(&self) -> Result<Vec<Run>> {
        self.run_ids()?.iter().map(|id| self.run(id)).collect()
    }

    /// The number of differently named entrants that have been run on the cases of `run`.
    pub fn entrants_beside(&self, run: &Run) -> Result<u32> {
        let query = "SELECT count(DISTINCT manifest ->> 'system_name') FROM runs
    WHERE manifest ->> 'is_entrant' AND manifest ->> '$.suite.digest' = ?";
        Ok(self
            .connection
            .query_one(query, [run.manifest.suite.digest.to_string()], |row| row.get(0))?)
    }

    /// The newest whole run of the system with this name, or `None` if it has no run at all.
    fn run_of_system(&self, name: &str) -> Result<Option<Run>> {
        let mut query = self.connection.prepare(
            "SELECT id FROM runs WHERE manifest ->> 'system_name' = ? ORDER BY number DESC",
        )?;
        let ids: Vec<String> =
            query.query_map([name], |row| row.get(0))?.collect::<Result<_, _>>()?;
        for id in &ids {
            let run = self.run(id)?;
            if run.is_whole() && !run.manifest.is_baseline {
                return Ok(Some(run));
            }
        }
        let fix = "run it on the whole suite, or name one of its runs by its id";
        ensure!(
            ids.is_empty(),
            BadInput::new(format!("system `{name}`"), "it has no whole run", fix)
        );
        Ok(None)
    }

    /// Finds a run by `latest`, `latest~N`, its system's name, or a prefix or suffix of its id in any
    /// letter case.
    pub fn find_run(&self, name: &str) -> Result<Run> {
        let ids = self.run_ids()?;
        let wanted = name.to_uppercase();
        let steps_back = match wanted.strip_prefix("LATEST") {
            Some("") => Some(0),
            Some(rest) => rest.strip_prefix('~').and_then(|steps| steps.parse().ok()),
            None => None,
        };
        if steps_back.is_none()
            && let Some(run) = self.run_of_system(name)?
        {
            return Ok(run);
        }
        let matching: Vec<&String> = match steps_back {
            Some(steps) => ids.get::<usize>(steps).into_iter().collect(),
            None => {
                let part = wanted.strip_prefix("RUN_").unwrap_or(&wanted);
                let matches = |id: &&String| {
                    let ulid = id.trim_start_matches("run_");
                    !part.is_empty() && (ulid.starts_with(part) || ulid.ends_with(&wanted))
                };
                ids.iter().filter(matches).collect()
            }
        };
        let place = format!("run `{name}`");
        Err(match matching[..] {
            [id] => return self.run(id),
            [] => {
                let stored = count_of(ids.len() as u64, "run");
                BadInput::new(place, format!("no such run; the store has {stored}"), SEE_RUNS)
            }
            _ => BadInput::new(
                place,
                format!("{} runs match", matching.len()),
                "give more of the id",
            )
            .listing(matching.into_iter().take(10).cloned()),
        }
        .into())
    }

    /// Loads the run with exactly this id. A run whose process died gets the status `RunError`.
    pub fn run(&self, id: &str) -> Result<Run> {
        // Check the lock first: a run records its ending before it releases the lock.
        let is_alive = self.folder.is_locked(id);
        let mut run = self
            .connection
            .prepare_cached("SELECT * FROM runs WHERE id = ?")?
            .query_one([id], |row| {
                Ok(Run {
                    number: row.get("number")?,
                    id: row.get("id")?,
                    started_at: json(row, "started_at")?,
                    status: json(row, "status")?,
                    manifest: json(row, "manifest")?,
                    stop_cause: row.get("stop_cause")?,
                    spent: row.get::<_, Option<Json<_>>>("spent")?.map(|Json(spent)| spent),
                })
            })?;
        if run.status == RunStatus::Running && !is_alive {
            run.status = RunStatus::RunError;
            run.stop_cause = Some("its process died".into());
        }
        Ok(run)
    }

    /// The decision that the run itself reached, if it had a policy and was complete or merged.
    pub fn decision<V: DeserializeOwned>(&self, run: &Run) -> Result<Option<V>> {
        self.column(run, "verdict")
    }

    /// The figures that were stored when the run ended, if any were.
    pub fn figures<V: DeserializeOwned>(&self, run: &Run) -> Result<Option<V>> {
        self.column(run, "figures")
    }

    /// How many replicates of the run's cases have finished.
    pub fn finished_count(&self, run: &Run) -> Result<u64> {
        let query = "SELECT count(*) FROM results WHERE run = ?";
        Ok(self.connection.query_one(query, [run.number], |row| row.get::<_, i64>(0))? as u64)
    }

    fn column<V: DeserializeOwned>(&self, run: &Run, name: &str) -> Result<Option<V>> {
        let mut query =
            self.connection.prepare_cached(&format!("SELECT {name} FROM runs WHERE number = ?"))?;
        let value: Option<Json<V>> = query.query_one([run.number], |row| row.get(0))?;
        Ok(value.map(|Json(value)| value))
    }
}
