//! Stopping early, and looking again.

use serde_json::{Value, json};

use crate::support::{Project, passing};

fn decision(project: &Project, arguments: &str) -> Value {
    project.run(arguments).events("run_decided")[0]["verdict"]["decisions"][0].take()
}

#[test]
fn both_modes_save_calls_and_say_so() {
    for (mode, after) in [("sequential", 21), ("true", 21), ("curtail", 95)] {
        let project = Project::scoring(120, 0, 0);
        project
            .setting("concurrency: {system: 1}")
            .rule("min: 0.7")
            .policy(&format!("early_stopping: {mode}"));
        let run = project.run("run --json").exits(0).says("[DECIDED_EARLY/COMPLETE]");
        assert_eq!(run.events("run_decided")[0]["verdict"]["decisions"][0]["decided_after"], after);
        let saved = 120 - run.calls();
        run.says(&format!("saved {saved} of 120 calls"));
        project.run("gate latest").exits(0).says(&format!("after {after} cases"));
    }
}

#[test]
fn slow_failures_and_the_cache_do_not_move_the_decision() {
    let mut cases = passing(200, json!({}));
    for case in &mut cases[..90] {
        (case["expected"]["label"], case["input"]["sleep_ms"]) = (json!("no"), json!(60));
    }
    let project = Project::new(&cases);
    project.rule("min: 0.8").policy("early_stopping: sequential");
    let racing = decision(project.setting("concurrency: {system: 64}"), "run --json");
    assert_eq!(racing["state"], "FAIL");
    assert_eq!(decision(&project, "run --json"), racing);
    assert_eq!(
        decision(project.edit("oloproof.yaml", "system: 64", "system: 1"), "run --json --no-cache"),
        racing
    );
}

#[test]
fn the_cases_that_a_stop_skipped_help_no_other_rule() {
    let project = Project::scoring(300, 0, 0);
    project
        .setting("concurrency: {system: 1}")
        .rule("min: 0.7")
        .policy("early_stopping: sequential")
        .run("run")
        .exits(0);
    project
        .rule("min: 0.7")
        .policy("block_on: [FAIL]")
        .run("gate latest")
        .exits(5)
        .says("early stopping skipped cases");
    project
        .rule("kind: superiority")
        .policy("block_on: [FAIL]")
        .run("run --baseline latest")
        .exits(5);
}

#[test]
fn a_lucky_start_does_not_waive_the_limit_on_missing_cases() {
    let project = Project::scoring(180, 0, 20);
    for seed in 0..5 {
        project
            .rule("min: 0.5, max_missing_fraction: 0.05")
            .policy(&format!("early_stopping: true\nearly_stopping_seed: {seed}"));
        project.run("run").exits(3).says("missingness_exceeds_policy");
    }
}

#[test]
fn where_it_cannot_stop_it_says_why() {
    let project = Project::scoring(40, 0, 0);
    project.setting("metrics: [{id: slow, type: quantile, source: latency_ms, quantile: 0.5}]");
    project.policy("  - {id: quick, metric: slow, max: 60000}\nearly_stopping: true");
    assert_eq!(
        project.run("run --json").exits(0).says("because a rule is about a quantile").calls(),
        40
    );
}

#[test]
fn deciding_again_on_new_evidence_is_noticed_unless_it_was_declared() {
    let project = Project::scoring(18, 0, 0);
    project.rule("min: 0.8").run("run").exits(0).never_says("look");
    project.run("run").never_says("look");
    project.cases(&passing(19, json!({}))).run("run").exits(0).says("look 2").says("2 x 2.5%");
    project.run("gate latest~2").never_says("look");
    // Each of the looks has half the error, which 19 passes no longer meet.
    project.policy("looks: 2").run("run").exits(3).says("[79.4%, 100.0%]").never_says("look 2");
}

#[test]
fn copies_of_a_case_are_warned_of() {
    let mut cases = passing(3, json!({}));
    cases[2]["input"] = cases[0]["input"].clone();
    Project::new(&cases).run("run").says("the same input as 1 case");
}
