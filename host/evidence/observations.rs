//! All that the statistics need of a run, in a few bytes a case.

use std::collections::{BTreeMap, HashMap};

use super::{Digest, Hasher, Judgment, JudgmentStatus, Manifest, Source, Spending};

/// How one call ended for one criterion.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    /// The case never ran, or its judge met an error.
    Missing,
    NoAnswer,
    /// The criterion does not apply. Holds the index of the reason, for [`Observations::reason`].
    Excluded(u32),
    /// A score, or 1 for a pass and 0 for a failure.
    Value(f64),
}

/// The outcome of each case, replicate and criterion of a run. A case is identified by its position
/// in the run's suite.
pub struct Observations {
    pub cases: usize,
    pub replicates: usize,
    criteria: usize,
    outcomes: Vec<Outcome>,
    /// How many of each case's replicates have finished.
    finished: Vec<u32>,
    reasons: Vec<String>,
    reason_indexes: HashMap<String, u32>,
    /// The costs of each answered case. Empty unless some metric needs them.
    costs: HashMap<usize, Costs>,
    pub layout: Layout,
}

/// The time, spending and steps of one call to the system.
pub struct Costs {
    pub latency_ms: f64,
    pub spending: Spending,
    /// The numbers of an agent's steps and tool calls, if all were recorded.
    pub steps: Option<(usize, usize)>,
}

/// The groups, slices and running order of a suite's cases. A field that nothing needs is empty.
#[derive(Default)]
pub struct Layout {
    /// For each case, the number of its group.
    pub groups: Vec<u32>,
    /// The cases of each slice, by its scope.
    pub slices: BTreeMap<String, Vec<u32>>,
    /// The order in which a shuffled run takes its cases.
    pub order: Vec<u32>,
}

impl Layout {
    /// The positions of the cases with these ids, in a shuffled order. No library's upgrade can
    /// change it.
    pub fn shuffled(seed: Digest, ids: &[String]) -> Vec<u32> {
        let mut order = Vec::from_iter(0..ids.len() as u32);
        order.sort_by_cached_key(|&case| Self::shuffle_key(seed, &ids[case as usize]));
        order
    }

    /// The key that cases are sorted by to shuffle them.
    pub fn shuffle_key(seed: Digest, case_id: &str) -> [u8; 32] {
        let mut key = Hasher::new("shuffle/v1");
        key.add(seed.0);
        key.add(case_id);
        key.finish().0
    }
}

impl Observations {
    /// The index of the exclusion reason `excluded_in_baseline`, which every run has.
    pub const EXCLUDED_IN_BASELINE: u32 = 0;

    /// Creates the observations of a run in which no case has run yet.
    pub fn new(manifest: &Manifest, layout: Layout) -> Self {
        let (cases, criteria) = (manifest.suite.cases as usize, manifest.criteria.len());
        let replicates = manifest.analysis.replicates as usize;
        Self {
            outcomes: vec![Outcome::Missing; cases * replicates * criteria],
            finished: vec![0; cases],
            reasons: vec!["excluded_in_baseline".into()],
            reason_indexes: HashMap::new(),
            costs: HashMap::new(),
            cases,
            replicates,
            criteria,
            layout,
        }
    }

    /// Records one criterion's judgment of a finished replicate.
    pub fn record(&mut self, [case, replicate, criterion]: [usize; 3], judgment: &Judgment) {
        let outcome = match judgment.counts_as() {
            JudgmentStatus::Passed => Outcome::Value(1.0),
            JudgmentStatus::Failed => Outcome::Value(0.0),
            JudgmentStatus::Scored => judgment.score.map_or(Outcome::Missing, Outcome::Value),
            JudgmentStatus::JudgeError | JudgmentStatus::Outage => Outcome::Missing,
            JudgmentStatus::NoAnswer => Outcome::NoAnswer,
            JudgmentStatus::Excluded => {
                let reason = judgment.detail.as_deref().unwrap_or_default();
                Outcome::Excluded(*self.reason_indexes.entry(reason.into()).or_insert_with(|| {
                    self.reasons.push(reason.into());
                    self.reasons.len() as u32 - 1
                }))
            }
        };
        self.outcomes[(case * self.replicates + replicate) * self.criteria + criterion] = outcome;
        self.finished[case] += u32::from(criterion == 0);
    }

    pub fn record_costs(&mut self, case: usize, costs: Costs) {
        self.costs.insert(case, costs);
    }

    pub fn outcome(&self, case: usize, replicate: usize, criterion: usize) -> Outcome {
        self.outcomes[(case * self.replicates + replicate) * self.criteria + criterion]
    }

    pub fn reason(&self, index: u32) -> &str {
        &self.reasons[index as usize]
    }

    pub fn cost(&self, case: usize, source: Source) -> Option<f64> {
        let Costs { latency_ms, spending, steps } = self.costs.get(&case)?;
        match source {
            Source::AgentSteps => steps.map(|(steps, _)| steps as f64),
            Source::AgentToolCalls => steps.map(|(_, calls)| calls as f64),
            Source::LatencyMs => Some(*latency_ms),
            Source::InputTokens => spending.input_tokens.map(|tokens| tokens as f64),
            Source::OutputTokens => spending.output_tokens.map(|tokens| tokens as f64),
            Source::CostUsd => spending.whole_cost(),
        }
    }

    pub fn is_finished(&self, case: usize) -> bool {
        self.finished[case] as usize == self.replicates
    }

    pub fn calls_not_made(&self) -> u64 {
        (self.cases * self.replicates) as u64
            - self.finished.iter().map(|&count| u64::from(count)).sum::<u64>()
    }
}
