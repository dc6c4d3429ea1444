//! The rows of the table of cases, which `page.js` draws. An offline page holds them all, and the viewer
//! sends those that match.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use crate::app::Summary;
use crate::decision::{CaseValue, Change, RunResults, Shape};
use crate::evidence::{
    CaseRecord, FailureKind, Observations, OnError, Outcome, Run, abridged, as_text, shortened,
    visible, visible_lines,
};
use crate::report::summary::slice_name;
use crate::report::{cases, json_line};
use crate::store::Store;

/// This limit and the next three keep a page small enough for a browser.
const MOST_ROWS: usize = 25_000;
const CHARACTERS_IN_ALL: usize = 40_000_000;
const LONGEST_TEXT: usize = 4000;
const LONGEST_RECORD: usize = 200_000;
const PAGE_SIZE: usize = 50;

/// The cases and the columns that a page shows.
pub struct CaseTable<'a> {
    results: &'a RunResults,
    pub criteria: Vec<&'a str>,
    pub slices: Vec<String>,
    pub cases: usize,
    /// How many of the cases an offline page holds.
    pub cases_held: usize,
    changes: HashMap<usize, Vec<&'a Change>>,
    /// The length limit of each text, or `None` if the cases' text is left out.
    pub longest_text: Option<usize>,
    /// How many more characters of whole records the page may hold.
    room_for_records: Cell<usize>,
}

/// Which rows the viewer is asked for. The offline page filters alike, by each row's `tags`.
#[derive(Default)]
pub struct RowFilter<'a> {
    pub search: &'a str,
    pub outcome: &'a str,
    pub criterion: Option<usize>,
    pub slice: Option<usize>,
    pub case: Option<usize>,
    pub from: usize,
}

#[derive(Serialize)]
pub struct PageOfRows {
    total: usize,
    matching: usize,
    rows: Vec<Row>,
}

/// One replicate of one case.
#[derive(Serialize)]
struct Row {
    position: usize,
    id: String,
    replicate: Option<usize>,
    slices: Vec<usize>,
    /// Each outcome that the row has, alone and with the index of a criterion that it has it on.
    tags: BTreeSet<String>,
    changes: Vec<(String, &'static str)>,
    input: Option<String>,
    expected: Option<String>,
    sides: Vec<Side>,
}

/// What the candidate, or the baseline, made of a row.
#[derive(Default, Serialize)]
struct Side {
    ms: Option<f64>,
    output: Option<String>,
    error: Option<String>,
    verdicts: Vec<Verdict>,
    /// All that `inspect --case` shows.
    record: Option<String>,
}

#[derive(Serialize)]
struct Verdict {
    status: &'static str,
    score: Option<f64>,
    detail: Option<String>,
}

/// The run of one side of the table, its results, and where a row's case is among them.
type Place<'a> = (&'a Run, &'a Observations, usize);

impl<'a> CaseTable<'a> {
    pub fn new(summary: &'a Summary, with_content: bool) -> Self {
        let results @ RunResults { observations, measures, .. } = &summary.results;
        let mut changes: HashMap<usize, Vec<_>> = HashMap::new();
        summary
            .changes
            .iter()
            .for_each(|change| changes.entry(change.position).or_default().push(change));
        let used: BTreeSet<usize> = measures
            .iter()
            .flat_map(|measure| &measure.criteria)
            .map(|(index, _)| *index)
            .collect();
        let cases_held = observations.cases.min(MOST_ROWS / observations.replicates);
        let sides = 1 + usize::from(results.baseline.is_some());
        let texts = cases_held * observations.replicates * (2 + sides * (1 + used.len()));
        Self {
            criteria: used
                .iter()
                .map(|&index| results.run.manifest.criteria[index].name.as_str())
                .collect(),
            slices: observations
                .layout
                .slices
                .keys()
                .map(|scope| visible(&slice_name(scope)))
                .collect(),
            cases: observations.cases,
            longest_text: with_content
                .then(|| (CHARACTERS_IN_ALL / texts.max(1)).clamp(100, LONGEST_TEXT)),
            room_for_records: CHARACTERS_IN_ALL.into(),
            results,
            cases_held,
            changes,
        }
    }

