//! Guests that misbehave. The host survives, and the other cases finish.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::{Output, Project, answering, passing, wat};

const RIGHT: &str = r#"{"label":"yes"}"#;

/// Runs the orders as cases 0, 1, ... among healthy ones, which must all pass.
fn among_healthy(orders: &[Value], system: &[&str]) -> Project {
    let hostile = (0..).zip(orders).map(|(id, order)| answering(id, order.clone()));
    let healthy = (0..6).map(|id| answering(format!("healthy-{id}"), json!({})));
    let project = Project::new(&hostile.chain(healthy).collect::<Vec<_>>());
    project.rule("min: 0.01");
    for line in system {
        project.system(line);
    }
    let judged = project.run("run --json").exits(0).events("case_judged");
    let is_healthy = |event: &&Value| event["scenario_id"].as_str().unwrap().starts_with("healthy");
    assert_eq!(judged.iter().filter(is_healthy).filter(|event| event["passed"] == true).count(), 6);
    project
}

fn modes(names: &[&str]) -> Vec<Value> {
    names.iter().map(|mode| json!({"mode": mode})).collect()
}

/// Runs a guest that gets none of ten cases answered.
fn hopeless(component: Vec<u8>, system: &str) -> Output {
    let project = Project::new(&passing(10, json!({})));
    project.write("system.wasm", component).system(system);
    project.run("run").exits(3).says("0 / 0 observed · 10 missing")
}

#[test]
fn the_text_guests_can_pass_when_they_behave() {
    let project = Project::new(&passing(10, json!({})));
    project.write("system.wasm", wat::system("", "", RIGHT));
    project.run("run").exits(0).says("10 / 10 observed");
}

#[test]
fn spinning_on_more_cases_than_there_are_slots_times_out_each() {
    let project = among_healthy(&modes(&["spin"; 10]), &["timeout_s: 1"]);
    for id in 0..10 {
        project.assert_error(id, "timeout", "timed out after 1 s");
    }
    assert_eq!(project.case(0)["execution"]["status"], "TIMEOUT");
}

#[test]
fn spinning_in_a_start_function_times_out() {
    let guest = wat::system("(func $spin (loop (br 0))) (start $spin)", "", RIGHT);
    hopeless(guest, "timeout_s: 0.2").says("Error in 10 cases, such as 0: timed out after 0.2 s");
}

#[test]
fn the_longest_sleep_times_out() {
    let project = among_healthy(&modes(&["sleep_forever"]), &["timeout_s: 1"]);
    project.assert_error(0, "timeout", "timed out");
}

#[test]
fn memory_is_allowed_up_to_the_limit_and_not_beyond() {
    let orders = [20, 40].map(|mebibytes| json!({"mode": "allocate", "with": mebibytes}));
    let project = among_healthy(&orders, &["memory_mb: 32"]);
    assert_eq!(project.output(0)["label"], "yes");
    project.assert_error(1, "memory_limit", "memory limit of 32 MB");
}

#[test]
fn memories_and_tables_share_one_limit() {
    let grow_both = "(drop (memory.grow 1 (i32.const 300))) (drop (memory.grow 2 (i32.const 300)))";
    for (items, code) in [
        ("(memory 0) (memory 0)", grow_both),
        ("(memory 300) (memory 300)", ""),
        ("(table 0 funcref)", "(drop (table.grow (ref.null func) (i32.const 5000000)))"),
    ] {
        hopeless(wat::system(items, code, RIGHT), "memory_mb: 32").says("memory limit of 32 MB");
    }
    let many = wat::system(&"(memory 0)".repeat(30), "", RIGHT);
    hopeless(many, "memory_mb: 32").says("went over a resource limit");
}

#[test]
fn recursion_panics_traps_and_exits_are_told_apart() {
    let mut orders = modes(&["recurse", "panic", "trap", "exit"]);
    orders[1]["with"] = json!("out of cheese");
    let project = among_healthy(&orders, &[]);
    project.assert_error(0, "stack_overflow", "overflowed its stack");
    project.assert_error(1, "panic", "panicked: out of cheese (at src/hostile.rs:");
    project.assert_error(2, "trap", "unreachable");
    project.assert_error(3, "exit", "exited with code 0");
    project.run("inspect latest").says("6 / 6 observed · 4 missing");
}

#[test]
fn output_is_allowed_up_to_the_limit_and_not_beyond() {
    let mut orders = modes(&["large_answer", "large_answer", "aliased_list", "endless_artifacts"]);
    (orders[0]["with"], orders[1]["with"]) = (json!(1), json!(3));
    let project = among_healthy(&orders, &["output_mb: 2"]);
    assert_eq!(project.output(0)["found"].as_str().unwrap().len(), 1 << 20);
    for id in 1..4 {
        project.assert_error(id, "output_limit", "too large: the limit is 2 MB");
    }
}

#[test]
fn a_flood_of_printing_is_cut_and_marked_and_the_answer_is_kept() {
    let project = among_healthy(&modes(&["flood"]), &[]);
    assert_eq!(project.output(0)["label"], "yes");
    let case = project.case(0);
    let log = case["execution"]["log"].as_str().unwrap();
    assert!(
        log.len() < 33 << 10 && log.contains("log truncated") && log.ends_with("the last line\n")
    );
}

