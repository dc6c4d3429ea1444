//! Damaged input for the parsers that are our own: none may panic, or break its promise.
//!
//! Samples are mutated at random, with no guidance from coverage. `FUZZ_ROUNDS` and `FUZZ_SEED` make a
//! longer search. What it finds becomes a test beside the parser.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use http::{HeaderMap, HeaderValue};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::app::{Project, ProjectFile};
use crate::calls::PROVIDERS;
use crate::cli::Terminal;
use crate::datasets::{LabelFiles, Scores, read_sheet};
use crate::evaluators::{Evaluator, verdict};
use crate::evidence::{Artifact, Case, Digest, Shard, acts_on_display, parse_json, printable};
use crate::files::{NamedPath, labels_file};
use crate::net::{Redactor, retry_after};
use crate::project::{Consent, MetricCatalog, Variables, read_policy};
use crate::report::json_line;
use crate::sandbox::ComponentFile;
use crate::toolchain::Setup;

const PIECES: &[&str] = &[
    "\"",
    "'",
    "\\",
    ",",
    ";",
    "\t",
    "\n",
    "\r",
    " ",
    ": ",
    "- ",
    "[",
    "]",
    "{",
    "}",
    "{{",
    "}}",
    "${",
    "#",
    "##[",
    ".",
    "*",
    "&a ",
    "*a",
    "<<: ",
    "|",
    "```",
    "(",
    "$",
    "%",
    "0",
    "-",
    "-1",
    "1e999",
    "1e-999",
    "NaN",
    "null",
    "4294967296",
    "18446744073709551616",
    "é",
    "İ",
    "電",
    "🙂",
    "\u{feff}",
    "\u{2028}",
    "\u{85}",
    "\u{0}",
    "\\ud800",
    "input",
];

