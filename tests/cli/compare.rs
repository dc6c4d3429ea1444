//! `compare` and `run --baseline`.

use std::ops::Range;

use serde_json::{Value, json};

use crate::support::{Project, Reply, Server, passing};

/// Sixty cases. The system at `/A-B` is wrong on those from A up to B, and has no answer at `/down`.
fn project(server: &Server) -> Project {
    let mut cases = passing(60, json!({}));
    for (index, case) in cases.iter_mut().enumerate() {
        case["metadata"] = json!({"half": if index < 30 { "first" } else { "second" }});
    }
    let project = Project::new(&cases).trusted();
    project
        .answered_by(&format!("http: {{url: '{}/0-0'}}", server.origin))
        .setting("slices: [metadata.half]");
    project.rule("kind: superiority");
    project
}

fn server() -> Server {
    Server::start(|request| {
        let case: u32 = request.json()["nonce"].as_str().unwrap().parse().unwrap();
        let Some((from, to)) = request.path[1..].split_once('-') else {
            return Reply::text(400, "");
        };
        let is_wrong = (from.parse().unwrap()..to.parse().unwrap()).contains(&case);
        Reply::json(200, json!({"label": if is_wrong { "no" } else { "yes" }}))
    })
}

fn at<'a>(project: &'a Project, server: &Server, path: &str) -> &'a Project {
    let config = project.read("oloproof.yaml");
    let (before, rest) = config.split_once(&server.origin).unwrap();
    project.write(
        "oloproof.yaml",
        format!("{before}{}/{path}'{}", server.origin, rest.split_once('\'').unwrap().1),
    )
}

fn two_runs(baseline: Range<u32>, candidate: Range<u32>) -> (Project, Server) {
    let server = server();
    let project = project(&server);
    for wrong in [baseline, candidate] {
        at(&project, &server, &format!("{}-{}", wrong.start, wrong.end))
            .run("run")
            .exits(0)
            .never_says("ALLOW");
    }
    (project, server)
}

#[test]
fn it_labels_both_sides_and_lists_what_changed() {
    let (project, _server) = two_runs(0..20, 18..22);
    let ids: Vec<Value> = ["latest", "latest~1"]
        .map(|run| project.run(&format!("inspect {run} --json")).document()["run_id"].take())
        .into();
    let [candidate, baseline] = [0, 1].map(|side| ids[side].as_str().unwrap());
    (project.run("compare latest latest~1").exits(0))
        .says(&format!("Candidate: test-guest, {candidate}"))
        .says(&format!("Baseline: test-guest, {baseline}"))
        .says("+26.7 points")
        .says("exact_label: 2 cases broke: 20, 21")
        .says("exact_label: 18 cases fixed: 0, 1,");
    project.run("compare latest~1 latest").exits(1).says("18 cases broke");

    let document = project.run("compare latest latest~1 --json").document();
    let difference = &document["differences"][0];
    assert_eq!(
        ["candidate_only", "baseline_only", "concordant"].map(|count| difference[count].clone()),
        [18, 2, 40]
    );
    assert_eq!(
        document["cases"][18],
        json!({"scenario_id": "20", "metric": "exact_label", "candidate": 0.0, "baseline": 1.0, "change": "broke"})
    );

    let id = &document["id"].as_str().unwrap()[..16];
    project.run(&format!("gate {id}")).exits(0).says("difference_above_zero");
    project.rule("kind: equivalence, margin: 0.3").run(&format!("gate {id}")).exits(3);
    project
        .run(&format!("plan {id} --power 0.9"))
        .exits(0)
        .says("a 90% chance")
        .says("both systems run each of them");
}

#[test]
fn a_run_with_a_baseline_decides_both_kinds_of_rule() {
    let (project, server) = two_runs(0..20, 0..20);
    project.policy("  - {id: own, metric: exact_label, min: 0.5}");
    project.run("gate latest").exits(0).says("Left for `run --baseline` or `compare`: floor.");
    at(&project, &server, "0-18")
        .run("run --baseline latest")
        .exits(3)
        .says("own │ exact_label │ PASS")
        .says("2 cases fixed");
    project.run("gate latest").exits(3).says("interval_overlaps_zero");
}

#[test]
fn runs_that_differ_are_refused_before_any_call() {
    let (project, server) = two_runs(0..1, 0..2);
    project.run("compare latest latest").exits(2).says("both the candidate and the baseline");
    project.first_evaluator("type: regex, criterion: extra, pattern: 'y'");
    project
        .run("run --no-cache --baseline latest")
        .exits(2)
        .says("`extra` is only in the candidate");
    assert_eq!(server.requests().len(), 120);
    project.run("run").exits(0);
    project.run("compare latest latest~1 --criterion exact_label").exits(3);
    project.run("compare latest~1 latest~2 --criterion nothing").exits(2);

    project.edit("cases.jsonl", "\"first\"", "\"third\"").run("run");
    project.run("compare latest latest~1").exits(2).says("1 case with other content, such as `0`");
}

#[test]
fn the_order_of_the_rows_changes_nothing_and_a_rule_cannot_be_narrowed_away() {
    let server = server();
    let project = project(&server);
    at(&project, &server, "0-20")
        .first_evaluator("type: regex, criterion: extra, pattern: 'y'")
        .run("run");
    project.write(
        "cases.jsonl",
        project.read("cases.jsonl").lines().rev().collect::<Vec<_>>().join("\n"),
    );
    at(&project, &server, "1-20")
        .run("run --baseline latest")
        .says("exact_label: 1 case fixed: 0")
        .never_says(" broke:");
    project
        .run("compare latest latest~1 --criterion extra")
        .exits(2)
        .says("which the rule `floor` needs");
}

#[test]
fn a_baseline_without_answers_helps_no_candidate() {
    let server = server();
    let project = project(&server);
    at(&project, &server, "down").run("run").exits(3);
    at(&project, &server, "0-0")
        .run("run --baseline latest")
        .exits(3)
        .says("no_observations")
        .never_says("fixed");
}

#[test]
fn a_family_withholds_a_failure_that_chance_could_give() {
    let (project, _server) = two_runs(0..0, 0..6);
    let slice = |half| {
        format!(
            "  - {{id: {half}, metric: exact_label, kind: superiority, scope: slice/metadata.half={half}}}\n"
        )
    };
    project.write("release.yaml", format!("rules:\n{}{}", slice("first"), slice("second")));
    project.run("compare latest latest~1").exits(1).says("first │ exact_label · half=first │ FAIL");
    project.policy("families: [{id: halves, correction: holm, rules: [first, second]}]");
    project.run("compare latest latest~1").exits(3).says("family_correction_withheld");
}
