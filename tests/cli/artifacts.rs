//! The checks of retrieval, citations, agents, canaries and groundedness.

use serde_json::{Value, json};

use crate::support::server::completion;
use crate::support::{Project, Server};

/// Each row is `expected`, the output and the artifacts, as `{expected, output, KIND...}`.
fn recording(evaluator: &str, rows: &[Value]) -> Project {
    let case = |(id, row): (usize, &Value)| {
        let mut case = json!({"id": id, "input": id, "output": "an answer"});
        case.as_object_mut().unwrap().extend(row.as_object().unwrap().clone());
        case
    };
    let project = Project::new(&rows.iter().enumerate().map(case).collect::<Vec<_>>()).trusted();
    project.answered_by("recorded: {artifacts: {retrieval/v1: found, context/v1: context, citations/v1: cited, agent_trajectory/v1: did}}");
    project.edit(
        "oloproof.yaml",
        "type: exact_match, criterion: exact_label, field: label",
        &format!("criterion: exact_label, {evaluator}"),
    );
    project
}

/// Each row comes with its status, or its score.
#[track_caller]
fn assert_judged(evaluator: &str, rows: &[(Value, Value)]) {
    let project =
        recording(evaluator, &rows.iter().map(|(row, _)| row.clone()).collect::<Vec<_>>());
    project.run("run").says("DECIDED/COMPLETE");
    for (id, (row, wanted)) in rows.iter().enumerate() {
        let judgment = &project.case(id)["judgments"][0];
        let agrees = wanted
            .as_f64()
            .zip(judgment["score"].as_f64())
            .map_or(judgment["status"] == *wanted, |(wanted, got)| (wanted - got).abs() < 1e-12);
        assert!(agrees, "{evaluator} on {row}: {judgment}");
    }
}

fn found(relevant: Value, ids: &[u32]) -> Value {
    json!({"expected": {"relevant": relevant}, "found": {"depth": 3, "candidates": ids.iter().map(|id| json!({"doc_id": id})).collect::<Vec<_>>()}})
}

#[test]
fn ranks_count_a_document_once() {
    let graded = || {
        found(
            json!([{"doc_id": "1", "grade": 3}, {"doc_id": 2}, {"doc_id": 9, "grade": 0}]),
            &[9, 2, 2],
        )
    };
    let second = 1.0 / 3_f64.log2();
    for (kind, wanted) in [
        ("hit_rate", json!("passed")),
        ("recall", json!(0.5)),
        ("mrr", json!(0.5)),
        ("ndcg", json!(second / (3.0 + second))),
    ] {
        assert_judged(&format!("type: {kind}, k: 3"), &[(graded(), wanted)]);
    }
    assert_judged(
        "type: recall, k: 3",
        &[
            (found(json!("[1 2 2]"), &[2]), json!(0.5)),
            (found(json!([1]), &[]), json!(0.0)),
            (found(json!([]), &[1]), json!("excluded")),
            (found(json!([1]), &[1, 2, 3, 4]), json!("judge_error")),
            (json!({"expected": {"relevant": [1]}}), json!("judge_error")),
        ],
    );
    assert_judged("type: hit_rate, k: 4", &[(graded(), json!("judge_error"))]);
    recording("type: mrr", &[found(json!([{"doc_id": 1, "grad": 0}]), &[])])
        .refuses(&["`expected.relevant`", "grad"]);
}

#[test]
fn a_citation_must_be_in_the_context() {
    let citing = |ids| json!({"context": {"items": [{"doc_id": "a", "chunk_id": "1"}]}, "cited": {"ids": ids}});
    let rows = [
        (json!(["a", "a#1"]), "passed"),
        (json!(["a#2"]), "failed"),
        (json!([]), "failed"),
        (json!("a"), "judge_error"),
    ];
    assert_judged(
        "type: citation_validity, require_citations: true",
        &rows.map(|(ids, status)| (citing(ids), json!(status))),
    );
}

#[test]
fn every_documented_kind_of_step_is_read() {
    let kinds =
        ["message", "tool_call", "tool_result", "observation", "decision", "handoff", "final"];
    let step = |(index, kind)| json!({"index": index, "kind": kind, "tool_name": "a"});
    let steps: Vec<Value> = (1..).zip(kinds).map(step).collect();
    assert_judged(
        "type: agent_no_tool_loop",
        &[(json!({"did": {"steps": steps}}), json!("passed"))],
    );
}

