//! A project file may come from a stranger.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use crate::support::{Output, Project, Terminal, passing};

const NEEDS_CONSENT: &[&str] = &["needs your consent", "--trust", "OLOPROOF_TRUST=1"];

fn reading_outside() -> Project {
    let project =
        Project::new(&passing(10, json!({"mode": "read", "with": "../shared/notes.txt"})));
    project.write("../shared/notes.txt", "CANARY").system("files: [../shared/*.txt]");
    project
}

#[test]
fn every_way_out_of_the_project_is_listed_with_its_place() {
    let project = Project::scoring(1, 0, 0);
    for name in ["cases.jsonl", "system.wasm"] {
        fs::rename(project.path(name), project.path(&format!("../{name}"))).unwrap();
    }
    project
        .write("../secret.txt", "CANARY")
        .write("../crate/Cargo.toml", "")
        .write("prompts/own.txt", "");
    symlink("../system.wasm", project.path("system.wasm")).unwrap();
    symlink("../../secret.txt", project.path("prompts/link.txt")).unwrap();
    project.dataset(dunce::canonicalize(project.path("../cases.jsonl")).unwrap().to_str().unwrap());
    project.system("files: [prompts/*]").system("source: ../crate");
    project.refuses(NEEDS_CONSENT);
    project.refuses(&[
        "/cases.jsonl (oloproof.yaml:3: dataset)",
        "/crate (oloproof.yaml:7: system.source)",
        "/secret.txt (oloproof.yaml:8: system.files[0])",
        "/system.wasm (oloproof.yaml:10: system.component)",
    ]);
    project.run("run").never_says("own.txt").never_says("CANARY");
}

#[test]
fn the_flag_and_the_variable_give_consent_for_one_command() {
    let project = reading_outside();
    let with_variable =
        |value| Output::from(project.command("run").env("OLOPROOF_TRUST", value).output().unwrap());
    with_variable("0").exits(2);
    with_variable("1").exits(0);
    project.run("run --trust").exits(0);
    assert_eq!(project.output(0)["found"], "CANARY");
    project.run("run").exits(2);
}

#[test]
fn a_terminal_is_asked_once_for_each_list() {
    let project = reading_outside();
    for (answer, code) in [("\n", 2), ("\u{3}", 5), ("y\n", 0)] {
        let mut terminal = Terminal::open(&project, "run", 200);
        terminal.wait_for(&["shared/notes.txt", "[y/N]"]);
        terminal.type_keys(answer);
        terminal.exits(code);
    }
    project.run("run").exits(0);
    project.write("../shared/more.txt", "").run("run").exits(2).says("more.txt");
}

#[test]
fn a_store_that_came_with_the_project_is_refused() {
    let project = Project::scoring(10, 0, 0);
    let git = |arguments: &str| {
        let output =
            Command::new("git").args(arguments.split(' ')).current_dir(project.path("")).output();
        Output::from(output.unwrap()).exits(0)
    };
    git("init");
    project.run("run").exits(0);
    git("add --all");
    project.run("run").exits(0);
    git("add --force .oloproof/evidence.db");
    for command in ["run", "gate latest"] {
        project.run(command).exits(2).says("git tracks this store");
    }
}

#[test]
fn a_store_that_is_a_link_is_refused() {
    for link in [".oloproof", ".oloproof/evidence.db", ".oloproof/locks/setup"] {
        let project = Project::scoring(1, 0, 0);
        project.write("../victim", "CANARY");
        fs::create_dir_all(project.path(link).parent().unwrap()).unwrap();
        symlink(project.path("../victim"), project.path(link)).unwrap();
        project.run("run").exits(2).says("must not be a link");
        assert_eq!(project.read("../victim"), "CANARY");
    }
}
