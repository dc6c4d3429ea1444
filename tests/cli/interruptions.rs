//! No run here ends by itself within minutes, and one that did would not be partial.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{BINARY, Output, Project, answering, passing};

/// Ten cases that answer at once, then twenty that never do.
fn project_that_sticks(mode: &str) -> Project {
    let stuck = (10..30).map(|id| answering(id, json!({"mode": mode})));
    let project =
        Project::new(&passing(10, json!({})).into_iter().chain(stuck).collect::<Vec<_>>());
    project.system("timeout_s: 200").setting("concurrency: {system: 30}");
    project
}

/// Starts a run, and reads its events until the ten quick cases are judged.
fn run_until_stuck(project: &Project) -> (Child, Lines<BufReader<ChildStdout>>) {
    let mut run = project.command("run --json").spawn().unwrap();
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines();
    let judged = lines.by_ref().filter(|line| line.as_ref().unwrap().contains("case_judged"));
    assert_eq!(judged.take(10).count(), 10);
    (run, lines)
}

fn send(run: &Child, signal: Signal) {
    kill_process(Pid::from_child(run), signal).unwrap();
}

fn ended(run: Child) -> Output {
    run.wait_with_output().unwrap().into()
}

#[track_caller]
fn assert_partial_and_resumable(project: &Project, status: &str) {
    let stored = project.run("inspect latest --json").exits(0).document();
    assert_eq!((&stored["status"], &stored["completeness"]), (&json!(status), &json!("PARTIAL")));
    assert_eq!(stored["verdict"], Value::Null);
    assert_eq!(
        stored["metrics"][0]["display"]["denominator"],
        "10 / 10 observed · 20 missing · 0 excluded"
    );
    assert_eq!(project.run("inspect latest --failures --json").lines().len(), 20);

    project.cases(&passing(30, json!({})));
    assert_eq!(project.run("run --json").exits(0).calls(), 20);
}

#[test]
fn a_signal_stops_spinning_and_sleeping_guests_and_keeps_finished_cases() {
    for (signal, name, mode) in
        [(Signal::INT, "SIGINT", "spin"), (Signal::TERM, "SIGTERM", "sleep_forever")]
    {
        let project = project_that_sticks(mode);
        let (run, lines) = run_until_stuck(&project);
        send(&run, signal);
        let rest: Vec<Value> =
            lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
        ended(run).exits(5).says("[CANCELLED/PARTIAL]").says(name).never_says("Gate:");

        let [.., snapshot, finished, error] = &rest[..] else { panic!("{rest:?}") };
        assert_eq!((&snapshot["cases_done"], &snapshot["cases_total"]), (&json!(10), &json!(30)));
        assert_eq!((&finished["status"], &finished["exit_code"]), (&json!("CANCELLED"), &json!(5)));
        assert_eq!((&error["type"], &error["kind"]), (&json!("error"), &json!("run_stopped")));
        assert_partial_and_resumable(&project, "CANCELLED");
    }
}

#[test]
fn a_closed_pipe_is_noticed_without_waiting_for_another_case() {
    let project = project_that_sticks("sleep_forever");
    let (run, lines) = run_until_stuck(&project);
    drop(lines);
    ended(run).exits(5).says("[RUN_ERROR/PARTIAL]").never_says("panicked");
    assert_partial_and_resumable(&project, "RUN_ERROR");
}

#[test]
fn head_on_both_streams_exits_five() {
    let project = project_that_sticks("sleep_forever");
    let mut shell = std::process::Command::new("bash");
    shell.args(["-c", r#""$0" run --json 2>&1 | head -3; exit "${PIPESTATUS[0]}""#, BINARY]);
    let output =
        shell.current_dir(project.path("")).env_clear().envs(project.environment()).output();
    assert_eq!(Output::from(output.unwrap()).exits(5).lines().len(), 3);
    project.run("runs").says("RUN_ERROR/PARTIAL");
}

#[test]
fn a_reader_that_has_stalled_cannot_keep_a_run_from_stopping() {
    let mut cases = passing(1000, json!({}));
    cases.push(answering("stuck", json!({"mode": "sleep_forever"})));
    let project = Project::new(&cases);
    let mut run = project.system("timeout_s: 600").command("run --json").spawn().unwrap();
    let _unread = run.stdout.take();
    // By then its events are more than a pipe holds.
    let observed =
        || project.run("inspect latest --json").document()["metrics"][0]["n_observed"].as_u64();
    while observed() < Some(300) {
        thread::sleep(Duration::from_millis(50));
    }
    send(&run, Signal::TERM);
    ended(run).exits(5).says("[CANCELLED/PARTIAL]");
}

#[test]
fn a_run_whose_process_died_reads_as_partial() {
    let project = project_that_sticks("sleep_forever");
    let (run, _lines) = run_until_stuck(&project);
    project.run("runs").says("RUNNING/PARTIAL");
    project.run("gate latest").exits(5);
    send(&run, Signal::KILL);
    assert_eq!(ended(run).code, None);
    project.run("inspect latest").says("its process died");
    assert_partial_and_resumable(&project, "RUN_ERROR");
}

#[test]
fn a_partial_run_blocks_unless_the_policy_lets_its_missing_cases_speak() {
    let project = project_that_sticks("sleep_forever");
    let (run, _lines) = run_until_stuck(&project);
    send(&run, Signal::INT);
    ended(run).exits(5);
    project.rule("min: 0.1").run("gate latest").exits(5).says("floor: PASS").says("partial_run");
    project.rule("max: 0.1").run("gate latest").exits(1);
    project.rule("min: 0.1").policy("block_on_partial_run: false").run("gate latest").exits(0);
    project.rule("min: 0.5").policy("block_on_partial_run: false").run("gate latest").exits(3);
}
