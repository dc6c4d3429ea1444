//! Means, quantiles, combined criteria, replicates and slices.

use serde_json::{Value, json};

use crate::support::{Project, Reply, Server, answering, passing};

fn metrics(project: &Project) -> Vec<Value> {
    project.run("inspect latest --json").document()["metrics"].as_array().unwrap().clone()
}

#[test]
fn replicates_are_called_afresh_and_a_case_stays_one_draw() {
    let server = Server::start(|request| {
        let is_right = request.repeats < request.json()["right"].as_u64().unwrap() as usize;
        Reply::json(200, json!({"label": if is_right { "yes" } else { "no" }}))
    });
    let project =
        Project::new(&[0, 1, 2, 3].map(|right| answering(right, json!({"right": right}))))
            .trusted();
    project.answered_by(&format!("http: {{url: '{}', version: '1'}}", server.origin)).setting("replicates: 3\nmetrics:\n  - {id: always, type: every_replicate, criterion: exact_label}\n  \
         - {id: ever, type: any_replicate, criterion: exact_label}",
    );
    project
        .run("run")
        .says("mean of 4 observed")
        .says("always │ 25.0% │ [0.6%, 80.6%]")
        .says("ever │ 75.0%");
    assert_eq!(metrics(&project)[0]["estimate"], 0.5);
    assert_eq!(project.run("inspect latest --case 1 --json").lines().len(), 3);
    project.edit("oloproof.yaml", "replicates: 3", "replicates: 4").run("run");
    assert_eq!(server.requests().len(), 16);
}

#[test]
fn a_quantile_has_no_bound_until_there_are_cases_enough() {
    let cases = (1..=30).map(|tokens| {
        answering(tokens, json!({"mode": "usage", "with": {"input": 1, "output": tokens}}))
    });
    let project = Project::new(&cases.collect::<Vec<_>>());
    project
        .setting("metrics: [{id: length, type: quantile, source: output_tokens, quantile: 0.5}]");
    project
        .write("release.yaml", "rules: [{id: short, metric: length, max: 25}]")
        .run("run")
        .exits(0);
    assert_eq!(
        (&metrics(&project)[1]["estimate"], &metrics(&project)[1]["interval"]),
        (&json!(15.0), &json!({"lower": 10.0, "upper": 21.0}))
    );

    project.edit("oloproof.yaml", "0.5}", "0.95}").edit("release.yaml", "25", "99");
    project.run("run").exits(3).says("interval_unbounded").says("(72 in total)");
    project.run("plan").exits(0).says("PASS takes 72 cases at the least");
}

#[test]
fn every_criterion_fails_with_any_and_is_missing_without_an_answer() {
    let project = Project::scoring(6, 3, 1);
    project.first_evaluator("type: regex, criterion: worded, field: label, pattern: yes");
    project
        .setting("metrics: [{id: both, type: every_criterion, criteria: [worded, exact_label]}]")
        .run("run");
    assert_eq!(
        metrics(&project)[2]["display"]["denominator"],
        "6 / 9 observed · 1 missing · 0 excluded"
    );
}

#[test]
fn an_absolute_error_is_a_mean() {
    let case = |(id, guess)| json!({"id": id, "input": {"label": guess}, "expected": {"label": 4}});
    let server = Server::start(|request| Reply::json(200, request.json()));
    let project = Project::new(&[("near", 5), ("far", 1)].map(case)).trusted();
    project.answered_by(&format!("http: {{url: '{}'}}", server.origin));
    project.first_evaluator("type: predictive_absolute_error, criterion: off, field: label, expected_field: label, target_range: [0, 10]");
    project.run("run").says("off │ 2.000");
}

#[test]
fn a_slice_that_stands_out_is_marked_and_a_small_one_has_no_interval() {
    let mut cases = passing(205, json!({}));
    for (index, case) in cases.iter_mut().enumerate() {
        case["metadata"] = json!({"topic": if index < 40 { "tax" } else if index < 200 { "rest" } else { "\u{1b}rare" }});
        if index < 30 {
            case["expected"]["label"] = json!("no");
        }
    }
    let project = Project::new(&cases);
    project
        .setting("slices: [metadata.topic]")
        .run("run")
        .says("topic=tax * │ 25.0%")
        .never_says("\u{1b}");
    let rare = &metrics(&project)[1];
    assert_eq!(
        (&rare["scope"], &rare["interval"]),
        (&json!("slice/metadata.topic=\u{1b}rare"), &Value::Null)
    );
    project
        .edit("oloproof.yaml", "metadata.topic", "metadata.topik")
        .run("run")
        .exits(2)
        .says("topik");
}

#[test]
fn k_of_the_replicates_are_drawn() {
    let project = Project::python(
        "from oloproof import current_case\ndef answer(case):\n    return {'label': ['yes', 'yes', 'no', 'yes', None][current_case().replicate].lower()}\n",
    );
    project.setting("replicates: 4\nmetrics:\n  - {id: all2, type: every_replicate, criterion: exact_label, k: 2}\n  - {id: any1, type: any_replicate, criterion: exact_label, k: 1}").run("run");
    let estimates = || {
        Value::from_iter(
            project.run("inspect latest --json").document()["metrics"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["estimate"].clone()),
        )
    };
    assert_eq!(estimates(), json!([0.75, 0.5, 0.75]));
    project.edit("oloproof.yaml", "replicates: 4", "replicates: 5").run("run");
    assert_eq!(estimates(), json!([null, null, null]));
    project
        .edit("oloproof.yaml", "k: 2", "k: 6")
        .run("run")
        .exits(2)
        .says("from 1 to `replicates`, which is 5");
}
