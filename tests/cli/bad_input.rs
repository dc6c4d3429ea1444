//! Each mistake exits 2 before any call, with its place and the fix.

use std::fs;

use crate::support::{Project, wat};

#[track_caller]
fn assert_each_refused(file: &str, mistakes: &[(&str, &str, &str, &str)]) {
    let project = Project::scoring(3, 0, 0);
    let original = project.read(file);
    for (old, new, place, words) in mistakes {
        project
            .write(file, &original)
            .edit(file, old, new)
            .refuses(&[&format!("{file}{place}"), words]);
    }
}

#[test]
#[rustfmt::skip]
fn mistakes_in_the_project_file() {
    assert_each_refused("oloproof.yaml", &[
        ("evaluators:", "rules: []\nevaluators:", ":4: rules: unknown key", "release.yaml"),
        ("evaluators:", "evaluaters:", ":4: evaluaters: unknown key", "did you mean `evaluators`?"),
        ("  name:", "  timeout: 5\n  name:", ":7: system.timeout: unknown key", "did you mean `timeout_s`?"),
        ("  name:", "  colour: red\n  name:", ":7: system.colour: unknown key", "use one of `name`"),
        ("  name:", "  version: 2\n  name:", ":7: system.version: integer `2`", "write text, in quotes"),
        ("  name:", "  timeout_s: '5'\n  name:", ":7: system.timeout_s", "write a number"),
        ("  name:", "  timeout_s: 0\n  name:", ":7: system.timeout_s", "above 0"),
        ("  name:", "  timeout_s: .inf\n  name:", ":7", "must be finite"),
        ("  name:", "  memory_mb: 99999\n  name:", ":7: system.memory_mb", "from 1 to 4096"),
        ("  name:", "  files: a.txt\n  name:", ":7: system.files", "write a list"),
        ("  name:", "  files: [a.txt]\n  name:", ":7: system.files[0]", "matches no regular file"),
        ("  name:", "  files: ['[a']\n  name:", ":7: system.files[0]", "is not a pattern"),
        ("  name:", "  files: [cases.jsonl]\n  name:", ":7: system.files[0]", "never shown"),
        ("  name:", "  env: {N: 1}\n  name:", ":7: system.env.N", "in quotes"),
        ("  name:", "  reuse_instances: yes\n  name:", ":7: system.reuse_instances", "`true` or `false`"),
        ("  name: test-guest\n", "", ":6: system: `name` is missing", "add `name: ...`"),
        ("  name:", "\tname:", ":7", "not tabs"),
        ("component: system.wasm", "rag: {}", ":8: system.rag", "does not support `rag`"),
        ("system.wasm", "absent.wasm", ":8: system.component", "`absent.wasm` cannot be opened"),
        ("cases.jsonl", "absent.jsonl", ":3: dataset", "check the path"),
        ("cases.jsonl", ".", ":3: dataset", "not a regular file"),
        ("cases.jsonl", "[cases.jsonl]", ":3: dataset", "write a path, or a map"),
        ("cases.jsonl", "{path: cases.jsonl, expected: a}", ":3: dataset", "no `input`"),
        ("cases.jsonl", "{path: cases.jsonl, input: {a: 1}}", ":3: dataset.input.a", "in quotes"),
        ("version: 1", "version: 2", ":1: version", "write `version: 1`"),
        ("version: 1", "replicates: 0", ":1: replicates", "from 1"),
        ("version: 1", "concurrency: 4", ":1: concurrency", "{system: 8, judge: 4}"),
        ("version: 1", "concurrency: {system: 0}", ":1: concurrency.system", "from 1 to"),
        ("version: 1", "concurrency: {judge: -1}", ":1: concurrency.judge", "a whole number"),
        ("version: 1", "retries: {attempts: 0}", ":1: retries.attempts", "from 1 to"),
        ("version: 1", "project: twice", ":", "duplicate entry"),
        ("exact_match", "exactmatch", ":5: evaluators[0].type", "did you mean `exact_match`?"),
        ("exact_match", "bleu", ":5: evaluators[0].type", "does not support"),
        ("field: label", "feild: label", ":5: evaluators[0].feild", "did you mean `field`?"),
        ("field: label", "field: a..b", ":5: evaluators[0].field", "a dotted path"),
        ("field: label", "field: lable", ":5: evaluators[0]", "nothing could be judged"),
        ("field: label", "on_execution_error: pass", ":5: evaluators[0].on_execution_error", "`missing`, `fail`"),
        ("system:", "  - {type: exact_match, criterion: exact_label}\nsystem:", ":6: evaluators[1].criterion", "its own"),
    ]);
}

