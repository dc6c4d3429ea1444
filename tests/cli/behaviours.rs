//! One table of behaviours, which every SDK must show alike.

use serde_json::{Value, json};

use crate::support::server::{completion, echo};
use crate::support::{Project, Reply, Server, answering};

const UNICODE: &str = "naïve 日本語 🦀 \u{2028}\u{0}\"\\";

enum Want {
    Is(Value),
    Has(&'static str),
}

use Want::{Has, Is};

/// An id, the system's order, the judge's order, and what `inspect --case` must then show.
type Row = (&'static str, Value, Value, Vec<(&'static str, Want)>);

#[rustfmt::skip]
fn table(origin: &str) -> Vec<Row> {
    let fetch = |url: String| json!({"mode": "fetch", "with": {"url": url, "body": "é".repeat(5000)}});
    let none = || json!({});
    let system = |id, order, wants| (id, order, none(), wants);
    let judge = |id, order, wants| (id, none(), order, wants);
    let (found, error, verdict) = ("/execution/output/found", "/execution/error/message", "/judgments/0/status");
    let (detail, kind) = ("/judgments/0/detail", "/execution/error/kind");
    vec![
        system("answer", none(), vec![("/execution/output/label", Is(json!("yes"))), (verdict, Is(json!("passed")))]),
        system("unicode", none(), vec![("/execution/output/label", Is(json!(UNICODE))), (verdict, Is(json!("passed")))]),
        system("config", json!({"mode": "config"}), vec![(found, Is(json!({"top_k": 3})))]),
        system("env", json!({"mode": "env", "with": "MODE"}), vec![(found, Is(json!("strict")))]),
        system("retryable", json!({"fail_times": 2, "retryable": true}), vec![("/execution/output/attempt", Is(json!(3)))]),
        system("not-retryable", json!({"fail_times": 1}), vec![
            (kind, Is(json!("transient"))), ("/execution/retries", Is(json!([]))), (verdict, Is(json!("no_answer"))),
        ]),
        system("retry-after", json!({"fail_times": 1, "retryable": true, "retry_after_ms": 700}), vec![
            ("/execution/retries/0/wait_ms", Is(json!(700.0))), ("/execution/status", Is(json!("OK"))),
        ]),
        system("error", json!({"mode": "fail", "with": "no idea ✗"}), vec![(kind, Is(json!("failed"))), (error, Has("no idea ✗"))]),
        system("timeout", json!({"mode": "spin"}), vec![(kind, Is(json!("timeout")))]),
        system("print", json!({"mode": "log", "with": "héllo"}), vec![("/execution/log", Has("héllo\n"))]),
        system("usage", json!({"mode": "usage", "with": {"input": 12, "output": 5, "usd": 0.25}}), vec![
            ("/execution/usage", Is(json!([{"model": null, "input_tokens": 12, "output_tokens": 5, "cost_usd": 0.25}]))),
        ]),
        system("artifact", json!({"mode": "artifact", "with": "trace/v1"}), vec![
            ("/execution/artifacts", Is(json!([{"kind": "trace/v1", "payload": {"attempt": 1}}]))), (detail, Has("trace/v1")),
        ]),
        system("file", json!({"mode": "read", "with": "notes/system.txt"}), vec![(found, Is(json!("für das System")))]),
        system("judges-file", json!({"mode": "read", "with": "notes/judge.txt"}), vec![(error, Has("files: [notes/judge.txt]"))]),
        system("ask", json!({"mode": "ask", "with": "héllo"}), vec![(found, Is(json!("héllo!"))), ("/usage/input_tokens", Is(json!(10 + 7 + 7)))]),
        system("ask-busy", json!({"mode": "ask", "with": "busy once"}), vec![
            (found, Is(json!("busy once!"))), ("/execution/retries/0/wait_ms", Is(json!(600.0))),
        ]),
        system("ask-refused", json!({"mode": "ask", "with": "too long"}), vec![(kind, Is(json!("failed"))), (error, Has("answered 400: no room"))]),
        system("converse", json!({"mode": "converse"}), vec![(found, Is(json!(["{\"a\":1}", "3!"])))]),
        system("fetch", fetch(format!("{origin}/echo?q=1")), vec![
            (found, Is(json!({"status": 418, "echo": "Bearer [secret]", "body": format!("POST /echo?q=1 1 {}", "é".repeat(5000))}))),
        ]),
        system("fetch-denied", fetch("https://elsewhere.test/".into()), vec![(error, Has("add `network: [\"https://elsewhere.test\"]`"))]),

        judge("fails", none(), vec![(verdict, Is(json!("failed")))]),
        judge("scores", json!({"score": 0.25}), vec![
            ("/judgments/1/score", Is(json!(0.25))), (verdict, Is(json!("judge_error"))), (detail, Has("value_type: score")),
        ]),
        judge("out-of-range", json!({"score": 1.5}), vec![("/judgments/1/detail", Has("outside `score_range`"))]),
        judge("excluded", json!({"excluded": "too_easy"}), vec![(verdict, Is(json!("excluded"))), (detail, Is(json!("too_easy")))]),
        judge("judge-error", json!({"during": "fail"}), vec![(verdict, Is(json!("judge_error"))), (detail, Has("no verdict today"))]),
        judge("applies-error", json!({"before": "fail"}), vec![(verdict, Is(json!("judge_error")))]),
        judge("judge-timeout", json!({"during": "spin"}), vec![(verdict, Is(json!("judge_error"))), (detail, Has("timed out"))]),
        judge("judge-retried", json!({"fail_times": 1}), vec![
            (verdict, Is(json!("passed"))), ("/judgments/0/call/retries/0/message", Is(json!("judge is busy"))),
        ]),
        judge("judge-grants", json!({"read": "notes/judge.txt"}), vec![
            (detail, Has("for the judge")), (detail, Has("strictly")),
            ("/judgments/0/call/log", Has("judging")), ("/judgments/0/call/usage/0/input_tokens", Is(json!(7))),
        ]),
        judge("systems-file", json!({"read": "notes/system.txt"}), vec![(verdict, Is(json!("judge_error")))]),
    ]
}

