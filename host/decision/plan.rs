//! How many further cases each undecided rule needs, and what they would cost.

use serde::Serialize;

use super::outlook::{Outlook, what_holds};
use super::rule_result::{RuleResult, rule_results};
use super::{MetricSet, Policy, Remedy, RunResults, State};
use crate::evidence::{Manifest, Spending, count_of};

/// The further cases that a run's undecided rules need.
#[derive(Debug, Serialize)]
pub struct Plan {
    pub subject: String,
    pub observed_cases: u64,
    pub applicable_rules: usize,
    pub rules: Vec<SizedRule>,
    /// The other undecided rules: those on a validated judge, and those that cannot be sized.
    pub undecided: Vec<UnsizedRule>,
}

/// An undecided rule, with the number of cases that would decide it.
#[derive(Debug, Serialize)]
pub struct SizedRule {
    pub rule_id: String,
    pub advice: String,
    /// The decision that more cases would reach.
    pub toward: State,
    /// The further cases for even odds of a PASS, or `None` if the rule leans towards FAIL.
    pub more_cases: Option<u64>,
    pub with_power: Option<PoweredSize>,
    /// The time and cost of `more_cases`, or else of the further cases in `with_power`.
    pub estimate: Projection,
}

/// The number of cases that reaches a decision with probability `power`.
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
    /// For a rule on a validated judge: whether cases or labels would help more.
    #[serde(flatten)]
    pub remedy: Option<Remedy>,
}

/// The projected time and cost of running further cases.
#[derive(Debug, Serialize)]
pub struct Projection {
    pub cases: u64,
    /// The time for the calls one after another, at the fastest and the slowest latency seen.
    pub seconds: Option<Range>,
    /// The time at the mean latencies and the run's concurrency, judges included.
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

/// The time, tokens and cost of a run's answered calls.
#[derive(Default)]
pub struct CallCosts {
    seconds: Spread,
    judging_seconds: Spread,
    tokens: Spread,
    usd: Spread,
}

impl CallCosts {
    /// Adds one answered call. `spending` includes that of its judges.
    pub fn add(&mut self, latency_ms: f64, judging_ms: f64, spending: Spending) {
        self.seconds.add(Some(latency_ms / 1000.0));
        self.judging_seconds.add(Some(judging_ms / 1000.0));
        self.tokens.add(spending.tokens().map(|tokens| tokens as f64));
        // Leave out a partly priced call, whose cost would be mistaken for the whole.
        self.usd.add(spending.whole_cost());
    }

