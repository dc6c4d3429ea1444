//! Components that come from other people.

use std::fs;

use serde_json::json;
use wasm_encoder::{ComponentSection, CustomSection};

use crate::support::{Project, answering, checkout};

fn carrying(path: &str, contents: &str) -> Vec<u8> {
    let mut component = fs::read(checkout("tests/guest/system.wasm")).unwrap();
    let data = format!("{path}\0{contents}").into_bytes().into();
    CustomSection { name: "oloproof-file".into(), data }.append_to_component(&mut component);
    component
}

#[test]
fn another_authors_system_runs_on_this_suite_under_its_own_name() {
    let project = Project::copy_of("examples/support_bot");
    project.write("../theirs.wasm", fs::read(checkout("tests/guest/system.wasm")).unwrap());
    project.cases(&[answering("a", json!({})), answering("b", json!({}))]);
    project.system("reuse_instances: true").setting("concurrency: {system: 1}");
    fs::remove_file(project.path("system.wasm")).unwrap();

    project.run("run --component ../theirs.wasm").exits(3).says("2 / 2 observed");
    assert_eq!(project.output("b")["calls"], 1);
    let run = project.run("runs --json").document();
    assert_eq!(run["system"], json!({"name": "theirs", "version": null}));
    assert_eq!(run["component"]["claim"], "test-guest 1.0.0", "{run}");
    project.run("check --component ../theirs.wasm").exits(0).says("wasi:http denied");
    project.run("run --component absent.wasm").exits(2).says("`absent.wasm` cannot be opened");
}

#[test]
fn a_component_sees_the_files_that_it_carries_and_they_are_part_of_its_key() {
    let project = Project::new(&[answering("a", json!({"mode": "read", "with": "data/own.txt"}))]);
    project.write("data/own.txt", "the project's").system("files: [data]");
    for contents in ["first", "second"] {
        project.write("system.wasm", carrying("data/own.txt", contents)).run("run");
        assert_eq!(project.output("a")["found"], contents);
    }
}

#[test]
fn a_carried_path_must_be_plain() {
    let project = Project::scoring(1, 0, 0).with_own_cache();
    let absolute = project.path("../planted").display().to_string();
    for path in ["../../../planted", &absolute, "a/../../b", "", "a//b", "C:\\planted"] {
        project.write("system.wasm", carrying(path, "")).refuses(&["is not a plain relative path"]);
    }
    assert!(!project.path("../planted").exists());
}