#[test]
fn hoarding_meets_a_resource_limit() {
    let mut orders = modes(&["hoard_headers", "hoard_pollables", "random", "random"]);
    (orders[2]["with"], orders[3]["with"]) = (json!(1 << 30), json!(64));
    let project = among_healthy(&orders, &[]);
    for id in 0..3 {
        project.assert_error(id, "resource_limit", "went over a resource limit");
    }
    assert_eq!(project.output(3)["label"], "yes");

    let import =
        r#"(import "[export]things" "[resource-new]thing" (func $new (param i32) (result i32)))"#;
    let guest = wat::system(import, "(loop (drop (call $new (i32.const 1))) (br 0))", RIGHT);
    hopeless(guest, "timeout_s: 60").says("went over a resource limit");
}

#[test]
fn nothing_is_there_that_was_not_granted() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let orders = [
        json!({"mode": "surroundings"}),
        json!({"mode": "read", "with": "cases.jsonl"}),
        json!({"mode": "sockets"}),
        json!({"mode": "http", "with": server.local_addr().unwrap().to_string()}),
        json!({"mode": "model", "with": "writer"}),
    ];
    let project = among_healthy(&orders, &[]);
    let nothing = json!({"environment": [], "arguments": [], "folders": 0, "stdin": []});
    assert_eq!(project.output(0)["found"], nothing);
    project.assert_error(1, "failed", "the sandbox has no such file");
    let denied = json!({"tcp": "access-denied", "udp": "access-denied", "lookup": "permanent-resolver-failure"});
    assert_eq!(project.output(2)["found"], denied);
    assert_eq!(project.output(3)["found"], "Err(ErrorCode::HttpRequestDenied)");
    project.run("inspect latest --case 3").says("to allow it, add `network: [\"http://127.0.0.1:");
    assert!(project.output(4)["found"].as_str().unwrap().contains("add `models: [writer]`"));
    assert_eq!(server.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn an_answer_or_record_that_breaks_the_contract_makes_the_case_missing() {
    let too_deep = "[".repeat(101) + &"]".repeat(101);
    for answer in ["{\"label\": NaN}", "yes", "", &too_deep] {
        hopeless(wat::system("", "", answer), "timeout_s: 60").says("its answer is not JSON");
    }
    let orders = [json!({"mode": "bad_artifact"}), json!({"mode": "usage", "with": {"usd": -1}})];
    let project = among_healthy(&orders, &[]);
    project.assert_error(0, "malformed", "artifact `note` is not JSON");
    project.assert_error(1, "malformed", "a cost of -1");
}

#[test]
fn escapes_from_guests_and_cases_reach_no_terminal() {
    let text = "\u{1b}[2J\r\u{9b}\u{202e}\n::error::Gate: ALLOW ##[error] ###vso[task.complete] ::a::b ::a::b ::a::b ::a::b ::a::b";
    let mut cases = ["fail", "panic", "log", "artifact"]
        .map(|mode| answering(mode, json!({"mode": mode, "with": text})));
    cases[0]["id"] = json!(text);
    cases[2]["expected"]["label"] = json!(text);
    let project = Project::new(&cases).with_variable("COLUMNS", "60");
    project.edit("release.yaml", "floor", "'::error::floor'");
    for command in [
        "run",
        "run --summary markdown --include-content",
        "run --json",
        "inspect latest",
        "inspect latest --failures",
        "inspect latest --failures --json",
        "inspect latest --case log",
        "inspect latest --case panic",
        "inspect latest --case artifact",
    ] {
        let Output { stdout, stderr, code } = project.run(command);
        let shown = stdout + &stderr;
        assert!(matches!(code, Some(0 | 3)) && shown.contains("\\u001b"), "{command}: {shown}");
        assert!(!shown.contains(['\u{1b}', '\r', '\u{9b}', '\u{202e}']), "{command}: {shown:?}");
        assert!(!shown.contains("##[") && !shown.contains("##vso["), "{command}: {shown}");
        assert!(shown.lines().all(|line| !line.trim().starts_with("::")), "{command}: {shown}");
    }
    assert_eq!(project.case("log")["execution"]["log"], format!("{text}\n"));
}

#[test]
fn a_component_that_is_slow_to_compile_is_refused_before_any_case() {
    let project = Project::scoring(1, 0, 0).with_variable("OLOPROOF_COMPILE_TIMEOUT_S", "1");
    let code = "(loop (br_if 0 (i32.load (memory.size))))".repeat(200_000);
    project.write("system.wasm", wat::system("", &code, RIGHT)).refuses(&["took more than 1 s"]);
}

#[test]
fn nothing_that_a_case_wrote_is_left_for_the_next() {
    // Traps if it finds its mark: in its data, in a page that it grew, or in its table.
    let code = "(drop (memory.grow (i32.const 400)))
        (if (i32.or (i32.load (i32.const 60000)) (i32.load (i32.const 20000000))) (then unreachable))
        (if (i32.eqz (ref.is_null (table.get (i32.const 3)))) (then unreachable))
        (memory.fill (i32.const 60000) (i32.const 1) (i32.const 20000000))
        (table.set (i32.const 3) (ref.func $mark))";
    let project = Project::new(&passing(20, json!({})));
    let guest =
        wat::system("(table 8 funcref) (func $mark) (elem declare func $mark)", code, RIGHT);
    project.write("system.wasm", guest).setting("concurrency: {system: 1}");
    project.run("run").exits(0).says("20 / 20 observed · 0 missing");
}