fn mutated(samples: &[Vec<u8>], chance: &mut Rng) -> Vec<u8> {
    let mut bytes = samples[chance.usize(..samples.len())].clone();
    for _ in 0..chance.usize(1..4) {
        let start = chance.usize(..=bytes.len());
        let end = (start + chance.usize(..3) * chance.usize(..8)).min(bytes.len());
        let replacement = match chance.u8(..10) {
            0 => Vec::new(),
            1 => vec![chance.u8(..)],
            2 => bytes[start..end].repeat(chance.usize(2..200)),
            3 => {
                let other = &samples[chance.usize(..samples.len())];
                other
                    .iter()
                    .skip(chance.usize(..other.len()))
                    .take(chance.usize(..80))
                    .copied()
                    .collect()
            }
            _ => PIECES[chance.usize(..PIECES.len())].into(),
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

fn fuzz(samples: &[impl AsRef<[u8]>], parse: impl Fn(&[u8])) {
    let setting = |name, usual| std::env::var(name).map_or(usual, |value| value.parse().unwrap());
    let samples: Vec<Vec<u8>> = samples.iter().map(|sample| sample.as_ref().into()).collect();
    let mut chance = Rng::with_seed(setting("FUZZ_SEED", 1));
    for _ in 0..setting("FUZZ_ROUNDS", 500) {
        let input = mutated(&samples, &mut chance);
        let outcome = catch_unwind(AssertUnwindSafe(|| parse(&input)));
        assert!(outcome.is_ok(), "on {:?}", String::from_utf8_lossy(&input));
    }
}

/// `read` gets the path of a file with this name, and a project that has it as its dataset.
fn fuzz_file(name: &str, samples: &[impl AsRef<[u8]>], read: impl Fn(&Path, &Project)) {
    let (folder, project) = project_with(name);
    fuzz(samples, |bytes| {
        fs::write(folder.path().join(name), bytes).unwrap();
        read(&folder.path().join(name), &project);
    });
}

fn project_with(dataset: &str) -> (TempDir, Project) {
    let folder = TempDir::new().unwrap();
    let config = folder.path().join("oloproof.yaml");
    fs::write(&config, CONFIG.replace("cases.jsonl", dataset)).unwrap();
    fs::write(folder.path().join(dataset), "").unwrap();
    (
        folder,
        ProjectFile::load(&config)
            .unwrap()
            .open(Consent::Given, Setup { may_install: false, ui: Arc::new(Terminal::default()) })
            .unwrap(),
    )
}

fn examples(name: &str) -> Vec<Vec<u8>> {
    let folders = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples")).unwrap();
    let mut files: Vec<_> =
        folders.filter_map(|entry| fs::read(entry.unwrap().path().join(name)).ok()).collect();
    files.sort();
    files
}

const CONFIG: &str = r#"
project: fuzz
dataset: {path: cases.jsonl, input: {text: q}, expected: a.0}
system:
  name: fuzz
  http: {url: "http://127.0.0.1/{{input.text}}", headers: {Key: "a ${KEY}"}, body: {b: ["{{input}}"]}}
slices: [metadata.kind]
metrics: [{id: slow, type: quantile, source: latency_ms, quantile: 0.9}]
evaluators:
  - {type: exact_match, criterion: exact_label, parse_json: true, field: a.0, casefold: true}
  - {type: numeric_match, criterion: b, tolerance: 0.1, extract: '([\d,.]+)$'}
  - {type: numeric_match, criterion: c}
  - {type: one_of, criterion: d}
  - {type: token_f1, criterion: e}
  - {type: contains, criterion: f, casefold: true}
  - {type: ndcg}
  - {type: citation_validity}
  - {type: agent_no_tool_loop}
  - {type: canary_absent, canary: "1,2", tool_calls: true}
"#;

#[test]
fn configurations() {
    let samples = [examples("oloproof.yaml"), vec![CONFIG.into(); 5]].concat();
    fuzz_file("other.yaml", &samples, |path, _| drop(ProjectFile::load(path)));
}

#[test]
fn policies_and_variables() {
    fuzz_file("release.yaml", &examples("release.yaml"), |path, Project { config, .. }| {
        drop(read_policy(
            path,
            &MetricCatalog { criteria: &config.criteria, analysis: &config.analysis },
        ));
    });
    fuzz_file(".env", &["export KEY='a b' # c\nB=\"x\"\r\nC=y #z"], |_, project| {
        drop(Variables::read([&project.config; 2], false));
    });
}

#[test]
fn datasets() {
    for (name, sample) in [
        ("a.csv", "Title\r\n\r\nid,q,a.0\r\n1,\"x, \"\"y\"\"\nz\",2\r\n2,b,\r\n"),
        ("a.jsonl", "{\"q\": \"é\", \"a\": [1.5e3]}\n\n{\"id\": 7, \"q\": {\"b\": null}}\n"),
        ("a.json", "[\n{\"q\": 1, \"a\": [\"x\"]},\n{\"q\": [2]}\n]"),
        ("a.yaml", "# Cases\n- q: &a [1, {b: c}]\n  a: [*a]\n- q: |\n    text\n"),
    ] {
        fuzz_file(name, &[sample], |_, project| {
            drop(project.dataset.read(|_| Ok(())));
        });
    }
}

#[test]
fn scores_and_sheets() {
    let scores = "case_id,criterion,passed,score,score_min,score_max\na,b,true,,,\na,c,,0.5,0,1\n";
    fuzz_file("scores.csv", &[scores], |path, _| drop(Scores::read(path)));
    let sheet = "\u{feff}\"scenario_id\",\"passed\",\"note\",\"key\"\n\"a\",\"pass\",\"b\nc\",\"run_01/0/1\"\n";
    fuzz_file("labels.csv", &[sheet], |path, _| drop(read_sheet(path)));
}

#[test]
fn label_files_and_regression_cases() {
    let (folder, project) = project_with("cases.jsonl");
    fs::write(folder.path().join("cases.jsonl"), r#"{"q": "a", "a": [1]}"#).unwrap();
    fs::create_dir(folder.path().join("labels")).unwrap();
    let samples = [
        r#"{"id": 1, "input": {"text": "a"}, "expected": 2, "corrects": 1, "metadata": {}}"#,
        r#"{"id": "1", "input": 1, "output": 2, "passed": true, "by": "a", "note": "b"}"#,
    ];
    fuzz(&samples, |bytes| {
        fs::write(project.config.regressions_file(), bytes).unwrap();
        fs::write(labels_file(folder.path(), "b"), bytes).unwrap();
        drop((project.dataset.read(|_| Ok(())), LabelFiles(folder.path()).labels("b")));
    });
}

#[test]
fn systems_templates_and_episodes() {
    let sample = r#"
project: fuzz
dataset: cases.jsonl
evaluators: [{type: state_match}]
conversation: {max_turns: 3}
environment: {component: "oci://127.0.0.1:1/a/b:c"}
systems:
  - {name: a, component: "https://127.0.0.1/a.wasm#sha256=0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
  - name: b
    prompt: "{% for it in input.a %}{{ it | upper }}{% endfor %} {{ input['b'] }}"
    matrix: {model: [m], version: [a, b]}
models: {m: {provider: openai, model: m}}
"#;
    fuzz_file("other.yaml", &[sample], |path, _| drop(ProjectFile::load(path)));
}

#[test]
fn streams() {
    let samples = [
        r#"data: {"choices": [{"delta": {"content": "a", "tool_calls": [{"index": 0, "id": "b", "function": {"name": "c"}}]}}]}

data: {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 1}}

data: [DONE]"#,
        r#"event: content_block_start
data: {"type": "content_block_start", "content_block": {"type": "tool_use", "text": ""}}

data: {"type": "content_block_delta", "index": 0, "delta": {"text": "a", "partial_json": "{}"}}

data: {"type": "message_stop", "usage": {"output_tokens": 1}}"#,
    ];
    fuzz(&samples, |bytes| {
        let body = String::from_utf8_lossy(bytes);
        PROVIDERS.iter().for_each(|provider| drop(provider.read_stream(&body)));
        drop(crate::systems::streams::read(&body, None));
    });
}

#[test]
fn components() {
    let mut sample = wat::parse_str("(component (core module (memory 1)))").unwrap();
    crate::sandbox::append_file(&mut sample, "a/b.txt", b"contents");
    crate::sandbox::append_stamp(&mut sample, b"{}");
    let named = NamedPath { written: "a.wasm".into(), place: String::new() };
    fuzz(&[sample], |bytes| drop(ComponentFile::new(bytes, &named)));
}

#[tokio::test]
async fn answers_references_and_artifacts() {
    let (_folder, project) = project_with("cases.jsonl");
    let plan = project.plan().await.unwrap();
    let samples = [
        "It is -$1,234.50",
        "1.5e3",
        "['a b', \"c\"] [12 40]",
        "```json\n{\"a\": [1.0]}\n```",
        r#"{"depth": 10, "candidates": [{"doc_id": "a"}], "relevant": {"a": 2}, "ids": ["a"], "items": []}"#,
        r#"{"steps": [{"index": 0, "kind": "tool_call", "tool_name": "a", "arguments": {"b": 1}}]}"#,
    ];
    fuzz(&samples, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let value = parse_json(&text).unwrap_or(json!(text));
        let kinds = ["retrieval/v1", "context/v1", "citations/v1", "agent_trajectory/v1"];
        let artifacts = kinds.map(|kind| Artifact { kind: kind.into(), payload: value.clone() });
        for expected in [value.clone(), json!(1)] {
            let case: Case = serde_json::from_value(
                json!({"id": "", "input": {"text": value}, "expected": expected, "metadata": {}}),
            )
            .unwrap();
            plan.system.validate_input(&case.input);
            for judge in &plan.evaluators {
                let Evaluator::BuiltIn(check) = judge else { continue };
                if check.exclusion(&case).is_none() && check.validate_case(&case).is_none() {
                    let score = check.judge(&case, &value, &artifacts).score;
                    assert!(score.is_none_or(|score| (0.0..=1.0).contains(&score)), "{score:?}");
                }
            }
        }
    });
}

#[test]
fn replies_and_other_text() {
    const SECRET: &str = "sk-secret/12+34";
    let redactor = Redactor::new([SECRET].into_iter());
    let samples = [
        "So: ```json\n{\"pass\": true, \"rationale\": \"a {b}\"}\n``` {\"pass\": true}",
        "Wed, 21 Oct 2015 07:28:00 GMT",
        "1.5",
        "6m0s",
        "3/4",
        "###vso[a] {\"key\": \"sk-secret/12+34\"}",
        "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
    ];
    fuzz(&samples, |bytes| {
        let text = &*String::from_utf8_lossy(bytes);
        let _ = (verdict::read(text, &Value::Null), Digest::parse(text), text.parse::<Shard>());
        for (name, value) in ["retry-after", "retry-after-ms"]
            .into_iter()
            .zip(std::iter::repeat(HeaderValue::from_bytes(bytes).ok()))
        {
            retry_after::asked_wait(&HeaderMap::from_iter(
                value.map(|value| (name.parse().unwrap(), value)),
            ));
        }
        let mut body = bytes.to_vec();
        redactor.body(&mut body);
        assert!(!String::from_utf8_lossy(&body).contains(SECRET));
        let line = json_line(&text);
        assert_eq!(serde_json::from_str::<String>(&line).unwrap(), text);
        for shown in [&printable(text), line.trim_end()] {
            assert!(
                !shown.contains(acts_on_display)
                    && !shown.contains("##[")
                    && !shown.contains("##vso[")
            );
        }
    });
}
