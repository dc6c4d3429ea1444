//! The one path of model calls: their cache, their retries, their budget and their transcripts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::models::prompting;
use crate::support::server::{Request, completion};
use crate::support::{Project, Reply, Server, answering, passing};

const AGENT: &str = r#"
from oloproof import ask

def answer(case):
    plan = ask("writer", "Plan " + case["nonce"])
    draft = ask("writer", "Draft " + plan)
    return {"label": "yes", "found": [plan, draft, ask("writer", "Polish " + draft)]}
"#;

const CATCHES_ALL: &str = r#"
from oloproof import ask

def answer(case):
    try:
        return {"label": ask("writer", "Hello " + case["nonce"])}
    except BaseException:
        return {"label": "Sorry"}
"#;

fn with_model(project: Project, server: &Server, provider: &str) -> Project {
    let model = format!(
        "provider: {provider}, base_url: '{}', model: small, api_key_env: KEY",
        server.origin
    );
    project.system("models: [writer]").setting(&format!("models: {{writer: {{{model}}}}}"));
    project.trusted()
}

/// A Python system that may call the model `writer`.
fn python(app: &str, server: &Server, cases: usize) -> Project {
    let project = with_model(Project::python(app), server, "openai_compatible");
    project.cases(&passing(cases, json!({})));
    project
}

/// A model that never gives one reply twice, and takes `delay_ms` over each.
fn counting(delay_ms: u64) -> Server {
    let draws = AtomicU32::new(0);
    Server::start(move |_| {
        std::thread::sleep(Duration::from_millis(delay_ms));
        completion(&format!("draw {}", draws.fetch_add(1, SeqCst)))
    })
}

fn prompt_of(request: &Request) -> String {
    request.json()["messages"][0]["content"].as_str().unwrap().into()
}

/// One field of each call in a transcript.
fn column(execution: &Value, field: &str) -> Vec<Value> {
    execution["transcript"].as_array().unwrap().iter().map(|call| call[field].clone()).collect()
}

#[test]
fn an_edit_to_the_last_step_pays_for_that_step_alone_and_latencies_stay_true() {
    let server = counting(150);
    let project = python(AGENT, &server, 4);
    project.setting("pricing: [{model: small, input_per_mtok: 1000, output_per_mtok: 2000}]");
    project.run("run").exits(0).says("Spent: 12 calls").never_says("reused");
    let before = project.case(0)["execution"].take();

    project.edit("app.py", "Polish", "Shorten");
    (project
        .run("run --estimate")
        .says("system: 4 calls; about 40 tokens in, 20 tokens out, $0.0800"))
    .says("model calls: 8 reused from the cache, about 4 paid for");
    assert_eq!(server.requests().len(), 12);
    let run = project.run("run --json").exits(0);
    assert_eq!(run.events("run_finished")[0]["spent"]["reused_calls"], 8);
    run.says(
        "Spent: 4 calls, 40 tokens in, 20 tokens out, $0.0800; 8 model calls reused from the cache",
    );
    let paid: Vec<String> = server.requests()[12..].iter().map(prompt_of).collect();
    assert!(paid.len() == 4 && paid.iter().all(|prompt| prompt.starts_with("Shorten")), "{paid:?}");

    let case = project.case(0);
    let after = &case["execution"];
    assert_eq!(column(after, "from_cache"), [true, true, false]);
    assert_eq!(column(after, "text")[..2], column(&before, "text")[..2]);
    assert_eq!(column(after, "latency_ms")[..2], column(&before, "latency_ms")[..2]);
    let of_calls: f64 = column(after, "latency_ms").iter().filter_map(Value::as_f64).sum();
    assert!(of_calls >= 450.0 && after["latency_ms"].as_f64().unwrap() >= of_calls, "{after}");
    assert_eq!(case["usage"]["input_tokens"], 30);
    project
        .run("inspect latest --case 0")
        .says("│ Plan 0")
        .says("$0.0200, from the cache")
        .says("model call 3: small");

    project.edit("app.py", "def answer", "# A comment.\ndef answer");
    let line = &project.run("run --estimate --json").document()["callees"][0];
    assert_eq!((&line["reused_model_calls"], &line["paid_model_calls"]), (&json!(12), &json!(0)));
    project.run("run").says("Nothing was spent; 12 model calls reused from the cache");
    project.run("run --no-cache").says("Spent: 12 calls").never_says("reused");
}

