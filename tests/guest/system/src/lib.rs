//! The guest of the host's tests: it does what each case's input tells it to.
#![cfg(target_family = "wasm")]

mod hostile;
mod outside;
mod probes;

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use oloproof_sdk::{Call, Error, Result, TransientError, Usage, fs, log, time};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Order {
    mode: String,
    /// The mode's argument.
    with: Value,
    /// Returned as the answer's `label`.
    label: Value,
    sleep_ms: u64,
    /// How many attempts end in a transient error.
    fail_times: u32,
    retryable: bool,
    retry_after_ms: Option<u64>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Answer {
    Json(Value),
    Numbers([f64; 1]),
}

static CALLS_TO_THIS_INSTANCE: AtomicU32 = AtomicU32::new(0);

fn answer(order: Order, call: &Call) -> Result<Answer> {
    if order.mode == "nan" {
        return Ok(Answer::Numbers([f64::NAN]));
    }
    let calls = CALLS_TO_THIS_INSTANCE.fetch_add(1, Ordering::Relaxed) + 1;
    let started = microseconds()?;
    if order.sleep_ms > 0 {
        time::sleep(Duration::from_millis(order.sleep_ms));
    }
    let found = obey(&order.mode, &order.with, call)?;
    if call.attempt <= order.fail_times {
        log!("attempt {} failed at {}", call.attempt, microseconds()?);
        return Err(Error::Transient(TransientError {
            message: "provider timed out".into(),
            retryable: order.retryable,
            retry_after: order.retry_after_ms.map(Duration::from_millis),
        }));
    }
    Ok(Answer::Json(json!({
        "label": order.label,
        "found": found,
        "calls": calls,
        "attempt": call.attempt,
        "started": started,
        "ended": microseconds()?,
    })))
}

fn obey(mode: &str, with: &Value, call: &Call) -> Result<Value> {
    let text = with.as_str().unwrap_or_default();
    let number = with.as_u64().unwrap_or_default();
    Ok(match mode {
        "" => Value::Null,
        "config" => call.config()?,
        "env" => json!(oloproof_sdk::env_var(text)),
        "read" => json!(fs::read_to_string(text)?),
        "list" => json!(fs::list(text)?),
        "fail" => return Err(Error::failed(text)),
        "log" => json!(log!("{text}")),
        "busy" => {
            let start = time::Instant::now();
            while start.elapsed() < Duration::from_millis(number) {}
            Value::Null
        }
        "usage" => json!(call.record_usage(Usage {
            model: None,
            input_tokens: with["input"].as_u64(),
            output_tokens: with["output"].as_u64(),
            cost_usd: with["usd"].as_f64(),
        })),
        "artifact" => json!(call.record_artifact(text, &json!({"attempt": call.attempt}))?),
        "ask" => json!(call.ask("writer", text)?),
        "converse" => outside::converse(call)?,
        "fetch" => outside::fetch(with)?,
        "surroundings" => probes::surroundings(),
        "open" => probes::open(text),
        "write" => probes::write(text),
        "sockets" => probes::sockets(),
        "http" => probes::http(text),
        "model" => probes::model(text),
        _ => hostile::misbehave(mode, text, number),
    })
}

fn microseconds() -> Result<u64> {
    Ok(time::now().duration_since(UNIX_EPOCH)?.as_micros() as u64)
}

oloproof_sdk::system!(answer);
