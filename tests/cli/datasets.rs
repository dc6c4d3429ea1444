use serde_json::{Value, json};

use crate::support::Project;

pub const MAPPING: &str =
    "{path: cases.csv, input: {label: text}, expected: {label: category}, metadata: [topic]}";
pub const CLEAN: &str = "text,category,topic\n\"a, \"\"b\"\"\",c,007\ncafé,café,x\n";

pub fn suite_digest(project: &Project) -> Value {
    let started = project.run("run --json");
    started.events("run_started").first().unwrap_or_else(|| panic!("{started:?}"))["suite_digest"]
        .clone()
}

pub fn with_csv(text: impl AsRef<[u8]>) -> Project {
    let project = Project::new(&[]);
    project.dataset(MAPPING).write("cases.csv", text);
    project
}

#[test]
fn the_suite_digest_is_the_python_tools() {
    let rows = [
        r#"{"id": "é", "input": {"text": "naïve ☃\n", "n": [1, 1.0, 1e16, 1.5e-7, 12345678901234567890123]}, "expected": {"label": "a"}, "metadata": {"z": 1, "a": null}}"#,
        r#"{"id": 7, "input": {"text": "b"}, "expected": "b", "note": "ignored"}"#,
        r#"{"input": {"text": "no id"}}"#,
    ];
    let project = Project::new(&[]);
    let reordered = format!("\u{feff}{}\r\n\r\n  {} \r\n{}", rows[2], rows[0], rows[1]);
    for text in [rows.join("\n"), reordered] {
        assert_eq!(
            suite_digest(project.write("cases.jsonl", text)),
            "sha256:bc9b2921197685f91f014172cd1a4f1cbf71329bfc0834d05189889636e62d3e"
        );
    }
    project.run("run").says("Warning: 1 row without an `id`");
    assert_eq!(project.case("ae83447262f66dfa")["input"]["text"], "no id");

    let grouped = r#"{"id":1,"input":{"text":"a"},"group_id":7,"expected":{"label":"x"}}"#;
    let digest = "sha256:38be0a4bec21a390a6b621e6bc18e96b4f12c24bf4677da1bb514dde556b9cc2";
    assert_eq!(suite_digest(project.write("cases.jsonl", grouped)), digest);
}

#[test]
fn a_line_separator_inside_a_string_is_text() {
    let project = Project::new(&[
        json!({"id": 1, "input": {"label": "a\u{2028}b"}, "expected": "a\u{2028}b"}),
    ]);
    project.run("run").says("1 / 1 observed");
}

