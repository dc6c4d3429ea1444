use serde_json::{Value, json};

use crate::support::{Project, Terminal, answering, passing};

/// 44 of 49 right, then cases that never answer. 48 are cached, and the 49th comes late enough
/// to bring a snapshot.
fn project_that_pauses_at_49() -> Project {
    let mut cases = passing(49, json!({}));
    cases[..5].iter_mut().for_each(|case| case["expected"]["label"] = json!("no"));
    let project = Project::new(&cases[..48]);
    project.system("timeout_s: 600").setting("concurrency: {system: 100}").run("run");
    cases[48]["input"]["sleep_ms"] = json!(1000);
    cases.extend((49..120).map(|id| answering(id, json!({"mode": "sleep_forever"}))));
    project.cases(&cases);
    project
}

#[test]
fn a_terminal_shows_provisional_estimates_and_the_time_left() {
    let project = project_that_pauses_at_49();
    let mut terminal = Terminal::open(&project, "run", 100);
    let frame = "                    49/120 cases · 48 cached · 0 errors
┏━━━━━━━━━━━━━┳━━━━━━━━━━┳━━━━━━━━━━━━━━━━━━━━━━┳━━━━━━━━━━━━━━━━━━━━━━━━━┓
┃ Metric      ┃ Estimate ┃ Provisional interval ┃ Cases                   ┃
┡━━━━━━━━━━━━━╇━━━━━━━━━━╇━━━━━━━━━━━━━━━━━━━━━━╇━━━━━━━━━━━━━━━━━━━━━━━━━┩
│ exact_label │ 89.8%    │ [78.2%, 95.6%]       │ 49 observed · 0 missing │
└─────────────┴──────────┴──────────────────────┴─────────────────────────┘
     Provisional Wilson estimates over finished cases; not a decision.
";
    let screen = terminal.wait_for(&[frame, "░", " left"]);
    assert!(screen.starts_with(frame), "an earlier frame was left behind:\n{screen}");

    // Its interval is far above the floor of 0.5, and the run goes on until Ctrl-C.
    terminal.type_keys("\u{3}");
    let screen = terminal.exits(5);
    assert!(screen.contains("44 / 49 observed · 71 missing"), "{screen}");
    assert!(!screen.contains("Provisional") && !screen.contains("49/120"), "{screen}");
}

#[test]
fn the_view_is_on_standard_error_and_leaves_the_events_clean() {
    let mut cases = passing(8, json!({"sleep_ms": 1000}));
    cases[0]["input"] = json!({"mode": "fail"});
    let project = Project::new(&cases);
    let mut terminal = Terminal::open(&project, "run --json > events.ndjson", 80);
    terminal.wait_for(&["1/8 cases · 0 cached · 1 errors", "0 observed · 1 missing"]);
    let screen = terminal.exits(3);
    assert!(screen.starts_with("Gate: ") && !screen.contains("Provisional"), "{screen}");
    let closes_its_row = |line: &str| !line.starts_with('│') || line.ends_with('│');
    assert!(screen.lines().all(closes_its_row), "a table is wider than the terminal:\n{screen}");
    for line in project.read("events.ndjson").lines() {
        serde_json::from_str::<Value>(line).unwrap();
    }
}

#[test]
fn without_a_terminal_the_tables_print_once() {
    let project = Project::new(&passing(8, json!({"sleep_ms": 600})));
    let run = project.run("run").exits(0).never_says("Provisional").never_says("\u{1b}");
    assert_eq!((run.stdout.matches("Estimate").count(), run.stderr.as_str()), (1, ""));
}