    pub fn is_comparison(&self) -> bool {
        self.results.baseline.is_some()
    }

    /// Writes the rows of an offline page, as a JSON array that is safe inside a script element.
    pub fn write(&self, store: &Store, out: &mut dyn Write) -> Result<()> {
        let ids = store.case_ids(store.suite_of(&self.results.run)?)?;
        let mut errors = Vec::new();
        for (run, ..) in self.places(0).filter(|_| self.cases > 0 && self.longest_text.is_none()) {
            let mut kinds: HashMap<_, FailureKind> = HashMap::new();
            store.visit_errors(run, |position, replicate, failure| {
                _ = kinds.insert((position as usize, replicate as usize), failure.kind)
            })?;
            errors.push(kinds);
        }
        let mut separator = "[";
        for position in self.in_order().into_iter().take(self.cases_held) {
            for mut row in self.rows_at(store, position, &ids[position], true)? {
                for ((side, (.., position)), errors) in
                    row.sides.iter_mut().zip(self.places(position)).zip(&errors)
                {
                    let kind = errors.get(&(position, row.replicate.unwrap_or(0)));
                    side.error = kind.map(|kind| kind.in_words().into()).or(side.error.take());
                }
                write!(
                    out,
                    "{}{}",
                    std::mem::replace(&mut separator, ","),
                    json_line(&row).replace('<', "\\u003c")
                )?;
            }
        }
        Ok(out.write_all(if separator == "[" { b"[]" } else { b"]" })?)
    }

    /// Finds one page of the rows that match, for the viewer.
    pub fn page(&self, store: &Store, filter: &RowFilter) -> Result<PageOfRows> {
        let RunResults { run, observations, .. } = self.results;
        let slice = filter.slice.and_then(|index| observations.layout.slices.values().nth(index));
        let has_outcome = |position, replicate| {
            filter.outcome.is_empty()
                || self.has_outcome(position, replicate, filter.outcome, filter.criterion)
        };
        let mut found = Vec::from_iter(
            (self.in_order().into_iter())
                .filter(|&position| filter.case.is_none_or(|case| case == position))
                .filter(|&position| {
                    slice.is_none_or(|cases| cases.binary_search(&(position as u32)).is_ok())
                })
                .flat_map(|position| {
                    (0..observations.replicates).map(move |replicate| (position, replicate))
                })
                .filter(|&(position, replicate)| has_outcome(position, replicate)),
        );
        for word in filter.search.split_whitespace() {
            let hits: Vec<_> =
                self.places(0).map(|(run, ..)| store.search(run, word)).collect::<Result<_>>()?;
            found.retain(|&(position, replicate)| {
                self.places(position)
                    .zip(&hits)
                    .any(|((.., at), hits)| hits.contains(&(at as u32, replicate as u32)))
            });
        }
        let suite = store.suite_of(run)?;
        if !filter.search.is_empty()
            && let Some(exact) = store.position_of(suite, filter.search.trim())?
        {
            found.sort_by_key(|(position, _)| *position != exact as usize);
        }
        let (mut rows, shown) =
            (Vec::new(), Vec::from_iter(found.iter().skip(filter.from).take(PAGE_SIZE)));
        for of_case in shown.chunk_by(|left, right| left.0 == right.0) {
            let position = of_case[0].0;
            let all =
                self.rows_at(store, position, &store.case_at(suite, position as u64)?.id, false)?;
            rows.extend(
                all.into_iter()
                    .filter(|row| of_case.iter().any(|it| it.1 == row.replicate.unwrap_or(0))),
            );
        }
        Ok(PageOfRows { total: self.cases * observations.replicates, matching: found.len(), rows })
    }