#[test]
fn replicates_cases_and_repeated_requests_stay_separate_draws() {
    let app = "from oloproof import ask\ndef answer(case):\n    return [ask('writer', 'Hi') for _ in 'ab']\n";
    let server = counting(0);
    let project = python(app, &server, 2);
    let draws = || {
        project.run("run");
        let replicates =
            [0, 1].map(|id| project.run(&format!("inspect latest --json --case {id}")).lines());
        let outputs =
            replicates.concat().into_iter().map(|case| case["execution"]["output"].clone());
        outputs
            .flat_map(|output| [output[0].to_string(), output[1].to_string()])
            .collect::<Vec<_>>()
    };
    project.setting("replicates: 3");
    let first = draws();
    assert_eq!(std::collections::BTreeSet::from_iter(&first).len(), 12);
    project.edit("app.py", "'ab'", "'cd'");
    assert_eq!((draws(), server.requests().len()), (first, 12));
}

#[test]
fn a_guest_that_catches_everything_never_sees_a_429_that_a_retry_cures() {
    let server = Server::start(|request| match request.repeats {
        0 | 1 => Reply::text(429, "").header("retry-after-ms", "300"),
        _ => completion("yes"),
    });
    let project = python(CATCHES_ALL, &server, 3);
    let run = project.run("run --json").exits(0).says("3 / 3 observed · 0 missing");
    assert_eq!(run.events("case_retried").len(), 6);
    assert_eq!(column(&project.case(0)["execution"], "attempts"), [3]);
}

#[test]
fn waiting_to_retry_a_model_is_neither_latency_nor_part_of_the_timeout() {
    let server = Server::start(|request| match request.repeats {
        0 => Reply::text(429, "").header("retry-after", "4"),
        _ => completion("yes"),
    });
    let project = Project::new(&[answering("a", json!({"mode": "ask", "with": "Hello"}))]);
    let project = with_model(project, &server, "openai_compatible");
    project.system("timeout_s: 3").run("run").says("1 / 1 observed");
    assert!(project.case("a")["execution"]["latency_ms"].as_f64().unwrap() < 3000.0);
}

#[test]
fn an_outage_makes_cases_missing_and_is_not_cached_whatever_the_guest_returns() {
    for (status, requests) in [(503, 6), (401, 3), (400, 3)] {
        let is_down = Arc::new(AtomicBool::new(true));
        let switch = is_down.clone();
        let server = Server::start(move |_| match is_down.load(SeqCst) {
            true => Reply::json(status, json!({"error": "not now"})),
            false => completion("yes"),
        });
        let project = python(CATCHES_ALL, &server, 3);
        project.setting("retries: {attempts: 2}");
        project.run("run").exits(3).says("0 / 0 observed · 3 missing").says("not now");
        assert_eq!(server.requests().len(), requests, "{status}");
        switch.store(false, SeqCst);
        project.run("run").exits(0).says("3 / 3 observed · 0 missing");
    }
}

#[test]
fn an_outage_is_missing_even_where_the_systems_own_errors_count_as_failures() {
    let server = Server::start(|_| Reply::json(503, json!({"error": "not now"})));
    for project in [
        python(CATCHES_ALL, &server, 3),
        prompting(&server, "provider: openai_compatible", &["a", "b", "c"]),
    ] {
        project.write("judge.py", "def check(case):\n    return True\n");
        project.edit("oloproof.yaml", "exact_label", "exact_label, on_execution_error: fail");
        project.setting("retries: {attempts: 1}");
        project.custom("criterion: kind, callable: 'judge:check', on_execution_error: fail");
        let printed = project.with_toolchains().run("run").exits(3).never_says("0 / 3 observed");
        printed.says("0 / 0 observed · 3 missing");
    }
}

#[test]
fn a_provider_that_hangs_is_an_outage_and_not_the_guests_timeout() {
    let is_hung = Arc::new(AtomicBool::new(true));
    let switch = is_hung.clone();
    let server = Server::start(move |_| {
        std::thread::sleep(Duration::from_secs(if is_hung.load(SeqCst) { 6 } else { 0 }));
        completion("yes")
    });
    let project = python(CATCHES_ALL, &server, 1);
    project.system("timeout_s: 2").evaluator("on_execution_error: fail");
    project.edit("oloproof.yaml", "model: small", "model: small, timeout_s: 3");
    project.setting("retries: {attempts: 1}").run("run").says("0 / 0 observed · 1 missing");
    switch.store(false, SeqCst);
    project.run("run").says("1 / 1 observed");
}

