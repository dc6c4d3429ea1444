use serde_json::{Value, json};

use crate::support::{Project, passing};

#[test]
fn thirty_cases_that_fail_once_are_all_observed_if_retryable() {
    let project = Project::new(&passing(30, json!({"fail_times": 1, "retryable": true})));
    let run = project.run("run --json").exits(0);
    assert_eq!(run.events("case_retried").len(), 30);
    run.says("exact_label │ 100.0% │ [88.4%, 100.0%] │ 30 / 30 observed · 0 missing · 0 excluded");
    // A case's own retry shares its instance.
    let output = project.output(29);
    assert_eq!((&output["attempt"], &output["calls"]), (&json!(2), &json!(2)));
}

#[test]
fn thirty_cases_that_fail_once_are_all_missing_if_not() {
    let project = Project::new(&passing(30, json!({"fail_times": 1})));
    let run = project.run("run --json").exits(3);
    assert_eq!(run.events("case_retried").len() + run.events("case_judged").len(), 0);
    run.says("exact_label │ │ [0.0%, 100.0%] │ 0 / 0 observed · 30 missing · 0 excluded")
        .says("no_observations")
        .says("Error in 30 cases, such as 0: provider timed out");
}

#[test]
fn there_are_four_attempts_with_jittered_backoff_that_doubles() {
    let mut cases = passing(8, json!({"fail_times": 3, "retryable": true}));
    cases[0]["input"]["fail_times"] = json!(4);
    let project = Project::new(&cases);
    let retried =
        project.run("run --json").says("7 / 7 observed · 1 missing").events("case_retried");
    project.assert_error(0, "transient", "provider timed out (attempt 4 of 4)");
    assert_eq!(project.output(1)["attempt"], 4);
    for (attempt, ceiling) in [(1, 500.0), (2, 1000.0), (3, 2000.0)] {
        let after = retried.iter().filter(|event| event["attempt"] == attempt);
        let waits: Vec<f64> = after.map(|event| event["wait_ms"].as_f64().unwrap()).collect();
        assert_eq!(waits.len(), 8);
        assert!(waits.iter().all(|wait| *wait <= ceiling), "{waits:?}");
        assert!(waits.iter().any(|wait| *wait != waits[0]), "{waits:?}");
    }
}

#[test]
fn a_retry_is_never_sooner_than_asked_and_the_wait_is_not_latency() {
    let project = Project::new(&passing(
        1,
        json!({"fail_times": 1, "retryable": true, "retry_after_ms": 1500}),
    ));
    project.system("timeout_s: 1").run("run");
    let execution = &project.case(0)["execution"];
    let failed_at: u64 =
        execution["log"].as_str().unwrap().trim().rsplit(' ').next().unwrap().parse().unwrap();
    assert!(execution["output"]["started"].as_u64().unwrap() >= failed_at + 1_500_000);
    assert!(execution["latency_ms"].as_f64().unwrap() < 1500.0);
}

#[test]
fn a_wait_beyond_the_ceiling_makes_the_case_missing() {
    let project = Project::new(&passing(
        1,
        json!({"fail_times": 1, "retryable": true, "retry_after_ms": u64::MAX}),
    ));
    project.run("run").exits(3);
    project.assert_error(0, "transient", "`retries.max_wait_s` is 120");
}

#[test]
fn the_project_sets_the_number_of_attempts() {
    let project = Project::new(&passing(1, json!({"fail_times": 5, "retryable": true})));
    project.setting("retries: {attempts: 1, max_wait_s: 0}").run("run");
    project.assert_error(0, "transient", "attempt 1 of 1");
    project.edit("oloproof.yaml", "attempts: 1", "attempts: 6").run("run");
    assert_eq!(project.output(0)["attempt"], 6);
}

#[test]
fn usage_adds_up_over_attempts_and_artifacts_are_the_last_attempts() {
    let mut cases = passing(2, json!({"fail_times": 1, "retryable": true}));
    let order = |case: &mut Value, mode, with| {
        (case["input"]["mode"], case["input"]["with"]) = (json!(mode), with)
    };
    order(&mut cases[0], "usage", json!({"input": 7}));
    order(&mut cases[1], "artifact", json!("note/v1"));
    let project = Project::new(&cases);
    project.run("run");
    let usage = json!({"model": null, "input_tokens": 7, "output_tokens": null, "cost_usd": null});
    assert_eq!(project.case(0)["execution"]["usage"], json!([usage, usage]));
    assert_eq!(
        project.case(1)["execution"]["artifacts"],
        json!([{"kind": "note/v1", "payload": {"attempt": 2}}])
    );
}
