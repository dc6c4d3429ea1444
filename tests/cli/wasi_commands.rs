//! Guests with a plain `main`, and core modules.

use serde_json::json;

use crate::support::*;

/// A core module that prints `output`, or else its input, logs "oops" and exits with `code`.
fn command(output: &str, code: i32) -> Vec<u8> {
    let length = match output.len() {
        0 => "(drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 16))) (i32.load (i32.const 16))".into(),
        length => format!("(i32.const {length})"),
    };
    ::wat::parse_str(format!(
        r#"(module
        (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (memory (export "memory") 1)
        (data (i32.const 0) "\00\04\00\00\00\08\00\00\20\00\00\00\04\00\00\00")
        (data (i32.const 32) "oops")
        (data (i32.const 1024) {output:?})
        (func (export "_start")
          (i32.const 4) {length} (i32.store)
          (drop (call $write (i32.const 2) (i32.const 8) (i32.const 1) (i32.const 16)))
          (loop
            (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 16)))
            (br_if 0 (i32.eq (i32.const {code}) (i32.const -1))))
          (call $exit (i32.const {code}))))"#
    ))
    .unwrap()
}

#[test]
fn a_core_module_with_a_main_is_a_system_and_its_exit_code_is_reported() {
    let project = Project::scoring(1, 0, 0);
    project
        .system("output_mb: 1")
        .system("reuse_instances: true")
        .setting("retries: {attempts: 2}");
    project.write("system.wasm", command("", 0)).run("run").says("1 / 1 observed");
    assert_eq!(project.case(0)["execution"]["log"], "oops");
    project.run("check").exits(0).says("wasi:filesystem");
    project.write("system.wasm", command("plain text", 0)).run("run");
    assert_eq!(project.output(0), "plain text");

    for (code, kind, words) in [
        (42, "exit", "exit code 42: oops"),
        (256, "exit", "exit code 256"),
        (75, "transient", "exit code 75"),
        (-1, "output_limit", "1 MB"),
    ] {
        let retries = project
            .write("system.wasm", command(&"x".repeat(2000), code))
            .run("run --json")
            .events("case_retried")
            .len();
        project.assert_error(0, kind, words);
        assert_eq!(retries, usize::from(code == 75));
    }
}

#[test]
fn a_core_module_keeps_to_its_limits() {
    let project = Project::scoring(1, 0, 0);
    project.system("timeout_s: 0.2").system("memory_mb: 1");
    for (code, kind) in [
        ("(loop (br 0))", "timeout"),
        // One relative timer, of about an hour.
        (
            "(i64.store (i32.const 24) (i64.const 4000000000000)) (drop (call $poll (i32.const 0) (i32.const 64) (i32.const 1) (i32.const 128)))",
            "timeout",
        ),
        ("(drop (memory.grow (i32.const 100)))", "memory_limit"),
        ("unreachable", "trap"),
        ("", "malformed"),
    ] {
        let module = format!(
            r#"(module (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
                (memory (export "memory") 1) (func (export "_start") {code}))"#
        );
        project.write("system.wasm", ::wat::parse_str(module).unwrap()).run("run");
        project.assert_error(0, kind, "");
    }
}

#[test]
fn a_core_module_with_a_main_is_a_judge() {
    let project = Project::scoring(1, 0, 0);
    project.custom("criterion: judged, component: judge.wasm");
    for (output, code, status) in [
        ("true", 0, "passed"),
        (r#"{"passed": false, "rationale": "No"}"#, 0, "failed"),
        ("true", 1, "judge_error"),
        ("0.5", 0, "judge_error"),
        ("", 0, "judge_error"),
    ] {
        project.write("judge.wasm", command(output, code)).run("run");
        assert_eq!(project.case(0)["judgments"][0]["status"], status, "{output}");
    }
    assert!(project.case(0).to_string().contains(r#"\"expected\":{\"label\":\"yes\"}"#));
}

#[test]
fn a_core_module_that_exports_the_contract_is_wrapped() {
    let project = Project::scoring(1, 0, 0);
    project.write(
        "system.wasm",
        ::wat::parse_str(wat::system_module("", "", r#"{"label": "yes"}"#)).unwrap(),
    );
    project.run("run").says("1 / 1 observed");
}

#[test]
#[ignore = "needs clang"]
fn a_c_main_builds_into_one_file_that_holds_its_granted_files() {
    let project = Project::scoring(1, 0, 0).with_toolchains();
    project
        .system("source: c")
        .system("files: [label.txt]")
        .system("config: {k: 1}")
        .write("label.txt", "yes")
        .write(
            "c/main.c",
            r#"#include <stdio.h>
#include <stdlib.h>
int main(void) {
  char label[9];
  if (fscanf(fopen("label.txt", "r"), "%8s", label) != 1) return 3;
  printf("{\"label\": \"%s\", \"config\": %s}", label, getenv("OLOPROOF_CONFIG"));
}"#,
        );
    project.run("build").exits(0).says("with 1 granted file");
    project.run("build").says("Unchanged");
    let operator = Project::scoring(1, 0, 0);
    let hand_over = format!("run --component {}", project.path("system.wasm").display());
    operator.run(&hand_over).says("1 / 1 observed");

    project.write("label.txt", "no").run("run");
    assert_eq!(project.output(0), json!({"label": "no", "config": {"k": 1}}));
    project.run("build").says("Built");
    operator.run(&hand_over).says("0 / 1 observed");
}

#[test]
#[ignore = "needs Go"]
fn the_go_example_builds_and_is_one_file() {
    let project = Project::empty().with_toolchains();
    project.run("init --lang go").exits(0);
    project.run("run").exits(0).says("23 / 24 observed");
    project.run("build").says("Unchanged");
    project
        .edit("oloproof.yaml", "  files: [layouts.txt]\n", "")
        .run("run --component system.wasm")
        .says("23 / 24 observed");
    project
        .edit("system/main.go", "var text string", "var text string; os.Exit(9)")
        .run("run")
        .exits(2)
        .says("is stale");
    project.run("build").exits(0);
    project.run("run").says("exit code 9");
}

#[test]
fn a_judge_that_prints_a_verdict_and_a_score_is_read_by_its_value_type() {
    for (keys, status) in [("", "passed"), ("value_type: score, score_range: [0, 1]", "scored")] {
        let project = Project::scoring(1, 0, 0);
        project
            .judge(keys)
            .write("judge.wasm", command(r#"{"passed": true, "score": 0.5}"#, 0))
            .run("run");
        assert_eq!(project.case(0)["judgments"][0]["status"], status);
    }
}