#[test]
#[rustfmt::skip]
fn a_bad_jsonl_row_is_named_by_its_line() {
    let project = Project::new(&[]);
    let too_long = format!(r#"{{"input": "{}"}}"#, "x".repeat(17 << 20));
    let too_deep = format!(r#"{{"input": {}{}}}"#, "[".repeat(500), "]".repeat(500));
    let rows: [(&[u8], &str); 15] = [
        (br#"{"id": "1", "input": 2}"#, r#"the id "1" is already used on line 1"#),
        (br#"{"id": 2, "input": 2, "expectd": 2}"#, "did you mean `expected`?"),
        (br#"{"ID": 2, "input": 2}"#, "did you mean `id`?"),
        (br#"{"id": 2, "question": 2}"#, "has no `input`"),
        (br#"{"id": 2, "input": null}"#, "has no `input`"),
        (br#"{"id": 2.5, "input": 2}"#, "`id` is 2.5"),
        (br#"{"id": 2, "input": NaN}"#, "`NaN` and `Infinity` are not JSON"),
        (br#"{"id": 2, "input": 2, "metadata": []}"#, "`metadata` is not an object"),
        (br#"{"id": 2, "input": 2, "group_id": "a"}"#, "every row or on none"),
        (br#"{"id": 2, "input": 2, "initial_state": {}}"#, "the project has no `environment`"),
        (br#"{"id": 2, "input": "#, "is not JSON"),
        (br#"[{"id": 2, "input": 2}]"#, "a JSON array"),
        (b"{\"input\": \"caf\xe9\"}", "save the file as UTF-8"),
        (too_long.as_bytes(), "over the limit of 16 MiB"),
        (too_deep.as_bytes(), "nested more than 100 deep"),
    ];
    for (row, words) in rows {
        let text = [b"{\"id\": 1, \"input\": 1, \"expected\": 1}\n\n", row].concat();
        project.write("cases.jsonl", text).refuses(&["cases.jsonl:3: ", words]);
    }
    project.write("cases.jsonl", "{\"input\": 1}\n{\"input\": 1}").refuses(&[":2: ", "repeats line 1"]);
    project.write("cases.jsonl", "\n").refuses(&["holds no cases"]);
}

#[test]
fn columns_become_cases_as_they_were_written() {
    let project = with_csv(format!("{CLEAN}\"two\r\nlines \",,\ncafé,café,x\n"));
    project.run("run").says("2 / 3 observed · 0 missing · 1 excluded");
    let first = project.case(1);
    assert_eq!(first["input"], json!({"label": "a, \"b\""}));
    assert_eq!(
        (&first["expected"], &first["metadata"]),
        (&json!({"label": "c"}), &json!({"topic": "007"}))
    );
    let unlabelled = project.case(3);
    assert_eq!(
        (&unlabelled["input"]["label"], &unlabelled["expected"]),
        (&json!("two\r\nlines "), &Value::Null)
    );
}

#[test]
fn csv_as_people_save_it_reads_like_the_clean_file() {
    let project = with_csv(CLEAN);
    let clean = suite_digest(&project);
    let separated = |by: &str| {
        format!("text{by}category{by}topic\n\"a, \"\"b\"\"\"{by}c{by}007\ncafé{by}café{by}x")
    };
    let variants = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,\n"),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.replace("text,category", " Text , CATEGORY"),
        format!("Support tickets\n\"Exported, today\",,\n\n{CLEAN}"),
        format!("sep=;\n{}", separated(";")),
        separated("\t"),
    ];
    for text in variants {
        assert_eq!(suite_digest(project.write("cases.csv", &text)), clean, "{text:?}");
    }
    let utf16: Vec<u8> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(suite_digest(project.write("cases.csv", utf16)), clean);
}

#[test]
fn a_bad_csv_row_is_named_by_its_line() {
    let project = with_csv("");
    project.refuses(&["holds no cases"]);
    let rows: [(&[u8], &str); 5] = [
        (b"a,b\r\n", "has 2 cells, and the header has 3"),
        (b"Hello, world,b,c\r\n", "has 4 cells"),
        (b"a,b,\"c\r\nd,e,f\r\n", "never closed"),
        (b"a,b,\"c\r\nd,e,\"f\"\r\n", "goes on after its closing quote"),
        (b"caf\xe9,b,c\r\n", "save the file as UTF-8"),
    ];
    for (row, words) in rows {
        let text = [b"text,category,topic\r\n\"a\r\nb\",c,d\r\n\r\n", row].concat();
        project.write("cases.csv", text).refuses(&["cases.csv:5: ", words]);
    }
    project.write("cases.csv", "text;catgory;topic\na;b;c\n");
    project
        .refuses(&["cases.csv:1: the header has no column `category`", "did you mean `catgory`?"]);
    project
        .write("cases.csv", "text,category,topic,text\na,b,c,d\n")
        .refuses(&["more than one column `text`"]);
}

#[test]
fn a_csv_without_a_mapping_uses_the_keys_of_a_case() {
    let project = Project::new(&[]);
    project.dataset("cases.csv").write("cases.csv", "question,answer\na,b\n");
    project.refuses(&["no column `input`", "`question`, `answer`", "input: COLUMN"]);
    project.write("cases.csv", "id,input,expectd\n1,a,b\n").refuses(&["did you mean `expected`?"]);
    project.write("cases.csv", "ID,Input,Expected,note\nfirst,a,b,c\n").run("run");
    let case = project.case("first");
    assert_eq!((&case["input"], &case["expected"]), (&json!("a"), &json!("b")));
}

#[test]
fn jsonl_can_be_mapped_too() {
    let project = Project::new(&[json!({"key": "k", "q": 5, "a": 5}), json!({"key": "l", "q": 6})]);
    project.dataset("{path: cases.jsonl, id: key, input: {label: q}, expected: a}");
    project.run("run").says("1 / 1 observed · 0 missing · 1 excluded");
    assert_eq!(project.case("k")["input"], json!({"label": 5}));
    project
        .edit("cases.jsonl", r#""q":6"#, r#""p":6"#)
        .run("run")
        .exits(2)
        .says("cases.jsonl:2: this row has no `q`");
}

#[test]
fn any_text_survives_every_format_and_the_order_of_keys_changes_no_digest() {
    let mut random = fastrand::Rng::with_seed(6);
    let pieces = [
        "007", "1.10", "no", "null", ",", ";", "\t", "\"", "'", "\n", "\r\n", " ", "é", "😀",
        "\u{2028}", "- ", "#", "=", "\\", "[", "{", ": ",
    ];
    let mut text = || {
        (0..random.usize(0..6)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>()
            + "x"
    };
    let rows: Vec<[String; 2]> = (0..200).map(|_| [text(), text()]).collect();
    let objects = |make: fn(&[String; 2]) -> Value| rows.iter().map(make).collect::<Vec<_>>();
    let flat = objects(|[question, answer]| json!({"ask.text": question, "answers.0": answer}));
    let nested =
        objects(|[question, answer]| json!({"answers": [answer], "ask": {"text": question}}));
    let table = |delimiter| {
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        writer.write_record([" Ask.Text", "answers.0"]).unwrap();
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        String::from_utf8(writer.into_inner().unwrap()).unwrap()
    };
    let files = [
        ("a.jsonl", flat.iter().map(|row| format!("{row}\r\n")).collect()),
        ("a.json", format!("\u{feff}\n{:#}", json!(nested))),
        ("a.yaml", serde_yaml::to_string(&nested).unwrap()),
        ("a.csv", format!("\u{feff}Questions\n\n{}", table(b';'))),
        ("a.tsv", table(b'\t')),
    ];
    let case = |(id, [question, answer]): (usize, &[String; 2])| json!({"id": id, "expected": {"other": answer, "label": answer}, "input": question});
    let clean = suite_digest(&Project::new(&(1..).zip(&rows).map(case).collect::<Vec<_>>()));
    for (name, contents) in files {
        let project = Project::new(&[]);
        project.write(name, contents).dataset(&format!(
            "{{path: {name}, input: ask.text, expected: {{label: answers.0, other: answers.0}}}}"
        ));
        assert_eq!(suite_digest(&project), clean, "{name}");
    }
}

#[test]
fn a_bad_row_of_a_list_is_named_by_its_line() {
    for (name, contents, words) in [
        ("a.json", "[\n{\"input\": 1},\n{\"inptu\": 2}\n]", ["a.json:3", "did you mean `input`?"]),
        ("a.json", "[\n{\"input\": 1},\n]", ["a.json:3", "not a JSON array"]),
        ("a.yaml", "# Cases\n- input:\n  - 1\n- inptu: 2", ["a.yaml:4", "did you mean `input`?"]),
        ("a.yaml", "cases:\n- input: 1", ["a.yaml:1", "not a list of rows"]),
        ("a.yaml", &"[".repeat(7 << 20), ["a.yaml:1", "128 deep"]),
        ("a.jsonl", "{\"input\": 1}\r{\"input\": 2}", ["a.jsonl:1", "carriage return"]),
    ] {
        Project::new(&[]).write(name, contents).dataset(name).refuses(&words);
    }
}

#[test]
fn a_mapping_keeps_the_ids_and_groups_that_rows_have() {
    let project = Project::scoring(1, 0, 0);
    project.dataset("{path: cases.csv, input: {label: q}, expected: {label: q}}").rule("min: 0.9");
    let rows: String = (0..60).map(|row| format!("{},{},{row}\n", 99 - row, row % 2)).collect();
    project.write("cases.csv", format!("id,group_id,q\n{rows}"));
    project.run("run").exits(3).says("[15.8%, 100.0%]");
    assert_eq!(project.output(99)["label"], "0");
    project.write("cases.csv", format!("id,group_id,q\n{rows}id,group_id,q\n"));
    project.run("run").exits(2).says("cases.csv:62: this row repeats the header");
}

#[test]
fn a_printed_list_is_split_outside_its_quotes() {
    let project = Project::scoring(1, 0, 0);
    project.edit("oloproof.yaml", "exact_match", "one_of");
    let cases = [
        ("['New York' 'LA']", "New York", true),
        ("['New York' 'LA']", "York", false),
        (r#"['a, b', "it's"]"#, "a, b", true),
        (r#"['a, b', "it's"]"#, "it's", true),
        ("[New York, LA]", "New York", true),
        ("[12 40]", "40", true),
    ];
    let case = |(id, (list, answer, _)): (usize, &(&str, &str, bool))| json!({"id": id, "input": {"label": answer}, "expected": list});
    project.cases(&cases.iter().enumerate().map(case).collect::<Vec<_>>()).run("run");
    for (id, (list, answer, passes)) in cases.into_iter().enumerate() {
        assert_eq!(
            project.case(id)["judgments"][0]["status"] == "passed",
            passes,
            "{answer} in {list}"
        );
    }
}
