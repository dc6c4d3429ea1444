//! Comparisons, and the count of how often a rule has been tested.

use anyhow::{Context, Result};
use rusqlite::params;
use serde::Serialize;
use serde_json::json;

use super::columns::{Json, json};
use super::{CANNOT_WRITE, Store};
use crate::evidence::{BadInput, Digest, Look};

/// A stored comparison of two runs. Its figures are recomputed whenever they are needed.
#[derive(Serialize)]
pub struct Comparison {
    pub candidate: String,
    pub baseline: String,
    /// The metrics that the comparison is limited to. Empty means all.
    pub criteria: Vec<String>,
}

impl Comparison {
    pub fn id(&self) -> String {
        Digest::of_json("comparison/v1", &json!(self)).to_string()
    }

    pub fn is_an_id(name: &str) -> bool {
        name.starts_with("sha256:")
    }
}

impl Store {
    pub fn add_comparison(&self, comparison: &Comparison) -> Result<()> {
        let Comparison { candidate, baseline, criteria } = comparison;
        let row = params![comparison.id(), candidate, baseline, Json(criteria)];
        self.connection
            .execute("INSERT OR IGNORE INTO comparisons VALUES (?, ?, ?, ?)", row)
            .context(CANNOT_WRITE)
            .map(drop)
    }

    /// Finds the one comparison whose id starts with `name`.
    pub fn find_comparison(&self, name: &str) -> Result<Comparison> {
        let mut query =
            self.connection.prepare("SELECT * FROM comparisons WHERE instr(id, lower(?)) = 1")?;
        let found = query.query_map([name], |row| {
            Ok(Comparison {
                candidate: row.get("candidate")?,
                baseline: row.get("baseline")?,
                criteria: json(row, "criteria")?,
            })
        })?;
        let found = <[Comparison; 1]>::try_from(found.collect::<Result<Vec<_>, _>>()?);
        found.map(|[comparison]| comparison).map_err(|found| {
            let fix = "give the id that `oloproof compare` printed";
            BadInput::new(
                format!("comparison `{name}`"),
                format!("{} comparisons match", found.len()),
                fix,
            )
            .into()
        })
    }

    /// The number that a look has, or would have, among the looks at the same rule and systems. It
    /// counts from 1, and the same evidence is the same look.
    pub fn look_number(&self, Look { subject, evidence }: Look) -> Result<u32> {
        let query = "SELECT count(*) + 1 FROM looks WHERE subject = ?1 AND number < coalesce(
            (SELECT number FROM looks WHERE subject = ?1 AND evidence = ?2), number + 1)";
        Ok(self.connection.query_one(query, [subject, evidence], |row| row.get(0))?)
    }

    /// Records a look, unless it has been taken before.
    pub fn add_look(&self, Look { subject, evidence }: Look) -> Result<()> {
        let mut known =
            self.connection.prepare("SELECT 1 FROM looks WHERE subject = ? AND evidence = ?")?;
        if !known.exists([subject, evidence])? {
            let insert = "INSERT OR IGNORE INTO looks (subject, evidence) VALUES (?, ?)";
            self.connection.execute(insert, [subject, evidence]).context(CANNOT_WRITE)?;
        }
        Ok(())
    }
}
