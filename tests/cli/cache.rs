use std::fs;

use serde_json::json;

use crate::support::{Output, Project, answering, passing};

/// Asserts how many of the three cases are called after each change, in turn.
#[track_caller]
fn assert_calls(changes: &[(&str, &str, &str)], expected: usize) {
    let project = Project::new(&passing(3, json!({})));
    project.write("prompts/a.txt", "one").write("notes.txt", "one");
    for line in
        ["version: '1'", "config: {a: 1, b: 2}", "env: {MODE: strict}", "files: [prompts/*.txt]"]
    {
        project.system(line);
    }
    assert_eq!(project.run("run --json").calls(), 3);
    for (file, old, new) in changes {
        match *old {
            "" => project.write(file, new),
            _ => project.edit(file, old, new),
        };
        assert_eq!(project.run("run --json").calls(), expected, "{file}: {old} to {new}");
    }
}

#[test]
fn whatever_can_change_an_answer_misses() {
    let changes = [
        ("oloproof.yaml", "name: test-guest", "name: other"),
        ("oloproof.yaml", "version: '1'", "version: '2'"),
        ("oloproof.yaml", "a: 1", "a: 1.0"),
        ("oloproof.yaml", "a: 1.0, b: 2", "b: 2, a: 1.0"),
        ("oloproof.yaml", "MODE: strict", "MODE: lax"),
        ("oloproof.yaml", "  name:", "  reuse_instances: true\n  name:"),
        ("oloproof.yaml", "  name:", "  code_paths: [notes.txt]\n  name:"),
        ("prompts/a.txt", "one", "two"),
        ("prompts/b.txt", "", "new"),
    ];
    assert_calls(&changes, 3);
}