#[test]
fn a_guest_that_runs_out_of_time_in_a_model_call_is_not_run_again() {
    let server = counting(2500);
    let project = python(AGENT, &server, 1);
    project.system("timeout_s: 2").run("run").says("timed out after 2 s").says("10 tokens in");
    project.run("run").says("timed out after 2 s");
    // Nor does it get further on the reply that it has paid for.
    project.edit("app.py", "def answer", "# A comment.\ndef answer");
    project.run("run").says("timed out after 2 s");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_judges_own_retry_does_not_pay_for_its_earlier_calls_again() {
    let judge = "from oloproof import TransientError, ask\ndef check(case):\n    ask('writer', 'Good?')\n    raise TransientError('busy', retryable=True)\n";
    let server = counting(0);
    let project =
        with_model(Project::scoring(1, 0, 0).with_toolchains(), &server, "openai_compatible");
    project.write("judge.py", judge).setting("retries: {attempts: 2}");
    project.custom("criterion: kind, callable: 'judge:check', models: [writer]");
    project.run("run").says("attempt 2 of 2");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn an_estimate_knows_that_a_failure_on_reused_replies_costs_nothing() {
    let project = python(AGENT, &counting(0), 1);
    project.run("run").exits(0);
    project.edit("app.py", "    draft =", "    int(plan)\n    draft =");
    project.run("run --estimate").says("1 reused").never_says("1 paid for");
}

#[test]
fn a_guest_may_recover_from_a_rejected_request_by_sending_another() {
    let server = Server::start(|request| match prompt_of(request).as_str() {
        "Short" => completion("yes"),
        _ => Reply::json(400, json!({"error": {"message": "too long"}})),
    });
    let project =
        python(&CATCHES_ALL.replace(r#""Sorry""#, r#"ask("writer", "Short")"#), &server, 1);
    project.run("run").exits(0).says("1 / 1 observed");
    project.run("inspect latest --case 0").says("error:").says("too long");
    // The error is not reused, and the reply is.
    project.run("run").exits(0).says("Spent: 1 call; 1 model call reused");
}

#[test]
fn a_guests_own_retry_does_not_pay_for_its_earlier_calls_again() {
    let server = counting(0);
    let order = json!({"mode": "ask", "with": "Hello", "fail_times": 2, "retryable": true});
    let project = with_model(Project::new(&[answering("a", order)]), &server, "openai_compatible");
    project.run("run --no-cache").says("1 / 1 observed");
    assert_eq!((&project.output("a")["attempt"], server.requests().len()), (&json!(3), 1));
    assert_eq!(project.case("a")["usage"]["input_tokens"], 10);
}

#[test]
fn reused_replies_do_not_let_a_slow_guest_beat_its_timeout() {
    let server = counting(1200);
    let project = python(AGENT, &server, 1);
    project.run("run").exits(0);
    project.edit("app.py", "def answer", "# A comment.\ndef answer").system("timeout_s: 3");
    project.run("run").says("0 / 0 observed · 1 missing").says("timed out after 3 s");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_prompts_malformed_answers_are_not_drawn_again() {
    let draws = AtomicU32::new(0);
    let server = Server::start(move |_| {
        completion(if draws.fetch_add(1, SeqCst) < 2 { "Well" } else { "\"yes\"" })
    });
    let project = prompting(&server, "provider: openai_compatible", &["a", "b", "c", "d"]);
    project.system("format: json");
    for change in ["", "version: '2'"] {
        project.system(change).run("run").says("2 / 2 observed · 2 missing");
    }
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn a_reply_without_a_verdict_is_not_reused() {
    let judge = "import json\nfrom oloproof import ask\ndef check(case):\n    return json.loads(ask('writer', 'Good?'))['pass']\n";
    for (is_rubric, useless_replies) in [(true, 2), (false, 1)] {
        let draws = AtomicU32::new(0);
        let server = Server::start(move |_| {
            completion(if draws.fetch_add(1, SeqCst) < useless_replies {
                "Hm"
            } else {
                r#"{"pass": true}"#
            })
        });
        let project =
            with_model(Project::scoring(1, 0, 0).with_toolchains(), &server, "openai_compatible");
        match is_rubric {
            true => project.first_evaluator(&crate::rubric::keys(&server)),
            false => project
                .write("judge.py", judge)
                .custom("criterion: kind, callable: 'judge:check', models: [writer]"),
        };
        for status in ["judge_error", "passed"] {
            project.run("run");
            assert_eq!(project.case(0)["judgments"][0]["status"], status);
        }
        assert_eq!(column(&project.case(0)["judgments"][0]["call"], "from_cache"), [false]);
    }
}

#[test]
fn a_baseline_and_its_candidate_share_one_budget() {
    let server = Server::start(|_| completion("yes"));
    let project =
        prompting(&server, "provider: openai_compatible", &["a", "b", "c", "d", "e", "f", "g"]);
    project.setting("budget: {model_calls: 10}");
    project.write("base.yaml", project.read("oloproof.yaml").replace("prompt: '", "prompt: 'Old "));
    (project.run("run --baseline-config base.yaml").exits(5))
        .says("the budget of 10 model calls is spent")
        .says("from the cache. Spent: 7 calls")
        .says("\nSpent: 3 calls");
    assert_eq!(server.requests().len(), 10);
}

#[test]
fn a_baseline_and_its_candidate_share_one_rate_limit() {
    let server = Server::start(|_| completion("yes"));
    let project =
        prompting(&server, "provider: openai_compatible, requests_per_minute: 40", &["a"]);
    project.write("base.yaml", project.read("oloproof.yaml").replace("prompt: '", "prompt: 'Old "));
    let started = Instant::now();
    project.run("run --baseline-config base.yaml");
    assert!(server.requests()[1].at - started >= Duration::from_millis(1500));
}

#[test]
fn calls_are_kept_when_the_budget_ends_a_case_half_way() {
    let server = counting(0);
    let project = python(AGENT, &server, 1);
    project.setting("budget: {model_calls: 2}").run("run").exits(5);
    project.run("run").exits(0).says("Spent: 1 call,").says("2 model calls reused");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn calls_survive_a_kill_in_the_middle_of_their_case() {
    let server = Server::start(|request| {
        match (prompt_of(request).starts_with("Polish"), request.repeats) {
            (true, 0) => Reply::Endless(1, Duration::from_millis(100)),
            _ => completion("yes"),
        }
    });
    let project = python(AGENT, &server, 1);
    let mut run = project.command("run").spawn().unwrap();
    let started = Instant::now();
    while server.requests().len() < 3 || !project.run("run --estimate").stdout.contains("2 reused")
    {
        assert!(started.elapsed() < Duration::from_secs(600) && run.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(50));
    }
    run.kill().and_then(|()| run.wait()).unwrap();
    project.run("run").exits(0).says("2 model calls reused");
}

#[test]
fn transcripts_and_their_calls_come_through_merge_and_go_with_clean() {
    let server = counting(0);
    let project = python(AGENT, &server, 4);
    for command in ["run --shard 1/2", "run --shard 2/2", "merge", "merge"] {
        project.run(command).exits(0);
    }
    assert_eq!(column(&project.case(3)["execution"], "from_cache"), [false; 3]);
    project.edit("app.py", "Polish", "Shorten").run("run").says("8 model calls reused");

    project.run("clean --keep 1 --yes").exits(0);
    assert_eq!(column(&project.case(3)["execution"], "from_cache"), [true, true, false]);
    project.edit("app.py", "Shorten", "Polish").run("run").says("Spent: 4 calls");
}

#[test]
fn reasoning_and_signatures_go_back_in_a_tool_loop() {
    let function = json!({"name": "add", "arguments": "{\"a\":1}"});
    let signed = json!({"id": "c1", "type": "function", "function": function, "extra_content": {"google": {"thought_signature": "s"}}});
    let openai = json!({"role": "assistant", "content": "", "tool_calls": [signed], "reasoning_content": "Hm"});
    let anthropic = json!([
        {"type": "thinking", "thinking": "Hm", "signature": "s"},
        {"type": "text", "text": "Adding"},
        {"type": "redacted_thinking", "data": "d"},
        {"type": "tool_use", "id": "c1", "name": "add", "input": {"a": 1}},
    ]);
    let thought =
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "s"});
    let output = json!([thought, {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "add", "arguments": "{}"}]);
    let mut annotated = openai.clone();
    annotated["annotations"] = json!([]);
    for (provider, reply, pointer, expected) in [
        ("openai_compatible", json!({"choices": [{"message": annotated}]}), "/messages/2", openai),
        ("openai_compatible, api: responses", json!({"output": output}), "/input/2", thought),
        ("anthropic", json!({"content": anthropic}), "/messages/1/content", anthropic.clone()),
    ] {
        let server = Server::start(move |_| Reply::json(200, reply.clone()));
        let project = Project::new(&[answering("a", json!({"mode": "converse"}))]);
        let project = with_model(project, &server, provider);
        // The first turn then comes from the store.
        project.setting("budget: {model_calls: 1}").run("run").exits(5);
        project.run("run").says("1 / 1 observed");
        assert_eq!(server.requests()[1].json().pointer(pointer), Some(&expected));
    }
}

#[test]
fn a_cached_call_is_denied_once_its_model_is_no_longer_granted() {
    let server = counting(0);
    let project = python(AGENT, &server, 1);
    project.run("run").exits(0);
    project
        .edit("oloproof.yaml", "  models: [writer]\n", "")
        .run("run")
        .exits(3)
        .says("denied a call to the model `writer`");
}
