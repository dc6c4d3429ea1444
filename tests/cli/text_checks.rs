//! `contains`, `regex` and `json_schema`.

use serde_json::{Value, json};

use crate::support::server::yes;
use crate::support::{Project, Server};

/// Each row is an answer and an expected value.
fn checking(keys: &str, rows: &[(Value, Value)]) -> Project {
    let case = |(id, (answer, expected)): (usize, &(Value, Value))| json!({"id": id, "input": {"label": answer}, "expected": {"label": expected}});
    let project = Project::new(&rows.iter().enumerate().map(case).collect::<Vec<_>>());
    project.first_evaluator(&format!("criterion: checked, field: label, {keys}"));
    project
}

#[track_caller]
fn assert_statuses(keys: &str, rows: &[(Value, Value, &str)]) {
    let project = checking(
        keys,
        &rows
            .iter()
            .map(|(answer, expected, _)| (answer.clone(), expected.clone()))
            .collect::<Vec<_>>(),
    );
    project.run("run").says("DECIDED/COMPLETE");
    for (id, (answer, _, status)) in rows.iter().enumerate() {
        assert_eq!(
            project.case(id)["judgments"][0]["status"],
            *status,
            "{keys} on {:.80}",
            answer.to_string()
        );
    }
}

#[test]
fn contains() {
    assert_statuses(
        "type: contains",
        &[
            (json!("a red car"), json!("red"), "passed"),
            (json!("a Red car"), json!("red"), "failed"),
            (json!("red"), json!(" red"), "failed"),
            (json!(["red", true]), json!("\"red\",true"), "passed"),
            (json!("costs 12"), json!(12), "passed"),
            (json!(null), json!("null"), "failed"),
            (json!("red"), json!(""), "excluded"),
            (json!("red"), json!(null), "excluded"),
        ],
    );
    checking("type: contains", &[(json!("a"), json!(["a"]))])
        .refuses(&["the case `0`", "a list or an object"]);
}

#[test]
fn regex_reads_patterns_as_python_does() {
    for (pattern, answer, status) in [
        (r"^\d+$", "12\n", "passed"),
        (r"^\d+$", "12\n\n", "failed"),
        (r"^\d+$", "١٢", "passed"),
        (r"^\d+\Z", "12\n", "failed"),
        (r"(a$|b)\n", "a\n", "passed"),
        (r"(?m)^b$", "a\nb\nc", "passed"),
        (r"[$[]\$", "[$", "passed"),
        (r"\<b\>", "a b c", "failed"),
        (r"(?<!not )good(?= car)", "a good car", "passed"),
        (r"(?<!not )good(?= car)", "not good car", "failed"),
        (r"(?P<w>\w+) (?P=w)", "so so", "passed"),
    ] {
        assert_statuses(
            &format!("type: regex, pattern: '{pattern}'"),
            &[(json!(answer), json!(1), status)],
        );
    }
    checking("type: regex, pattern: '(a'", &[(json!(""), json!(1))])
        .refuses(&["oloproof.yaml:5", "`pattern` cannot be read"]);
}

#[test]
fn an_explosive_pattern_is_missing_and_negating_it_gives_no_pass() {
    let rows = [(json!("a".repeat(60)), json!(1), "judge_error"), (json!("b"), json!(1), "passed")];
    assert_statuses(r"type: regex, pattern: '^(a|aa)*(?=b)\1c', pass_if: no_match", &rows);
    assert_statuses(
        "type: regex, pattern: '^(a*)*b$'",
        &[(json!("a".repeat(100_000)), json!(1), "failed")],
    );
}