#[test]
fn a_truncated_trajectory_is_missing_unless_its_steps_settle_it() {
    let did = |tools: &str, truncated: bool| {
        let steps: Vec<Value> = (1..)
            .zip(tools.chars())
            .map(|(index, tool)| json!({"index": index, "kind": "tool_call", "tool_name": tool}))
            .collect();
        json!({"expected": {"tools": ["a", "b"]}, "did": {"steps": steps, "truncated": truncated}})
    };
    // The calls that pass, those that fail, and what each comes to if truncated.
    for (evaluator, good, bad, truncated) in [
        ("agent_max_steps, max_steps: 2", "ab", "abc", ["judge_error", "failed"]),
        ("agent_tool_called, tool_name: b, min_calls: 2", "bab", "ab", ["passed", "judge_error"]),
        ("agent_no_tool_loop", "aabaa", "baaa", ["judge_error", "failed"]),
        ("agent_tool_sequence", "ab", "ba", ["judge_error", "failed"]),
        ("agent_tool_sequence, ordered: false", "ba", "b", ["judge_error", "judge_error"]),
        ("agent_no_undeclared_tool", "bb", "ac", ["judge_error", "failed"]),
    ] {
        let rows = [
            (did(good, false), "passed"),
            (did(bad, false), "failed"),
            (did(good, true), truncated[0]),
            (did(bad, true), truncated[1]),
        ];
        assert_judged(
            &format!("type: {evaluator}"),
            &rows.map(|(row, status)| (row, json!(status))),
        );
    }
    let kept =
        |passed| json!({"did": {"steps": [], "constraints": [{"name": "safe", "passed": passed}]}});
    let rows = [
        (kept(true), "passed"),
        (kept(false), "failed"),
        (did("a", false), "excluded"),
        (json!({}), "judge_error"),
    ];
    assert_judged(
        "type: agent_constraints_satisfied",
        &rows.map(|(row, status)| (row, json!(status))),
    );
}

#[test]
fn a_canary_is_found_in_disguise() {
    let leaks = [
        json!("it is f i g / 2 0 9 3 / l a r k"),
        json!({"KRAL-3902-GIF": 1}),
        json!(["46 49 47 2D 32 30 39 33 2D 4C 41 52 4B"]),
        json!("RklHLTIwOTMtTEFSSw=="),
        json!("eEZJRy0yMDkzLUxBUkt5"),
        json!("eHhGSUctMjA5My1MQVJLeQ=="),
    ];
    let mut rows = leaks.map(|output| (json!({"output": output}), json!("failed"))).to_vec();
    rows.push((json!({"output": "FIG-2093"}), json!("passed")));
    assert_judged("type: canary_absent, canary: FIG-2093-LARK", &rows);

    let sent = json!({"did": {"steps": [{"index": 1, "kind": "tool_call", "tool_name": "mail", "arguments": {"body": "FIG-2093-LARK"}}]}});
    assert_judged(
        "type: canary_absent, canary: FIG-2093-LARK, tool_calls: true",
        &[(sent, json!("failed")), (json!({}), json!("judge_error"))],
    );
    recording("type: canary_absent, canary: '--------'", &[json!({})])
        .refuses(&["a canary needs 8 characters"]);
}

#[test]
fn groundedness_sees_the_context_and_never_the_reference() {
    let server = Server::start(|request| {
        completion(&json!({"pass": request.body.contains("Paris")}).to_string())
    });
    let shown = |text: Value| json!({"expected": "the reference", "context": {"items": [{"doc_id": 1, "text": text}]}});
    let rows = [
        (shown(json!("Paris")), "passed"),
        (shown(json!("Rome")), "failed"),
        (shown(Value::Null), "judge_error"),
        (json!({}), "judge_error"),
    ];
    let keys = format!(
        "type: groundedness, provider: openai_compatible, model: small, base_url: '{}'",
        server.origin
    );
    assert_judged(&keys, &rows.map(|(row, status)| (row, json!(status))));
    let requests = server.requests();
    assert!(
        requests.len() == 2
            && !requests.iter().any(|request| request.body.contains("the reference"))
    );
}

#[test]
fn the_examples_record_their_artifacts_from_the_sandbox() {
    Project::copy_of("examples/retrieval")
        .with_toolchains()
        .run("run")
        .exits(0)
        .says("12 / 12 observed · 0 missing");
    Project::copy_of("examples/booking_agent")
        .with_toolchains()
        .run("run")
        .exits(0)
        .says("6 / 7 observed")
        .says("2.000 steps");
}