/// A model that repeats the last message, and a page that repeats the request.
fn server() -> Server {
    Server::start(|request| {
        if request.path.starts_with("/echo") {
            let body = format!(
                "{} {} {} {}",
                request.method,
                request.path,
                request.header("x-guest"),
                request.body
            );
            return echo(request, Reply::text(418, &body));
        }
        let sent = request.json();
        match sent["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap() {
            "busy once" if request.repeats == 0 => {
                Reply::text(503, "").header("retry-after-ms", "600")
            }
            "too long" => Reply::json(400, json!({"error": {"message": "no room"}})),
            "Add" => {
                let call =
                    json!({"id": "c1", "function": {"name": "add", "arguments": "{\"a\":1}"}});
                Reply::json(
                    200,
                    json!({"choices": [{"message": {"content": null, "tool_calls": [call]}}]}),
                )
            }
            text => completion(&format!("{text}!")),
        }
    })
}

/// `system` and `judge` are the keys that name their code.
fn configure(project: &Project, system: &str, judge: &str) -> Server {
    let server = server();
    let origin = &server.origin;
    let system = format!(
        "{system}, models: [writer], network: [{{origin: '{origin}', headers: {{Authorization: 'Bearer ${{KEY}}'}}}}]"
    );
    let judge =
        format!("type: custom, {judge}, files: [notes/judge.txt], config: {{how: strictly}}");
    let config = format!(
        "project: behaviours
dataset: cases.jsonl
models: {{writer: {{provider: openai_compatible, base_url: '{origin}', model: small}}}}
system: {{name: guest, {system}, timeout_s: 4, files: [notes/system.txt], config: {{top_k: 3}}, env: {{MODE: strict}}}}
evaluators:
  - {{criterion: verdict, timeout_s: 4, {judge}}}
  - {{criterion: score, timeout_s: 4, value_type: score, score_range: [0, 1], {judge}}}"
    );
    project.write("oloproof.yaml", config);
    project.write("notes/system.txt", "für das System").write("notes/judge.txt", "for the judge");
    let case = |(id, order, metadata, _): Row| {
        let mut case = answering(id, order);
        case["metadata"] = metadata;
        match id {
            "unicode" => {
                (case["input"]["label"], case["expected"]["label"]) =
                    (json!(UNICODE), json!(UNICODE))
            }
            "fails" => case["expected"]["label"] = json!("no"),
            _ => {}
        }
        case
    };
    project.cases(&table(origin).into_iter().map(case).collect::<Vec<_>>());
    server
}

