//! The layout of `host/`, as `docs/architecture.md` describes it.

use std::fs;
use std::path::Path;

use fancy_regex::Regex;
use walkdir::WalkDir;

/// From the top. A module imports only from the rows below its own.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["view"],
    &["report"],
    &["app"],
    &["engine"],
    &["systems", "evaluators"],
    &["toolchain"],
    &["calls"],
    &["sandbox", "net", "store"],
    &["project", "datasets"],
    &["files", "platform"],
    &["decision"],
    &["evidence"],
    &["stats"],
];

/// Patterns, each with the only places that may hold it.
const RESERVED: &[(&str, &[&str])] = &[
    (r"\bwasmtime(_wasi\w*)?::", &["sandbox/"]),
    (r"\breqwest::", &["net/"]),
    (r"\brusqlite::", &["store/"]),
    (r"\.(start|finish)_run\(", &["app/lifecycle.rs"]),
    // The compiler's child process answers its parent on standard output.
    (
        r"\bstd(out|err)\(\)|\be?print(ln)?!|\bindicatif::",
        &["cli/", "report/", "sandbox/compile.rs", "stats/tests/"],
    ),
];

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|row| row.contains(&module))
}

/// What is out of place in the file at `path`, which is relative to `host/`.
fn violations(path: &str, source: &str) -> Vec<String> {
    let code: Vec<&str> =
        source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let code = code.join("\n");
    let own = path.split('/').next().unwrap();
    let Some(layer) = layer_of(own) else { return vec![format!("{path} is in no layer")] };

    // Enough `super`s reach the crate's root too.
    let depth = path.split('/').count() - usize::from(path.ends_with("mod.rs"));
    let from_root = format!(r"\b(?:crate::|(?:super::){{{depth}}})(\w+|\{{[^;]*;)");
    let (mut found, in_group) = (Vec::new(), Regex::new(r"(?<![:\w])[a-z_]+").unwrap());
    for import in Regex::new(&from_root).unwrap().captures_iter(code.as_str()) {
        for module in in_group.find_iter(&import.unwrap()[1]).map(|name| name.unwrap().as_str()) {
            if module != own && layer_of(module).is_some_and(|other| other <= layer) {
                found.push(format!("{path} imports {module}, which is not below it"));
            }
        }
    }
    for (pattern, places) in RESERVED {
        if let Some(word) = Regex::new(pattern).unwrap().find(&code).unwrap()
            && !places.iter().any(|place| path.starts_with(place))
        {
            found.push(format!("{path} has `{}`, which belongs in {places:?}", word.as_str()));
        }
    }
    found
}

#[test]
fn every_module_keeps_to_its_layer() {
    let host = Path::new(env!("CARGO_MANIFEST_DIR")).join("host");
    let (mut files, mut found) = (0, Vec::new());
    for entry in WalkDir::new(host).into_iter().map(Result::unwrap) {
        let path = entry.relative_path().to_string_lossy().replace('\\', "/");
        if path.ends_with(".rs")
            && !["main.rs", "lib.rs", "fuzz/"].iter().any(|it| path.starts_with(it))
        {
            files += 1;
            found.extend(violations(&path, &fs::read_to_string(entry.path()).unwrap()));
        }
    }
    assert!(files > 100 && found.is_empty(), "in {files} files:\n{}", found.join("\n"));
}

#[test]
fn each_way_out_of_a_layer_is_seen() {
    for (path, source) in [
        ("store/runs.rs", "use crate::engine::Job;"),
        ("store/runs.rs", "use crate::net::Route;"),
        ("store/runs.rs", "use crate::{evidence::Run, report};"),
        ("store/runs.rs", "fn f() { crate::app::run() }"),
        ("store/runs.rs", "use super::super::cli;"),
        ("store/mod.rs", "use super::cli;"),
        ("engine/retry.rs", "std::io::stderr().flush();"),
        ("engine/retry.rs", "use rusqlite::Row;"),
        ("cli/run.rs", "store.start_run(suite, manifest)"),
        ("helpers.rs", ""),
    ] {
        assert_eq!(violations(path, source).len(), 1, "{path}: {source}");
    }
    assert_eq!(violations("report/run.rs", "use crate::{app::Summary, store};"), [""; 0]);
}
