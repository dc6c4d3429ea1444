//! Formats single cases, for `inspect --failures` and `inspect --case`.

use serde_json::{Value, json};

use super::transcript;
use super::{diff, spending};
use crate::evaluators::LabelExtractor;
use crate::evidence::artifacts::{Standard, Trajectory};
use crate::evidence::{
    CaseRecord, Conversation, Criterion, ENVIRONMENT_STATE, Execution, Judgment, JudgmentRecord,
    JudgmentStatus, Price, Spending, count_of, printable, shortened,
};

/// The length limit of a value in the list of failures.
const BRIEF: usize = 200;

/// Formats a case as a short entry in the list of failures.
pub fn brief(record: &CaseRecord, criteria: &[Criterion]) -> String {
    let mut text = printable(&heading(record)) + "\n";
    let mut line = |label: &str, value: &str, most| {
        text += &format!("  {}: {}\n", printable(label), printable(&shortened(value, most)));
    };
    line("input", &record.case.opening().to_string(), BRIEF);
    match record.execution.as_ref().map(|execution| &execution.answer) {
        Some(Ok(output)) => line("output", &output.to_string(), BRIEF),
        Some(Err(failure)) => line("error", &failure.message, 2 * BRIEF),
        None => line("error", "the run ended before this case did", BRIEF),
    }
    for (criterion, JudgmentRecord { judgment, .. }) in criteria.iter().zip(&record.judgments) {
        if matches!(judgment.status, JudgmentStatus::Failed | JudgmentStatus::JudgeError) {
            line(&criterion.name, &in_words(judgment), 2 * BRIEF);
        }
    }
    text + "\n"
}

