use serde_json::{Value, json};

use crate::support::{Project, passing};

fn planned(project: &Project, rule: &str) -> Value {
    project.rule(rule).run("plan latest --run --json").exits(0).document()
}

#[test]
fn a_floor_and_a_ceiling_are_sized_alike() {
    for (passed, failed, rule) in [(13, 5, "min: 0.7"), (5, 13, "max: 0.3")] {
        let project = Project::scoring(passed, failed, 0);
        let verdict = &project.rule(rule).run("run --json").events("run_decided")[0]["verdict"];
        assert_eq!(verdict["decisions"][0]["more_cases"], 1614);
        let sized = &planned(&project, rule)["rules"][0];
        assert_eq!((&sized["more_cases"], &sized["toward"]), (&json!(1614), &json!("PASS")));
        assert_eq!(
            sized["with_power"],
            json!({"power": 0.8, "more_cases": 3330, "total_cases": 3348})
        );
    }
}

#[test]
fn an_estimate_on_the_failing_side_gets_the_size_that_would_confirm_it() {
    let project = Project::scoring(13, 5, 0);
    project.run("run");
    let sized = &planned(&project, "min: 0.8")["rules"][0];
    assert_eq!((&sized["more_cases"], &sized["toward"]), (&Value::Null, &json!("FAIL")));
    project
        .run("plan latest")
        .says("about 233 more cases would confirm a FAIL")
        .says("(251 in total)");
}

#[test]
fn where_there_is_no_size_it_says_why() {
    for ([passed, failed, missing], rule, reason) in [
        ([9, 9, 0], "min: 0.5", "too close to the threshold"),
        ([13, 5, 0], "min: 0.722", "too close to the threshold"),
        ([18, 0, 0], "min: 1", "no sample can show that a value is perfect"),
        ([15, 0, 5], "min: 0.8", "its 5 missing cases could change the outcome"),
        ([5, 0, 2], "max_failures: 1", "its 2 missing cases could change the outcome"),
        ([0, 0, 2], "min: 0.5", "too many cases are missing"),
        ([5, 0, 0], "min: 0.5, requires_manual_review: true", "leaves this rule to a person"),
    ] {
        let project = Project::scoring(passed, failed, missing);
        project.run("run");
        let plan = planned(&project, rule);
        assert_eq!(
            (&plan["rules"], &plan["undecided"][0]["rule_id"]),
            (&json!([]), &json!("floor"))
        );
        project.run("plan latest").says(reason);
    }
}

#[test]
fn missing_cases_are_sized_as_failures() {
    let project = Project::scoring(13, 4, 1);
    project.run("run");
    assert_eq!(planned(&project, "min: 0.7")["rules"][0]["more_cases"], 1614);
}

#[test]
fn a_decided_rule_needs_no_plan() {
    let project = Project::scoring(18, 0, 0);
    project.run("run").exits(0);
    project.run("plan latest").exits(0).says("Every rule is decided");
}

#[test]
fn time_tokens_and_cost_come_from_the_cases_that_ran() {
    let mut cases =
        passing(18, json!({"mode": "usage", "with": {"input": 90, "output": 10, "usd": 0.01}}));
    cases[0]["input"]["with"] = json!({"input": 280, "usd": 0.5});
    let project = Project::new(&cases);
    let executed = project.run("run --json").events("case_executed");
    let mut latencies: Vec<f64> =
        executed.iter().map(|event| event["latency_ms"].as_f64().unwrap()).collect();
    latencies.sort_by(f64::total_cmp);

    // 36 of 36 are the fewest that show a rate of 0.9.
    let estimate = &planned(&project, "min: 0.9")["rules"][0]["estimate"];
    assert_eq!((&estimate["cases"], &estimate["tokens"]), (&json!(18), &json!(18 * 110)));
    for (end, latency_ms) in [("low", latencies[0]), ("high", latencies[17])] {
        assert!(
            (estimate["seconds"][end].as_f64().unwrap() - 18.0 * latency_ms / 1000.0).abs() < 1e-9
        );
    }
    project.run("plan latest").says("tokens about 1980\n cost $0.18 – $9.00");
}
