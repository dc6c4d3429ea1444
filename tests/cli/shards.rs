use serde_json::{Value, json};

use crate::support::{Project, Reply, Server, passing};

fn run_shards(project: &Project, indexes: impl IntoIterator<Item = u32>, count: u32) {
    for index in indexes {
        project
            .run(&format!("run --shard {index}/{count}"))
            .exits(0)
            .says("Nothing was decided")
            .never_says("Gate:");
    }
}

#[test]
fn merged_shards_decide_as_one_machine_does_and_fill_the_cache() {
    for policy in ["", "early_stopping: true"] {
        let [alone, sharded] = [(); 2].map(|()| Project::scoring(50, 9, 1));
        for project in [&alone, &sharded] {
            project.judge("").setting("replicates: 2").policy(policy);
        }
        let expected = alone.run("run --json").exits(0).events("run_decided")[0]["verdict"].clone();
        run_shards(&sharded, 1..=3, 3);
        // The order of the rows is no part of a suite.
        let rows: Vec<Value> = sharded
            .read("cases.jsonl")
            .lines()
            .rev()
            .map(|row| serde_json::from_str(row).unwrap())
            .collect();
        let merged = sharded.cases(&rows).run("merge --json").exits(0).document();
        assert_eq!(merged["verdict"]["decisions"], expected["decisions"]);
        assert_eq!(merged["status"], "DECIDED");
        let case = sharded.run("inspect latest --case 55 --json").lines();
        assert_eq!((case.len(), &case[1]["judgments"][1]["status"]), (2, &json!("failed")));

        let again = sharded.rule("min: 0.5").run("run --json").exits(0);
        assert_eq!((again.calls(), again.judge_calls("judged")), (0, 0));
    }
}

#[test]
fn a_case_stays_in_its_shard_and_a_shard_may_be_empty() {
    let project = Project::scoring(30, 0, 0);
    let ids = || {
        let events = project.run("run --shard 2/3 --json").exits(0).events("case_executed");
        let mut ids: Vec<u32> = events
            .iter()
            .map(|event| event["scenario_id"].as_str().unwrap().parse().unwrap())
            .collect();
        ids.retain(|id| *id < 30);
        ids.sort_unstable();
        ids
    };
    let before = ids();
    project.cases(&passing(50, json!({})).into_iter().rev().collect::<Vec<_>>());
    assert!((5..20).contains(&before.len()) && ids() == before);

    let project = Project::scoring(2, 0, 0);
    run_shards(project.rule("max_failures: 0"), 1..=4, 4);
    project.run("merge").exits(0).says("2 / 2 observed · 0 missing");
    for shard in ["0/4", "5/4", "1", "1/0"] {
        project.run(&format!("run --shard {shard}")).exits(2).says("write I/N");
    }
}

#[test]
fn an_absent_shards_cases_are_missing() {
    let project = Project::scoring(60, 0, 0);
    project.rule("max_failures: 0").run("merge").exits(2).says("--shard");
    run_shards(&project, [1, 3], 3);
    let merged = project.run("merge --json").exits(5).document();
    assert_eq!(merged["stop_cause"], "shard 2/3 is absent");
    project.policy("block_on_partial_run: false").run("merge").exits(3).says("shard 2/3 is absent");

    let last = project.run("run --shard 2/3 --json").calls();
    assert_eq!(merged["metrics"][0]["n_missing"], last);
    project.shell("mv .oloproof/shards/2-of-3 ../download").exits(0);
    project.run("merge .oloproof/shards ../download").exits(0).says("60 / 60 observed");
}

