//! The judge of the host's tests: it does what each case's metadata tells it to.

use std::time::{Duration, UNIX_EPOCH};

use oloproof_sdk::{
    Applicability, Call, Case, Error, Judgment, Result, Scenario, TransientError, Usage, fs, log,
    time,
};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Order {
    excluded: Option<String>,
    /// `fail`, `crash` or `spin`, in `applies` and in `evaluate`.
    before: String,
    during: String,
    /// Without one, it passes an answer whose label is the expected one.
    score: Option<f64>,
    fail_times: u32,
    sleep_ms: u64,
    read: Option<String>,
}

fn misbehave(how: &str) -> Result<()> {
    match how {
        "fail" => Err(Error::failed("no verdict today")),
        "crash" => panic!("no verdict ever"),
        "spin" => loop {
            std::hint::spin_loop();
        },
        _ => Ok(()),
    }
}

fn applies(scenario: Scenario, _call: &Call) -> Result<Applicability> {
    let order = Order::deserialize(&scenario.metadata)?;
    misbehave(&order.before)?;
    Ok(order.excluded.map_or(Applicability::Applicable, Applicability::Excluded))
}

fn evaluate(case: Case, call: &Call) -> Result<Judgment> {
    let Scenario { input, expected, metadata } = case.scenario;
    let order = Order::deserialize(&metadata)?;
    let started = time::now().duration_since(UNIX_EPOCH)?.as_micros();
    time::sleep(Duration::from_millis(order.sleep_ms));
    log!("judging from {started} to {}", time::now().duration_since(UNIX_EPOCH)?.as_micros());
    call.record_usage(Usage { input_tokens: Some(7), ..Usage::default() });
    misbehave(&order.during)?;
    if call.attempt <= order.fail_times {
        return Err(TransientError::new("judge is busy").retryable().into());
    }
    let is_right = expected.is_some_and(|expected| expected["label"] == case.output["label"]);
    let seen = json!({
        "label": input["label"],
        "config": call.config::<Value>()?,
        "artifacts": case.artifacts.iter().map(|item| json!([item.kind, item.payload])).collect::<Value>(),
        "file": order.read.map(|path| fs::read_to_string(&path)).transpose()?,
    });
    Ok(order.score.map_or(Judgment::passed(is_right), Judgment::score).because(seen.to_string()))
}

oloproof_sdk::judge!(evaluate, applies);