fn assert_behaves(project: &Project, server: &Server) {
    project.run("run").exits(0);
    let second_turn =
        server.requests().into_iter().find(|request| request.body.contains("tool_call_id"));
    assert_eq!(second_turn.unwrap().json(), crate::models::openai_conversation());
    for (id, _, _, wants) in table(&server.origin) {
        let case = project.case(id);
        for (pointer, want) in wants {
            let found = case.pointer(pointer).unwrap_or(&Value::Null);
            let holds = match want {
                Is(value) => *found == value,
                Has(words) => found.as_str().is_some_and(|text| text.contains(words)),
            };
            assert!(holds, "{id} at {pointer}: {case:#}");
        }
    }
}

/// Two instances must not share a seed.
fn assert_random_differs(project: &Project) {
    let cases = ["a", "b"].map(|id| answering(id, json!({"mode": "random"})));
    project.cases(&cases).run("run").exits(0);
    assert_ne!(project.output("a")["found"], project.output("b")["found"]);
}

#[test]
fn rust() {
    let project = Project::copy_of("tests/guest").trusted();
    let server = configure(&project, "component: system.wasm", "component: judge.wasm");
    assert_behaves(&project, &server);
    project.cases(&[answering("nan", json!({"mode": "nan"}))]).run("run");
    project.assert_error("nan", "failed", "cannot write the answer as JSON: it holds NaN");
}

#[test]
fn python_as_it_is_and_built() {
    let project = Project::copy_of("tests/guest/python").with_toolchains().trusted();
    let server = configure(&project, "callable: 'app:answer'", "callable: 'judge:check'");
    assert_behaves(&project, &server);
    project.run("build").exits(0).says("Built dist/system.wasm (test-guest 1.0.0,");
    project.run("build").exits(0).says("Unchanged: dist/system.wasm").never_says("Built");
    assert_random_differs(&project);

    // With no source, and no way to set Python up.
    let stranger = Project::empty().trusted();
    for name in ["system.wasm", "judge-verdict.wasm"] {
        stranger.write(name, std::fs::read(project.path("dist").join(name)).unwrap());
    }
    let server = configure(&stranger, "component: system.wasm", "component: judge-verdict.wasm");
    assert_behaves(&stranger, &server);
    stranger.run("run --component judge-verdict.wasm").exits(2).says("is not a system");
}

#[test]
#[ignore = "needs Node.js"]
fn javascript() {
    let project = Project::copy_of("tests/guest/js").with_toolchains().trusted();
    let server = configure(
        &project,
        "component: system.wasm, source: system",
        "component: judge.wasm, source: judge",
    );
    project.run("build").exits(0).says("Built system.wasm (test-guest 1.0.0,");
    assert_behaves(&project, &server);
    assert_random_differs(&project);
    project.cases(&[answering("nan", json!({"mode": "nan"}))]).run("run");
    project.assert_error("nan", "failed", "the answer is not JSON: it holds NaN");
    project.cases(&[answering("locale", json!({"mode": "locale"}))]).run("run");
    project.assert_error("locale", "failed", "localeCompare needs Intl");

    // No two builds give the same bytes, so one that changes no code must keep the old ones.
    // This guest has a network, so its answers are reused only under a version.
    project.edit("oloproof.yaml", "name: guest,", "name: guest, version: '1',");
    project.cases(&[answering("a", json!({}))]).run("run").exits(0);
    project.run("build").exits(0).never_says("Built");
    project.write("system/index.js", project.read("system/index.js") + "// A remark.\n");
    project.run("run").exits(2).says("is stale");
    project.run("build").exits(0);
    assert_eq!(project.run("run --json").calls(), 0);
}
