//! Workbooks, Parquet and gzip, and rows that could be misread.

use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::datasets::{CLEAN, MAPPING, suite_digest, with_csv};
use crate::support::{Project, passing};

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes.as_ref()).and_then(|()| encoder.finish()).unwrap()
}

/// A project with the sample files, in which each case's reference is a fixed value.
fn reading(dataset: &str) -> Project {
    let project = Project::new(&[]);
    project.copy_in("tests/datasets", ".").dataset(dataset).evaluator("value: x");
    project
}

#[test]
fn every_format_gives_the_cases_of_the_same_csv() {
    let expected = suite_digest(&with_csv(CLEAN));
    for name in ["plain.xlsx", "plain.parquet", "cases.csv.gz", "cases.jsonl.GZ", "cases.json.gz"] {
        let project = reading(&MAPPING.replace("cases.csv", name));
        let rows = [
            json!({"text": "a, \"b\"", "category": "c", "topic": "007"}),
            json!({"text": "café", "category": "café", "topic": "x"}),
        ];
        project.write("cases.csv.gz", gzip(format!("\u{feff}{CLEAN}")));
        project.write("cases.json.gz", gzip(json!(rows).to_string()));
        // As `cat` joins two files.
        project.write("cases.jsonl.GZ", rows.map(|row| gzip(format!("{row}\n"))).concat());
        assert_eq!(suite_digest(&project), expected, "{name}");
    }
}

#[test]
fn a_workbooks_cells_read_as_they_look_or_are_refused() {
    reading("sheets.xlsx").refuses(&["more than one sheet", "`dataset.sheet`"]);
    let project = reading("{path: sheets.xlsx, sheet: kinds}");
    project.run("run");
    let read = |id| ["input", "expected"].map(|key| project.case(id)[key].take());
    assert_eq!([read(1), read(2)], [["12", "0.3"], ["2026-03-04", "true"]]);
    project.edit("oloproof.yaml", "kinds", "kinds, input: group_id").run("run");
    assert_eq!(project.case(2)["input"], "g", "a merged cell belongs to each of its rows");
    for (sheet, words) in [
        ("formula", ["sheets.xlsx:2", "never calculated"]),
        ("error", ["sheets.xlsx:2", "#N/A"]),
        ("totals", ["sheets.xlsx:4", "row of totals"]),
        ("knids", ["no sheet", "`kinds`"]),
    ] {
        reading(&format!("{{path: sheets.xlsx, sheet: {sheet}}}")).refuses(&words);
    }
}

#[test]
fn parquet_keeps_its_types_and_names_a_column_that_cannot_be_read() {
    let project = reading("nested.parquet");
    project.run("run");
    assert_eq!(
        project.case(7)["input"].to_string(),
        r#"{"messages":[{"role":"user","content":"Hi"}],"price":1.50,"day":"2026-03-04","weight":null,"ratio":2.0,"count":12}"#
    );
    assert_eq!(project.case(7)["expected"], json!({"label": "a"}));
    project.edit("oloproof.yaml", "nested.parquet", "{path: nested.parquet, input: at}").run("run");
    assert!(project.case(7)["input"].as_str().unwrap().starts_with("2001-09-09 01:46:40"));
    reading("{path: plain.parquet, input: picture}").refuses(&["`picture` holds binary data"]);
}

#[test]
fn bombs_and_damaged_files_are_refused() {
    reading("bomb.parquet").refuses(&["it unpacks to over"]);
    let blank = " ".repeat(1 << 20) + "\n";
    reading("bomb.jsonl.gz")
        .write("bomb.jsonl.gz", gzip(&blank).repeat(10_000))
        .refuses(&["it unpacks to over"]);
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("xl/sharedStrings.xml", zip::write::SimpleFileOptions::default()).unwrap();
    (0..33).for_each(|_| archive.write_all(blank.as_bytes()).unwrap());
    reading("bomb.xlsx")
        .write("bomb.xlsx", archive.finish().unwrap().into_inner())
        .refuses(&["it unpacks to over"]);

    for name in ["plain.xlsx", "plain.parquet", "cases.csv.gz"] {
        let project = reading(&MAPPING.replace("cases.csv", name));
        let whole = std::fs::read(project.write("cases.csv.gz", gzip(CLEAN)).path(name)).unwrap();
        project.write(name, &whole[..whole.len() - 30]).refuses(&["check that it is whole"]);
        project
            .write(name, "version https://git-lfs.github.com/spec/v1\n")
            .refuses(&["git lfs pull"]);
    }
}

#[test]
fn a_row_of_totals_and_a_repeated_key_are_refused() {
    with_csv(format!("{CLEAN}Total:,2,\n,,\n")).refuses(&["cases.csv:4", "row of totals"]);
    with_csv(format!("{CLEAN}total,a sum,x\n")).run("run").says("3 observed");
    let row =
        r#"{"input": {"a": "\\", "b": [{"a": "\":"}]}, "expected": {"label": "x", "label": "y"}}"#;
    for text in [row.into(), format!("[{row}]")] {
        Project::new(&[]).write("cases.jsonl", text).refuses(&["cases.jsonl:1", "`label` twice"]);
    }
}

#[test]
fn a_quote_at_the_start_of_a_tab_separated_cell_loses_no_row() {
    let header = "text\tcategory\ttopic\n";
    let project = with_csv(format!("{header}\"Hi\ta\tx\nplain\ta\tx\nbye\"\ta\tx\n"));
    project.run("run").says("3 observed");
    assert_eq!(project.case(1)["input"]["label"], "\"Hi");
    // As a spreadsheet writes a cell of two lines.
    project
        .write("cases.csv", format!("{header}\"Hi\nbye\"\ta\tx\n"))
        .run("run")
        .says("1 observed");
    assert_eq!(project.case(1)["input"]["label"], "Hi\nbye");
}

#[test]
fn a_large_plain_yaml_dataset_is_read_and_a_size_limit_says_to_shrink() {
    let project = Project::new(&passing(1, json!({})));
    let numbers = vec!["1"; 3000].join(",");
    let rows: String = (0..100)
        .map(|id| {
            format!("- {{id: {id}, input: {{label: a, n: [{numbers}]}}, expected: {{label: a}}}}\n")
        })
        .collect();
    project.dataset("cases.yaml").write("cases.yaml", rows).run("check --no-call").exits(0);
    project.first_evaluator(
        "type: rubric_judge, criterion: kind, provider: openai, model: m, rubric_file: rubric.txt",
    );
    project.write("rubric.txt", "x".repeat(2 << 20));
    project.trusted().refuses(&["over the limit", "make it smaller"]);
}

#[test]
fn a_space_after_each_separator_is_no_part_of_a_cell() {
    let spaced = "text, category, topic\n\"a, \"\"b\"\"\", \"c\", 007\ncafé, café, x\n";
    assert_eq!(suite_digest(&with_csv(spaced)), suite_digest(&with_csv(CLEAN)));
}