/// Formats everything that is recorded about a case.
pub fn whole(record: &CaseRecord, criteria: &[Criterion], pricing: &[Price]) -> String {
    let case = &record.case;
    let mut lines = vec![heading(record)];
    let setup = case
        .episode
        .iter()
        .flat_map(|it| [("user", it.user.as_ref()), ("initial_state", it.initial_state.as_ref())]);
    for (label, value) in
        [("input", Some(&case.input).filter(|input| !input.is_null()))].into_iter().chain(setup)
    {
        lines.extend(value.into_iter().flat_map(|value| labelled(label, value)));
    }
    let finished = record
        .execution
        .as_ref()
        .and_then(|execution| Conversation::among(&execution.artifacts).ok());
    let so_far = || Conversation { messages: record.messages_so_far.clone(), ended_by: None };
    lines.extend(
        case.episode
            .iter()
            .zip(Some(finished.unwrap_or_else(so_far)))
            .flat_map(|(_, conversation)| transcript::conversation(&conversation)),
    );
    lines.extend(case.expected.iter().flat_map(|expected| labelled("expected", expected)));
    if !case.metadata.is_empty() {
        lines.extend(labelled("metadata", &json!(case.metadata)));
    }
    match &record.execution {
        Some(execution) => {
            // The transcript above has shown these.
            let is_shown = |kind: &str| {
                case.episode.is_some()
                    && (kind == Conversation::KIND
                        || (kind == Trajectory::KIND
                            && execution.artifacts.iter().any(|it| it.kind == ENVIRONMENT_STATE)))
            };
            let mut rest = execution.clone();
            rest.artifacts.retain(|artifact| !is_shown(&artifact.kind));
            lines.extend(execution_lines(&rest, record.from_cache, pricing))
        }
        None => lines.push("execution: the run ended before this case did".into()),
    }
    for [expected, output] in mismatches(record, criteria) {
        let (legend, differences) = diff::of(&expected, &output);
        lines.push(format!("diff ({legend}):"));
        lines.extend(differences.iter().map(|line| format!("  │ {line}")));
    }
    for (criterion, judged) in criteria.iter().zip(&record.judgments) {
        lines.push(format!("criterion {}: {}", criterion.name, in_words(&judged.judgment)));
        if let Some(call) = &judged.call {
            let details =
                call_lines("call", call, judged.from_cache).chain(record_lines(call, pricing));
            lines.extend(details.map(|line| format!("  {line}")));
        }
    }
    let spending = Some(record.spending(pricing)).filter(Spending::is_known);
    lines.extend(spending.map(|spending| format!("in all: {}", spending::in_words(&spending))));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

/// Returns the `[expected, output]` pairs to diff: what each failed `exact_match` compared. If only
/// other checks failed, it is the whole reference and output, provided that they have the same
/// shape.
pub(super) fn mismatches(record: &CaseRecord, criteria: &[Criterion]) -> Vec<[Value; 2]> {
    let Some(Ok(output)) = record.execution.as_ref().map(|execution| &execution.answer) else {
        return Vec::new();
    };
    let failed: Vec<&Criterion> = (criteria.iter().zip(&record.judgments))
        .filter(|(_, judged)| judged.judgment.status == JudgmentStatus::Failed)
        .map(|(criterion, _)| criterion)
        .collect();
    let compared = |criterion: &&Criterion| {
        LabelExtractor::new(criterion.label.as_ref()?).ok()?.compared(&record.case, output)
    };
    let mut pairs: Vec<[Value; 2]> = failed.iter().filter_map(compared).collect();
    if pairs.is_empty() && !failed.is_empty() {
        let is_alike = |expected: &&Value| match (expected, output) {
            (Value::Object(expected), Value::Object(output)) => {
                expected.keys().any(|key| output.contains_key(key))
            }
            _ => std::mem::discriminant(*expected) == std::mem::discriminant(output),
        };
        let expected =
            record.case.expected.as_ref().filter(is_alike).filter(|expected| *expected != output);
        pairs.extend(expected.map(|expected| [expected.clone(), output.clone()]));
    }
    pairs
}

fn heading(record: &CaseRecord) -> String {
    match record.replicate {
        0 => format!("case {}", record.case.id),
        later => format!("case {}, replicate {later}", record.case.id),
    }
}

fn execution_lines(execution: &Execution, from_cache: bool, pricing: &[Price]) -> Vec<String> {
    let answer = match &execution.answer {
        Ok(output) => labelled("output", output),
        Err(failure) => vec![format!("error: {}", failure.message)],
    };
    call_lines("execution", execution, from_cache)
        .chain(answer)
        .chain(record_lines(execution, pricing))
        .collect()
}

pub(super) fn call_lines(
    label: &str,
    call: &Execution,
    from_cache: bool,
) -> impl Iterator<Item = String> {
    let origin = if from_cache { ", from the cache" } else { "" };
    let retries = (1..).zip(&call.retries).map(|(number, retry)| {
        format!("  attempt {number}: {}; waited {:.0} ms", retry.message, retry.wait_ms)
    });
    let attempts = count_of(call.retries.len() as u64 + 1, "attempt");
    [format!("{label}: {}, {:.1} ms, {attempts}{origin}", call.status(), call.latency_ms)]
        .into_iter()
        .chain(retries)
}

pub(super) fn record_lines(execution: &Execution, pricing: &[Price]) -> Vec<String> {
    let mut lines = transcript::lines(&execution.transcript, pricing);
    // The usage of its model calls comes first, and the transcript has shown that.
    let shown = execution.transcript.iter().map(|entry| entry.call.usage.len()).sum();
    lines
        .extend(execution.usage.iter().skip(shown).map(|usage| format!("usage: {}", json!(usage))));
    for artifact in &execution.artifacts {
        lines.extend(labelled(
            &format!("artifact {}", printable(&artifact.kind)),
            &artifact.payload,
        ));
    }
    if !execution.log.is_empty() {
        lines.push("log:".into());
        // The `│` keeps a guest's line from being taken for ours, or for a command to a CI runner.
        lines.extend(execution.log.lines().map(|line| format!("  │ {line}")));
    }
    lines
}

fn labelled(label: &str, value: &Value) -> Vec<String> {
    format!("{label}: {value:#}").lines().map(String::from).collect()
}

pub(super) fn in_words(judgment: &Judgment) -> String {
    let status = match judgment.status {
        JudgmentStatus::Passed => "passed",
        JudgmentStatus::Failed => "failed",
        JudgmentStatus::Scored => &format!("scored {}", judgment.score.unwrap_or_default()),
        JudgmentStatus::Excluded => "excluded",
        JudgmentStatus::JudgeError => "missing",
        JudgmentStatus::NoAnswer | JudgmentStatus::Outage => "no answer to judge",
    };
    match &judgment.detail {
        Some(detail) => format!("{status}: {detail}"),
        None => status.into(),
    }
}

/// Returns a case's record as JSON, for `--json`.
pub fn document(record: &CaseRecord, criteria: &[Criterion], pricing: &[Price]) -> Value {
    let execution = record.execution.as_ref().map(|execution| {
        let mut document = call_document(execution, record.from_cache);
        document["output"] = json!(execution.answer.as_ref().ok());
        document
    });
    let judgments: Vec<Value> = (criteria.iter().zip(&record.judgments))
        .map(|(criterion, JudgmentRecord { judgment, call, from_cache })| {
            json!({
                "criterion": criterion.name,
                "status": judgment.status,
                "score": judgment.score,
                "detail": judgment.detail,
                "call": call.as_ref().map(|call| call_document(call, *from_cache)),
            })
        })
        .collect();
    let mut document = json!({
        "scenario_id": record.case.id,
        "replicate": record.replicate,
        "input": record.case.input,
        "expected": record.case.expected,
        "metadata": record.case.metadata,
        "execution": execution,
        "judgments": judgments,
        "usage": record.spending(pricing),
    });
    if let Some(episode) = &record.case.episode {
        (document["episode"], document["messages_so_far"]) =
            (json!(episode), json!(record.messages_so_far));
    }
    document
}

fn call_document(call: &Execution, from_cache: bool) -> Value {
    json!({
        "status": call.status(),
        "from_cache": from_cache,
        "latency_ms": call.latency_ms,
        "error": call.answer.as_ref().err(),
        "retries": call.retries,
        "usage": call.usage,
    "transcript": transcript::document(&call.transcript),
        "artifacts": call.artifacts,
        "log": call.log,
    })
}
