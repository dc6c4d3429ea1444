//! Formats the two sides of a comparison, and the cases that changed.

use super::failure_groups::Quote;
use crate::decision::Change;
use crate::evidence::{Run, count_of, printable, shortened};

const CASES_NAMED: usize = 10;

/// Returns a line that identifies the candidate, and one for the baseline.
pub fn sides(candidate: &Run, baseline: &Run) -> [String; 2] {
    [("Candidate:", candidate), ("Baseline:", baseline)].map(|(side, run)| {
        let version = run.manifest.system_version.as_ref().map(|version| format!(" {version}"));
        let started = super::run::start_of(run);
        let system = format!("{}{}", run.manifest.system_name, version.unwrap_or_default());
        printable(&format!("{side:<11}{system}, {}, {started} [{}]", run.id, run.status))
    })
}

/// The cases that changed in one way on one metric.
pub struct ChangeGroup {
    pub kind: &'static str,
    /// Such as `right: 12 cases broke`.
    pub heading: String,
    /// The position and the id of the first few.
    pub named: Vec<(usize, String)>,
    pub rest: &'static str,
}

pub fn change_groups(changes: &[Change], quote: Quote) -> Vec<ChangeGroup> {
    let mut groups = Vec::new();
    for of_metric in changes.chunk_by(|left, right| left.metric == right.metric) {
        for kind in ["broke", "fixed", "lower", "higher"] {
            let cases: Vec<&Change> =
                of_metric.iter().filter(|change| change.change == kind).collect();
            groups.extend(cases.first().map(|first| {
                ChangeGroup {
                    heading: format!(
                        "{}: {} {kind}",
                        quote(&first.metric),
                        count_of(cases.len() as u64, "case")
                    ),
                    named: cases
                        .iter()
                        .take(CASES_NAMED)
                        .map(|case| (case.position, quote(&shortened(&case.scenario_id, 60))))
                        .collect(),
                    rest: if cases.len() > CASES_NAMED { ", and more" } else { "" },
                    kind,
                }
            }));
        }
    }
    groups
}

/// Returns a line for each metric and kind of change, naming the first few cases.
pub fn change_lines(changes: &[Change], quote: Quote) -> Vec<String> {
    let line = |ChangeGroup { heading, named, rest, .. }| {
        format!(
            "{heading}: {}{rest}",
            Vec::from_iter(named.into_iter().map(|(_, id)| id)).join(", ")
        )
    };
    change_groups(changes, quote).into_iter().map(line).collect()
}
