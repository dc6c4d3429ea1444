//! Turns finished cases into events and running totals.

use std::time::{Duration, Instant};

use tracing::debug;

use crate::evidence::{
    Criterion, Event, JudgmentStatus, Manifest, ProvisionalMetric, Tally, Totals,
};
use crate::platform::Observer;
use crate::stats::wilson;
use crate::store::{CaseResult, JudgeCall};

const BETWEEN_SNAPSHOTS: Duration = Duration::from_millis(250);
const PROVISIONAL_CONFIDENCE: f64 = 0.95;

/// Keeps a run's totals, and sends its events to the observer.
pub struct Progress<'a> {
    manifest: &'a Manifest,
    pub observer: &'a mut dyn Observer,
    pub totals: Totals,
    cases_done: u64,
    tallies: Vec<Tally>,
    last_snapshot: Option<Instant>,
}

impl<'a> Progress<'a> {
    pub fn new(manifest: &'a Manifest, observer: &'a mut dyn Observer) -> Self {
        Self {
            manifest,
            observer,
            totals: Totals::default(),
            cases_done: 0,
            tallies: vec![Tally::default(); manifest.criteria.len()],
            last_snapshot: None,
        }
    }

    pub fn retried(&mut self, case_id: &str, criterion: Option<usize>, attempt: u32, wait_ms: f64) {
        let criterion = criterion.map(|index| self.manifest.criteria[index].name.as_str());
        self.observer.event(&Event::CaseRetried {
            scenario_id: case_id,
            criterion,
            attempt,
            wait_ms,
        });
    }

    /// Counts a finished replicate. Only a case's first replicate emits events and reaches the live
    /// view.
    pub fn finished(&mut self, case: &CaseResult) {
        debug!(case = case.case_id, replicate = case.replicate, status = %case.status, from_cache = case.from_cache, latency_ms = case.latency_ms, "case finished");
        self.totals.done += 1;
        self.totals.cached += u64::from(case.from_cache);
        let is_cached = |call: &Option<JudgeCall>| call.is_some_and(|call| call.from_cache);
        for (judgment, call) in &case.judgments {
            if !matches!(
                judgment.status,
                JudgmentStatus::Excluded | JudgmentStatus::NoAnswer | JudgmentStatus::Outage
            ) {
                self.totals.judged += 1;
                self.totals.judgments_cached += u64::from(is_cached(call));
            }
        }
        if case.replicate > 0 {
            return;
        }
        self.cases_done += 1;
        self.observer.event(&Event::CaseExecuted {
            scenario_id: &case.case_id,
            status: case.status,
            from_cache: case.from_cache,
            latency_ms: case.latency_ms,
        });
        for (index, (judgment, call)) in case.judgments.iter().enumerate() {
            let Criterion { name: criterion, on_execution_error, .. } =
                &self.manifest.criteria[index];
            self.tallies[index].add(judgment, *on_execution_error);
            if let Some(event) = Event::judged(&case.case_id, criterion, judgment, is_cached(call))
            {
                self.observer.event(&event);
            }
        }
        if self.last_snapshot.is_none_or(|last| last.elapsed() >= BETWEEN_SNAPSHOTS) {
            self.snapshot();
        }
    }

    /// Emits the provisional pass rates of the cases finished so far.
    pub fn snapshot(&mut self) {
        self.last_snapshot = Some(Instant::now());
        let metrics = (self.manifest.criteria.iter().zip(&self.tallies))
            .filter(|(criterion, _)| criterion.score_range.is_none())
            .map(|(criterion, tally)| provisional(criterion, tally))
            .collect();
        self.observer.event(&Event::ProvisionalMetrics {
            provisional: true,
            method: "wilson_provisional@1",
            cases_done: self.cases_done,
            cases_total: self.manifest.suite.cases,
            metrics,
        });
    }
}

fn provisional(criterion: &Criterion, tally: &Tally) -> ProvisionalMetric {
    let observed = tally.passed + tally.failed;
    let interval = wilson(tally.passed, observed, PROVISIONAL_CONFIDENCE);
    ProvisionalMetric {
        metric: criterion.name.clone(),
        n_observed: observed,
        n_missing: tally.missing,
        n_excluded: tally.excluded,
        estimate: (observed > 0).then(|| tally.passed as f64 / observed as f64),
        wilson_lower: interval.and_then(|interval| interval.lower),
        wilson_upper: interval.and_then(|interval| interval.upper),
    }
}
