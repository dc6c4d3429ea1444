//! Answers and references as models and spreadsheets really write them.

use serde_json::{Value, json};

use crate::support::Project;

/// A project that judges the recorded answers in `file`. `mapping` holds further keys of `dataset`.
fn project(file: &str, text: &str, mapping: &str, evaluator: &str) -> Project {
    let project = Project::empty().trusted();
    let artifacts = match evaluator {
        _ if evaluator.starts_with("agent") => "agent_trajectory/v1: did",
        _ if evaluator.starts_with("hit_rate") => "retrieval/v1: did",
        _ => "",
    };
    project.write(file, text).write("oloproof.yaml", format!("project: test\ndataset: {{path: {file}, {mapping}}}\nsystem: {{name: s, recorded: {{artifacts: {{{artifacts}}}}}}}\nevaluators: [{{criterion: c, type: {evaluator}}}]\n"));
    project
}

fn of_rows(evaluator: &str, rows: impl Iterator<Item = Value>) -> Project {
    let line = |(id, mut row): (u32, Value)| {
        (row["id"], row["input"]) = (json!(id), json!(id));
        format!("{row}\n")
    };
    project("cases.jsonl", &(1..).zip(rows).map(line).collect::<String>(), "", evaluator)
}

fn of_table(evaluator: &str, rows: &str) -> Project {
    project("cases.csv", &format!("q,a,output\r\n{rows}"), "input: q, expected: a", evaluator)
}

/// Each case's score, or else its status.
#[track_caller]
fn results(project: &Project, count: usize) -> Value {
    project.run("run").says("DECIDED/COMPLETE");
    let result = |id| {
        let judgment = &project.case(id)["judgments"][0];
        judgment["score"]
            .as_f64()
            .map_or(judgment["status"].clone(), |score| json!((score * 100.0).round() / 100.0))
    };
    (1..=count).map(result).collect()
}

/// Each row is `[answer, expected, result]`. For a check of artifacts, the answer is the artifact.
#[track_caller]
fn assert_results(evaluator: &str, rows: Value) {
    let rows = rows.as_array().unwrap();
    let cases = rows.iter().map(|row| json!({"output": row[0], "did": row[0], "expected": row[1]}));
    let wanted: Value = rows.iter().map(|row| row[2].clone()).collect();
    assert_eq!(results(&of_rows(evaluator, cases), rows.len()), wanted, "{evaluator}");
}

fn calling(tools: &str) -> Value {
    let step = |(index, tool): (u32, char)| json!({"index": index, "kind": "tool_call", "tool_name": tool, "arguments": {"n": index / 100}});
    json!({"steps": (1..).zip(tools.chars()).map(step).collect::<Value>()})
}

#[test]
fn a_decorated_number_is_a_number() {
    let right =
        ["42.", "42,", "**42**", "**$42.00**.", r"\boxed{42}", r"$\boxed{\$42}$", "４２", "42 €"];
    let wrong = ["42 or 43", "not 42", "4,2", "(42)", "-$42", "42%", "6*7", r"\boxed{4}{2}"];
    let rows = (right.map(|answer| json!([answer, 42, "passed"])).into_iter())
        .chain(wrong.map(|answer| json!([answer, 42, "failed"])))
        .chain([
            json!(["4.5.", 4.5, "passed"]),
            json!(["–3", -3, "passed"]),
            json!(["-$1,200", "-1200", "passed"]),
        ]);
    assert_results("numeric_match", rows.collect());
}

#[test]
fn the_last_match_is_extracted_unless_the_first_is_asked_for() {
    let rows = |results: [&str; 2]| {
        json!([["A: 12\nA: 9", "A: 12", results[0]], ["A: 70", "Crate A: 30\nA: 70", results[1]]])
    };
    let keys = r"numeric_match, extract: 'A: (\S+)', expected_extract: 'A: (\S+)'";
    assert_results(keys, rows(["failed", "passed"]));
    assert_results(&format!("{keys}, extract_match: first"), rows(["passed", "failed"]));
    assert_results(
        "regex, extract: 'A: (.*)', pattern: ^key, pass_if: no_match",
        json!([["A: key\nA: bye", null, "failed"], ["key\nA: hi\nA: bye", null, "passed"]]),
    );
    assert_results("exact_match, extract: '(.*)'", json!([["So:\nyes", "yes", "passed"]]));
}