    fn projection(&self, cases: u64, manifest: &Manifest) -> Projection {
        let calls = cases * u64::from(manifest.analysis.replicates);
        let at_once = |seconds: &Spread, concurrency: u32| {
            seconds.mean().map(|mean| mean * calls.div_ceil(concurrency.into()) as f64)
        };
        // The system and the judges run at the same time, so the slower sets the pace.
        let stages = [
            at_once(&self.seconds, manifest.system_concurrency),
            at_once(&self.judging_seconds, manifest.judge_concurrency),
        ];
        Projection {
            cases,
            seconds: self.seconds.range(calls as f64),
            concurrent_seconds: stages.into_iter().flatten().reduce(f64::max),
            concurrency: manifest.system_concurrency,
            tokens: self.tokens.mean().map(|mean| (mean * calls as f64).round() as u64),
            usd: self.usd.range(calls as f64),
            assumes: Vec::new(),
        }
    }
}

impl Projection {
    /// Adds the projection for another system that must run the same cases. A figure that either
    /// lacks is unknown.
    fn plus(self, other: Self) -> Self {
        let ranges = |(left, right): (Range, Range)| Range {
            low: left.low + right.low,
            high: left.high + right.high,
        };
        Self {
            seconds: self.seconds.zip(other.seconds).map(ranges),
            concurrent_seconds: self
                .concurrent_seconds
                .zip(other.concurrent_seconds)
                .map(|(left, right)| left + right),
            tokens: self.tokens.zip(other.tokens).map(|(left, right)| left.saturating_add(right)),
            usd: self.usd.zip(other.usd).map(ranges),
            ..self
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

/// Estimates the further cases that each undecided rule needs. `costs` holds those of the run, and
/// then of any baseline. `power` is the chance of a decision that `with_power` is sized for.
pub fn plan(
    results: &RunResults,
    policy: &Policy,
    figures: &MetricSet,
    costs: &[CallCosts],
    power: f64,
) -> Plan {
    let all_metrics = figures.metrics.iter().chain(&figures.differences);
    let mut plan = Plan {
        subject: match &results.baseline {
            Some(baseline) => {
                format!("Run {} against the baseline {}", results.run.id, baseline.run.id)
            }
            None => format!("Run {}", results.run.id),
        },
        observed_cases: all_metrics.map(|metric| metric.n_observed).max().unwrap_or(0),
        applicable_rules: results.rules(policy).len(),
        rules: Vec::new(),
        undecided: Vec::new(),
    };
    for result in rule_results(results, policy, figures) {
        let outlook = result.outlook();
        // Only an undecided rule has advice.
        let Some(advice) = result.advice(outlook.as_ref()) else { continue };
        let project = |cases| project(&result, results, costs, cases);
        let remedy = if let Some(Outlook::Judged(remedy)) = outlook { Some(remedy) } else { None };
        match outlook.and_then(|outlook| size(&result, &outlook, power, project)) {
            Some(sized) => plan.rules.push(sized),
            None => plan.undecided.push(UnsizedRule {
                rule_id: result.rule.id.clone(),
                reason: advice,
                remedy,
            }),
        }
    }
    plan
}

fn size(
    result: &RuleResult,
    outlook: &Outlook,
    power: f64,
    project: impl Fn(u64) -> Projection,
) -> Option<SizedRule> {
    let already_run = result.metric.n_eligible;
    let (sizings, more_cases) = match outlook {
        Outlook::Passing { sizings, total } => (sizings.as_slice(), Some(total - already_run)),
        Outlook::Failing(sizing) => (std::slice::from_ref(sizing), None),
        _ => return None,
    };
    let totals: Option<Vec<u64>> =
        sizings.iter().map(|sizing| sizing.with_power(power, sizings.len())).collect();
    let with_power = totals.map(|totals| {
        let total_cases = totals.into_iter().fold(already_run + more_cases.unwrap_or(1), u64::max);
        PoweredSize { power, more_cases: total_cases - already_run, total_cases }
    });
    let (toward, cases, advice) = match more_cases {
        Some(more) => (State::Pass, more, outlook.advice(result.metric)),
        None => {
            let size = with_power.as_ref()?;
            let advice = format!(
                "the estimate is on the failing side; about {} would confirm a FAIL, if the \
                 observed {} holds ({} in total)",
                count_of(size.more_cases, "more case"),
                what_holds(result.metric),
                size.total_cases
            );
            (State::Fail, size.more_cases, advice)
        }
    };
    Some(SizedRule {
        rule_id: result.rule.id.clone(),
        advice,
        toward,
        more_cases,
        with_power,
        estimate: project(cases),
    })
}

fn project(
    result: &RuleResult,
    results: &RunResults,
    costs: &[CallCosts],
    cases: u64,
) -> Projection {
    let mut projection = costs[0].projection(cases, &results.run.manifest);
    let mut assumes = vec![
        format!("the cases to come resemble the {} already run", result.metric.n_eligible),
        "cases run one after another; concurrency divides the time and not the cost".into(),
    ];
    if let Some(baseline) =
        results.baseline.as_ref().filter(|_| result.rule.requirement.is_comparison())
    {
        projection = projection.plus(costs[1].projection(cases, &baseline.run.manifest));
        assumes.push("both systems run each of them".into());
    }
    Projection { assumes, ..projection }
}
