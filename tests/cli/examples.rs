use serde_json::json;

use crate::support::{Project, passing};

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
fn the_test_guests_are_built_from_their_sources() {
    let project = Project::copy_of("tests/guest");
    project.cases(&passing(1, json!({}))).run("run").exits(0).says("1 / 1 observed");
}

#[test]
fn a_system_and_a_judge_in_c() {
    let project = Project::copy_of("examples/roman_numerals");
    project.run("run").exits(0).says("30 / 30 observed");
    project.run("inspect latest --case 1994").says("MCMXCIV").says("│ writing 1994");
    project.cases(&[json!({"id": "zero", "input": 0})]).run("run").says("from 1 to 3999");
}

#[test]
fn model_written_code_passes_or_fails_and_is_never_missing() {
    let project = Project::copy_of("examples/code_tests").with_toolchains();
    project.run("run").exits(0).says("7 / 14 observed · 0 missing");
    for (task, status, words) in [
        ("triangle", "passed", ""),
        ("stairs", "passed", ""),
        ("largest", "failed", "AssertionError"),
        ("halvings", "failed", "timed out"),
        ("sign", "failed", "exited"),
        ("negate", "failed", "exited"),
        ("repeat", "failed", "memory limit"),
        ("square", "failed", "FileNotFoundError"),
        ("cube", "failed", "PermissionError"),
    ] {
        let judgment = &project.case(task)["judgments"][0];
        assert_eq!(judgment["status"], status, "{judgment}");
        assert!(judgment["detail"].to_string().contains(words), "{judgment}");
    }
    assert_eq!(project.run("run --json").judge_calls("tests_pass"), 0);
}