#[test]
fn json_schema() {
    let schema = "{type: object, required: [n], properties: {n: {$ref: '#/$defs/n'}, to: {format: email}}, $defs: {n: {type: integer, maximum: 5}}}";
    assert_statuses(
        &format!("type: json_schema, schema: {schema}"),
        &[
            (json!({"n": 1.0, "to": "nobody"}), json!(1), "passed"),
            (json!({"n": 6}), json!(1), "failed"),
            (
                serde_json::from_str(r#"{"n": 123456789012345678901234567890}"#).unwrap(),
                json!(1),
                "failed",
            ),
            (json!("{\"n\": 1}"), json!(1), "failed"),
        ],
    );
    let project = checking("type: json_schema, schema: shape.json", &[(json!([1, "x"]), json!(1))]);
    project.write("shape.json", "\u{feff}{\"items\": {\"type\": \"number\"}}").run("run");
    project.run("inspect latest --failures").says("at /1: \"x\" is not of type \"number\"");
    project
        .write("shape.json", r##"{"allOf": [{"$ref": "#"}]}"##)
        .run("run")
        .says("DECIDED/COMPLETE");
}

#[test]
fn a_schema_fetches_nothing() {
    let server = Server::start(|_| yes());
    let project = checking("type: json_schema, schema: shape.json", &[(json!(1), json!(1))]);
    project.write("other.json", "{}");
    let file = format!("file://{}", project.path("other.json").display());
    for schema in [
        json!({"$ref": server.origin}),
        json!({"$ref": file}),
        json!({"$ref": "other.json"}),
        json!({"$schema": server.origin}),
        json!({"type": "strng"}),
    ] {
        project
            .write("shape.json", schema.to_string())
            .refuses(&["oloproof.yaml:5", "the schema cannot be used"]);
    }
    assert_eq!(server.connections(), 0);
}

fn assert_texts(keys: &str, rows: &[(&str, &str, &str)]) {
    assert_statuses(
        keys,
        &rows
            .iter()
            .map(|&(answer, expected, status)| (json!(answer), json!(expected), status))
            .collect::<Vec<_>>(),
    );
}

#[test]
fn numbers_match_as_numbers() {
    assert_texts(
        "type: numeric_match",
        &[
            ("1,350", "1350", "passed"),
            (" 9.0 ", "9", "passed"),
            ("1,5", "15", "failed"),
            ("0,125", "125", "failed"),
            ("9007199254740993", "9007199254740992", "failed"),
            ("nine", "9", "failed"),
            ("NaN", "9", "failed"),
        ],
    );
    assert_texts(
        "type: numeric_match, tolerance: 0.1",
        &[("1.1", "1", "passed"), ("1.11", "1", "failed")],
    );
    assert_texts(
        "type: numeric_match, relative_tolerance: 0.01",
        &[("-101", "-100", "passed"), ("102", "100", "failed")],
    );
    checking("type: numeric_match", &[(json!(1), json!("many"))])
        .refuses(&["the case `0`", "is not a number"]);
}

#[test]
fn a_reference_may_be_a_list_or_a_literal() {
    assert_statuses(
        "type: one_of, casefold: true",
        &[
            (json!("B "), json!(["a", "b"]), "passed"),
            (json!("c"), json!(["a", "b"]), "failed"),
            (json!("New York"), json!("['Paris', 'New York']"), "passed"),
            (json!("a"), json!([]), "excluded"),
        ],
    );
    assert_texts(
        "type: contains, value: straße, casefold: true",
        &[("DIE STRASSE", "", "passed"), ("Weg", "Weg", "failed")],
    );
    checking("type: one_of, value: [a], expected_field: b", &[]).refuses(&["keep one of the two"]);
}

#[test]
fn an_answer_from_which_nothing_can_be_extracted_is_wrong() {
    let keys = r"type: exact_match, extract: 'Answer: (\w+)', expected_extract: '#### (.*)'";
    assert_texts(keys, &[("So. Answer: B.", "why #### B", "passed"), ("B", "#### B", "failed")]);
    checking(keys, &[(json!("B"), json!("B"))]).refuses(&["`expected_extract` finds nothing"]);
    assert_texts(
        "type: regex, extract: 'A(.)', pattern: x, pass_if: no_match",
        &[("Ay", "", "passed"), ("y", "", "failed")],
    );

    let answers = [
        r#"{"city": "Rome"}"#,
        "Sure:\n```json\n{\"city\": \"Rome\", \"note\": \"```\"}\n```",
        "Rome",
        "{}",
    ];
    let project = checking(
        "type: exact_match, parse_json: true, value: Rome",
        &answers.map(|answer| (json!(answer), json!(""))),
    );
    project
        .edit("oloproof.yaml", "checked, field: label", "checked, field: label.city")
        .run("run")
        .says("2 / 4 observed · 0 missing");
}

#[test]
fn token_f1_scores_shared_words() {
    let rows = [
        ("The Eiffel Tower!", json!("eiffel tower")),
        ("red red blue", json!(["green", "red"])),
        ("", json!("x")),
    ];
    let project = checking(
        "type: token_f1",
        &rows.clone().map(|(answer, expected)| (json!(answer), expected)),
    );
    project.run("run");
    assert_eq!(
        [0, 1, 2].map(|id| project.case(id)["judgments"][0]["score"].as_f64().unwrap()),
        [1.0, 0.5, 0.0]
    );
}

#[test]
fn canonically_equal_unicode_is_equal() {
    let (composed, decomposed) = ("caf\u{e9} cr\u{e8}me", "cafe\u{301} cre\u{300}me");
    let rows = [
        (json!(composed), json!(decomposed), "passed"),
        (json!(decomposed), json!(composed), "passed"),
        (json!("cafe creme"), json!(decomposed), "failed"),
    ];
    for keys in ["exact_match", "exact_match, casefold: true", "one_of", "contains"] {
        assert_statuses(&format!("type: {keys}"), &rows);
    }
    for written in [composed, decomposed] {
        assert_statuses(&format!("type: regex, pattern: '^{written}$'"), &rows);
        assert_statuses(&format!("type: json_schema, schema: {{const: {written}}}"), &rows);
    }
    let nested = |text: &str| json!({text: [text]});
    assert_statuses("type: exact_match", &[(nested(composed), nested(decomposed), "passed")]);
    // An accent is a part of its letter in both spellings.
    assert_statuses("type: contains", &[(json!(decomposed), json!("cafe"), "failed")]);

    let project = checking("type: token_f1", &[(json!(composed), json!(decomposed))]);
    project.run("run");
    assert_eq!(project.case(0)["judgments"][0]["score"], 1.0);
    let project = Project::new(&[json!({"id": 0, "input": {"label": decomposed}})]);
    project.first_evaluator(&format!("type: canary_absent, canary: {composed}")).run("run");
    assert_eq!(project.case(0)["judgments"][0]["status"], "failed");
}

#[test]
fn on_execution_error_covers_an_answer_without_the_field_in_provisional_figures_too() {
    let project = Project::scoring(3, 0, 1);
    let mut cases = crate::support::passing(6, json!({}));
    for (index, case) in cases.iter_mut().enumerate() {
        case["input"]["label"] = if index < 3 { json!({"name": "yes"}) } else { json!({}) };
        case["expected"]["label"] = json!({"name": "yes"});
    }
    cases[5]["input"]["mode"] = json!("fail");
    project.cases(&cases).edit("oloproof.yaml", "field: label", "field: label.name");
    project.run("run").says("3 / 3 observed · 3 missing");

    project.edit("oloproof.yaml", "label.name", "label.name, on_execution_error: fail");
    let run = project.run("run --json").says("3 / 6 observed · 0 missing");
    let provisional = &run.events("provisional_metrics").pop().unwrap()["metrics"][0];
    assert_eq!((&provisional["estimate"], &provisional["n_missing"]), (&json!(0.5), &json!(0)));
    project.run("inspect latest").says("3 / 6 observed · 0 missing");
}
