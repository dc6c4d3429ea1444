use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::support::{Project, Terminal, answering, passing};

fn runs(project: &Project) -> usize {
    project.run("runs --json").lines().len()
}

#[test]
fn it_shows_first_and_keeps_the_answers_that_newer_runs_use() {
    let project = Project::new(&passing(10, json!({"mode": "large_answer", "with": 1})));
    project.run("run").exits(0);
    project.cases(&passing(10, json!({})));
    for _ in 0..2 {
        project.run("run").exits(0);
    }
    project.run("compare latest latest~1").exits(0);
    project.run("clean").exits(0).says("Nothing to remove");
    project.run("clean --keep 1").exits(0).says("2 runs").says("Nothing was removed");
    assert_eq!(runs(&project), 3);

    let mut terminal = Terminal::open(&project, "clean --keep 1", 100);
    terminal.wait_for(&["2 runs", "Remove it?"]);
    terminal.type_keys("y\n");
    assert!(terminal.exits(0).contains("freed 10."));
    assert_eq!((runs(&project), project.output(3)["label"].clone()), (1, json!("yes")));
    assert_eq!(project.run("run --json").calls(), 0);

    project.run("clean --keep 0 --yes").exits(0);
    assert_eq!(project.run("run --json").exits(0).calls(), 10);
}

#[test]
fn baselines_and_labelled_runs_stay() {
    let project = Project::scoring(10, 0, 0);
    project.run("run").exits(0);
    project.run("labels export latest --criterion exact_label").exits(0);
    project.write(
        "labels.csv",
        project.read("labels.csv").replace(r#""exact_label","""#, r#""exact_label","pass""#),
    );
    project.run("labels import labels.csv --by model").exits(0);
    for arguments in ["run --no-cache", "run --no-cache", "run --baseline latest"] {
        project.run(arguments).exits(0);
    }
    let unneeded = project.run("runs --json").lines()[2]["run_id"].clone();
    assert_eq!(project.run("clean --keep 1 --yes --json").document()["runs"], json!([unneeded]));
    project.run("inspect latest").exits(0).says("10 paired");
}

#[test]
fn nothing_goes_from_under_a_live_run() {
    let project = Project::scoring(10, 0, 0).with_own_cache();
    project.run("run").exits(0);
    project.cases(&[
        answering("quick", json!({})),
        answering("stuck", json!({"mode": "sleep_forever"})),
    ]);
    let mut live = project.command("run --json").spawn().unwrap();
    let mut events = BufReader::new(live.stdout.take().unwrap()).lines();
    events.find(|line| line.as_ref().unwrap().contains("case_judged")).unwrap().unwrap();
    project.run("clean --keep 0 --yes").exits(5).says("a run is in progress");
    project.run("clean --caches --yes").exits(5).says("is using the caches");
    live.kill().and_then(|()| live.wait()).unwrap();

    assert_eq!(runs(&project), 2);
    project.run("clean --caches --yes").exits(0).says("compiled components");
    project.run("clean --caches").says("Nothing to remove");
    project.cases(&passing(20, json!({}))).run("run").exits(0);
}

#[test]
#[ignore = "needs a mount namespace"]
fn it_frees_space_on_a_full_disk() {
    let project = Project::new(&passing(3000, json!({"padding": "x".repeat(1500)})));
    project.write(
        "app.sh",
        "
        mount -t tmpfs -o size=64m tmpfs disk
        export OLOPROOF_HOME=disk/store
        for version in 1 2 3; do sed -i s/xx/x$version/ cases.jsonl; oloproof run >/dev/null; done
        cat /dev/zero >disk/rest 2>/dev/null || true
        oloproof clean --keep 1 --yes
        head -c 8000000 /dev/zero >disk/more
        oloproof gate latest",
    );
    // The disk is a small one, in a namespace that only this script sees.
    project
        .shell("mkdir disk; unshare --map-root-user --mount bash -e app.sh")
        .exits(0)
        .says("2 runs");
}
