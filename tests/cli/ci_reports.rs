//! Markdown, JUnit and the page, as files. `tests/browser` opens the page and renders the Markdown.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Project, answering, passing};

const REPORTS: &str = "--summary markdown --junit junit.xml --html page.html";

#[test]
fn a_bad_path_fails_before_any_call_and_harms_nothing() {
    let project = Project::scoring(10, 0, 0);
    project.write("../outside/canary", "kept").write("folder/file", "");
    symlink("../outside/canary", project.path("link")).unwrap();
    symlink("../outside", project.path("out")).unwrap();
    project.shell("mkfifo pipe").exits(0);
    let cases = project.read("cases.jsonl");
    for (path, words) in [
        ("absent/report", "cannot be written"),
        ("absent/", "absent/"),
        ("folder", "not a regular file"),
        ("pipe", "not a regular file"),
        ("link", "leads out"),
        ("out/report", "leads out"),
        ("cases.jsonl", "not an earlier file of this kind"),
    ] {
        for flag in ["--junit", "--html"] {
            project.run(&format!("run {flag} {path}")).exits(2).says(words);
        }
    }
    project.run("run --junit same --html same").exits(2);
    assert_eq!(project.run("runs").stdout, "");
    project.run("run").exits(0);
    project.run("export latest --output .").exits(2).says("cases.jsonl: it exists");
    project.run("export latest --output out/bundle").exits(2).says("leads out");
    assert_eq!(
        (project.read("cases.jsonl"), project.read("../outside/canary")),
        (cases, "kept".into())
    );
    assert_eq!(fs::read_dir(project.path("../outside")).unwrap().count(), 1);
}

#[test]
fn case_text_is_in_no_report_unless_it_is_asked_for() {
    let mut cases = passing(20, json!({"with": "private input"}));
    cases[0]["expected"]["label"] = json!("private reference");
    cases[1] = answering(1, json!({"mode": "fail", "with": "private error"}));
    let project = Project::new(&cases);
    let reports = |arguments: &str| {
        // The policy has no rule for a comparison.
        let code = if arguments.starts_with("compare") { 3 } else { 0 };
        let summary = project.run(&format!("{arguments} {REPORTS}")).exits(code).stdout;
        [summary, project.read("junit.xml"), project.read("page.html")]
    };
    let [summary, _, page] = &reports("run");
    assert!(
        summary.starts_with("### Gate: ALLOW (exit 0)\n") && page.contains("holds no case's text")
    );
    for command in ["run", "gate latest", "compare latest latest~1"] {
        for report in reports(command) {
            assert!(
                !report.contains("private") && report.contains("an error that the system raised"),
                "{report}"
            );
        }
        for report in reports(&format!("{command} --include-content")) {
            assert!(
                ["input", "reference", "error"]
                    .iter()
                    .all(|part| report.contains(&format!("private {part}")))
            );
        }
    }
}

#[test]
fn a_report_exits_zero_and_says_when_the_gate_has_changed() {
    let project = Project::scoring(8, 2, 0);
    project.rule("min: 0.3").run("run").exits(0);
    project.rule("max_failures: 0").run("report latest --html page.html").exits(0);
    let page = project.read("page.html");
    assert!(
        page.contains("<h1>Gate: BLOCK (exit 1)")
            && page.contains("When the run ended, it was ALLOW")
    );
}

/// The name, the outcome and the message of each test, as Python's parser reads them.
fn junit_tests(project: &Project) -> Value {
    let script = r#"python3 -c 'import json, xml.etree.ElementTree as xml
root = xml.parse("junit.xml").getroot()
outcome = lambda test: next((part.tag for part in test if part.tag != "system-out"), "passed")
tests = {test.get("name"): outcome(test) for test in root.iter("testcase")}
assert int(root.get("failures")) == list(tests.values()).count("failure")
print(json.dumps(tests))'"#;
    project.shell(script).exits(0).document()
}

#[test]
fn junit_fails_just_when_the_gate_blocks() {
    let mut cases = passing(10, json!({}));
    cases[0] = answering(
        "]]><a>\u{1b}\u{fffe}&",
        json!({"mode": "fail", "with": "]]>\u{0}\u{ffff}</testcase>"}),
    );
    let project = Project::new(&cases).with_toolchains();
    let rules = "rules:
  - {id: '<easy>', metric: exact_label, min: 0.1}
  - {id: open, metric: exact_label, min: 0.9}
";
    for (policy, code, gate, open) in [
        ("", 3, "failure", "failure"),
        ("block_on: [FAIL]", 0, "passed", "skipped"),
        ("block_on: [FAIL]\nrequire_approval: true", 6, "failure", "skipped"),
    ] {
        project.write("release.yaml", rules).policy(policy);
        project.run("run --junit junit.xml --include-content").exits(code);
        assert_eq!(junit_tests(&project), json!({"gate": gate, "<easy>": "passed", "open": open}));
    }
    project.run("run --limit 2 --junit junit.xml").exits(0);
    assert_eq!(junit_tests(&project), json!({"gate": "skipped"}));
    project.run("gate latest --junit junit.xml").exits(5);
    assert_eq!(junit_tests(&project), json!({"gate": "error"}));
}