#[test]
fn shards_that_do_not_belong_together_are_refused() {
    for (file, old, new, words) in [
        ("cases.jsonl", r#""id":"0""#, r#""id":"zero""#, "another suite"),
        ("oloproof.yaml", "test-guest", "other", "another system"),
        ("oloproof.yaml", "field: label", "field: label, strip: false", "other evaluators"),
    ] {
        let project = Project::scoring(10, 0, 0);
        run_shards(&project, [1], 2);
        run_shards(project.edit(file, old, new), [2], 2);
        project.run("merge").exits(2).says(&format!("shard 1/2 ran with {words}"));
        assert_eq!(project.run("runs").stdout, "");
    }
    let project = Project::scoring(10, 0, 0);
    run_shards(&project, [1], 2);
    project.run("merge .oloproof .oloproof/shards").exits(2).says("it is shard 1/2, and");
    run_shards(&project, [2], 3);
    project.run("merge").exits(2).says("it is shard 2/3, and");
}

#[test]
fn the_budget_and_the_rate_are_divided() {
    let server = Server::start(|_| Reply::json(200, json!({"label": "yes"})));
    let project = Project::scoring(30, 0, 0).trusted();
    project.answered_by(&format!("http: {{url: '{}', requests_per_minute: 600}}", server.origin));
    project.setting("budget: {model_calls: 7}");
    for (shard, calls) in [("1/2", 4), ("2/2", 3)] {
        let started = std::time::Instant::now();
        project
            .run(&format!("run --shard {shard}"))
            .exits(5)
            .says(&format!("budget of {calls} model calls"));
        assert!(started.elapsed().as_millis() >= 200 * (calls - 1));
    }
    assert_eq!(server.requests().len(), 7);
    project.run("merge").exits(5).says("shard 1/2 did not finish").says("Spent: 7 calls");
}

#[test]
fn a_native_apps_shards_must_be_of_its_present_code_and_files() {
    let project =
        Project::python("def answer(case): return {'label': open('label').read()}").trusted();
    project.system("native: true").system("files: [label]").cases(&passing(10, json!({})));
    run_shards(project.write("label", "yes"), 1..=2, 2);
    project.run("merge").exits(0).says("10 / 10 observed");
    project.write("label", "no").run("merge").exits(2).says("another system");
    project
        .write("label", "yes")
        .write("helper.py", "")
        .run("merge")
        .exits(2)
        .says("another system");
}

#[test]
#[ignore = "needs actionlint"]
fn the_workflows_of_the_checkout_pass_actionlint() {
    let project = Project::empty().with_toolchains();
    project.copy_in("deploy", ".").copy_in(".github/workflows", ".");
    project.shell("actionlint github-matrix.yml release.yml").exits(0);
}

#[test]
fn merging_again_keeps_labels_and_never_outdates_the_cache() {
    let server = Server::start(|request| {
        Reply::json(200, json!({"label": if request.repeats == 0 { "yes" } else { "no" }}))
    });
    let project = Project::scoring(20, 0, 0).trusted();
    project.answered_by(&format!("http: {{url: '{}', version: '1'}}", server.origin));
    run_shards(&project, 1..=2, 2);
    project.run("merge").exits(0).says("answers are up to");
    project.run("labels export latest --criterion exact_label").exits(0);
    project.write(
        "labels.csv",
        project.read("labels.csv").replace(r#""exact_label","""#, r#""exact_label","pass""#),
    );
    project.run("labels import labels.csv --by model").exits(0);
    project.run("run --no-cache").exits(1);
    project.run("merge").exits(0);
    project.run("run").exits(1).says("execution 20 hit");
    // The first merge is kept for its sheet.
    assert_eq!(project.run("runs --json").lines().len(), 4);
    assert_eq!(project.run("clean --keep 3 --json").document()["runs"], json!([]));

    project.shell("rm .oloproof/evidence.db*").exits(0);
    project.run("run").exits(1);
    project.run("merge").exits(0);
    project.run("run").exits(1);
}

#[test]
fn a_damaged_shard_is_named_and_an_answer_to_other_key_order_is_missing() {
    let project = Project::scoring(20, 0, 0);
    run_shards(&project, [1], 1);
    project.edit("cases.jsonl", r#""label":"yes","nonce":"0""#, r#""nonce":"0","label":"yes""#);
    project.run("merge").exits(5).says("19 / 19 observed · 1 missing").says("in another order");
    project.shell("dd if=/dev/zero of=.oloproof/shards/1-of-1/evidence.db bs=4096 seek=2 count=1 conv=notrunc").exits(0);
    project.run("merge").exits(2).says("1-of-1/evidence.db: ").says("copy that shard again");
    project
        .setting("budget: {model_calls: 2}")
        .run("run --shard 3/3")
        .exits(2)
        .says("leave some shards nothing");
}
