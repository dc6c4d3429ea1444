//! The main outputs, whole: the exit code and both streams, as a user reads them.
//!
//! After a change that is meant, `INSTA_UPDATE=always cargo test snapshots` writes them again.

use serde_json::json;

use crate::models::prompting;
use crate::support::server::completion;
use crate::support::{Project, Reply, Server};

/// What differs from one run to the next.
const FILTERS: [(&str, &str); 9] = [
    (r"run_[0-9A-Z]{26}", "run_[ID]"),
    (r"\d{4}-\d\d-\d\d[ T][\d:.]+(Z| UTC)", "[TIME]"),
    (r"sha256:[0-9a-f]{64}", "sha256:[DIGEST]"),
    (r"[\d.]+ ms", "[N] ms"),
    (r#""(latency_ms|wait_ms)":[\d.]+"#, r#""$1":"[N]""#),
    (r"127\.0\.0\.1:\d+", "127.0.0.1:[PORT]"),
    (r"(?m)^  (time     |at once  ) .*", "  $1 [DURATION]"),
    // How many of them there are depends on the machine's speed.
    (r#"(?m)^.*"type":"provisional_metrics".*\n"#, ""),
    // Enough digits to see a change of method, and too few to see one of processor.
    (r"(\d\.\d{6})\d+", "$1"),
];

#[track_caller]
fn snapshot(name: &str, project: &Project, commands: &[&str]) {
    let show = |command: &&str| {
        let output = project.run(command);
        let streams = [("stdout", &output.stdout), ("stderr", &output.stderr)];
        let streams = streams.map(|(name, text)| {
            if text.is_empty() { String::new() } else { format!("----- {name}\n{text}") }
        });
        format!("$ oloproof {command}\nexit {}\n{}\n", output.code.unwrap(), streams.concat())
    };
    let shown: String = commands.iter().map(show).collect();
    insta::with_settings!({filters => FILTERS.to_vec(), omit_expression => true}, {
        insta::assert_snapshot!(name, shown);
    });
}

/// Thirteen cases that pass, four that fail and one without an answer, against a floor of 60%.
fn recorded(cases: usize) -> Project {
    let case = |id: usize| {
        let new = [json!("yes"), json!("no"), json!(null)]
            [usize::from(id >= 13) + usize::from(id >= 17)]
        .clone();
        json!({"id": id, "input": format!("question {id}"), "expected": "yes", "new": new, "old": if id.is_multiple_of(2) { "yes" } else { "no" }})
    };
    let project =
        Project::new(&(0..cases).map(case).collect::<Vec<_>>()).with_variable("COLUMNS", "100");
    project.answered_by("recorded: {output: new}").edit("oloproof.yaml", ", field: label", "");
    project.setting("concurrency: {system: 1}").rule("min: 0.6");
    project
}

#[test]
fn a_run_and_the_commands_that_read_it() {
    let commands = [
        "run",
        "run",
        "gate latest",
        "plan latest",
        "plan",
        "runs",
        "inspect latest --failures --limit 2",
        "inspect latest --case 13",
        "inspect latest --confusion exact_label",
        "clean --keep 1",
    ];
    snapshot("run", &recorded(18).with_own_cache(), &commands);
}

#[test]
fn a_comparison() {
    let project = recorded(18);
    project.write("old.yaml", project.read("oloproof.yaml").replace("output: new", "output: old"));
    project.rule("kind: non_inferiority, margin: 0.1");
    snapshot(
        "comparison",
        &project,
        &[
            "run --baseline-config old.yaml",
            "compare latest latest~1",
            "gate latest --summary markdown --include-content",
        ],
    );
}

#[test]
fn json() {
    snapshot(
        "json",
        &recorded(1),
        &["run --json", "inspect latest --json", "inspect latest --case 0 --json", "runs --json"],
    );
}

#[test]
fn a_prompt_and_its_judge() {
    let server = Server::start(|request| match &request.body {
        body if body.contains("Rubric:") => completion(r#"{"rationale": "Polite.", "pass": true}"#),
        body if body.contains("long") => Reply::json(400, json!({"error": "too long"})),
        _ => completion("yes"),
    });
    let project = prompting(&server, "provider: openai_compatible", &["short", "long"]);
    project.first_evaluator(
        "type: rubric_judge, criterion: kind, model: writer, rubric_text: Be kind",
    );
    project.setting("pricing: [{model: small, input_per_mtok: 1000, output_per_mtok: 2000}]");
    snapshot(
        "prompt",
        &project,
        &[
            "run --estimate",
            "check --no-call",
            "run",
            "inspect latest --case short",
            "inspect latest --case long",
            "run --estimate",
        ],
    );
}

#[test]
fn help_and_errors() {
    let project = recorded(1);
    project.write("typo.yaml", project.read("oloproof.yaml").replace("exact_match", "exact_mach"));
    snapshot(
        "help_and_errors",
        &project,
        &[
            "--help",
            "run --help",
            "run --config typo.yaml",
            "gate latest",
            "run --json --policy absent.yaml",
        ],
    );
}
