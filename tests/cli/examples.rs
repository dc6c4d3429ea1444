use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::{Output, Project, passing};

#[test]
fn the_readmes_first_example_passes_its_gate() {
    let project = Project::copy_of("examples/unit_converter");
    project.run("run").exits(0).says("Gate: ALLOW").says("57 / 60 observed · 0 missing");
    project.run("inspect latest --case 12").says("│ found no amount with two units");
}

#[test]
fn support_bot_is_undecided_and_plans_1614_more_cases() {
    let project = Project::copy_of("examples/support_bot");
    let run = project.run("run --json").exits(3).says("13 / 18 observed");
    let id = run.lines()[0]["run_id"].as_str().unwrap().to_owned();
    let plan = project.run(&format!("plan {id} --run")).exits(0).stdout;
    let is_timed =
        |line: &&str| line.starts_with("  time      ") || line.starts_with("  at once   ");
    let (timed, fixed): (Vec<&str>, Vec<&str>) = plan.lines().partition(is_timed);
    assert_eq!(timed.len(), 2);
    let expected = format!(
        "Run {id}
  observed  18 cases

exact-label-floor: about 1614 more cases would decide it, if the observed rate holds (1632 in total)
  tokens    none reported by this run's providers
  assuming  the cases to come resemble the 18 already run
            cases run one after another; concurrency divides the time and not the cost
  power     that size gives even odds; 3330 more give an 80% chance (3348 in total)"
    );
    assert_eq!(fixed.join("\n"), expected);
}

#[test]
fn banking77_learns_from_its_files() {
    let project = Project::copy_of("examples/banking77");
    project.write(
        "data/train.csv",
        "text,category\r\nI lost my card,lost\r\n\"Top up, please\",top_up\r\n",
    );
    project.write(
        "data/test.csv",
        "text,category\r\n\"\nlost card\",lost\r\ntop up,top_up\r\ncard,top_up\r\n",
    );
    project.run("run").says("2 / 3 observed · 0 missing");
}

#[test]
fn the_test_guest_is_built_from_its_source() {
    let project = Project::copy_of("tests/guest");
    project.cases(&passing(1, json!({}))).run("run").exits(0).says("1 / 1 observed");
}

#[test]
fn a_component_is_refused_once_its_source_changes() {
    let project = Project::copy_of("examples/support_bot");
    project.edit("system/src/lib.rs", "\"refund\"", "\"paid\"");
    project.refuses(&["system.component: `system.wasm` is stale", "run `oloproof build`"]);

    fs::remove_dir_all(project.path("system")).unwrap();
    project.run("run").exits(3);
}

#[test]
fn line_ends_build_output_and_editors_files_do_not_make_it_stale() {
    let project = Project::copy_of("examples/support_bot");
    project.write("system/src/lib.rs", project.read("system/src/lib.rs").replace('\n', "\r\n"));
    for name in ["system/target/out.rs", "system/.DS_Store", "system/src/lib.rs~"] {
        project.write(name, "noise");
    }
    project.run("run").exits(3);
}

#[test]
fn build_names_what_it_lacks() {
    let project = Project::scoring(1, 0, 0);
    project.run("build").exits(2).says("add `source: FOLDER`");
    project
        .system("source: src")
        .write("src/main.py", "")
        .run("build")
        .exits(2)
        .says("has no Cargo.toml");

    let project = Project::copy_of("examples/support_bot");
    let without_rust =
        project.command("build").env("PATH", Path::new("/nonexistent")).output().unwrap();
    Output::from(without_rust).exits(2).says("install Rust");
    fs::remove_file(project.path("system.wasm")).unwrap();
    project.refuses(&["run `oloproof build`"]);
}