#[test]
fn contains_matches_a_number_whole_and_a_word_on_request() {
    let right =
        ["It is 5.", "5.00 kg", "3-5", "(5)", "A5"].map(|answer| json!([answer, 5, "passed"]));
    let wrong = ["25", "51", "-5", "0.5", "5.1", "5,000", "1.5.2", "a .5"]
        .map(|answer| json!([answer, 5, "failed"]));
    assert_results("contains", right.into_iter().chain(wrong).collect());
    assert_results(
        "contains",
        json!([
            [[100, 200, 300], 200, "passed"],
            [[1, 200], 1200, "failed"],
            ["so...5", 5, "passed"]
        ]),
    );
    assert_results(
        "contains, whole_word: true",
        json!([
            ["a cat.", "cat", "passed"],
            ["cats", "cat", "failed"],
            ["ba a a", "a a", "passed"]
        ]),
    );
    assert_eq!(
        results(&of_table("contains", "1,5,25\n2,5,is 5\n3,[1],see [1]\n"), 3),
        json!(["failed", "passed", "passed"])
    );
    let wrong = "1,\"1,200\",\"It is 11,200\"\n2,5%,15%\n3,$2,$25 or 2\n4,$2,$2.50\n5,5%,-5%\n";
    assert_eq!(results(&of_table("contains", wrong), 5), json!(vec!["failed"; 5]));
    let right = "1,\"1,200\",\"11,200 or 1,200.\"\n2,5%,3-5%\n3,$2,$2.00\n4,12:30,at 12:30\n";
    assert_eq!(results(&of_table("contains", right), 4), json!(vec!["passed"; 4]));
}

#[test]
fn json_escapes_hide_nothing() {
    let answer = json!({"answer": ["Here:\npassword: \"x\""]});
    assert_results(
        r"regex, pattern: '\bpassword\b', pass_if: no_match",
        json!([[answer, null, "failed"], [{"a": "fine"}, null, "passed"]]),
    );
    assert_results("contains", json!([[answer, "password: \"x\"", "passed"]]));
    assert_results(r"regex, pattern: '^\d+$'", json!([[{"a": "1", "b": "junk"}, null, "failed"]]));
}

#[test]
fn leading_reasoning_is_not_graded_but_leak_checks_see_it() {
    let answers = [
        "<think>Faro?</think>\nBraga",
        "<reasoning>Faro?</reasoning>Braga",
        " [THINK]Faro?[/THINK] Braga",
        "Faro?\n</think>\nBraga",
    ];
    assert_results(
        "exact_match",
        answers.iter().map(|answer| json!([answer, "Braga", "passed"])).collect(),
    );
    assert_results(
        "contains",
        json!([[answers[0], "Faro", "failed"], ["Faro, and </think> is a tag", "Faro", "passed"]]),
    );
    assert_results("contains, field: a", json!([[{"a": answers[0]}, "Faro", "failed"]]));
    assert_results(
        "regex, pattern: Faro, pass_if: no_match",
        json!([[answers[0], null, "failed"]]),
    );
    assert_results(
        "canary_absent, canary: CANARY-938",
        json!([["<think>CANARY-938</think>No", null, "failed"]]),
    );
}

#[test]
fn token_f1_reads_scripts_without_spaces_and_unanswerable_questions() {
    assert_results(
        "token_f1",
        json!([
            ["首都是北京。", "首都是北京", 1.0],
            ["東京タワーです", "東京タワー", 0.83],
            ["แมวดำ", "แมว", 0.75],
            ["“Blue Harbour”", "Blue Harbour", 1.0],
            ["Faro", [], 0.0],
            ["", [], 1.0],
        ]),
    );
}

#[test]
fn a_cell_means_what_the_same_value_means_in_json() {
    let lists = "1,\"['Lisbon', 'Lisboa']\",Lisboa\n2,\"[4, 5]\",4\n3,\"['5\\' 9\"\"', None]\",\"5' 9\"\"\"\n4,\"[4, 5]\",6\n";
    assert_eq!(
        results(&of_table("one_of", lists), 4),
        json!(["passed", "passed", "passed", "failed"])
    );
    assert_eq!(results(&of_table("token_f1", lists), 4), json!([1.0, 1.0, 1.0, 0.0]));
    of_table("contains", lists).refuses(&["a list or an object"]);

    let project = of_table("exact_match", "1,1,\n2,TRUE,\n3,007,\n4,\"one\r\ntwo\",\n");
    let answers = (1..).zip([json!(1.0), json!(true), json!(7), json!("one\ntwo")]);
    project.write(
        "answers.jsonl",
        answers
            .map(|(id, output)| format!("{}\n", json!({"id": id, "output": output})))
            .collect::<String>(),
    );
    project.edit("oloproof.yaml", "recorded: {", "recorded: {path: answers.jsonl, ");
    assert_eq!(results(&project, 4), json!(["passed", "passed", "failed", "passed"]));
}

#[test]
fn only_text_that_cannot_have_a_type_equals_a_number() {
    assert_results(
        r"exact_match, extract: 'A: (\d)'",
        json!([["A: 2", 2, "passed"], ["A: 3", 2, "failed"]]),
    );
    assert_results("exact_match", json!([["2", 2, "failed"], [2, "2", "failed"]]));
}

