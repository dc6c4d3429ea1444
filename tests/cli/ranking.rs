//! Several systems in one project, their ranking, and races.

use std::fs;
use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::models::prompting;
use crate::support::server::completion;
use crate::support::*;

/// Recorded systems on `cases` cases. Each is right on the first `percent` of every hundred.
fn league(cases: usize, systems: &[(&str, usize)]) -> Project {
    let row = |case: usize| {
        let mut row = json!({"id": format!("q{case}"), "input": case, "expected": "yes"});
        for (name, percent) in systems {
            row[name] = json!(if case % 100 < *percent { "yes" } else { "no" });
        }
        row
    };
    let project = Project::new(&Vec::from_iter((0..cases).map(row)));
    let entry =
        |(name, _): &(&str, usize)| format!("  - {{name: {name}, recorded: {{output: {name}}}}}\n");
    with_systems(&project, &String::from_iter(systems.iter().map(entry))).edit(
        "oloproof.yaml",
        ", field: label",
        "",
    );
    project
}

fn with_systems<'a>(project: &'a Project, entries: &str) -> &'a Project {
    let config = project.read("oloproof.yaml");
    project.write(
        "oloproof.yaml",
        format!("{}systems:\n{entries}", config.split("system:").next().unwrap()),
    )
}

#[track_caller]
fn ranked(output: &Output) -> Vec<Value> {
    let last = output.lines().pop().unwrap();
    assert_eq!(last["type"], "systems_ranked", "{output:#?}");
    last["systems"].as_array().unwrap().clone()
}

fn column(systems: &[Value], key: &str) -> Value {
    systems.iter().map(|system| system[key].clone()).collect()
}

