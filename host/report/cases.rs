//! Single cases, for `inspect --failures` and `inspect --case`.

use serde_json::{Value, json};

use crate::evidence::{
    CaseRecord, Criterion, Execution, Judgment, JudgmentStatus, printable, shortened,
};

/// Of a value in the list of failures.
const BRIEF: usize = 200;

pub fn brief(record: &CaseRecord, criteria: &[Criterion]) -> String {
    let mut text = format!("case {}\n", printable(&record.case.id));
    let mut line = |label: &str, value: &str, most| {
        text += &format!("  {}: {}\n", printable(label), printable(&shortened(value, most)));
    };
    line("input", &record.case.input.to_string(), BRIEF);
    match record.execution.as_ref().map(|execution| &execution.answer) {
        Some(Ok(output)) => line("output", &output.to_string(), BRIEF),
        Some(Err(failure)) => line("error", &failure.message, 2 * BRIEF),
        None => line("error", "the run ended before this case did", BRIEF),
    }
    for (criterion, judgment) in criteria.iter().zip(&record.judgments) {
        if matches!(judgment.status, JudgmentStatus::Failed | JudgmentStatus::JudgeError) {
            line(&criterion.name, &in_words(judgment), 2 * BRIEF);
        }
    }
    text + "\n"
}

pub fn whole(record: &CaseRecord, criteria: &[Criterion]) -> String {
    let case = &record.case;
    let mut lines = vec![format!("case {}", case.id)];
    lines.extend(labelled("input", &case.input));
    lines.extend(case.expected.iter().flat_map(|expected| labelled("expected", expected)));
    if !case.metadata.is_empty() {
        lines.extend(labelled("metadata", &json!(case.metadata)));
    }
    match &record.execution {
        Some(execution) => lines.extend(execution_lines(execution, record.from_cache)),
        None => lines.push("execution: the run ended before this case did".into()),
    }
    for (criterion, judgment) in criteria.iter().zip(&record.judgments) {
        lines.push(format!("criterion {}: {}", criterion.name, in_words(judgment)));
    }
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn execution_lines(execution: &Execution, from_cache: bool) -> Vec<String> {
    let origin = if from_cache { ", from the cache" } else { "" };
    let mut lines =
        vec![format!("execution: {}, {:.1} ms{origin}", execution.status(), execution.latency_ms)];
    for (number, retry) in (1..).zip(&execution.retries) {
        lines
            .push(format!("  attempt {number}: {}; waited {:.0} ms", retry.message, retry.wait_ms));
    }
    match &execution.answer {
        Ok(output) => lines.extend(labelled("output", output)),
        Err(failure) => lines.push(format!("error: {}", failure.message)),
    }
    lines.extend(execution.usage.iter().map(|usage| format!("usage: {}", json!(usage))));
    for artifact in &execution.artifacts {
        lines.extend(labelled(
            &format!("artifact {}", printable(&artifact.kind)),
            &artifact.payload,
        ));
    }
    if !execution.log.is_empty() {
        lines.push("log:".into());
        // The bar keeps a guest's line from passing for ours, or for a command to a CI runner.
        lines.extend(execution.log.lines().map(|line| format!("  │ {line}")));
    }
    lines
}

fn labelled(label: &str, value: &Value) -> Vec<String> {
    format!("{label}: {value:#}").lines().map(String::from).collect()
}

fn in_words(judgment: &Judgment) -> String {
    let status = match judgment.status {
        JudgmentStatus::Passed => "passed",
        JudgmentStatus::Failed => "failed",
        JudgmentStatus::Excluded => "excluded",
        JudgmentStatus::JudgeError => "missing",
        JudgmentStatus::NoAnswer => "no answer to judge",
    };
    match &judgment.detail {
        Some(detail) => format!("{status}: {detail}"),
        None => status.into(),
    }
}

pub fn document(record: &CaseRecord, criteria: &[Criterion]) -> Value {
    let execution = record.execution.as_ref().map(|execution| {
        json!({
            "status": execution.status(),
            "from_cache": record.from_cache,
            "latency_ms": execution.latency_ms,
            "output": execution.answer.as_ref().ok(),
            "error": execution.answer.as_ref().err(),
            "retries": execution.retries,
            "usage": execution.usage,
            "artifacts": execution.artifacts,
            "log": execution.log,
        })
    });
    let judgments: Vec<Value> = (criteria.iter().zip(&record.judgments))
        .map(|(criterion, Judgment { status, detail })| {
            json!({"criterion": criterion.name, "status": status, "detail": detail})
        })
        .collect();
    json!({
        "scenario_id": record.case.id,
        "input": record.case.input,
        "expected": record.case.expected,
        "metadata": record.case.metadata,
        "execution": execution,
        "judgments": judgments,
    })
}
