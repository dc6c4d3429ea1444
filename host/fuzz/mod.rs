//! Damaged input for the parsers that are our own: none may panic, or break its promise.
//!
//! Samples are mutated at random, with no guidance from coverage. `FUZZ_ROUNDS` and `FUZZ_SEED` make a
//! longer search. What it finds becomes a test beside the parser.

mod files;
mod guests;
mod replies;
mod stores;

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::app::{Project, ProjectFile};
use crate::cli::Terminal;
use crate::project::Consent;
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
    "<pre id=injected>",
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
                    .skip(chance.usize(..=other.len()))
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
    let samples: Vec<Vec<u8>> = samples.iter().map(|sample| sample.as_ref().into()).collect();
    let mut chance = Rng::with_seed(setting("FUZZ_SEED", 1));
    for _ in 0..setting("FUZZ_ROUNDS", 500) {
        let input = mutated(&samples, &mut chance);
        let outcome = catch_unwind(AssertUnwindSafe(|| parse(&input)));
        assert!(outcome.is_ok(), "on {:?}", String::from_utf8_lossy(&input));
    }
}

/// Like [`fuzz`], and every input is valid JSON: some of its values are replaced with those of other types.
fn fuzz_json(samples: &[Value], parse: impl Fn(&Value)) {
    fn replace_one(value: &mut Value, chance: &mut Rng) {
        let mut inner: Vec<&mut Value> = match value {
            Value::Array(items) => items.iter_mut().collect(),
            Value::Object(members) => members.values_mut().collect(),
            _ => Vec::new(),
        };
        if !inner.is_empty() && chance.u8(..5) > 0 {
            return replace_one(inner.swap_remove(chance.usize(..inner.len())), chance);
        }
        let others = json!([null, true, -1, 0.5, u64::MAX, 1e308, PIECES[chance.usize(..PIECES.len())], [], {}, [value], {"a": value}]);
        *value = others[chance.usize(..11)].clone();
    }
    let mut chance = Rng::with_seed(setting("FUZZ_SEED", 1));
    for _ in 0..setting("FUZZ_ROUNDS", 500) {
        let mut input = samples[chance.usize(..samples.len())].clone();
        (0..chance.usize(..4)).for_each(|_| replace_one(&mut input, &mut chance));
        assert!(catch_unwind(AssertUnwindSafe(|| parse(&input))).is_ok(), "on {input}");
    }
}

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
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
    project_of(CONFIG, dataset, &[])
}

/// A project with this configuration, whose dataset and other files are empty.
fn project_of(text: &str, dataset: &str, files: &[&str]) -> (TempDir, Project) {
    let folder = TempDir::new().unwrap();
    let config = folder.path().join("oloproof.yaml");
    fs::write(&config, text.replace("cases.jsonl", dataset)).unwrap();
    for path in files.iter().chain([&dataset]).map(|name| folder.path().join(name)) {
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, "")).unwrap();
    }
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
  - {type: contains, criterion: g, whole_word: true}
  - {type: regex, criterion: h, pattern: '\d$', pass_if: no_match}
  - {type: json_schema, criterion: i, schema: {type: object}}
  - {type: agent_tool_sequence}
  - {type: ndcg}
  - {type: citation_validity}
  - {type: agent_no_tool_loop}
  - {type: canary_absent, canary: "STAFF-4417", tool_calls: true}
"#;
