//! Loads the results of a run or a comparison from the store.

use anyhow::Result;

use super::judge_labels;
use crate::decision::{Baseline, Figure, Measure, RunResults};
use crate::evidence::{BadInput, Manifest, Run, count_of, shortened, suggest};
use crate::store::{Comparison, Store, SuiteId};

/// Loads a run's results, with those of its baseline if it has one.
pub fn of_run(store: &Store, run: Run) -> Result<RunResults> {
    let baseline = run.manifest.baseline.as_ref().map(|id| store.run(id)).transpose()?;
    load(store, run, baseline, &[], true)
}

pub fn of_comparison(store: &Store, comparison: &Comparison) -> Result<RunResults> {
    let Comparison { candidate, baseline, criteria } = comparison;
    load(store, store.run(candidate)?, Some(store.run(baseline)?), criteria, false)
}

pub(super) fn load(
    store: &Store,
    run: Run,
    baseline: Option<Run>,
    only: &[String],
    decides_run: bool,
) -> Result<RunResults> {
    let (suite, measures) = (store.suite_of(&run)?, narrowed(&run.manifest, only)?);
    let baseline = baseline.map(|baseline| {
        let theirs = check_comparable(store, (&run.manifest, suite), &baseline, only)?;
        let positions =
            positions_in(store, suite, store.suite_of(&baseline)?, run.manifest.suite.cases)?;
        anyhow::Ok(Baseline {
            observations: store.observations(&baseline)?,
            run: baseline,
            measures: theirs,
            positions,
        })
    });
    Ok(RunResults {
        baseline: baseline.transpose()?,
        observations: store.observations(&run)?,
        validations: judge_labels::validations(store, &run.manifest.criteria)?,
        run,
        measures,
        decides_run,
    })
}

fn narrowed(manifest: &Manifest, only: &[String]) -> Result<Vec<Measure>, BadInput> {
    let mut measures = Measure::all(&manifest.criteria, &manifest.analysis);
    let names: Vec<&str> = measures.iter().map(|measure| measure.name.as_str()).collect();
    if let Some(name) = only.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(BadInput::new(
            "--criterion",
            format!("the candidate has no `{name}`"),
            suggest(name, &names),
        ));
    }
    measures.retain(|measure| only.is_empty() || only.contains(&measure.name));
    Ok(measures)
}

/// Checks that a baseline has the candidate's suite and measures. Returns the baseline's measure
/// for each of the candidate's.
pub fn check_comparable(
    store: &Store,
    (candidate, suite): (&Manifest, SuiteId),
    baseline: &Run,
    only: &[String],
) -> Result<Vec<Measure>> {
    let place = format!("baseline {}", baseline.id);
    if candidate.suite.digest != baseline.manifest.suite.digest {
        let fix = "run the baseline's system on the same dataset";
        let differences = suite_differences(store, [suite, store.suite_of(baseline)?])?;
        return Err(BadInput::new(place, "it ran another suite:", fix).listing(differences).into());
    }
    let (ours, theirs) = (narrowed(candidate, only)?, narrowed(&baseline.manifest, &[])?);
    let has_same_replicates =
        candidate.analysis.replicates == baseline.manifest.analysis.replicates;
    let (mut matched, mut differences) = (Vec::new(), Vec::new());
    for measure in &ours {
        match theirs.iter().find(|other| other.name == measure.name) {
            Some(other) if measure.matches(other, has_same_replicates) => {
                matched.push(other.clone())
            }
            Some(_) => {
                differences.push(format!("`{}` is judged or counted in another way", measure.name))
            }
            None => differences.push(format!("`{}` is only in the candidate", measure.name)),
        }
    }
    let only_theirs = theirs
        .iter()
        .filter(|other| only.is_empty() && !ours.iter().any(|measure| measure.name == other.name));
    differences
        .extend(only_theirs.map(|other| format!("`{}` is only in the baseline", other.name)));
    if differences.is_empty() {
        return Ok(matched);
    }
    let fix =
        "run the baseline's system with these evaluators, or narrow `compare` with --criterion";
    Err(BadInput::new(place, "it has other evaluators:", fix).listing(differences).into())
}

