//! The viewer's server, regression cases and `run --watch`. `tests/browser` has the viewer's screens.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;
use std::time::Duration;

use serde_json::{Value, json};

use crate::models::prompting;
use crate::support::server::completion;
use crate::support::*;

/// A command that runs until it is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

struct Viewer {
    host: String,
    token: String,
    _running: Running,
}

impl Viewer {
    fn start(project: &Project, arguments: &str) -> Self {
        let (mut child, mut address) = (project.command(arguments).spawn().unwrap(), String::new());
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut address).unwrap();
        let (host, token) =
            address.trim().strip_prefix("http://").unwrap().split_once('/').unwrap();
        Self { host: host.into(), token: token.into(), _running: Running(child) }
    }

    /// Sends a request with these lines of headers, and returns the whole reply.
    fn send(&self, request: &str, headers: &str) -> String {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        write!(stream, "{request} HTTP/1.1\r\n{headers}connection: close\r\n\r\n").unwrap();
        std::io::read_to_string(stream).unwrap()
    }

    #[track_caller]
    fn get(&self, screen: &str) -> String {
        let reply =
            self.send(&format!("GET /{}{screen}", self.token), &format!("host: {}\r\n", self.host));
        assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
        reply
    }
}

#[test]
fn only_its_owner_can_use_the_viewer() {
    let project = Project::scoring(3, 1, 0);
    project.run("run");
    let viewer = Viewer::start(&project, "view --no-open");
    let Viewer { host, token, .. } = &viewer;
    assert!(viewer.get("").contains("content-security-policy: default-src 'none'"));
    let (own, post) = (
        format!("host: {host}\r\n"),
        format!("POST /{token}regression?run=latest&position=0&expected=%7B%7D"),
    );
    for (request, headers) in [
        ("GET /".into(), own.clone()),
        ("GET /state".into(), own.clone()),
        (format!("GET /x{}", &token[1..]), own.clone()),
        (format!("GET /{token}"), "host: rebound.example\r\n".into()),
        (format!("GET /{token}"), format!("{own}origin: http://127.0.0.1:1\r\n")),
        (post.clone(), own.clone()),
        (post.clone(), format!("{own}origin: null\r\n")),
    ] {
        let reply = viewer.send(&request, &headers);
        assert!(
            reply.starts_with("HTTP/1.1 403") && !reply.contains(token),
            "{request} {headers}: {reply}"
        );
    }
    assert!(viewer.send(&post.replace("POST", "GET"), &own).starts_with("HTTP/1.1 400"));
    assert!(!project.path("cases.regressions.jsonl").exists());
    assert!(
        viewer
            .send(&post, &format!("{own}origin: http://{host}\r\n"))
            .contains("Added to cases.regressions.jsonl")
    );
    project
        .run(&format!("view --port {}", host.split(':').nth(1).unwrap()))
        .exits(2)
        .says("cannot listen");
}

#[test]
#[cfg(target_os = "linux")]
fn the_browser_is_given_an_address_that_works_once() {
    let project = Project::scoring(1, 0, 0);
    project
        .write("../bin/xdg-open", "#!/bin/sh\necho \"$1\" > opened\n")
        .shell("chmod +x ../bin/xdg-open")
        .exits(0);
    let bin = project.path("../bin").display().to_string();
    let project = project.with_variable("PATH", &bin);
    let viewer = Viewer::start(&project, "view");
    while !std::fs::read_to_string(project.path("opened")).is_ok_and(|text| text.ends_with('\n')) {
        std::thread::sleep(Duration::from_millis(10));
    }
    let opened = project.read("opened");
    assert!(!opened.contains(&viewer.token));
    let open = || {
        viewer.send(
            &format!("GET {}", opened.trim().split_once(&viewer.host).unwrap().1),
            &format!("host: {}\r\n", viewer.host),
        )
    };
    assert!(open().contains(&format!("location: /{}", viewer.token)));
    assert!(open().starts_with("HTTP/1.1 403"));
    assert!(viewer.get("").contains("0 runs"));
}

