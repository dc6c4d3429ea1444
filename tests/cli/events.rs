use serde_json::{Value, json};

use crate::support::{Output, Project, passing};

fn keys(event: &Value) -> String {
    event.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
}

#[test]
fn events_come_in_order_with_their_fields() {
    let run = Project::scoring(1, 0, 0).run("run --json").exits(3);
    let expected = [
        ("run_phase_changed", "status"),
        ("run_started", "suite_digest cases"),
        ("case_executed", "scenario_id status from_cache latency_ms"),
        ("case_judged", "scenario_id criterion status passed score from_cache"),
        ("provisional_metrics", "provisional method cases_done cases_total metrics"),
        ("provisional_metrics", "provisional method cases_done cases_total metrics"),
        ("run_phase_changed", "status"),
        ("run_decided", "verdict"),
        ("run_finished", "status completeness exit_code sandboxed spent"),
    ];
    let events = run.lines();
    assert_eq!(events.len(), expected.len());
    for (event, (kind, fields)) in events.iter().zip(expected) {
        assert_eq!(
            (&event["type"], keys(event)),
            (&json!(kind), format!("run_id timestamp type {fields}"))
        );
        assert_eq!(event["run_id"], events[0]["run_id"]);
        let shape = event["timestamp"].as_str().unwrap().replace(char::is_numeric, "0");
        assert_eq!(shape, "0000-00-00T00:00:00.000000Z");
    }
    assert_eq!(events[0]["run_id"].as_str().unwrap().strip_prefix("run_").unwrap().len(), 26);
    let statuses = [0, 6, 8].map(|index| events[index]["status"].as_str().unwrap());
    assert_eq!(statuses, ["RUNNING", "ANALYZING", "DECIDED"]);
    assert_eq!(events[8]["exit_code"], 3);
    let provisional = &events[4]["metrics"][0];
    assert_eq!(
        keys(provisional),
        "metric n_observed n_missing n_excluded estimate wilson_lower wilson_upper"
    );
    assert!((provisional["wilson_lower"].as_f64().unwrap() - 0.206549314377).abs() < 1e-9);
    assert!(run.stderr.contains("Gate: BLOCK (exit 3)"));
}

#[test]
fn no_event_holds_a_cases_content_or_what_a_guest_prints() {
    let mut cases =
        passing(3, json!({"mode": "log", "with": "CANARY", "fail_times": 1, "retryable": true}));
    cases[1]["input"]["mode"] = json!("fail");
    cases[2]["expected"]["label"] = json!("CANARY");
    let run = Project::new(&cases).run("run --json");
    assert_eq!(run.events("case_executed").len(), 3);
    assert!(!run.stdout.contains("CANARY") && !run.stdout.contains("timed out"));
}

#[test]
fn snapshots_come_at_most_four_times_a_second() {
    let project = Project::new(&passing(12, json!({"sleep_ms": 100})));
    let mut snapshots =
        project.setting("concurrency: {system: 1}").run("run --json").events("provisional_metrics");
    assert_eq!(snapshots.pop().unwrap()["cases_done"], 12);
    assert!(snapshots[0]["cases_done"] == 1 && snapshots.len() > 1);
    let moment =
        |event: &Value| event["timestamp"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    for pair in snapshots.windows(2) {
        assert!(moment(&pair[1]).duration_since(moment(&pair[0])).as_millis() >= 200);
    }
}

#[test]
fn an_error_before_the_run_is_the_only_line() {
    let project = Project::scoring(1, 0, 0);
    let error = project.rule("min: 70").run("run --json").exits(2).document();
    assert_eq!(keys(&error), "type kind message exit_code");
    assert_eq!((&error["kind"], &error["exit_code"]), (&json!("configuration"), &json!(2)));
}

#[test]
fn without_a_policy_nothing_is_decided() {
    for (missing, code, reported) in [(0, 0, Value::Null), (3, 3, json!(3))] {
        let project = Project::scoring(3 - missing, 0, missing);
        std::fs::remove_file(project.path("release.yaml")).unwrap();
        let run =
            project.run("run --json").exits(code).says("Nothing was decided").never_says("ALLOW");
        assert_eq!(run.events("run_explored")[0]["decided"], false);
        assert_eq!(run.events("run_finished")[0]["exit_code"], reported);
        project.run("gate latest").exits(2).says("no policy");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_is_never_a_pass() {
    let project = Project::scoring(10, 0, 0);
    for command in ["run --json", "run", "gate latest --json"] {
        let full = std::fs::File::create("/dev/full").unwrap();
        let output = project.command(command).stdout(full).output().unwrap();
        Output::from(output).exits(5).says("cannot write the");
    }
}