    /// The positions of all cases: first those that changed, and then those that went wrong.
    fn in_order(&self) -> Vec<usize> {
        let mut positions = Vec::from_iter(0..self.cases);
        positions
            .sort_by_cached_key(|case| (!self.changes.contains_key(case), !self.went_wrong(*case)));
        positions
    }

    fn went_wrong(&self, position: usize) -> bool {
        self.results.measures.iter().any(|measure| {
            match measure.read(&self.results.observations, position) {
                CaseValue::Observed(value) => measure.shape == Shape::Rate && value < 1.0,
                CaseValue::Missing(_) => true,
                CaseValue::Excluded(_) => false,
            }
        })
    }

    fn places(&self, position: usize) -> impl Iterator<Item = Place<'a>> {
        let RunResults { run, observations, baseline, .. } = self.results;
        let theirs = baseline.as_ref().map(|side| {
            (
                &side.run,
                &side.observations,
                side.positions.get(position).map_or(0, |&at| at as usize),
            )
        });
        [(run, observations, position)].into_iter().chain(theirs)
    }

    fn verdict(
        &self,
        (run, observations, position): Place,
        replicate: usize,
        name: &str,
    ) -> Verdict {
        let found = run
            .manifest
            .criteria
            .iter()
            .enumerate()
            .find(|(_, known)| known.name == name && replicate < observations.replicates);
        let (status, score) =
            match found.map(|(index, it)| (observations.outcome(position, replicate, index), it)) {
                Some((Outcome::Value(score), it)) if it.score_range.is_some() => {
                    ("scored", Some(score))
                }
                Some((Outcome::Value(value), _)) => {
                    (if value > 0.0 { "passed" } else { "failed" }, None)
                }
                Some((Outcome::NoAnswer, it)) if it.on_execution_error == OnError::Fail => {
                    ("failed", None)
                }
                Some((Outcome::Excluded(_), _)) => ("excluded", None),
                _ => ("missing", None),
            };
        Verdict { status, score, detail: None }
    }

