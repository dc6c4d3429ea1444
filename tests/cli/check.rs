use serde_json::json;

use crate::support::{Output, Project};

#[test]
fn shows_imports_grants_files_and_one_case_and_stores_nothing() {
    let project = Project::scoring(20, 1, 1);
    project
        .write("notes.txt", "")
        .system("files: [notes.txt]")
        .system("env: {MODE: strict}")
        .judge("");
    project
        .run("check")
        .exits(0)
        .says("project test: 22 cases")
        .says("wasi:filesystem 1 file, read-only")
        .says("wasi:cli its log, and the variables MODE")
        .says("wasi:sockets denied")
        .says("oloproof:eval/models denied")
        .says("sees 1 file\n notes.txt")
        .says("wasi:filesystem denied: no file is granted")
        .says("criterion judged: passed");
    assert!(!project.path(".oloproof").exists());

    project.run("check --case 20").exits(0).says("criterion exact_label: failed");
    project.run("check --case 21").exits(3).says("met an error");
    project.run("check --case 22").exits(2).says("no such case");
    let document = project.run("check --no-call --json").exits(0).document();
    assert_eq!(document["trial"], json!(null));
    assert_eq!(document["guests"][0]["files"], json!(["notes.txt"]));
}

#[test]
fn the_pass_counts_that_it_names_are_those_that_decide_a_run() {
    for rule in ["min: 0.5", "max: 0.4", "max_failures: 3"] {
        let check = Project::scoring(24, 0, 0).rule(rule).run("check --json").document();
        for (state, code) in [("pass", 0), ("fail", 1)] {
            let [least, most] = [0, 1].map(|end| check["rules"][0][state][end].as_i64().unwrap());
            for passed in
                [least - 1, least, most, most + 1].into_iter().filter(|n| (0..=24).contains(n))
            {
                let run = Project::scoring(passed as usize, 24 - passed as usize, 0)
                    .rule(rule)
                    .run("run");
                assert_eq!(
                    run.code == Some(code),
                    (least..=most).contains(&passed),
                    "{rule} at {passed}"
                );
            }
        }
    }
    Project::scoring(10, 0, 0)
        .rule("min: 0.9")
        .run("check")
        .says("no count gives PASS; FAIL from 0 to 6");
}

#[test]
fn doctor_says_what_is_missing_and_what_the_caches_hold() {
    let project = Project::scoring(1, 0, 0).with_own_cache();
    project.run("run");
    let report = project.run("doctor --json").exits(0).document();
    assert!(report["caches"][0]["bytes"].as_u64().unwrap() > 100_000, "{report}");
    project.run("doctor").says("runtime missing: the first run sets it up");

    let bare = project.command("doctor").env("PATH", "/nonexistent").output().unwrap();
    Output::from(bare)
        .exits(0)
        .says("node missing: install Node.js")
        .says("cargo missing: install Rust");
}
