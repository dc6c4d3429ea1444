//! When answers are reused, and that running again never changes a verdict by luck.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::models::prompting;
use crate::support::server::{completion, yes};
use crate::support::{Project, Reply, Server, answering, passing};

/// A project of ten cases whose service answers rightly until the returned switch is set.
fn breakable(keys: &str) -> (Project, Server, Arc<AtomicBool>) {
    let is_broken = Arc::new(AtomicBool::new(false));
    let switch = is_broken.clone();
    let server = Server::start(move |_| match is_broken.load(SeqCst) {
        true => Reply::json(200, json!({"label": "no"})),
        false => yes(),
    });
    let project = Project::scoring(10, 0, 0).trusted();
    project.answered_by(&format!("http: {{url: '{}', {keys}}}", server.origin)).rule("min: 0.5");
    (project, server, switch)
}

#[test]
fn a_service_without_a_version_is_always_called() {
    let (project, server, switch) = breakable("");
    project.run("run").exits(0);
    switch.store(true, SeqCst);
    project.run("run --estimate").says("10 calls");
    project.run("run").exits(1).never_says("Cached answers");
    project.run("run --resume").exits(1).says("no interrupted run");
    assert_eq!(server.requests().len(), 30);
}

#[test]
fn every_output_says_when_a_services_answers_were_reused() {
    let (project, server, switch) = breakable("version: '1'");
    project.run("run").exits(0).never_says("Cached answers");
    switch.store(true, SeqCst);
    let printed = project.run("run --summary markdown --junit j.xml --html r.html").exits(0);
    for output in [printed.stdout, printed.stderr, project.read("j.xml"), project.read("r.html")] {
        assert!(output.contains("Cached answers are up to"), "{output}");
    }
    assert_eq!(server.requests().len(), 10);
    project.run("run --fresh-service").exits(1);
}

#[test]
fn a_version_is_keyed_by_the_value_of_its_variable_and_never_shows_it() {
    let (project, server, _) = breakable("version: 'at-${DEPLOYED}'");
    project.run("run").exits(2).says("DEPLOYED is not set");
    for (value, requests) in [("first-1", 10), ("first-1", 10), ("second-2", 20)] {
        project.write(".env", format!("DEPLOYED={value}")).run("run").exits(0);
        assert_eq!(server.requests().len(), requests);
        project.run("inspect latest --json").never_says(value);
    }
}

#[test]
fn a_wrong_key_or_address_is_not_held_against_a_service_once_it_is_mended() {
    for (status, cases, code) in [(401, 10, 3), (404, 40, 5)] {
        let is_mended = Arc::new(AtomicBool::new(false));
        let switch = is_mended.clone();
        let server =
            Server::start(
                move |_| if is_mended.load(SeqCst) { yes() } else { Reply::text(status, "No") },
            );
        let project =
            crate::http_system::project(&server, "version: '1'", &passing(cases, json!({})));
        project.evaluator("on_execution_error: fail").run("run").exits(code);
        switch.store(true, SeqCst);
        project.run("run").exits(0).says(&format!("{cases} / {cases} observed"));
    }
}

#[test]
fn an_interrupted_run_of_a_service_is_resumed_only_on_request() {
    let (project, server, _) = breakable("");
    project.setting("concurrency: {system: 1}").setting("budget: {model_calls: 4}");
    project.run("run").exits(5).says("--resume");
    project.run("run").exits(5).says("4 / 4 observed");
    project.run("run --resume").exits(5).says("8 / 8 observed");
    project.run("run --resume").exits(0).says("10 / 10 observed").says("Cached answers");
    assert_eq!(server.requests().len(), 14);
}

#[test]
fn a_stored_run_is_judged_again_without_calling_its_system() {
    let (project, server, _) = breakable("");
    project.run("run").exits(0);
    let latency = project.case(0)["execution"]["latency_ms"].clone();
    project
        .evaluator("value: 'no'")
        .run("run --rejudge latest")
        .exits(1)
        .says("0 / 10 observed")
        .says("judged again");
    assert_eq!(
        (server.requests().len(), &project.case(0)["execution"]["latency_ms"]),
        (10, &latency)
    );

    project.cases(&passing(11, json!({})));
    project.run("run --rejudge latest").exits(2).says("did not finish the case");
}

#[test]
fn the_latest_baseline_is_never_a_run_that_a_comparison_blocked() {
    let (project, _server, switch) = breakable("");
    project.rule("kind: non_inferiority, margin: 0.1").run("run");
    switch.store(true, SeqCst);
    project.run("run --baseline latest").exits(1).never_says("The baseline is");
    project.run("run --baseline latest").exits(1).says("since a comparison blocked");
    project.run("run").exits(0);
    project.run("run --baseline latest").exits(1).says("since a comparison blocked");
    project.run("run --baseline test-guest").exits(1).says("since a comparison blocked");

    // The team accepts it.
    project.rule("kind: non_inferiority, margin: 0.9").run("run --baseline latest~0").exits(0);
    project.run("run --baseline latest").exits(0).never_says("The baseline is");
}

