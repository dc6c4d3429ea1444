//! A run on a machine that lets it down.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::{Output, Project, passing};

const STORE: &str = ".oloproof/evidence.db";

fn ids<'a>(cases: impl IntoIterator<Item = &'a Value>) -> BTreeSet<String> {
    cases.into_iter().map(|case| case["scenario_id"].to_string()).collect()
}

#[test]
fn a_run_that_is_killed_at_any_moment_loses_nothing_that_it_announced() {
    // Each case fails, so that `inspect --failures` lists all, finished or not.
    let project = Project::scoring(0, 40, 0);
    project.rule("max: 0.2").setting("concurrency: {system: 2}").run("run").exits(0);
    let start = || {
        fs::remove_dir_all(project.path(".oloproof")).unwrap();
        (project.command("run --json").spawn().unwrap(), Instant::now())
    };
    let decisions = |run: &Output| run.events("run_decided")[0]["verdict"]["decisions"].clone();
    let (whole, started) = start();
    let expected = decisions(&whole.wait_with_output().unwrap().into());
    let (mut length, mut chance, mut cut_midway) =
        (started.elapsed(), fastrand::Rng::with_seed(8), 0);

    // On a busy machine fewer kills land among the cases, so it goes on until enough have.
    for round in 0..1000 {
        if round >= 100 && cut_midway >= 10 {
            break;
        }
        let (mut run, _) = start();
        std::thread::sleep(length.mul_f64(chance.f64()));
        run.kill().and_then(|()| run.wait()).unwrap();
        let mut printed = String::new();
        run.stdout.unwrap().read_to_string(&mut printed).unwrap();
        let events: Vec<Value> =
            printed.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let announced = ids(events.iter().filter(|event| event["type"] == "case_executed"));

        let cases = match project.run("runs").exits(0).stdout.is_empty() {
            true => Vec::new(),
            false => project.run("inspect latest --failures --json").exits(0).lines(),
        };
        let stored = ids(cases.iter().filter(|case| !case["execution"].is_null()));
        assert!(announced.is_subset(&stored), "{announced:?} {stored:?}");
        cut_midway += usize::from((1..40).contains(&stored.len()));
        // The machine's load changes, and the moments should still fall within the run.
        length = length.mul_f64(if stored.len() == 40 { 0.9 } else { 1.03 });

        let resumed = project.run("run --json").exits(0);
        assert_eq!((resumed.calls(), decisions(&resumed)), (40 - stored.len(), expected.clone()));
    }
    assert!(cut_midway >= 10, "{cut_midway}");
}

#[test]
fn a_disk_that_fills_stops_the_run_and_keeps_what_was_stored() {
    let project = Project::new(&passing(30, json!({"mode": "large_answer", "with": 1})));
    project.setting("concurrency: {system: 1}").run("check").exits(0);
    let stopped = project.shell("trap '' XFSZ; ulimit -f 8000; oloproof run --json");
    let stored = stopped.exits(5).says("make room on the disk").never_says("Gate:").calls();
    assert_eq!(project.run("run --json").exits(0).calls(), 30 - stored);
}

#[test]
fn a_read_only_folder_is_named_with_the_way_out() {
    let project = Project::scoring(10, 0, 0);
    // Root would write all the same.
    let user = if rustix::process::geteuid().is_root() {
        "setpriv --bounding-set=-dac_override"
    } else {
        ""
    };
    let read_only = |command: &str| {
        project.shell(&format!("trap 'chmod -R u+w .' EXIT; chmod -R a-w .; {user} {command}"))
    };
    read_only("oloproof run").exits(5).says("set OLOPROOF_HOME");
    read_only("env OLOPROOF_HOME=../elsewhere oloproof run").exits(0);
    project.run("run").exits(0);
    read_only("oloproof run").exits(5).says("set OLOPROOF_HOME");
    assert_eq!(project.run("run --json").calls(), 0);
}

#[test]
fn a_damaged_store_is_named_and_left_as_it_is() {
    let project = Project::scoring(100, 0, 0);
    project.run("run").exits(0);
    let whole = fs::read(project.path(STORE)).unwrap();
    let overwritten =
        |from: usize, to: usize| [&whole[..from], &vec![0xa5; to - from], &whole[to..]].concat();
    for damaged in
        [overwritten(0, 100), overwritten(4096, whole.len()), whole[..whole.len() / 2].into()]
    {
        for command in ["run", "gate latest", "clean --keep 0 --yes"] {
            project.write(STORE, &damaged).run(command).exits(5).says("nothing was deleted");
            assert!(fs::read(project.path(STORE)).unwrap() == damaged, "{command}");
        }
    }
}

#[test]
fn damaged_compiled_code_is_never_run() {
    let project = Project::scoring(10, 0, 0).with_own_cache();
    project.run("run").exits(0);
    let file = fs::read_dir(project.path("../cache/oloproof/compiled"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let whole = fs::read(&file).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 4] ^= 1;
    for damaged in [flipped, whole[..whole.len() / 2].into(), Vec::new()] {
        fs::write(&file, damaged).unwrap();
        project.run("run --no-cache").exits(0).says("10 / 10 observed");
        assert!(fs::read(&file).unwrap() == whole);
    }
}

#[test]
fn it_runs_with_little_address_space_and_few_open_files() {
    let project =
        Project::new(&passing(100, json!({"mode": "read", "with": "note", "sleep_ms": 20})));
    project.write("note", "text").system("files: [note]").setting("concurrency: {system: 100}");
    for limits in ["-v 2000000", "-v 1250000", "-n 48"] {
        project
            .shell(&format!("ulimit {limits}; oloproof run --no-cache"))
            .exits(0)
            .says("100 / 100 observed");
    }
    project.shell("ulimit -n 20; oloproof run").exits(5).says("raise `ulimit -n`");
    project.system("memory_mb: 4096").cases(&passing(1, json!({"mode": "allocate", "with": 1900})));
    project.shell("ulimit -v 2000000; oloproof run").exits(5).says("no more memory for a guest");
}