    /// The changes of a case that show in this replicate. If none shows in any one, all replicates have it.
    fn changes_in(&self, position: usize, replicate: usize) -> impl Iterator<Item = &'a Change> {
        let RunResults { observations, measures, baseline, .. } = self.results;
        let differs = move |change: &Change, replicate: usize| {
            let side = baseline.as_ref().filter(|side| replicate < side.observations.replicates)?;
            let index = measures.iter().position(|measure| measure.name == change.metric)?;
            let ours = measures[index].of_replicate(observations, position, replicate).span()?;
            let theirs = side.measures[index]
                .of_replicate(&side.observations, side.positions[position] as usize, replicate)
                .span()?;
            (if change.candidate < change.baseline {
                ours.most < theirs.least
            } else {
                ours.least > theirs.most
            })
            .then_some(())
        };
        let shows = move |change: &&Change| {
            differs(change, replicate).is_some()
                || (0..observations.replicates).all(|other| differs(change, other).is_none())
        };
        self.changes.get(&position).into_iter().flatten().copied().filter(shows)
    }

    fn has_outcome(
        &self,
        position: usize,
        replicate: usize,
        outcome: &str,
        criterion: Option<usize>,
    ) -> bool {
        let place = (&self.results.run, &self.results.observations, position);
        let chosen = || {
            self.criteria
                .iter()
                .enumerate()
                .filter(|(index, _)| criterion.is_none_or(|it| it == *index))
                .map(|(_, name)| *name)
        };
        let has = |status: &str| {
            chosen().any(|name| self.verdict(place, replicate, name).status == status)
        };
        match outcome {
            "passed" => has("passed") && !has("failed") && !has("missing"),
            _ => {
                has(outcome)
                    || self.changes_in(position, replicate).any(|it| {
                        it.change == outcome
                            && (criterion.is_none() || chosen().any(|name| name == it.metric))
                    })
            }
        }
    }

    /// The row of each replicate of a case.
    fn rows_at(
        &self,
        store: &Store,
        position: usize,
        id: &str,
        with_records: bool,
    ) -> Result<Vec<Row>> {
        let observations = &self.results.observations;
        let with_records = with_records && self.room_for_records.get() > 0;
        let load = |(run, _, position): Place| match self.longest_text {
            None => Ok(Vec::new()),
            Some(_) if with_records => store.whole_records_at(run, position as u32),
            Some(_) => store.records_at(run, position as u32),
        };
        let records: Vec<Vec<CaseRecord>> =
            self.places(position).map(load).collect::<Result<_>>()?;
        let case = records[0].first().map(|record| &record.case);
        let in_slices = observations.layout.slices.values().enumerate();
        let slices = Vec::from_iter(
            in_slices
                .filter(|(_, cases)| cases.binary_search(&(position as u32)).is_ok())
                .map(|(index, _)| index),
        );
        let row = |replicate: usize| {
            let side = |(place, records): (Place, &Vec<CaseRecord>)| {
                self.side(place, replicate, records.get(replicate), with_records)
            };
            let sides = Vec::from_iter(self.places(position).zip(&records).map(side));
            let changes = Vec::from_iter(
                self.changes_in(position, replicate).map(|it| (visible(&it.metric), it.change)),
            );
            let mut tags = BTreeSet::new();
            for outcome in sides[0]
                .verdicts
                .iter()
                .map(|verdict| verdict.status)
                .chain(changes.iter().map(|it| it.1))
            {
                let criteria = (0..self.criteria.len())
                    .map(Some)
                    .chain([None])
                    .filter(|&it| self.has_outcome(position, replicate, outcome, it));
                tags.extend(criteria.map(|criterion| {
                    criterion.map_or(outcome.into(), |index| format!("{outcome}{index}"))
                }));
            }
            Row {
                id: visible(&shortened(id, 200)),
                replicate: (observations.replicates > 1).then_some(replicate),
                slices: slices.clone(),
                input: case.and_then(|case| self.text(&as_text(&case.opening()))),
                expected: case.and_then(|case| self.text(&as_text(case.expected.as_ref()?))),
                position,
                tags,
                changes,
                sides,
            }
        };
        Ok((0..observations.replicates).map(row).collect())
    }

    fn side(
        &self,
        place @ (run, observations, position): Place,
        replicate: usize,
        record: Option<&CaseRecord>,
        with_record: bool,
    ) -> Side {
        let verdict = |name: &&str| {
            let index = run.manifest.criteria.iter().position(|known| known.name == *name);
            let detail = index.and_then(|index| {
                self.text(record?.judgments.get(index)?.judgment.detail.as_ref()?)
            });
            Verdict { detail, ..self.verdict(place, replicate, name) }
        };
        let verdicts = Vec::from_iter(self.criteria.iter().map(verdict));
        let Some((record, execution)) =
            record.and_then(|record| Some((record, record.execution.as_ref()?)))
        else {
            let has_run = replicate < observations.replicates
                && (observations.is_finished(position)
                    || verdicts.iter().any(|it| it.status != "missing"));
            return Side {
                error: (!has_run).then(|| "not run".into()),
                verdicts,
                ..Side::default()
            };
        };
        let has_more = !(execution.artifacts.is_empty()
            && execution.transcript.is_empty()
            && execution.log.is_empty())
            || verdicts.iter().any(|it| matches!(it.status, "failed" | "missing"));
        let whole = (with_record && has_more).then(|| {
            abridged(
                &cases::whole(record, &run.manifest.criteria, &run.manifest.pricing),
                LONGEST_RECORD,
            )
        });
        self.room_for_records
            .update(|room| room.saturating_sub(whole.as_ref().map_or(0, String::len)));
        Side {
            ms: (!run.manifest.is_recorded).then_some(execution.latency_ms),
            output: execution.answer.as_ref().ok().and_then(|output| self.text(&as_text(output))),
            error: execution.answer.as_ref().err().and_then(|failure| self.text(&failure.message)),
            record: whole,
            verdicts,
        }
    }

    fn text(&self, text: &str) -> Option<String> {
        Some(visible_lines(&abridged(text, self.longest_text?)))
    }
}
