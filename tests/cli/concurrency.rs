use serde_json::{Value, json};

use crate::support::{Output, Project, answering, assert_at_some_pace, passing};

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

/// Asserts that as many calls as `limit` overlap, and never more. Each call takes `ms`.
#[track_caller]
fn assert_peak(setting: &str, cases: usize, limit: usize, ms: u32, order: fn(u32) -> Value) {
    assert_at_some_pace(limit, |slowdown| {
        let peak = peak(setting, cases, order(ms * slowdown));
        assert!(peak <= limit, "{peak} calls overlapped");
        peak
    });
}

#[test]
fn calls_in_flight_reach_the_limit_and_never_pass_it() {
    let sleep = |ms| json!({"sleep_ms": ms});
    assert_peak("", 20, 8, 500, sleep);
    assert_peak("concurrency: {system: 1}", 4, 1, 50, sleep);
    assert_peak("concurrency: {system: 24, judge: 1}", 30, 24, 1000, sleep);
}

#[test]
fn guests_that_compute_overlap_too() {
    assert_peak("concurrency: {system: 6}", 8, 6, 700, |ms| json!({"mode": "busy", "with": ms}));
}

#[test]
fn spinning_and_sleeping_guests_hold_up_no_other() {
    let stuck = (0..7)
        .map(|id| answering(id, json!({"mode": if id < 5 { "spin" } else { "sleep_forever" }})));
    let quick = (7..27).map(|id| answering(id, json!({})));
    let cases: Vec<Value> = stuck.chain(quick).collect();
    assert_at_some_pace([vec![json!("OK"); 20], vec![json!("TIMEOUT"); 7]].concat(), |slowdown| {
        let project = Project::new(&cases);
        let run = project.system(&format!("timeout_s: {}", 3 * slowdown)).run("run --json");
        run.events("case_executed").iter().map(|event| event["status"].clone()).collect()
    });
}

#[test]
fn waiting_for_a_slot_is_neither_latency_nor_part_of_the_timeout() {
    assert_at_some_pace(12, |slowdown| {
        let (sleep_ms, timeout_ms) = (200 * slowdown, f64::from(1500 * slowdown));
        let project = Project::new(&passing(12, json!({"sleep_ms": sleep_ms})));
        project
            .system(&format!("timeout_s: {}", timeout_ms / 1000.0))
            .setting("concurrency: {system: 1}");
        let is_in_time = |event: &&Value| {
            let latency_ms = event["latency_ms"].as_f64().unwrap();
            assert!(latency_ms >= sleep_ms.into(), "{event}");
            event["status"] == "OK" && latency_ms < timeout_ms
        };
        project.run("run --json").events("case_executed").iter().filter(is_in_time).count()
    });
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
    assert_at_some_pace(3, |slowdown| {
        let project = Project::new(&passing(12, json!({"sleep_ms": 100 * slowdown})));
        project
            .system("reuse_instances: true")
            .setting("concurrency: {system: 3}")
            .run("run")
            .exits(0);
        let calls = calls_seen(&project, &Vec::from_iter(0..12));
        let instances = calls.iter().filter(|&&calls| calls == 1).count();
        assert!(instances <= 3, "{calls:?}");
        instances
    });
}

#[test]
fn a_crash_discards_a_reused_instance() {
    for mode in ["panic", "spin"] {
        let mut cases = passing(8, json!({"sleep_ms": 20}));
        cases[4]["input"]["mode"] = json!(mode);
        assert_at_some_pace(Some(vec![1, 2, 3, 4, 1, 2, 3]), |slowdown| {
            let project = Project::new(&cases);
            project.system("reuse_instances: true").system(&format!("timeout_s: {slowdown}"));
            let run = project.setting("concurrency: {system: 1}").run("run");
            run.stdout
                .contains("7 / 7 observed · 1 missing")
                .then(|| calls_seen(&project, &[0, 1, 2, 3, 5, 6, 7]))
        });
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
