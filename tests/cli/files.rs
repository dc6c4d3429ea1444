//! What a guest is given: files, variables and its configuration.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Project, answering};

fn project_asking(orders: &[(&str, &str)]) -> Project {
    let case = |(id, (mode, with)): (usize, &(&str, &str))| {
        answering(id, json!({"mode": mode, "with": with}))
    };
    Project::new(&orders.iter().enumerate().map(case).collect::<Vec<Value>>())
}

#[test]
fn a_guest_reads_the_files_that_match_and_no_others() {
    let project = project_asking(&[
        ("read", "prompts/a.txt"),
        ("list", "prompts"),
        ("list", "."),
        ("read", "./docs/deep/er/[1].md"),
        ("read", "prompts/b.md"),
    ]);
    for name in [
        "prompts/a.txt",
        "prompts/b.md",
        "prompts/sub/c.txt",
        "prompts/.d.txt",
        "docs/deep/er/[1].md",
    ] {
        project.write(name, format!("{name} ☃"));
    }
    project.system("files: [prompts/*.txt, docs]").run("run");
    assert_eq!(project.output(0)["found"], "prompts/a.txt ☃");
    assert_eq!(project.output(1)["found"], json!(["a.txt"]));
    assert_eq!(project.output(2)["found"], json!(["docs", "prompts"]));
    assert_eq!(project.output(3)["found"], "docs/deep/er/[1].md ☃");
    project.assert_error(4, "failed", "add `files: [prompts/b.md]`");
}

#[test]
fn files_are_read_only_and_there_is_no_way_out_of_their_folder() {
    let project =
        project_asking(&[("write", "a.txt"), ("open", "a.txt"), ("open", ".."), ("open", "/")]);
    project.write("a.txt", "read only").system("files: [a.txt]").run("run");
    let refused = json!({"write": false, "truncate": false, "create": false, "rename": false, "remove": false});
    assert_eq!(project.output(0)["found"], refused);
    let opened = [1, 2, 3].map(|id| project.output(id)["found"].take());
    assert_eq!(opened, ["opened", "not-permitted", "not-permitted"]);
}

#[test]
fn no_pattern_shows_the_dataset_the_store_or_secrets() {
    let project = project_asking(&[("list", ".")]);
    project.run("run");
    project
        .write(".env", "KEY=1")
        .write(".env.local", "KEY=2")
        .write(".git/config", "")
        .write(".hidden", "");
    symlink(".env", project.path("innocent.txt")).unwrap();
    symlink("cases.jsonl", project.path("answers.txt")).unwrap();
    project
        .system(r#"files: ["**", "**/.*", ".*/*", ".hidden"]"#)
        .run("run")
        .exits(2)
        .says("`.*/*` is never shown");
    project.edit("oloproof.yaml", r#"".*/*", "#, "").run("run");
    assert_eq!(
        project.output(0)["found"],
        json!([".hidden", "oloproof.yaml", "release.yaml", "system.wasm"])
    );
}

#[test]
fn a_damaged_copy_of_the_files_is_replaced() {
    let project = project_asking(&[("read", "a.txt")]).with_own_cache();
    project.write("a.txt", "original").system("files: [a.txt]").run("run");
    let copy =
        fs::read_dir(project.path("../cache/oloproof/files")).unwrap().next().unwrap().unwrap();
    fs::write(copy.path().join("a.txt"), "damaged").unwrap();
    project.run("run --no-cache");
    assert_eq!(project.output(0)["found"], "original");
}

#[test]
fn config_and_env_reach_the_guest_as_written() {
    let project = project_asking(&[("config", ""), ("env", "MODE"), ("env", "PATH")]);
    project.system("config: {tone: no, depth: 3, nested: {list: [0.5, null, '007']}}");
    project.system("env: {MODE: '${PATH}'}").run("run");
    assert_eq!(
        project.output(0)["found"],
        json!({"tone": "no", "depth": 3, "nested": {"list": [0.5, null, "007"]}})
    );
    assert_eq!(project.output(1)["found"], "${PATH}");
    assert_eq!(project.output(2)["found"], Value::Null);
}