#[test]
fn the_latest_baseline_covers_the_suite() {
    let (project, _server, switch) = breakable("");
    project.rule("kind: non_inferiority, margin: 0.1").run("run");
    switch.store(true, SeqCst);
    project.run("run --limit 5");
    project.run("run --limit 5 --baseline latest").exits(0).never_says("The baseline is");
    project.setting("budget: {model_calls: 3}").run("run --baseline latest").exits(5);
    project.edit("oloproof.yaml", "calls: 3", "calls: 30");
    project.run("run --baseline latest --resume").exits(1).says("did not cover the suite");
}

#[test]
fn a_judge_with_a_network_is_asked_about_each_execution() {
    let (_, server, switch) = breakable("");
    let judge = format!(
        "import json, urllib.request\ndef check(case):\n    return json.load(urllib.request.urlopen('{}'))['label'] == 'yes'\n",
        server.origin
    );
    let project = Project::scoring(1, 0, 0).trusted().with_toolchains();
    project.write("judge.py", judge);
    project.custom(&format!(
        "criterion: state, callable: 'judge:check', network: ['{}']",
        server.origin
    ));
    let status = || {
        project.run("run");
        project.case(0)["judgments"][0]["status"].clone()
    };
    assert_eq!(status(), "passed");
    switch.store(true, SeqCst);
    assert_eq!(status(), "passed");
    project.edit("oloproof.yaml", "name: test-guest", "name: idle");
    assert_eq!(status(), "failed");
}

#[test]
fn waiting_for_a_core_counts_toward_neither_timeout_nor_latency() {
    let app = "def answer(case):\n    sum(range(3_000_000))\n    return {'label': 'yes'}\n";
    let project = Project::python(app);
    project.cases(&[answering(0, json!({}))]).run("run");
    let alone = project.case(0)["execution"]["latency_ms"].as_f64().unwrap();
    let cases = 32 * std::thread::available_parallelism().unwrap().get().min(8);
    project.cases(&passing(cases, json!({}))).setting(&format!("concurrency: {{system: {cases}}}"));
    project.system(&format!("timeout_s: {:.3}", 16.0 * alone / 1000.0));
    project.run("run --no-cache").says(&format!("{cases} / {cases} observed"));
}

#[test]
fn a_rerun_changes_nothing_but_the_cases_that_an_outage_left_missing() {
    for (seed, is_service, counts_errors) in
        [(1, false, false), (2, false, true), (3, true, false), (4, true, true)]
    {
        // Each request draws a right answer, a wrong one, one that is not JSON, or an outage.
        let (random, last) =
            (Mutex::new(fastrand::Rng::with_seed(seed)), Arc::new(Mutex::new(HashMap::new())));
        let drawn = last.clone();
        let server = Server::start(move |request| {
            let (draw, body) = (random.lock().unwrap().usize(..4), request.json());
            let id = body["question"].as_str().or(body["messages"][0]["content"].as_str()).unwrap();
            drawn.lock().unwrap().insert(id.to_owned(), draw);
            match ["\"yes\"", "\"no\"", "Well"].get(draw) {
                Some(text) if is_service => Reply::text(200, text),
                Some(text) => completion(text),
                None => Reply::json(503, json!({"error": "down"})),
            }
        });
        let ids: Vec<String> = (0..24).map(|id| format!("q{id}")).collect();
        let project = prompting(
            &server,
            "provider: openai_compatible",
            &ids.iter().map(String::as_str).collect::<Vec<_>>(),
        );
        match is_service {
            true => project.edit(
                "oloproof.yaml",
                "model: writer\n  prompt: '{{input.question}}'",
                &format!("http: {{url: '{}', version: '1'}}", server.origin),
            ),
            false => project.system("format: json"),
        };
        if counts_errors {
            project.edit("oloproof.yaml", "exact_label", "exact_label, on_execution_error: fail");
        }
        project.setting("retries: {attempts: 1}");

        let mut before: HashMap<String, usize> = HashMap::new();
        for _ in 0..4 {
            project.run("run");
            let now = last.lock().unwrap().clone();
            let is_counted_outage = is_service && counts_errors;
            for (id, draw) in &before {
                assert!(
                    now[id] == *draw || (*draw == 3 && !is_counted_outage),
                    "seed {seed}: {id} was drawn again"
                );
            }
            let count = |draws: &[usize]| {
                Value::from(now.values().filter(|draw| draws.contains(draw)).count())
            };
            let missing: &[usize] = if is_counted_outage {
                &[]
            } else if counts_errors {
                &[3]
            } else {
                &[2, 3]
            };
            let metric = &project.run("inspect latest --json").document()["metrics"][0];
            assert_eq!(metric["n_missing"], count(missing), "seed {seed}");
            before = now;
        }
    }
}

#[test]
fn recorded_answers_that_are_judged_again_still_have_no_latency() {
    let project = Project::scoring(3, 0, 0);
    let live = project.read("oloproof.yaml");
    project.answered_by("recorded: {output: input}").run("run");
    let shows_latency = |arguments: &str| {
        project.run(&format!("{arguments} --html page.html"));
        project.read("page.html").contains("of 3 answered")
    };
    project.write("oloproof.yaml", live);
    assert_eq!([shows_latency("run --rejudge latest"), shows_latency("run")], [false, true]);
}