fn suite_differences(store: &Store, suites: [SuiteId; 2]) -> Result<Vec<String>> {
    let [ours, theirs] = suites.map(|suite| {
        let digest = |(position, id)| Ok((id, store.case_at(suite, position)?.digest()));
        (0..)
            .zip(store.case_ids(suite)?)
            .map(digest)
            .collect::<Result<std::collections::BTreeMap<_, _>>>()
    });
    let (ours, theirs) = (ours?, theirs?);
    let kinds: [(&str, Vec<&String>); 3] = [
        ("only in the candidate", ours.keys().filter(|id| !theirs.contains_key(*id)).collect()),
        ("only in the baseline", theirs.keys().filter(|id| !ours.contains_key(*id)).collect()),
        (
            "with other content",
            ours.keys()
                .filter(|id| theirs.get(*id).is_some_and(|other| *other != ours[*id]))
                .collect(),
        ),
    ];
    let line = |(kind, ids): (&str, Vec<&String>)| {
        Some(format!(
            "{} {kind}, such as `{}`",
            count_of(ids.len() as u64, "case"),
            shortened(ids.first()?, 60)
        ))
    };
    Ok(kinds.into_iter().filter_map(line).collect())
}

/// Returns the position in `other` of each case of `suite`. Both must hold the same cases.
pub(super) fn positions_in(
    store: &Store,
    suite: SuiteId,
    other: SuiteId,
    cases: u64,
) -> Result<Vec<u32>> {
    if suite == other {
        return Ok((0..cases as u32).collect());
    }
    let theirs = store.positions(other)?;
    Ok(store.case_ids(suite)?.iter().map(|id| theirs[id]).collect())
}

/// The figures of a run's metrics, without slices.
pub fn figures_of(store: &Store, run: &Run) -> Result<Vec<Figure>> {
    if let Some(stored) = store.figures(run)? {
        return Ok(stored);
    }
    let mut run = run.clone();
    // Neither changes a figure, and each costs a pass over the cases.
    (run.manifest.analysis.slices, run.manifest.shuffle_seed) = Default::default();
    Ok(Figure::all(&load(store, run, None, &[], true)?.figures(None).metrics))
}

/// Returns the last `most` complete runs of the whole suite among `runs`, up to `now`, oldest first. Each
/// comes with its figures for the measures that are defined as in `now`.
pub fn history<'a>(
    store: &Store,
    runs: impl Iterator<Item = &'a Run>,
    now: &Run,
    most: usize,
) -> Result<Vec<(&'a Run, Vec<Figure>)>> {
    let counts = |run: &&Run| {
        run.number <= now.number && run.manifest.project == now.manifest.project && run.is_whole()
    };
    let ours = narrowed(&now.manifest, &[])?;
    let figures = |run: &'a Run| {
        let has_same_replicates =
            run.manifest.analysis.replicates == now.manifest.analysis.replicates;
        let mut theirs = narrowed(&run.manifest, &[])?;
        theirs.retain(|old| {
            ours.iter().any(|new| new.name == old.name && new.matches(old, has_same_replicates))
        });
        let mut figures = if theirs.is_empty() { Vec::new() } else { figures_of(store, run)? };
        figures.retain(|figure| theirs.iter().any(|measure| measure.name == figure.metric));
        Ok((run, figures))
    };
    Vec::from_iter(runs.filter(counts).take(most)).into_iter().rev().map(figures).collect()
}

/// A run's first criterion, with its estimate and its number of missing cases.
pub fn main_score(store: &Store, run: &Run) -> Result<(Measure, Option<f64>, u64)> {
    let Figure { estimate, n_missing, .. } = figures_of(store, run)?.swap_remove(0);
    Ok((narrowed(&run.manifest, &[])?.swap_remove(0), estimate, n_missing))
}
