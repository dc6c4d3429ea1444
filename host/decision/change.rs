//! The cases on which a candidate and its baseline differ.

use serde::Serialize;

use super::{CaseValue, RunResults, Shape};

/// A case whose value for one metric differs between the candidate and the baseline.
#[derive(Serialize)]
pub struct Change {
    #[serde(skip)]
    pub position: usize,
    /// The case's id, which the caller fills in.
    pub scenario_id: String,
    pub metric: String,
    pub candidate: f64,
    pub baseline: f64,
    /// `broke` or `fixed`. A score is `lower` or `higher`, since either may be the better.
    pub change: &'static str,
}

/// Lists the changes from the baseline, for every metric but quantiles. A case that is missing on
/// either side is left out, since it has not been seen to change.
pub fn changes(results: &RunResults) -> Vec<Change> {
    let mut found = Vec::new();
    for (index, measure) in
        results.measures.iter().enumerate().filter(|_| results.baseline.is_some())
    {
        let [down, up] = match measure.shape {
            Shape::Rate => ["broke", "fixed"],
            Shape::Mean(_) => ["lower", "higher"],
            Shape::Quantile(..) => continue,
        };
        for position in 0..results.observations.cases {
            if let Some([CaseValue::Observed(candidate), CaseValue::Observed(baseline)]) =
                results.pair(index, position)
                && candidate != baseline
            {
                let (metric, change) =
                    (measure.name.clone(), if candidate < baseline { down } else { up });
                found.push(Change {
                    position,
                    scenario_id: String::new(),
                    metric,
                    candidate,
                    baseline,
                    change,
                });
            }
        }
    }
    found
}
