use crate::support::Project;

/// The statuses of one case under three evaluators: plain, unstripped and case-folded.
const ROWS: &[(&str, &str, [&str; 3])] = &[
    (r#""yes""#, r#"{"label": "yes"}"#, ["passed"; 3]),
    (r#""yes""#, r#""yes""#, ["passed"; 3]),
    (r#""\u00a0yes\n""#, r#"{"label": "yes"}"#, ["passed", "failed", "passed"]),
    (r#""STRASSE""#, r#"{"label": "straße"}"#, ["failed", "failed", "passed"]),
    (r#""a  b""#, r#"{"label": "a b"}"#, ["failed"; 3]),
    (r#""e\u0301""#, r#"{"label": "é"}"#, ["passed"; 3]),
    ("1", r#"{"label": 1.0}"#, ["passed"; 3]),
    ("1", r#"{"label": "1"}"#, ["failed"; 3]),
    ("true", r#"{"label": 1}"#, ["failed"; 3]),
    ("[1e16, 0.50, -0.0]", r#"{"label": [10000000000000000, 5e-1, 0]}"#, ["passed"; 3]),
    ("9007199254740993", r#"{"label": 9007199254740992}"#, ["failed"; 3]),
    ("9007199254740993", r#"{"label": 9007199254740992.0}"#, ["failed"; 3]),
    ("null", r#"{"label": null}"#, ["passed"; 3]),
    (r#"["b", "a"]"#, r#"{"label": ["a", "b"]}"#, ["failed"; 3]),
    (r#"[" a"]"#, r#"{"label": ["a"]}"#, ["failed"; 3]),
    (r#"["a"]"#, r#"{"label": ["a", "b"]}"#, ["failed"; 3]),
    (r#"{"a": 1, "b": 2}"#, r#"{"label": {"b": 2, "a": 1}}"#, ["passed"; 3]),
    (r#"{"a": 1}"#, r#"{"label": {"a": 1, "b": 2}}"#, ["failed"; 3]),
    (r#""yes""#, "{}", ["excluded"; 3]),
    (r#""yes""#, "null", ["excluded"; 3]),
];

#[test]
fn what_counts_as_equal() {
    let project = Project::new(&[]);
    let row = |(id, (answer, expected, _))| {
        format!(r#"{{"id": {id}, "input": {{"label": {answer}}}, "expected": {expected}}}"#) + "\n"
    };
    project.write("cases.jsonl", ROWS.iter().copied().enumerate().map(row).collect::<String>());
    let more = "  - {type: exact_match, criterion: raw, field: label, strip: false}
  - {type: exact_match, criterion: folded, field: label, casefold: true}
system:";
    project.edit("oloproof.yaml", "system:", more).run("run");
    for (id, (answer, expected, statuses)) in ROWS.iter().enumerate() {
        let case = project.case(id);
        let found = [0, 1, 2].map(|index| case["judgments"][index]["status"].as_str().unwrap());
        assert_eq!(&found, statuses, "{answer} against {expected}");
    }
}

#[test]
fn an_absent_reference_excludes_and_an_absent_answer_counts_as_on_execution_error_says() {
    let project = Project::new(&[]);
    project.write(
        "cases.jsonl",
        r#"{"id": "right", "input": {"label": [{"n": 5}]}, "expected": {"want": 5}}
{"id": "no-field", "input": {"label": []}, "expected": {"want": 5}}
{"id": "crash", "input": {"mode": "panic"}, "expected": {"want": 5}}
{"id": "crash-unlabelled", "input": {"mode": "trap"}}
"#,
    );
    project.edit(
        "oloproof.yaml",
        "field: label",
        "field: label.0.n, expected_field: want, on_execution_error: fail",
    );
    let run = project.run("run --json").says("1 / 3 observed · 0 missing · 1 excluded");
    let mut judged: Vec<String> = (run.events("case_judged").iter())
        .map(|event| format!("{} {}", event["scenario_id"], event["status"]))
        .collect();
    judged.sort();
    assert_eq!(
        judged,
        [r#""crash-unlabelled" "NOT_APPLICABLE""#, r#""no-field" "ERROR""#, r#""right" "OK""#]
    );
    run.says("exact_label has no verdict in case no-field: the output has no `label.0.n`");
    let metric = &project.run("inspect latest --json").document()["metrics"][0];
    assert_eq!(metric["exclusions"], serde_json::json!([{"reason": "no_expected", "count": 1}]));
}
