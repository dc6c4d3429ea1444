//! What a person reads after a run.

use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::support::{Project, Terminal, answering, passing};

#[test]
fn the_gate_comes_first_and_what_broke_is_grouped_by_cause() {
    let mut cases = passing(30, json!({}));
    for (index, label) in ["a", "b", "a", "c", "d", "e", "a", "b"].into_iter().enumerate() {
        cases[index]["input"]["label"] = json!(label);
    }
    for (index, message) in
        ["HTTP 429 (req_81f3)", "HTTP 500", "HTTP 429 (req_07aa)"].into_iter().enumerate()
    {
        cases[10 + index] = answering(10 + index, json!({"mode": "fail", "with": message}));
    }
    let text = Project::new(&cases).run("run").exits(3).stdout;
    assert!(text.starts_with("Gate: BLOCK (exit 3)\nRun run_"), "{text}");
    let places = ["┃ Rule", "┃ Estimate", "What broke"].map(|part| text.find(part).unwrap());
    assert!(places.is_sorted(), "{text}");
    let broke = text[places[2]..].lines().skip(1).take_while(|line| line.starts_with(' '));
    let (inputs, causes): (Vec<&str>, Vec<&str>) =
        broke.partition(|line| line.starts_with("    input: "));
    assert_eq!(
        causes,
        [
            "  Error in 2 cases, such as 10: HTTP 429 (req_81f3)",
            "  Error in case 11: HTTP 500",
            r#"  exact_label failed in 3 cases, such as 0: expected "yes", got "a""#,
            r#"  exact_label failed in 2 cases, such as 1: expected "yes", got "b""#,
            r#"  exact_label failed in case 3: expected "yes", got "c""#,
            "  exact_label failed in 2 more cases, for other causes",
        ]
    );
    assert_eq!(inputs[2], r#"    input: {"label":"a","nonce":"0"}"#);
}

#[test]
fn it_fits_eighty_columns_with_wide_characters() {
    let wide = "配送が遅れています".repeat(8);
    let mut cases = passing(40, json!({}));
    cases[0]["expected"]["label"] = json!(wide);
    let project = Project::new(&cases);
    project.rule("min: 0.95").edit("release.yaml", "floor", &wide);
    let screen = Terminal::open(&project, "run", 80).exits(3);
    let piped = project.with_variable("COLUMNS", "80").run("inspect latest").stdout;
    for line in piped.lines() {
        assert!(line.width() <= 80 && screen.contains(line), "{line}\n{screen}");
    }
    let rules = piped.lines().skip(2).take_while(|line| !line.starts_with('└'));
    assert!(rules.map(|line| line.width()).all(|width| width == 80), "{piped}");
}

#[test]
fn a_failed_case_is_shown_with_a_diff() {
    let pairs = [
        (json!("The cat sat down"), json!("The dog sat down")),
        (json!("one\ntwo\nthree"), json!("one\n2\nthree")),
        (json!({"b": 1, "a": 2}), json!({"a": 2, "b": 3})),
        (json!("1"), json!(1)),
    ];
    let case = |(id, (expected, given))| json!({"id": id, "input": {"label": given}, "expected": {"label": expected}});
    let project = Project::new(&pairs.into_iter().enumerate().map(case).collect::<Vec<_>>());
    project.run("run");
    let shown = |id| project.run(&format!("inspect latest --case {id}")).says("1 attempt");
    shown(0).says("│ The [-cat-]{+dog+} sat down").says("criterion exact_label: failed");
    shown(1).says("│  one\n  │ -two\n  │ +2\n");
    shown(2).says("│ -  \"b\": 1\n  │ +  \"b\": 3\n").never_says("-  \"a\"");
    shown(3).says(r#"[-"1"-]{+1+}"#);
}

#[test]
fn every_command_has_an_example_that_it_accepts_and_is_completed() {
    let project = Project::empty();
    let help = project.run("--help").stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let script = project.run("completions bash").exits(0).stdout;
    let names = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next());
    for name in names.filter(|name| *name != "help") {
        let help = project
            .run(&format!("{name} --help"))
            .says(&format!("Examples:\n  oloproof {name}"))
            .stdout;
        for example in help.lines().filter_map(|line| line.strip_prefix("  oloproof ")) {
            let arguments = example.split(['|', '>']).next().unwrap().trim();
            project.run(&format!("{arguments} --help")).exits(0);
        }
    }
    project.write("completions", script);
    let complete = "source completions; COMP_WORDS=(oloproof run --ju); COMP_CWORD=2; _oloproof oloproof --ju run; echo $COMPREPLY";
    assert_eq!(project.shell(complete).stdout, "--junit\n");
}