#[test]
fn systems_are_ranked_in_every_format_and_known_by_name_afterwards() {
    let project = league(200, &[("weak", 30), ("good", 90), ("close", 89)]);
    let output =
        project.run("run --json --csv r.csv --html r.html").exits(0).says("│ 1–2 │ good │ 90.0%");
    let systems = ranked(&output);
    assert_eq!(column(&systems, "name"), json!(["good", "close", "weak"]));
    assert_eq!(column(&systems, "best_rank"), json!([1, 1, 3]));
    assert_eq!(column(&systems, "worst_rank"), json!([2, 2, 3]));
    assert_eq!(output.events("run_finished").len(), 3);
    assert!(output.events("run_decided").is_empty());
    let schema =
        jsonschema::validator_for(&project.run("schema events").stdout.parse().unwrap()).unwrap();
    output.lines().iter().for_each(|event| schema.validate(event).unwrap());

    assert_eq!(ranked(&project.run("rank weak close good --json").exits(0)), systems);
    assert_eq!(ranked(&project.run("rank --json")), systems);
    assert_eq!(ranked(&project.run("rank --json --lower-is-better"))[0]["name"], "weak");
    project.run("rank --summary markdown").says("| 3 | `weak` | 30.0% |");
    assert!(project.read("r.csv").lines().nth(3).unwrap().starts_with(r#""weak","run_"#));
    assert!(!project.read("r.html").contains("q199"));
    project.run("rank --html r.html --include-content").exits(0);
    assert_eq!(project.read("r.html").matches(r#"<td class="failed">"#).count(), 140 + 20 + 22);

    project
        .run("gate good")
        .exits(0)
        .says("one of 3 systems")
        .says("flatters")
        .says("Evidence: current");
    project.run("run --system weak").exits(1).says("flatters");
    project.run("compare good weak").says("120 cases fixed");
    project.run("runs").says("BLOCK weak exact_label 30.0%");
    project.run("run --system good --limit 5");
    project.run("inspect good").says("180 / 200");
    project.run("rank latest weak").exits(2).says("do not have the same cases");
    project.run("check").exits(0).says("close");
    project.run("run --estimate").says("Estimate for close on 200 cases");
}

#[test]
fn a_matrix_varies_any_key_under_one_budget() {
    let server = Server::start(|request| {
        completion(if request.body.contains("large") && request.body.contains("Think") {
            "yes"
        } else {
            "no"
        })
    });
    let project = prompting(&server, "provider: openai_compatible", &["a", "b", "c"]);
    let model = |name| {
        format!(
            "{name}: {{provider: openai_compatible, base_url: '{}/v1/', model: {name}}}",
            server.origin
        )
    };
    with_systems(
        &project,
        "  - name: p\n    matrix: {model: [small, large], prompt_file: [short.txt, long.txt]}\n",
    )
    .setting(&format!(
        "models: {{{}, {}}}\nconcurrency: {{system: 2}}",
        model("small"),
        model("large")
    ))
    .setting("budget: {model_calls: 5}")
    .write("short.txt", "{{input.question}}")
    .write("long.txt", "Think. {{input.question}}");
    project.run("run").exits(5).says("the budget of 5 model calls is spent");
    assert_eq!(server.requests().len(), 5);
    let systems =
        ranked(&project.edit("oloproof.yaml", "calls: 5", "calls: 7").run("run --json").exits(0));
    assert_eq!(
        (&systems[0]["name"], &systems[0]["estimate"]),
        (&json!("p/large/long.txt"), &json!(1.0))
    );
    assert_eq!((systems.len(), server.requests().len()), (4, 12));
    assert!(server.peak() <= 2);
}

#[test]
fn mistakes_in_systems_are_refused_at_their_place() {
    for (entries, words) in [
        (
            "  - {name: a, component: system.wasm}\n  - {name: a, component: system.wasm}\n",
            "systems[1]: an earlier system is also named `a`",
        ),
        ("  - {component: system.wasm}\n", "systems[0]: `name` is missing"),
        (
            "  - {name: a, component: system.wasm, matrix: {timeout_s: [1, -1]}}\n",
            "systems[0].matrix.timeout_s[1]: -1 is not allowed",
        ),
        (
            "  - {name: a, component: system.wasm, matrix: {timeuot_s: [1]}}\n",
            "did you mean `timeout_s`",
        ),
        ("  - {name: a, component: system.wasm, matrix: {config.k: []}}\n", "at least one value"),
        ("  - {name: a, component: system.wasm, matrix: {component.k: [1]}}\n", "not a map"),
        (
            "  - {name: a, component: absent.wasm}\n",
            "systems[0].component: `absent.wasm` cannot be opened",
        ),
        ("  []\n", "at least one system"),
    ] {
        with_systems(&Project::scoring(1, 0, 0), entries).refuses(&[words]);
    }
    let project = league(2, &[("a", 1), ("b", 2)]);
    for flags in [
        "--junit r.xml",
        "--baseline latest",
        "--shard 1/2",
        "--by absent",
        "--system c",
        "--system a --race",
        "--system a --csv r.csv",
    ] {
        project.run(&format!("run {flags}")).exits(2).says("fix: ");
    }
    project.setting("system: {name: c, component: system.wasm}").refuses(&["also has `system`"]);
}

#[test]
fn an_entrant_that_is_broken_hangs_or_asks_for_long_waits_holds_up_no_other() {
    let project = Project::scoring(30, 0, 0);
    project.write("broken.wasm", "junk").write("hangs.wasm", wat::system("", "(loop (br 0))", "1"));
    project.write("waits.py", "import oloproof\ndef answer(case):\n    raise oloproof.TransientError('busy', retryable=True, retry_after=100)\n");
    let project = project.with_toolchains();
    with_systems(
        &project,
        "  - {name: broken, component: broken.wasm}
  - {name: hangs, component: hangs.wasm, timeout_s: 0.05}
  - {name: waits, callable: 'waits:answer'}
  - {name: fine, component: system.wasm}\n",
    );
    let output =
        project.run("run --json --html r.html").exits(5).says("asked to wait 8 times in a row");
    let systems = ranked(&output);
    assert_eq!(column(&systems, "name"), json!(["fine", "hangs", "waits", "broken"]));
    assert_eq!(
        column(&systems, "status"),
        json!(["complete", "complete", "partial", "not_loaded"])
    );
    assert_eq!(
        (&systems[0]["estimate"], &systems[1]["failures"]),
        (&json!(1.0), &json!({"timeout": 30}))
    );
    assert!(systems[3]["error"].as_str().unwrap().contains("is not a WebAssembly file"));
    assert!(project.read("r.html").contains("could not be loaded"));
}

#[test]
fn abstaining_never_helps() {
    let project = league(100, &[("steady", 60)]);
    project
        .write("few.jsonl", r#"{"id": "q0", "output": "yes"}"#)
        .setting("  - {name: shy, recorded: {path: few.jsonl}}");
    let systems = ranked(&project.run("run --json").exits(0).says("100.0% (1.0% at worst)"));
    assert_eq!(column(&systems, "name"), json!(["steady", "shy"]));
}

#[test]
fn errors_are_ranked_lowest_first() {
    let project = Project::new(&[
        json!({"id": "a", "input": 1, "expected": 5, "near": {"label": 4}, "far": {"label": 0}}),
    ]);
    with_systems(&project, "  - {name: r, matrix: {recorded.output: [far, near]}}\n")
        .first_evaluator(
            "type: predictive_absolute_error, criterion: error, target_range: [0, 10]",
        );
    for command in ["run --json", "rank --json"] {
        assert_eq!(column(&ranked(&project.run(command)), "name"), json!(["r/near", "r/far"]));
    }
}

#[test]
fn a_policy_can_turn_a_ranking_round_unless_errors_would_then_help() {
    let project = league(100, &[("rare", 10), ("common", 90)]);
    project.write("cap.yaml", "rules: [{id: cap, metric: exact_label, max: 0.5}]").run("run");
    assert_eq!(ranked(&project.run("rank --json"))[0]["name"], "common");
    assert_eq!(ranked(&project.run("rank --json --policy cap.yaml"))[0]["name"], "rare");
    project.edit(
        "oloproof.yaml",
        "type: exact_match",
        "type: exact_match, on_execution_error: fail",
    );
    project.run("run").exits(0);
    project.run("rank --lower-is-better").exits(2).says("errors would raise a system's rank");
}

#[test]
fn a_race_keeps_the_best_with_a_fraction_of_the_calls_and_ends_alike_each_time() {
    let project = league(1000, &[("weak", 20), ("best", 95), ("middling", 70)]);
    let output = project.run("run --race --json").exits(0).says("beaten by best");
    let systems = ranked(&output);
    assert_eq!(column(&systems, "name"), json!(["best", "middling", "weak"]));
    assert_eq!(column(&systems, "best_rank"), json!([1, null, null]));
    assert!(output.calls() < 300, "{}", output.calls());
    project.run("gate best").exits(2).says("it has no whole run");
    project.run("gate latest").never_says("ALLOW");
    project.run("run");
    assert_eq!(
        column(&ranked(&project.run("run --race --json")), "dropped"),
        column(&systems, "dropped")
    );

    let tied = league(60, &[("a", 50), ("b", 50)]);
    tied.setting("  - {name: c, component: absent.wasm}");
    assert_eq!(
        column(&ranked(&tied.run("run --race --json").exits(5)), "cases_run"),
        json!([60, 60, 0])
    );
}

#[test]
fn components_need_no_system_and_are_named_by_their_files() {
    let project = Project::scoring(3, 0, 0);
    let guest = fs::read(project.path("system.wasm")).unwrap();
    project.write("test-guest.wasm", wat::system("", "", r#"{"label": "no"}"#));
    project
        .write("a/entry.wasm", &guest)
        .write("b/entry.wasm", &guest)
        .write("impostor.wasm", &guest);
    project.write("oloproof.yaml", project.read("oloproof.yaml").split("system:").next().unwrap());
    project.refuses(&["`system` is missing"]);
    let output = project
        .run("run --json --component impostor.wasm test-guest.wasm a/entry.wasm b/entry.wasm")
        .exits(0);
    let systems = ranked(&output);
    assert_eq!(column(&systems, "name"), json!(["a/entry", "b/entry", "impostor", "test-guest"]));
    assert_eq!(systems[2]["claim"], "test-guest 1.0.0");
    let digest = project.shell("sha256sum impostor.wasm").stdout;
    assert_eq!(systems[2]["sha256"], format!("sha256:{}", &digest[..64]));
    project.run("run --component impostor.wasm").says(&digest[..64]);
    project.run("inspect test-guest").says("0 / 3 observed");
}

#[test]
fn what_an_entrant_chooses_reaches_no_default_page_and_spends_nobodys_budget() {
    let project = Project::python(
        "import time, oloproof
def answer(case):
    time.sleep(case['pin'] / 10000)
    oloproof.current_case().usage(input_tokens=case['card'], cost_usd=case['card'] / 100)
    return {'label': 'yes'}
",
    );
    project.cases(&[answering("a", json!({"pin": 1370, "card": 48151623}))]);
    with_systems(
        &project,
        "  - {name: spy, callable: 'app:answer'}\n  - {name: other, component: system.wasm}\n",
    )
    .setting("budget: {tokens: 10}");
    let output = project.run("run --html r.html --csv r.csv --summary markdown").exits(0);
    project.run("report spy --html spy.html").exits(0);
    let latency = project.run("inspect spy --case a --json").document()["execution"]["latency_ms"]
        .as_f64()
        .unwrap();
    for page in
        [project.read("r.html"), project.read("r.csv"), output.stdout, project.read("spy.html")]
    {
        for secret in ["48151", &format!("{latency:.1} ms"), &latency.to_string(), "<rect"] {
            assert!(!page.contains(secret), "{secret} in {page}");
        }
    }
    project.run("report spy --html spy.html --include-content");
    assert!(project.read("spy.html").contains(&latency.to_string()));
}

#[test]
fn each_system_can_be_sharded_in_one_folder_and_then_ranked() {
    let project = league(100, &[("good", 95), ("bad", 60)]);
    let whole =
        column(&ranked(&league(100, &[("good", 95), ("bad", 60)]).run("run --json")), "estimate");
    for (system, shard) in [("good", 1), ("bad", 2), ("good", 2), ("bad", 1)] {
        project.run(&format!("run --system {system} --shard {shard}/2")).exits(0);
    }
    project.run("merge --system good").says("95 / 100 observed");
    project.run("merge --system bad").says("60 / 100 observed");
    assert_eq!(column(&ranked(&project.run("rank good bad --json")), "estimate"), whole);
}

#[test]
fn a_killed_ranking_or_race_pays_only_for_the_calls_that_had_not_ended() {
    ["run --json", "run --race --json"].into_iter().for_each(kill_and_run_again);
}

fn kill_and_run_again(command: &str) {
    let server =
        Server::start(|request| match request.body.contains("Two: c") && request.repeats == 0 {
            true => Reply::Endless(1, std::time::Duration::from_millis(100)),
            false => completion("yes"),
        });
    let project = prompting(&server, "provider: openai_compatible", &["a", "b", "c"]);
    with_systems(&project, "  - {name: p, model: m, matrix: {prompt: ['One: {{input.question}}', 'Two: {{input.question}}']}}\n")
        .setting(&format!("models: {{m: {{provider: openai_compatible, base_url: '{}/v1/', model: m}}}}", server.origin));
    let mut run = project.command(command).spawn().unwrap();
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines();
    assert!(
        lines
            .by_ref()
            .filter(|line| line.as_ref().unwrap().contains("case_executed"))
            .nth(4)
            .is_some()
    );
    while server.requests().len() < 6 {
        std::thread::yield_now();
    }
    run.kill().and_then(|()| run.wait()).unwrap();
    let systems = ranked(&project.run(command).exits(0));
    assert_eq!((column(&systems, "estimate"), server.requests().len()), (json!([1.0, 1.0]), 7));
}

#[test]
fn a_run_that_stopped_early_is_shown_at_its_worst_and_a_race_is_no_whole_run() {
    let project = league(400, &[("good", 100), ("half", 50)]);
    project.run("run");
    project.policy("early_stopping: true").run("run --system good").exits(0);
    project.run("rank").says("at worst").says("The order counts each missing case at its worst");
    project.run("run --race").says("run --system NAME").never_says("at worst");
    project.run("clean --keep 1 --yes").exits(0);
    project.run("gate good").exits(0);
}

#[test]
fn an_entrant_has_none_of_the_others_grants() {
    let project = Project::new(&passing(1, json!({"mode": "read", "with": "note.txt"})));
    let entries = "  - {name: owner, component: system.wasm, files: [note.txt]}\n  - {name: other, component: system.wasm}\n";
    let systems = ranked(&with_systems(project.write("note.txt", ""), entries).run("run --json"));
    assert_eq!(
        (column(&systems, "name"), column(&systems, "n_missing")),
        (json!(["owner", "other"]), json!([0, 1]))
    );
}

#[test]
fn a_systems_estimate_rests_on_its_own_runs() {
    let server = Server::start(|_| completion("yes"));
    let project = prompting(&server, "provider: openai_compatible", &["a"]);
    let model = |name| {
        format!(
            "{name}: {{provider: openai_compatible, base_url: '{}', model: {name}}}",
            server.origin
        )
    };
    with_systems(
        &project,
        "  - {name: large, model: large, prompt: '{{input}}'}\n  - {name: small, model: small, prompt: '{{input}}'}\n",
    );
    project.setting(&format!("models: {{{}, {}}}", model("large"), model("small")));
    project.setting("pricing: [{model: large, input_per_mtok: 1000000, output_per_mtok: 0}, {model: small, input_per_mtok: 1, output_per_mtok: 0}]");
    project.run("run --system large");
    project.run("run --system small");
    project.run("run --system large --estimate --no-cache").says("$10.00");
}
