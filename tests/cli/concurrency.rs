use serde_json::{Value, json};

use crate::support::{Output, Project, answering, passing};

/// The most calls that overlapped, by the guests' own clocks.
fn peak(setting: &str, cases: usize, order: Value) -> usize {
    let project = Project::new(&passing(cases, order));
    project.setting(setting).rule("min: 0").run("run").exits(0);
    let span = |id| {
        ["started", "ended"].map({
            let output = project.output(id);
            move |moment| output[moment].as_u64().unwrap()
        })
    };
    let spans: Vec<[u64; 2]> = (0..cases).map(span).collect();
    let in_flight =
        |moment: u64| spans.iter().filter(|[start, end]| (*start..*end).contains(&moment)).count();
    spans.iter().map(|[start, _]| in_flight(*start)).max().unwrap()
}

#[test]
fn calls_in_flight_reach_the_limit_and_never_pass_it() {
    assert_eq!(peak("", 20, json!({"sleep_ms": 500})), 8);
    assert_eq!(peak("concurrency: {system: 1}", 4, json!({"sleep_ms": 50})), 1);
    assert_eq!(peak("concurrency: {system: 24, judge: 1}", 30, json!({"sleep_ms": 1000})), 24);
}

#[test]
fn guests_that_compute_overlap_too() {
    assert_eq!(peak("concurrency: {system: 6}", 8, json!({"mode": "busy", "with": 700})), 6);
}

#[test]
fn spinning_and_sleeping_guests_hold_up_no_other() {
    let stuck = (0..7)
        .map(|id| answering(id, json!({"mode": if id < 5 { "spin" } else { "sleep_forever" }})));
    let quick = (7..27).map(|id| answering(id, json!({})));
    let project = Project::new(&stuck.chain(quick).collect::<Vec<_>>());
    let executed = project.system("timeout_s: 3").run("run --json").events("case_executed");
    let statuses: Vec<&str> =
        executed.iter().map(|event| event["status"].as_str().unwrap()).collect();
    assert_eq!(statuses, [["OK"; 20].as_slice(), &["TIMEOUT"; 7]].concat());
}

#[test]
fn waiting_for_a_slot_is_neither_latency_nor_part_of_the_timeout() {
    let project = Project::new(&passing(12, json!({"sleep_ms": 200})));
    project.system("timeout_s: 1.5").setting("concurrency: {system: 1}");
    for event in project.run("run --json").exits(0).events("case_executed") {
        assert_eq!(event["status"], "OK");
        assert!((200.0..1500.0).contains(&event["latency_ms"].as_f64().unwrap()), "{event}");
    }
}

fn calls_seen(project: &Project, ids: &[usize]) -> Vec<u64> {
    ids.iter().map(|id| project.output(id)["calls"].as_u64().unwrap()).collect()
}

#[test]
fn every_case_gets_a_fresh_instance() {
    let project = Project::new(&passing(4, json!({})));
    project.setting("concurrency: {system: 1}").run("run");
    assert_eq!(calls_seen(&project, &[0, 1, 2, 3]), [1; 4]);
}

#[test]
fn reuse_keeps_one_instance_for_each_slot() {
    let project = Project::new(&passing(12, json!({"sleep_ms": 100})));
    project.system("reuse_instances: true").setting("concurrency: {system: 3}").run("run").exits(0);
    let calls = calls_seen(&project, &Vec::from_iter(0..12));
    assert_eq!(calls.iter().filter(|&&calls| calls == 1).count(), 3, "{calls:?}");
}

#[test]
fn a_crash_discards_a_reused_instance() {
    let project = Project::new(&passing(1, json!({})));
    project
        .system("reuse_instances: true")
        .system("timeout_s: 1")
        .setting("concurrency: {system: 1}");
    for mode in ["panic", "spin"] {
        let mut cases = passing(8, json!({"sleep_ms": 20, "round": mode}));
        cases[4]["input"]["mode"] = json!(mode);
        project.cases(&cases).run("run").says("7 / 7 observed · 1 missing");
        let calls = calls_seen(&project, &[0, 1, 2, 3, 5, 6, 7]);
        assert_eq!(calls, [1, 2, 3, 4, 1, 2, 3]);
    }
}

#[test]
fn runs_may_overlap_on_a_new_store() {
    let project = Project::new(&passing(40, json!({"sleep_ms": 20})));
    let runs: Vec<_> = (0..4).map(|_| project.command("run").spawn().unwrap()).collect();
    for run in runs {
        Output::from(run.wait_with_output().unwrap()).exits(0).says("40 / 40 observed");
    }
    assert_eq!(project.run("runs --json").lines().len(), 4);
}

#[test]
fn a_thousand_calls_that_end_together_are_all_stored() {
    let project = Project::new(&passing(1000, json!({"sleep_ms": 500})));
    project.setting("concurrency: {system: 1000}");
    for hits in [0, 1000] {
        project
            .run("run")
            .exits(0)
            .says("1000 / 1000 observed")
            .says(&format!("execution {hits} hit"));
    }
}