#[test]
fn looking_changes_nothing() {
    let project = Project::scoring(30, 2, 1);
    project.run("run");
    project.system("config: {k: 2}").run("run");
    project.rule("min: 0.6").edit("release.yaml", "floor", "another");
    let stored = || std::fs::read(project.path(".oloproof/evidence.db")).unwrap();
    let (before, viewer) = (stored(), Viewer::start(&project, "view --no-open"));
    for screen in [
        "",
        "state",
        "run?run=latest~1",
        "run?run=latest&baseline=latest~1",
        "case?run=latest&position=32",
        "ranking?run=latest&run=latest~1",
        "label?run=latest&criterion=exact_label&by=me",
    ] {
        viewer.get(screen);
    }
    assert!(viewer.get("run?run=latest").contains("another"));
    assert!(viewer.get("rows?run=latest&outcome=failed").contains(r#""total":33,"matching":2"#));
    assert!(viewer.get("rows?run=latest&search=%25").contains(r#""matching":0"#));
    drop(viewer);
    assert!(before == stored());
    assert_eq!(
        std::fs::metadata(project.path(".oloproof/evidence.db-wal")).map_or(0, |log| log.len()),
        0
    );
}

#[test]
fn a_regression_case_never_hides_a_change_to_the_dataset() {
    let project = Project::scoring(1, 0, 0);
    let config = "project: p\ndataset: {path: cases.csv, input: text, expected: category}\n\
        system: {name: s, recorded: {output: out}}\nevaluators: [{type: exact_match, criterion: right}]";
    let rule = "{id: r, metric: right, max_failures: 0, scope: slice/metadata.regression=true}";
    let rows = |rows: &str| project.write("cases.csv", format!("text,category,out\n{rows}\n"));
    project.write("oloproof.yaml", config).write("release.yaml", format!("rules: [{rule}]"));
    rows("A,x,x\nB,y,z\nC,,z").run("run").exits(3).says("no case is in this slice");
    project.run("cases add latest --case 3").exits(2).says("it could never fail");
    project.run("cases add latest --case 2 --expected z").exits(0);
    project.run("cases add latest --case 2").exits(0);
    project.run("run").exits(0);

    rows("A,x,x\nNEW,y,z\nB,y,w")
        .run("run")
        .exits(2)
        .says("cases.csv:3 has the same id and another input");
    rows("A,x,x\nB,w,z")
        .run("run")
        .exits(2)
        .says("cases.csv:3 has the same id and another reference");
    rows("A,x,x\nB,z,z").run("run").exits(0);
    for row in [
        json!({"id": "r", "input": {"$file": "absent"}}),
        json!({"id": "r", "input": 1, "group_id": "g"}),
    ] {
        project
            .write("cases.regressions.jsonl", row.to_string())
            .run("run")
            .exits(2)
            .says("cases.regressions.jsonl:1");
    }
}

#[test]
fn a_regression_case_replaces_its_row_and_can_be_gated_alone() {
    let project = Project::scoring(40, 2, 0);
    let dataset = project.read("cases.jsonl");
    project.write("notes.jsonl", "").system("files: ['*.jsonl']").run("run").exits(0);
    project.run("cases add latest --case 40 --expected yes").exits(2).says("the old one is JSON");
    project.run("cases add latest --case absent").exits(2).says("no such case");
    let added = project.run(r#"cases add latest --case 40 --expected {"label":"yes"}"#).exits(0);
    let rule = added.stdout.split_once("release.yaml: ").unwrap().1;
    project.write("release.yaml", format!("rules:\n  - {rule}"));
    project
        .run("run")
        .exits(0)
        .says("41 / 42 observed")
        .says("│ regressions │ exact_label · regression=true │ PASS");
    project.run("check --no-call").says("sees 1 file").says("at most 0 of the cases in its slice");

    project.run("cases add latest --case 41");
    project.run("cases add latest --case 41");
    project.run("gate latest").says("changed since this run: the dataset");
    project.run("run").exits(1).says("41 / 42 observed");
    project
        .run("gate latest")
        .says("regressions, on regression=true: FAIL")
        .says("1 failure and 0 missing");
    assert_eq!(
        (project.read("cases.jsonl"), project.read("cases.regressions.jsonl").lines().count()),
        (dataset, 2)
    );

    // They outlive their rows, and an empty slice is no pass.
    project.cases(&passing(3, json!({}))).run("run").exits(1).says("4 / 5 observed");
    project
        .edit("release.yaml", "=true", "=ture")
        .run("run")
        .exits(3)
        .says("no case is in this slice");
}

#[test]
fn watching_runs_again_after_a_change_under_one_budget_and_decides_nothing() {
    let server = Server::start(|request| {
        completion(if request.body.contains("Really") { "no" } else { "yes" })
    });
    let project = prompting(&server, "provider: openai_compatible", &["a", "b"]);
    project.setting("budget: {model_calls: 5}").rule("max_failures: 0");
    let mut watch =
        Running(project.command("run --watch --json --html report.html").spawn().unwrap());
    let mut events = BufReader::new(watch.0.stdout.take().unwrap())
        .lines()
        .map(|line| line.unwrap().parse::<Value>().unwrap());
    let mut next = |kind: &str| {
        events.find(|event| event["type"] == kind || event["type"] == "run_decided").unwrap()
    };
    let mut notes = BufReader::new(watch.0.stderr.take().unwrap());
    let mut until_it_waits = || {
        String::from_iter(
            (&mut notes)
                .lines()
                .map(|line| line.unwrap() + "\n")
                .take_while(|line| !line.starts_with("Watching")),
        )
    };

    assert_eq!(next("run_finished")["exit_code"], Value::Null);
    assert!(until_it_waits().contains("`--watch` only explores"));
    project.write("notes.txt", "This changes no answer.");
    std::thread::sleep(Duration::from_millis(600));
    let config = project.read("oloproof.yaml");
    project.write("oloproof.yaml", "project: [");
    assert!(until_it_waits().contains("Configuration error"));
    project.write("oloproof.yaml", config.replace("{{input", "Really {{input"));
    // A file that is caught half written is reported too.
    let next_run = (0..3).map(|_| until_it_waits()).find(|it| !it.contains("Configuration error"));
    assert!(next_run.as_ref().is_some_and(|it| it.contains("2 cases broke")), "{next_run:?}");
    project.write("oloproof.yaml", config.replace("{{input", "Again {{input"));
    let mut rest = String::new();
    notes.read_to_string(&mut rest).unwrap();
    assert!(rest.contains("the budget of 5 model calls is spent"), "{rest}");
    assert_eq!((watch.0.wait().unwrap().code(), server.requests().len()), (Some(5), 5));
    assert_eq!(
        Vec::from_iter(
            project.run("runs --json").lines().iter().map(|run| run["verdict"].is_null())
        ),
        [true; 3]
    );
}
