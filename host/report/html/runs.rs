//! The viewer's first screen: the stored runs, and the history of each system.

use std::collections::HashSet;
use std::io::Write;

use anyhow::Result;
use askama::Template;

use super::Frame;
use super::history::History;
use crate::app::results::main_score;
use crate::decision::GateDecision;
use crate::evidence::{Run, RunStatus, count_of, visible};
use crate::report::run::{score_in_words, start_of};
use crate::store::Store;

const RUNS_ON_A_SCREEN: usize = 50;
/// The systems whose histories are open at first.
const SYSTEMS_SHOWN: usize = 2;

#[derive(Template)]
#[template(path = "report/html/runs.html")]
struct Page {
    frame: Frame,
    rows: Vec<Row>,
    /// The words of each link to another screen of runs, and where that starts.
    turns: Vec<(&'static str, usize)>,
    has_entrants: bool,
    systems: Vec<(String, Vec<History>)>,
}

struct Row {
    id: String,
    started: String,
    system: String,
    /// The gate's decision, if there is one.
    action: String,
    status: String,
    score: String,
}

/// A text that changes whenever a run starts, gets on, ends or is removed.
pub fn state_of(store: &Store) -> Result<String> {
    let runs = store.runs()?;
    let progress = runs
        .iter()
        .filter(|run| run.status == RunStatus::Running)
        .map(|run| store.finished_count(run));
    Ok(format!(
        "{} {:?} {:?}",
        runs.len(),
        runs.first().map(|run| run.number),
        progress.collect::<Result<Vec<_>>>()?
    ))
}

/// Writes the runs from the `from`th newest on. There is no store if the project has never been run.
pub fn write_runs(store: Option<&Store>, from: usize, out: &mut dyn Write) -> Result<()> {
    let live = Some(store.map(state_of).transpose()?.unwrap_or_default());
    let runs = store.map(Store::runs).transpose()?.unwrap_or_default();
    let (mut rows, mut systems, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for (store, run) in store.into_iter().cycle().zip(runs.iter().skip(from).take(RUNS_ON_A_SCREEN))
    {
        rows.push(row(store, run)?);
        let name = &run.manifest.system_name;
        if run.is_whole() && seen.insert(name) {
            let own = runs.iter().filter(|other| other.manifest.system_name == *name);
            let histories = History::of_each_metric(store, own, run)?;
            systems.extend((!histories.is_empty()).then(|| (visible(name), histories)));
        }
    }
    let older = Some(from.saturating_add(RUNS_ON_A_SCREEN)).filter(|next| *next < runs.len());
    let turns = [("Newer", from.checked_sub(RUNS_ON_A_SCREEN)), ("Older", older)];
    let project = runs.first().map_or("oloproof", |run| &run.manifest.project);
    let page = Page {
        frame: Frame { live, ..Frame::served(project, &count_of(runs.len() as u64, "run")) },
        turns: turns.into_iter().filter_map(|(words, from)| Some((words, from?))).collect(),
        has_entrants: runs.iter().any(|run| run.manifest.is_entrant && run.is_whole()),
        rows,
        systems,
    };
    Ok(page.write_into(out)?)
}

fn row(store: &Store, run @ Run { manifest, .. }: &Run) -> Result<Row> {
    let cases = count_of(manifest.suite.cases, "case");
    let status = match run.status {
        RunStatus::Running => {
            format!(
                "running: {} of {cases}",
                store.finished_count(run)? / u64::from(manifest.analysis.replicates)
            )
        }
        status if !status.is_complete() => format!("stopped, of {cases}"),
        _ if manifest.is_subset => format!("{cases}, a part of the suite"),
        _ => cases,
    };
    let version = manifest.system_version.as_deref().unwrap_or_default();
    Ok(Row {
        id: run.id.clone(),
        started: start_of(run),
        system: visible(format!("{} {version}", manifest.system_name).trim_end()),
        action: store
            .decision::<GateDecision>(run)?
            .map(|gate| gate.release_action.to_string())
            .unwrap_or_default(),
        score: if run.status == RunStatus::Running {
            String::new()
        } else {
            visible(&score_in_words(&main_score(store, run)?))
        },
        status,
    })
}
