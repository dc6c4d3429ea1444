use serde_json::{Value, json};

use crate::support::{Project, answering, passing};

/// A case that the system answers rightly, with an order for the judge.
fn ordering(id: &str, order: Value) -> Value {
    let mut case = answering(id, json!({}));
    case["metadata"] = order;
    case
}

fn status(project: &Project, id: &str) -> Value {
    project.case(id)["judgments"][0]["status"].take()
}

#[test]
fn a_verdict_is_cached_on_the_judge_and_on_all_that_it_reads() {
    let project = Project::new(&passing(3, json!({})));
    project.write("rubric.txt", "one").judge("files: [rubric.txt], config: {level: 1}");
    let calls = |arguments| {
        let run = project.run(arguments);
        (run.calls(), run.judge_calls("judged"))
    };
    assert_eq!(calls("run --json"), (3, 3));
    project.run("run").says("Cache: execution 3 hit/0 miss; judgment 3 hit/3 miss");

    project.write("rubric.txt", "two");
    project.run("gate latest").says("changed since this run: the evaluators");
    assert_eq!(calls("run --json"), (0, 3));
    project.edit("oloproof.yaml", "level: 1", "level: 2");
    assert_eq!(calls("run --json"), (0, 3));
    project.edit("cases.jsonl", r#""expected":{"label":"yes"}"#, r#""expected":{"label":"no"}"#);
    assert_eq!(calls("run --json"), (0, 1));
    project.edit("cases.jsonl", r#""id":"1""#, r#""id":"1","metadata":{"note":1}"#);
    assert_eq!(calls("run --json"), (0, 1));
    project.edit("cases.jsonl", r#""id":"2""#, r#""id":"renamed""#);
    project.edit("oloproof.yaml", "level: 2}", "level: 2}, timeout_s: 9");
    assert_eq!(calls("run --json"), (0, 0));
    assert_eq!(calls("run --json --no-cache"), (3, 3));
}

#[test]
fn a_judges_error_is_missing_and_is_asked_again() {
    let cases = [
        ordering("fail", json!({"during": "fail"})),
        ordering("crash", json!({"during": "crash"})),
    ];
    let project = Project::new(&cases);
    project.judge("").write("release.yaml", "rules: [{id: none, metric: judged, max_failures: 0}]");
    project
        .run("run")
        .exits(3)
        .says("0 / 0 observed · 2 missing")
        .says("judge: panicked: no verdict ever");
    assert_eq!(project.run("run --json").judge_calls("judged"), 2);
}

#[test]
fn on_crash_fail_counts_and_keeps_only_a_crash_on_the_answer() {
    let project = Project::new(&[
        ordering("during", json!({"during": "crash"})),
        ordering("before", json!({"before": "crash"})),
        ordering("error", json!({"during": "fail"})),
        ordering("fine", json!({})),
    ]);
    project
        .judge("on_crash: fail")
        .run("run")
        .says("judged │ 50.0%")
        .says("1 / 2 observed · 2 missing");
    assert_eq!(status(&project, "during"), "failed");
    project.run("inspect latest --case before").says("before it saw the answer");

    assert_eq!(project.run("run --json").judge_calls("judged"), 2);
    project.edit("oloproof.yaml", "on_crash: fail", "on_crash: fail, memory_mb: 64");
    assert_eq!(project.run("run --json").judge_calls("judged"), 4);
}

#[test]
fn two_criteria_on_one_judge_keep_their_own_limits() {
    let project = Project::new(&[ordering("slow", json!({"sleep_ms": 600}))]);
    project.judge("").custom("criterion: hasty, component: judge.wasm, timeout_s: 0.1").run("run");
    let judgments = &project.case("slow")["judgments"];
    assert_eq!([&judgments[0]["status"], &judgments[1]["status"]], ["judge_error", "passed"]);
}

#[test]
fn whether_it_applies_does_not_depend_on_there_being_an_answer() {
    let unanswered = |id, order| {
        let mut case = ordering(id, order);
        case["input"]["mode"] = json!("fail");
        case
    };
    let project = Project::new(&[
        unanswered("excluded", json!({"excluded": "too_easy"})),
        unanswered("applies", json!({})),
    ]);
    project
        .judge("on_execution_error: fail")
        .run("run")
        .says("0 / 1 observed · 0 missing · 1 excluded");
    assert_eq!(project.case("applies")["judgments"][0]["call"]["usage"], json!([]));
}

#[test]
fn scores_give_a_mean_that_rules_can_be_about() {
    let scores = [("a", 1.0), ("b", 4.5), ("over", 6.0)];
    let project = Project::new(&scores.map(|(id, score)| ordering(id, json!({"score": score}))));
    project.judge("value_type: score, score_range: [1, 5]");
    let run = project
        .run("run --json")
        .says("judged │ 2.750 │ [1.029, 4.864] │ mean of 2 observed · 1 missing · 0 excluded");
    let is_b = |event: &&Value| event["scenario_id"] == "b" && event["criterion"] == "judged";
    assert_eq!(run.events("case_judged").iter().find(is_b).unwrap()["score"], 4.5);
    let metric = &project.run("inspect latest --json").document()["metrics"][0];
    assert_eq!((&metric["type"], &metric["estimate"]), (&json!("MEAN"), &json!(2.75)));

    project.write("release.yaml", "rules: [{id: floor, metric: judged, min: 0.5}]");
    project.run("gate latest").exits(2).says("a score from 1 to 5");
    project.edit("release.yaml", "min: 0.5", "max: 4.9").run("gate latest").exits(0);
    project
        .edit("release.yaml", "max: 4.9", "kind: superiority")
        .run("gate latest")
        .exits(2)
        .says("`direction` is missing");
}

#[test]
fn judges_have_their_own_slots_and_their_retries_are_events() {
    let cases = ["a", "b", "c", "d", "e", "f"].map(|id| ordering(id, json!({"sleep_ms": 300})));
    let project = Project::new(&cases);
    project.judge("").setting("concurrency: {system: 1, judge: 3}").run("run");
    let spans = cases.map(|case| {
        let call = project.case(case["id"].as_str().unwrap())["judgments"][0]["call"].take();
        let words = call["log"].as_str().unwrap().split_whitespace();
        words.filter_map(|word| word.parse().ok()).collect::<Vec<u64>>()
    });
    let running_at = |time| spans.iter().filter(|span| (span[0]..span[1]).contains(&time)).count();
    assert_eq!(spans.iter().map(|span| running_at(span[0])).max(), Some(3));

    let run = project.cases(&[ordering("busy", json!({"fail_times": 1}))]).run("run --json");
    assert_eq!(run.events("case_retried")[0]["criterion"], "judged");
}

#[test]
fn mistakes_in_a_custom_evaluator() {
    for (keys, words) in [
        ("on_crush: fail", "did you mean `on_crash`?"),
        ("value_type: score", "add `score_range: [0, 1]`"),
        ("score_range: [0, 1]", "add `value_type: score`"),
        ("value_type: score, score_range: [1, 1]", "the lowest value and then the highest"),
        ("value_type: score, score_range: [0, 1], on_crash: fail", "does not pass or fail"),
        ("callable: 'judge:check'", "exactly one of `component` and `callable`"),
        ("python_path: [vendor]", "`python_path` goes with `callable`"),
        ("files: [cases.jsonl]", "is never shown to a guest"),
        ("files: [../outside.txt]", "needs your consent"),
    ] {
        Project::scoring(1, 0, 0)
            .write("../outside.txt", "")
            .judge(keys)
            .refuses(&["oloproof.yaml:5", words]);
    }
    let project = Project::scoring(1, 0, 0);
    project.custom("criterion: judged, component: system.wasm").refuses(&["is not a judge"]);
}

#[test]
fn a_score_that_is_no_number_is_missing_and_a_judge_remembers_nothing() {
    let scores = ["nan", "inf", "-inf", "7", "1", "1.0"];
    let project = Project::new(&scores.map(|score| ordering(score, json!({"score": score}))))
        .with_toolchains();
    project.write("grade.py", "seen = []\ndef score(case):\n    seen.append(1)\n    return float(case.scenario.metadata['score']) * len(seen)");
    project.custom(
        "criterion: judged, callable: 'grade:score', value_type: score, score_range: [0, 5]",
    );
    project
        .setting("concurrency: {judge: 1}")
        .run("run")
        .says("judged │ 1.000")
        .says("mean of 2 observed · 4 missing");
}

#[test]
fn a_python_judge_that_is_not_cacheable_is_called_on_every_run() {
    for (cacheable, calls) in [("True", 0), ("False", 3)] {
        let project = Project::scoring(3, 0, 0).with_toolchains();
        let source = format!(
            "from oloproof import evaluator\n@evaluator(cacheable={cacheable})\ndef check(case): return True"
        );
        project
            .write("grade.py", source)
            .custom("criterion: judged, callable: 'grade:check'")
            .run("run");
        assert_eq!(project.run("run --json").judge_calls("judged"), calls);
    }
}
