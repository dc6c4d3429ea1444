//! How many further cases each undecided rule needs, and what they would cost.

use serde::Serialize;

use super::outlook::Outlook;
use super::rule::{Finding, findings};
use super::{Metric, Policy, State};
use crate::evidence::{Run, Spending, count_of};

/// The chance of a decision that the larger size gives.
const POWER: f64 = 0.8;

#[derive(Debug, Serialize)]
pub struct Plan {
    pub subject: String,
    pub observed_cases: u64,
    pub rules: Vec<SizedRule>,
    /// Undecided rules that no number of cases can be given for.
    pub undecided: Vec<UnsizedRule>,
}

#[derive(Debug, Serialize)]
pub struct SizedRule {
    pub rule_id: String,
    pub advice: String,
    /// The decision that more cases would reach.
    pub toward: State,
    /// For even odds of a PASS. Absent when the rule leans towards FAIL.
    pub more_cases: Option<u64>,
    pub with_power: Option<PoweredSize>,
    /// For `more_cases`, or else for the size with power.
    pub estimate: Projection,
}

#[derive(Debug, Serialize)]
pub struct PoweredSize {
    pub power: f64,
    pub more_cases: u64,
    pub total_cases: u64,
}

#[derive(Debug, Serialize)]
pub struct UnsizedRule {
    pub rule_id: String,
    pub reason: String,
}

#[derive(Debug, Serialize)]
pub struct Projection {
    pub cases: u64,
    /// One after another, at the fastest and the slowest latency seen.
    pub seconds: Option<Range>,
    /// At the mean latency and the run's concurrency.
    pub concurrent_seconds: Option<f64>,
    pub concurrency: u32,
    pub tokens: Option<u64>,
    pub usd: Option<Range>,
    pub assumes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Range {
    pub low: f64,
    pub high: f64,
}

/// What the answered cases of a run took.
#[derive(Default)]
pub struct CallCosts {
    seconds: Spread,
    tokens: Spread,
    usd: Spread,
}

impl CallCosts {
    /// `spending` is the case's own, its judges' included.
    pub fn add(&mut self, latency_ms: f64, spending: Spending) {
        self.seconds.add(Some(latency_ms / 1000.0));
        self.tokens.add(spending.tokens().map(|tokens| tokens as f64));
        // A part of the cost would read as all of it.
        self.usd.add(spending.cost_usd.filter(|_| spending.unpriced_tokens == 0));
    }

    fn project(&self, cases: u64, run: &Run, already_run: u64) -> Projection {
        let (times, concurrency) = (cases as f64, run.manifest.system_concurrency);
        let rounds = cases.div_ceil(concurrency.into()) as f64;
        Projection {
            cases,
            seconds: self.seconds.range(times),
            concurrent_seconds: self.seconds.mean().map(|mean| mean * rounds),
            concurrency,
            tokens: self.tokens.mean().map(|mean| (mean * times).round() as u64),
            usd: self.usd.range(times),
            assumes: vec![
                format!("the cases to come resemble the {already_run} already run"),
                "cases run one after another; concurrency divides the time and not the cost".into(),
            ],
        }
    }
}

/// A summary of the values that were reported.
#[derive(Default)]
struct Spread {
    extremes: Option<(f64, f64)>,
    sum: f64,
    count: u64,
}

impl Spread {
    fn add(&mut self, value: Option<f64>) {
        let Some(value) = value else { return };
        let (least, most) = self.extremes.unwrap_or((value, value));
        self.extremes = Some((least.min(value), most.max(value)));
        self.sum += value;
        self.count += 1;
    }

    fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }

    fn range(&self, times: f64) -> Option<Range> {
        self.extremes.map(|(least, most)| Range { low: least * times, high: most * times })
    }
}

pub fn plan(run: &Run, policy: &Policy, metrics: &[Metric], costs: &CallCosts) -> Plan {
    let mut plan = Plan {
        subject: format!("Run {}", run.id),
        observed_cases: metrics.iter().map(|metric| metric.n_observed).max().unwrap_or(0),
        rules: Vec::new(),
        undecided: Vec::new(),
    };
    for finding in findings(policy, metrics, &run.manifest.suite) {
        // Only an undecided rule has advice.
        let Some(advice) = finding.advice() else { continue };
        match size(&finding, run, costs) {
            Some(sized) => plan.rules.push(sized),
            None => plan
                .undecided
                .push(UnsizedRule { rule_id: finding.rule.id.clone(), reason: advice }),
        }
    }
    plan
}

fn size(finding: &Finding, run: &Run, costs: &CallCosts) -> Option<SizedRule> {
    let outlook = finding.outlook.as_ref()?;
    let (sizing, more_cases) = match *outlook {
        Outlook::Passing { sizing, more, .. } => (sizing, Some(more)),
        Outlook::Failing(sizing) => (sizing, None),
        _ => return None,
    };
    let already_run = finding.metric.n_eligible;
    let with_power = sizing.with_power(POWER).map(|total| {
        let total_cases = total.max(already_run + more_cases.unwrap_or(1));
        PoweredSize { power: POWER, more_cases: total_cases - already_run, total_cases }
    });
    let (toward, cases, advice) = match more_cases {
        Some(more) => (State::Pass, more, outlook.advice()),
        None => {
            let size = with_power.as_ref()?;
            let advice = format!(
                "the estimate is on the failing side; about {} would confirm a FAIL, if the \
                 observed rate holds ({} in total)",
                count_of(size.more_cases, "more case"),
                size.total_cases
            );
            (State::Fail, size.more_cases, advice)
        }
    };
    Some(SizedRule {
        rule_id: finding.rule.id.clone(),
        advice,
        toward,
        more_cases,
        with_power,
        estimate: costs.project(cases, run, already_run),
    })
}
