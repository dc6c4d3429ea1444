//! Answers and scores that already exist.

use serde_json::json;

use crate::support::Project;

fn from_file(answers: &str) -> Project {
    let project = Project::new(
        &["a", "b", "c"].map(|id| json!({"id": id, "input": "same", "expected": "yes"})),
    );
    project.answered_by("recorded: {path: answers.csv, id: case, output: reply}").edit(
        "oloproof.yaml",
        ", field: label",
        "",
    );
    project.write("answers.csv", answers);
    project
}

#[test]
fn the_example_compares_two_columns() {
    let project = Project::copy_of("examples/recorded_answers");
    project.run("run --config baseline.yaml").exits(0).says("4 / 8 observed · 0 missing");
    project
        .run("run --baseline latest")
        .exits(3)
        .says("7 / 8 observed")
        .says("1 case broke: 5")
        .says("4 cases fixed");
}

#[test]
fn answers_go_by_id_and_an_edit_is_noticed() {
    let project = from_file("Reply;Case\r\nno;b\r\nyes;a\r\n");
    project.run("run").says("1 / 2 observed · 1 missing").says("no answer is recorded");
    project.edit("answers.csv", "no;b", "yes;b").run("gate latest").says("stale");
    project.run("run").says("2 / 2 observed · 1 missing");
}

#[test]
fn answers_that_cannot_be_matched_or_measured_are_refused() {
    from_file("case,reply\na,yes\na,no").refuses(&["answers.csv:3", "has an answer already"]);
    from_file("case,reply\n1.0,yes")
        .refuses(&["no answer has the id of a case", "has `1.0`, and the first case `a`"]);
    from_file("case,replies\na,yes").refuses(&["no column `reply`"]);
    let project = from_file("case,reply\na,yes");
    project
        .setting("metrics: [{id: slow, type: quantile, source: latency_ms, quantile: 0.5}]")
        .refuses(&["cannot be measured"]);
    project.edit("oloproof.yaml", "answers.csv", "../answers.csv").edit(
        "oloproof.yaml",
        "latency_ms",
        "agent_steps",
    );
    project.write("../answers.csv", "case,reply\na,yes").refuses(&["--trust"]);
}

#[test]
fn another_tools_scores_are_gated_and_compared() {
    let scores = |passes: usize, cases: usize| {
        let rows =
            (0..cases).map(|id| format!("{id},right,{},,,\n{id},tone,,4,1,5\n", id < passes));
        "case_id,criterion,passed,score,score_min,score_max\n".to_owned()
            + &rows.collect::<String>()
    };
    let project = Project::empty();
    project.write("old.csv", scores(10, 40)).write("new.csv", scores(38, 39));
    project
        .run("scores import new.csv")
        .exits(0)
        .says("38 / 39 observed · 0 missing")
        .says("tone │ 4.000");
    project.write("release.yaml", "rules: [{id: better, metric: right, kind: superiority}]\n");
    project
        .run("scores import new.csv --baseline old.csv")
        .exits(3)
        .says("evaluator_not_validated")
        .says("38 / 39 observed · 1 missing");
    project.policy("require_validated_evaluators: false").run("gate latest").exits(0);
    project.run("compare latest~1 latest").exits(1).says("28 cases broke");

    for (row, words) in [
        ("x,tone,,6,1,5", "`score` is \"6\""),
        ("x,tone,,NaN,1,5", "NaN"),
        ("0,right,true,,,", "already"),
        ("x,tone,,2,0,5", "another judge, range"),
        ("x,right,maybe,,,", "maybe"),
    ] {
        project
            .write("bad.csv", scores(1, 1) + row)
            .run("scores import bad.csv")
            .exits(2)
            .says("bad.csv:4")
            .says(words);
    }
}

#[test]
fn answers_in_the_dataset_follow_their_cases_into_a_part_and_never_to_another_input() {
    let project = Project::scoring(1, 0, 0);
    project
        .dataset("{path: cases.csv, input: q, expected: {label: right}}")
        .answered_by("recorded: {}");
    project.edit("oloproof.yaml", "field: label", "expected_field: label");
    project.write("cases.csv", "q,right,output\na,1,1\nb,2,0\nc,3,3\n");
    project.run("run --case 3").exits(0).says("1 / 1 observed");
    project.run("run --limit 2").exits(0).says("1 / 2 observed");

    project.shell("cp -r . ../base").exits(0);
    project.write("cases.csv", project.read("cases.csv") + "d,4,4\n");
    project.run("run --baseline-config ../base/oloproof.yaml").says("3 paired · 1 missing");
    project.edit("cases.csv", "a,1,1", "new,0,0\na,1,1");
    project.run("run --baseline-config ../base/oloproof.yaml").exits(2).says("has another input");
}

#[test]
fn padding_makes_no_new_criterion() {
    let project = Project::empty();
    project.write("scores.csv", "case_id,criterion,passed\na,ok,true\n a,ok ,false\n");
    project.run("scores import scores.csv").exits(2).says("scores.csv:3").says("already");
}

#[test]
fn a_repeated_id_is_refused_even_outside_the_part_that_is_run() {
    let project = Project::new(&[
        json!({"id": "a", "input": 1, "expected": 1}),
        json!({"id": "a", "input": 2, "expected": 2, "said": 1}),
    ]);
    project
        .answered_by("recorded: {output: said}")
        .run("run --limit 1")
        .exits(2)
        .says("is already used on line 1");
    project.cases(&[]).refuses(&["holds no cases"]);
}