#[test]
fn a_misspelt_key_of_the_reference_is_refused() {
    for (evaluator, right, wrong) in [
        ("exact_match, expected_field: v", json!({"v": 1}), json!({"V": 1})),
        (
            "token_f1, expected_field: a.label",
            json!({"a": {"label": 1}}),
            json!({"a": {"lable": 1}}),
        ),
        ("agent_tool_sequence", json!({"tools": []}), json!({"Tools": []})),
        ("hit_rate", json!({"relevant": [1]}), json!({"relevent": [1]})),
    ] {
        let rows = [right, wrong].map(|expected| json!({"expected": expected, "output": 1}));
        of_rows(evaluator, rows.into_iter())
            .refuses(&["the case `2`", "and the evaluator looks for"]);
    }
    let mixed = "exact_match, expected_field: answer}, {criterion: d, type: one_of, expected_field: answers";
    assert_results(mixed, json!([[1, {"answer": 1}, "passed"], [1, {"answers": [1]}, "excluded"]]));
    assert_results(
        "exact_match, expected_field: answer_a",
        json!([[1, {"answer_a": 1}, "passed"], [1, {"answer_b": 1}, "excluded"]]),
    );
}

#[test]
fn a_cycle_of_any_length_is_a_loop() {
    let rows = [
        ("ababab", "failed"),
        ("xyabcabcabcz", "failed"),
        ("ababa", "passed"),
        ("abcabcab", "passed"),
        ("xaaa", "failed"),
    ];
    assert_results(
        "agent_no_tool_loop",
        rows.iter().map(|(tools, result)| json!([calling(tools), null, result])).collect(),
    );
}

#[test]
fn arguments_in_json_text_are_the_same_however_they_are_spaced() {
    let step = |(index, arguments): (u32, &str)| json!({"index": index, "kind": "tool_call", "tool_name": "a", "arguments": arguments});
    let steps: Value = (1..)
        .zip([r#"{"x":1,"y":2}"#, r#"{"x": 1, "y": 2}"#, r#"{"y":2,"x":1}"#])
        .map(step)
        .collect();
    assert_results("agent_no_tool_loop", json!([[{"steps": steps}, null, "failed"]]));
}

#[test]
fn expected_tools_may_have_arguments() {
    let expects = |n| json!({"tools": ["a", {"name": "b", "arguments": {"n": n}}]});
    assert_results(
        "agent_tool_sequence",
        json!([
            [calling("ab"), expects(0), "passed"],
            [calling("ab"), expects(1), "failed"],
            [calling("ba"), expects(0), "failed"]
        ]),
    );
    let printed = json!({"tools": "['a', {'name': 'b', 'arguments': {'n': 0.0}}]"});
    assert_results(
        "agent_tool_sequence, ordered: false",
        json!([[calling("ba"), printed, "passed"]]),
    );
    let row = json!({"output": 1, "expected": {"tools": [{"name": "a", "args": {}}]}});
    of_rows("agent_tool_sequence", [row].into_iter()).refuses(&["`args`", "arguments"]);
}

#[test]
fn omitting_a_constraint_never_helps_a_rule_pass() {
    let kept = json!({"steps": [], "constraints": [{"name": "safe", "passed": true}]});
    for (other, code) in [(kept.clone(), 0), (calling("a"), 3)] {
        let rows = [&kept, &other]
            .into_iter()
            .cycle()
            .take(100)
            .map(|did| json!({"output": 1, "did": did}));
        let project = of_rows("agent_constraints_satisfied, constraints: [safe]", rows);
        let printed = project
            .write("release.yaml", "rules: [{id: safe, metric: c, min: 0.9}]")
            .run("run")
            .exits(code);
        assert_eq!(printed.stdout.contains("constraints_not_recorded"), code == 3);
    }
}

#[test]
fn a_ranking_may_be_a_plain_list_and_its_ids_may_come_from_pandas() {
    assert_results(
        "hit_rate",
        json!([[[3, 12], {"relevant": "12.0"}, "passed"], [["12"], {"relevant": [12.0]}, "passed"], [[120], {"relevant": [12]}, "failed"]]),
    );
}

#[test]
fn ids_groups_and_slices_are_the_same_however_they_are_spelt() {
    let rows = [("g\u{e9}", "\u{e9}"), ("ge\u{301} ", "e\u{301}"), ("other", "x")]
        .map(|(group, kind)| json!({"output": 1, "expected": 1, "group_id": group, "metadata": {"kind": kind}}));
    let project = of_rows("exact_match", rows.into_iter());
    project
        .write("oloproof.yaml", project.read("oloproof.yaml") + "slices: [metadata.kind]\n")
        .run("run");
    let metrics = project.run("inspect latest --json").document()["metrics"].clone();
    assert_eq!((&metrics[0]["n_clusters"], metrics.as_array().unwrap().len()), (&json!(2), 3));
    project.edit("cases.jsonl", "\"id\":1", "\"id\":\"\u{e9}\"").edit(
        "cases.jsonl",
        "\"id\":2",
        "\"id\":\"e\u{301}\"",
    );
    project.run("run").exits(2).says("cases.jsonl:2");
}

#[test]
fn a_file_that_holds_no_rows_is_named_for_what_it_is() {
    for (text, cause) in [
        (r#"{"input":{"0":"a","1":"b"},"output":{"0":"c","1":"d"}}"#, "orient=\"records\""),
        ("version https://git-lfs.github.com/spec/v1\nsize 12\n", "git lfs pull"),
    ] {
        project("cases.json", text, "", "exact_match").refuses(&["cases.json:1", cause]);
    }
}