#[test]
#[rustfmt::skip]
fn mistakes_in_the_policy() {
    assert_each_refused("release.yaml", &[
        ("0.5", "70", ":2: rules[0].min: 70 is not allowed", "0.70 for 70%"),
        ("0.5", "70%", ":2: rules[0].min", "write a number"),
        ("min: 0.5", "mn: 0.5", ":2: rules[0].mn", "did you mean `min`?"),
        (", min: 0.5", "", ":2: rules[0]", "exactly one of"),
        ("min: 0.5", "min: 0.5, max: 0.9", ":2: rules[0]", "exactly one of"),
        ("min: 0.5", "max_failures: 1.5", ":2: rules[0].max_failures", "a whole number"),
        ("min: 0.5", "max_failures: 1, max_missing_fraction: 0", ":2: rules[0].max_missing_fraction", "remove"),
        ("min: 0.5", "min: 0,8", ":2: rules[0]: `8` is read as a key", "decimal point"),
        ("min: 0.5", "kind: non_inferiority", ":2: rules[0]", "`margin` is missing"),
        ("min: 0.5", "kind: superiority, min: 0.5", ":2: rules[0].min", "does not go with"),
        ("min: 0.5", "kind: equivalence, margin: 5", ":2: rules[0].margin", "0.05 for 5 points"),
        ("min: 0.5", "kind: superiority, scope: slice/a=b", ":2: rules[0].scope", "none of the run's slices"),
        ("exact_label", "exact_lable", ":2: rules[0].metric", "did you mean `exact_label`?"),
        ("rules:", "rules:\n  - {id: floor, metric: exact_label, max: 1}", ":3: rules[1].id", "its own"),
        ("rules:\n", "rules: []\n#", ":1: rules", "at least one rule"),
        ("rules:", "warn_on: [FAIL]\nrules:", ":1: warn_on", "a `block_on` without FAIL"),
        ("rules:", "block_on: [fail]\nrules:", ":1: block_on[0]", "did you mean `FAIL`?"),
        ("rules:", "block_on: [PASS]\nrules:", ":1: block_on", "without PASS"),
        ("rules:", "confidence_level: 95\nrules:", ":1: confidence_level", "such as 0.95"),
        ("rules:", "early_stopping: soon\nrules:", ":1: early_stopping", "curtail"),
        ("rules:", "looks: 0\nrules:", ":1: looks", "from 1"),
    ]);
}

#[test]
fn a_policy_that_is_absent_empty_or_misnamed_does_not_turn_the_gate_off() {
    let project = Project::scoring(3, 0, 0);
    project.run("run --policy absent.yaml").exits(2).says("absent.yaml: cannot read");
    project.write("release.yaml", "# nothing yet\n").refuses(&["holds no keys"]);
    fs::rename(project.path("release.yaml"), project.path("release.yml")).unwrap();
    project.refuses(&["release.yml", "rename it"]);
}

#[test]
fn yaml_as_editors_save_it_reads_the_same() {
    let project = Project::scoring(10, 0, 0);
    let text = format!("\u{feff}---\n{}", project.read("oloproof.yaml")).replace('\n', "\r\n");
    project.write("oloproof.yaml", &text).run("run").exits(0);
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.write("oloproof.yaml", utf16).run("run").exits(0).says("10 hit");
    project.write("oloproof.yaml", b"version: 1\nproject: caf\xe9\n");
    project.run("run").exits(2).says("oloproof.yaml:2: this line is not UTF-8");
}

#[test]
fn yaml_past_the_limits_is_refused() {
    let project = Project::scoring(1, 0, 0);
    let aliases = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(100_000));
    for (text, words) in [
        (aliases, "expands to more than 16 MiB"),
        (format!("a: {}{}", "[".repeat(200), "]".repeat(200)), "128 deep at most"),
        ("#".repeat(2 << 20), "over the limit of 1 MiB"),
    ] {
        project.write("oloproof.yaml", text).refuses(&[words]);
    }
}

#[test]
fn yaml_is_read_as_leniently_as_people_write_it() {
    let project = Project::scoring(10, 0, 0);
    project.system("config: {\n\t\"pasted\": [-, \"json\"]#with tabs\n}").run("run").exits(0);
}

#[test]
fn components_that_cannot_be_a_system() {
    let project = Project::scoring(3, 0, 0);
    let whole = fs::read(project.path("system.wasm")).unwrap();
    let text = |source: &str| ::wat::parse_str(source).unwrap();
    let from_the_future = r#"(component
        (import "wasi:random/random@0.3.0" (instance (export "get-random-u64" (func (result u64))))))"#;
    let mistyped = r#"(component
        (core module $m (func (export "f")))
        (core instance $i (instantiate $m))
        (func $f (canon lift (core func $i "f")))
        (instance $answerer (export "answer" (func $f)) (export "describe" (func $f)))
        (export "oloproof:eval/answerer@0.1.0" (instance $answerer)))"#;
    for (bytes, words) in [
        (Vec::new(), "is not a WebAssembly file"),
        (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "git lfs pull"),
        (whole[..whole.len() / 2].to_vec(), "cannot be compiled"),
        (text("(module)"), "is a core module"),
        (wat::judge(), "is not a system: it does not export `answer`"),
        (text(mistyped), "is not a system"),
        (text(from_the_future), "wasi:random/random@0.3.0"),
    ] {
        project.write("system.wasm", bytes).refuses(&["oloproof.yaml:8: system.component", words]);
    }
}

#[test]
fn an_oversized_component_is_refused_unread() {
    let project = Project::scoring(1, 0, 0);
    fs::File::options()
        .write(true)
        .open(project.path("system.wasm"))
        .unwrap()
        .set_len(257 << 20)
        .unwrap();
    project.refuses(&["system.component", "256 MiB"]);
}

#[test]
fn precompiled_code_cannot_pose_as_a_component() {
    let project = Project::scoring(1, 0, 0).with_own_cache();
    project.run("run");
    let compiled =
        fs::read_dir(project.path("../cache/oloproof/compiled")).unwrap().next().unwrap();
    project.write("system.wasm", fs::read(compiled.unwrap().path()).unwrap());
    project.run("run").exits(2).says("is precompiled native code");
}

#[test]
fn a_named_pipe_is_refused_without_waiting_on_it() {
    for name in ["oloproof.yaml", "release.yaml", "cases.jsonl", "system.wasm"] {
        let project = Project::scoring(1, 0, 0);
        fs::remove_file(project.path(name)).unwrap();
        assert!(
            std::process::Command::new("mkfifo")
                .arg(project.path(name))
                .status()
                .unwrap()
                .success()
        );
        project.refuses(&[name, "not a regular file"]);
    }
}
