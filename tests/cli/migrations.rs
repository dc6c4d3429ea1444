//! Stores of earlier formats.

use std::collections::BTreeMap;
use std::fs;
use std::time::Instant;

use rusqlite::Connection;
use rusqlite::types::Value;
use serde_json::json;

use crate::support::server::completion;
use crate::support::{Output, Project, Server};

const STORE: &str = ".oloproof/evidence.db";

fn sample(name: &str) -> Project {
    let project = Project::copy_of(&format!("tests/stores/{name}")).trusted();
    restore(&project);
    project
}

fn restore(project: &Project) {
    let _ = fs::remove_dir_all(project.path(".oloproof"));
    project.write(STORE, fs::read(project.path("sample.db")).unwrap());
}

fn connect(project: &Project) -> Connection {
    Connection::open(project.path(STORE)).unwrap()
}

fn format_of(project: &Project) -> u32 {
    connect(project).pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

type Tables = BTreeMap<String, Vec<Vec<Value>>>;

fn tables(project: &Project) -> Tables {
    let store = connect(project);
    let rows = |query: &str| -> Vec<Vec<Value>> {
        let mut query = store.prepare(query).unwrap();
        let columns = query.column_count();
        let rows = query.query_map([], |row| (0..columns).map(|at| row.get(at)).collect());
        rows.unwrap().map(Result::unwrap).collect()
    };
    let table = |row: Vec<Value>| {
        let Value::Text(name) = &row[0] else { panic!("{row:?}") };
        (name.replace("standings", "validations"), rows(&format!("SELECT * FROM {name}")))
    };
    rows("SELECT name FROM sqlite_schema WHERE type = 'table'").into_iter().map(table).collect()
}

/// Every row is still there, with any new columns after its old ones.
#[track_caller]
fn assert_whole(project: &Project, before: &Tables) {
    let after = tables(project);
    for (name, rows) in before {
        assert_eq!(rows.len(), after[name].len(), "{name}");
        assert!(rows.iter().zip(&after[name]).all(|(old, new)| new.starts_with(old)), "{name}");
    }
}

#[test]
fn the_stored_sample_of_format_one_opens_whole() {
    let project = sample("format-1");
    let runs = project.run("runs --json").exits(0).lines();
    assert_eq!(runs.iter().map(|run| &run["verdict"]["exit_code"]).collect::<Vec<_>>(), [3, 0]);
    project.run("gate latest").exits(3).says("Evidence: current");
    project.run("inspect latest").says("1 case broke: b").says("2 / 3 observed · 1 missing");
    project.run("inspect sha256:").exits(0).says("3 paired");
    assert_eq!(project.case("a")["execution"]["artifacts"][0]["payload"], json!({"ids": ["d1"]}));
    assert_eq!(project.output("b"), "wrong é");
    // Its labels keep the older run.
    project.run("clean --keep 0").says("1 run,").never_says(runs[1]["run_id"].as_str().unwrap());
    assert_eq!(project.run("run --json").calls(), 1);
}

#[test]
fn runs_answers_comparisons_labels_and_validations_still_hold() {
    // The labels of the first sample are all of good answers, which cannot validate a judge.
    let samples = [("format-1-judged", 0, "refused", 16, 3), ("format-2", 1, "validated", 32, 0)];
    for (name, model_calls, status, labels, exit) in samples {
        let proxy = Server::start(|_| completion("A new answer"));
        let project = sample(name).with_variable("http_proxy", &proxy.origin);
        let before = tables(&project);
        assert!(
            ["validations", "comparisons", "looks"].iter().all(|name| !before[*name].is_empty())
        );
        assert_eq!(project.run("runs --json").exits(0).lines().len(), 2);
        assert_whole(&project, &before);

        project
            .run("evaluators list")
            .says(&format!("kind: {status}"))
            .says(&format!("{labels} labels"));
        project.run("gate latest").exits(exit).says("Evidence: current");
        project.run("inspect sha256:").exits(0).says("16 paired");
        let case = project.case("c1");
        assert_eq!(case["execution"]["output"], "Hello, Greet visitor 1");
        assert_eq!(case["execution"]["transcript"].as_array().unwrap().len(), model_calls);
        project
            .run("run --baseline latest")
            .exits(exit)
            .says("execution 16 hit/0 miss; judgment 16 hit/0 miss");
        assert_eq!(proxy.connections(), 0);
        assert_eq!(project.read("labels/kind.jsonl").lines().count(), labels);
    }
}

#[test]
fn labels_are_carried_over_once() {
    let project = sample("format-1-judged");
    project.run("run").says("copied to labels/kind.jsonl");
    let first = project.read("labels/kind.jsonl").lines().next().unwrap().to_owned();
    assert!(first.contains("Hello, Greet visitor"), "{first}");
    project.write("labels/kind.jsonl", &first).run("run").never_says("copied");
    assert_eq!(project.read("labels/kind.jsonl"), first);
}

#[test]
fn a_migration_that_fails_half_way_changes_nothing() {
    let project = sample("format-1-judged");
    // A later statement of the migration would create it.
    connect(&project).execute_batch("CREATE TABLE transcripts (obstacle)").unwrap();
    let before = tables(&project);
    project.run("runs").exits(5).says("cannot open the store");
    assert_eq!((format_of(&project), tables(&project)), (1, before));
    connect(&project).execute_batch("DROP TABLE transcripts").unwrap();
    project.run("gate latest").exits(3).says("Evidence: current");
}

#[test]
fn a_migration_that_is_killed_at_any_moment_loses_nothing() {
    let project = sample("format-1-judged");
    let before = tables(&project);
    let started = Instant::now();
    project.run("runs").exits(0);
    let (mut length, mut chance, mut formats) =
        (started.elapsed(), fastrand::Rng::with_seed(2), [0; 2]);
    // The moment of the kill homes in on that of the commit, whatever the machine's load.
    for round in 0..2000 {
        if round >= 60 && formats.iter().all(|count| *count >= 10) {
            return;
        }
        restore(&project);
        let mut command = project.command("runs").spawn().unwrap();
        std::thread::sleep(length.mul_f64(0.8 + 0.4 * chance.f64()));
        command.kill().and_then(|()| command.wait()).unwrap();
        let format = format_of(&project);
        formats[usize::from(format > 1)] += 1;
        length = length.mul_f64(if format == 1 { 1.1 } else { 0.9 });
        project.run("runs").exits(0).says("floor: PASS");
        assert_whole(&project, &before);
    }
    panic!("the kills did not fall on both sides of the commit: {formats:?}");
}

#[test]
fn commands_that_start_together_migrate_once() {
    let project = sample("format-1-judged");
    let before = tables(&project);
    for _ in 0..10 {
        restore(&project);
        let commands = ["runs -v", "inspect latest -v", "plan latest -v", "evaluators list -v"];
        let started = commands.map(|command| project.command(command).spawn().unwrap());
        let outputs =
            started.map(|command| Output::from(command.wait_with_output().unwrap()).exits(0));
        assert_eq!(outputs.iter().filter(|output| output.stderr.contains("migrating")).count(), 1);
        assert_whole(&project, &before);
    }
}

#[test]
fn a_store_that_an_older_release_is_still_writing_to_is_left_to_it() {
    let project = sample("format-1-judged");
    let update = "UPDATE runs SET status = '\"RUNNING\"' WHERE number = 2 RETURNING id";
    let id: String = connect(&project).query_one(update, [], |row| row.get(0)).unwrap();
    let lock = format!(".oloproof/locks/{id}");
    let lock = fs::File::open(project.write(&lock, "").path(&lock)).unwrap();
    lock.lock().unwrap();
    project.run("runs").exits(5).says("an older oloproof is still running");
    assert_eq!(format_of(&project), 1);
    lock.unlock().unwrap();
    project.run("runs").exits(0).says("RUN_ERROR");
}

#[test]
fn reading_a_stored_run_writes_nothing() {
    let project = Project::scoring(13, 5, 0);
    project.run("run");
    // A rule that has not been tested would be a new look.
    project.edit("release.yaml", "floor", "other");
    let before = tables(&project);
    for command in [
        "runs",
        "inspect latest",
        "inspect latest --failures",
        "plan latest",
        "report latest --html r.html",
        "export latest --policy release.yaml",
    ] {
        project.run(command).exits(0);
        assert!(tables(&project) == before, "{command}");
    }
    project.run("gate latest");
    assert_eq!(tables(&project)["looks"].len(), before["looks"].len() + 1);
}

#[test]
fn the_messages_of_a_killed_episode_are_kept_until_its_run_is_removed() {
    let project = sample("format-3");
    assert_eq!(project.output("short"), "Heard");
    project.run("inspect latest --case long").says("second").says("it did not finish");
    project.run("clean --keep 0 --yes").exits(0);
    assert!(tables(&project)["messages"].is_empty());
}

#[test]
fn the_index_of_keys_is_kept_and_extended() {
    let project = sample("format-4");
    project.run("inspect latest").exits(0).says("1 / 2 observed");
    project.run("run").says("execution 2 hit/1 miss");
    assert_eq!(tables(&project)["execution_keys"].len(), 3);
    project.run("clean --keep 0 --yes").exits(0);
    assert!(tables(&project)["execution_keys"].is_empty());
    assert_eq!([project.run("run --json").calls(), project.run("run --json").calls()], [3, 0]);
}