#[test]
fn a_changed_input_misses_alone() {
    let changes = [
        ("cases.jsonl", r#""nonce":"1""#, r#""nonce":"one""#),
        ("cases.jsonl", r#""label":"yes","nonce":"2""#, r#""nonce":"2","label":"yes""#),
    ];
    assert_calls(&changes, 1);
}

#[test]
fn nothing_else_misses() {
    let changes = [
        ("oloproof.yaml", "project: test", "project: renamed # and a comment"),
        ("oloproof.yaml", "evaluators:", "concurrency: {system: 2, judge: 1}\nevaluators:"),
        ("oloproof.yaml", "evaluators:", "retries: {attempts: 2}\nevaluators:"),
        ("oloproof.yaml", "  name:", "  timeout_s: 9\n  memory_mb: 64\n  output_mb: 1\n  name:"),
        ("oloproof.yaml", "field: label", "field: label, casefold: true"),
        ("oloproof.yaml", "prompts/*.txt", "prompts/"),
        ("release.yaml", "0.5", "0.1"),
        ("cases.jsonl", r#""id":"0""#, r#""id":"zero", "metadata": {"a": 1}"#),
        ("cases.jsonl", r#""expected":{"label":"yes"}"#, r#""expected":{"label":"no"}"#),
        ("cases.jsonl", r#""nonce":"1""#, r#"  "nonce" : "\u0031""#),
        ("notes.txt", "one", "two"),
    ];
    assert_calls(&changes, 0);
}

#[test]
fn the_components_bytes_count_and_its_path_does_not() {
    let project = Project::new(&passing(3, json!({})));
    project.run("run");
    let mut bytes = fs::read(project.path("system.wasm")).unwrap();
    project.write("moved.wasm", &bytes).edit("oloproof.yaml", "system.wasm", "moved.wasm");
    assert_eq!(project.run("run --json").calls(), 0);
    bytes.extend(b"\0\x02\x01x");
    assert_eq!(project.write("moved.wasm", bytes).run("run --json").calls(), 3);
}

#[test]
fn a_cached_answer_is_judged_by_todays_reference() {
    let project = Project::new(&passing(3, json!({})));
    project.run("run").says("3 / 3 observed");
    project.edit("cases.jsonl", r#""expected":{"label":"yes"}"#, r#""expected":{"label":"no"}"#);
    project.run("run").says("2 / 3 observed").says("execution 3 hit/0 miss");
}

#[test]
fn an_unchanged_rerun_calls_nothing_says_so_and_does_not_compile() {
    let project = Project::new(&passing(10, json!({}))).with_own_cache();
    project.run("run").exits(0).says("execution 0 hit/10 miss").never_says("was not called");
    let first = project.output(0);
    fs::remove_dir_all(project.path("../cache")).unwrap();

    project.run("run").exits(0).says("execution 10 hit/0 miss").says("The system was not called");
    assert_eq!(project.output(0), first);
    assert!(!project.path("../cache").exists());

    assert_eq!(project.run("run --no-cache --json").exits(0).calls(), 10);
    let afresh = project.output(0);
    assert_ne!(afresh["started"], first["started"]);
    project.run("run");
    assert_eq!(project.output(0), afresh);
}

#[test]
fn compiled_code_is_kept_for_the_user() {
    let project = Project::new(&passing(10, json!({}))).with_own_cache();
    project.run("run").exits(0);
    let entries = fs::read_dir(project.path("../cache/oloproof/compiled")).unwrap();
    let [compiled] =
        entries.map(|entry| entry.unwrap().path()).collect::<Vec<_>>().try_into().unwrap();
    let written = || compiled.metadata().unwrap().modified().unwrap();
    let first = written();
    project.run("run --no-cache").exits(0);
    assert_eq!(written(), first);
}

#[test]
fn rows_with_one_input_share_a_call_however_far_apart() {
    let mut cases = passing(200, json!({}));
    (cases[1]["input"], cases[199]["input"]) =
        (cases[0]["input"].clone(), cases[0]["input"].clone());
    let project = Project::new(&cases);
    for command in ["run --json", "run --json --no-cache"] {
        assert_eq!(project.run(command).says("200 / 200 observed").calls(), 198);
        assert!(project.output(1) == project.output(0) && project.output(199) == project.output(0));
    }
}

#[test]
fn the_systems_own_failures_are_reused_and_transient_errors_are_not() {
    let orders =
        [json!({}), json!({"mode": "fail"}), json!({"mode": "panic"}), json!({"fail_times": 1})];
    let project = Project::new(
        &(0..).zip(orders).map(|(id, order)| answering(id, order)).collect::<Vec<_>>(),
    );
    assert_eq!(project.run("run --json").calls(), 4);
    assert_eq!(project.run("run --json").calls(), 1);
}

#[test]
fn an_error_that_counts_as_a_failure_is_kept_until_the_limits_change() {
    let cases = [
        answering("crash", json!({"mode": "panic"})),
        answering("outage", json!({"fail_times": 1})),
    ];
    let project = Project::new(&cases);
    project.evaluator("on_execution_error: fail").run("run").says("0 / 2 observed · 0 missing");
    let was_cached = |id| project.case(id)["execution"]["from_cache"] == true;

    project.run("run").says("0 / 2 observed · 0 missing");
    assert!(was_cached("crash") && was_cached("outage"));
    project.run("run --no-cache");
    assert!(!was_cached("crash"));
    project.system("memory_mb: 100").run("run");
    assert!(!was_cached("crash"));
}

#[test]
fn a_dataset_is_checked_again_after_any_change_that_could_fail_it() {
    let case =
        |id, input| json!({"id": id, "input": {"label": input}, "expected": {"label": "yes"}});
    let project = Project::new(&[case("a", "yes"), case("b", "yes")]);
    let is_checked = || {
        let output = project.run("run -v").says("has the same input as 1 case");
        output.stderr.contains("checking the dataset")
    };
    assert_eq!([is_checked(), is_checked()], [true, false]);

    // Neither the size nor the time shows this edit.
    let file = fs::File::options().write(true).open(project.path("cases.jsonl")).unwrap();
    let time = file.metadata().unwrap().modified().unwrap();
    project.cases(&[case("a", "nay"), case("b", "nay")]);
    file.set_modified(time).unwrap();
    assert_eq!([is_checked(), is_checked()], [true, false]);
    assert_eq!(project.output("a")["label"], "nay");

    project.run("run --limit 1").says("0 / 1 observed");
    assert!(is_checked());
    project.run("clean --keep 0 --yes").exits(0);
    assert!(is_checked());
    project
        .edit("oloproof.yaml", "field: label", "field: other")
        .run("run")
        .exits(2)
        .says("nothing could be judged");
    project.edit("oloproof.yaml", "field: other", "field: label");
    project.setting("slices: [metadata.absent]").run("run").exits(2).says("metadata.absent");
}

#[test]
fn a_dataset_that_is_saved_while_it_is_checked_makes_no_run() {
    let project = Project::new(&passing(20_000, json!({})));
    let file = fs::File::options().write(true).open(project.path("cases.jsonl")).unwrap();
    let mut run = project.command("run").spawn().unwrap();
    while run.try_wait().unwrap().is_none() {
        file.set_modified(std::time::SystemTime::now()).unwrap();
    }
    Output::from(run.wait_with_output().unwrap()).exits(2).says("changed while it was being read");
}
