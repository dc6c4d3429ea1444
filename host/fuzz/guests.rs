//! WebAssembly files, and what guests and apps send.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{fuzz, fuzz_json, project_of, project_with};
use crate::calls::{Gateway, strict_if_possible, tool_call_in};
use crate::evaluators::{Evaluator, Reference, differences};
use crate::evidence::{
    Artifact, Attempt, Case, Digest, HttpRequest, InputFile, Tool, failed_exit, parse_json,
    printed_answer,
};
use crate::files::NamedPath;
use crate::sandbox::{ComponentFile, SourceMap, core_module};
use crate::toolchain::javascript::with_own_places;
use crate::toolchain::{checked_arguments, python, refuse_stale};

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
        r#"{"depth": 10, "candidates": [{"doc_id": "a"}], "relevant": [{"doc_id": "a", "grade": 2}], "ids": ["a"], "items": []}"#,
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
fn core_modules_and_native_modules() {
    let samples = [
        r#"(module (memory (export "memory") 1) (func (export "_start")))"#,
        r#"(module (memory (export "memory") 1) (func (export "oloproof:eval/answerer@0.1.0#describe") (result i32) i32.const 0))"#,
        r#"(module (import "env" "malloc" (func)) (import "env" "e" (tag)) (func (export "a") try block call 0 end catch 0 try throw 0 delegate 0 catch_all end))"#,
    ];
    let samples = samples.map(|text| wat::parse_str(text).unwrap());
    assert!(python::convert(&samples[2]).is_ok());
    fuzz(&samples, |bytes| drop((core_module::wrap(bytes), python::convert(bytes))));
}

#[test]
fn printed_answers_and_stack_traces() {
    let map = r#"{"version": 3, "sources": ["../src/a.ts"], "names": [], "mappings": "AAAA;AACA"}"#;
    let map = SourceMap::new(map.into(), "/a/b".into(), "/a".into());
    fuzz(
        &["Error: é\nanswer@bundle.js:2:1\n@guest.js:7:1\n", "\u{feff}{\"a\": [1]}\r\n"],
        |bytes| {
            let mut attempt: Attempt = failed_exit(Some(1), "1", &String::from_utf8_lossy(bytes));
            attempt.log = String::from_utf8_lossy(bytes).into();
            map.explain(&mut attempt);
            drop(printed_answer(bytes.into()));
        },
    );
}

#[test]
fn requests_to_the_gateway() {
    let config = "project: fuzz\ndataset: cases.jsonl\nevaluators: [{type: exact_match, criterion: a}]\n\
                  system: {name: a, callable: 'app:answer', providers: [{provider: openai, models: [m]}]}";
    let (_folder, project) = project_of(config, "cases.jsonl", &["app.py"]);
    let gateway = Gateway::new(&project.config.guests().next().unwrap().providers, &Arc::default());
    let file = InputFile::describe("a.png", &"0".repeat(64), "a.png");
    let sample = json!({"model": "m", "stream": true, "stream_options": {"include_usage": false}, "tools": [{"type": "function"}],
        "messages": [{"role": "user", "content": [{"type": "text", "text": file}]}]});
    let is_allowed = |body: &Value| {
        let url = "https://api.openai.com/v1/chat/completions".parse().unwrap();
        gateway
            .allow(&HttpRequest::json(
                http::Method::POST,
                url,
                Some(body),
                std::time::Duration::MAX,
                1,
            ))
            .is_ok()
    };
    assert!(is_allowed(&sample));
    fuzz_json(&[sample], |body| {
        assert!(!is_allowed(body) || body["model"] == "m");
        drop(crate::report::transcript::messages_of(body));
        drop((InputFile::all_in(body), crate::systems::messages::read(&body["messages"])));
    });
}

#[test]
fn stamps() {
    let (folder, project) = project_with("cases.jsonl");
    let digest = Digest::of_bytes(b"");
    let stamp = json!({"builder": "a", "source": digest, "files": {"a.rs": 1}, "dependencies": {"../a/b": digest}, "reaches_outside": false});
    let (empty, named) = (
        wat::parse_str("(component)").unwrap(),
        NamedPath { written: "a.wasm".into(), place: String::new() },
    );
    let is_stale = |stamp: &[u8]| {
        let mut component = empty.clone();
        crate::sandbox::append_stamp(&mut component, stamp);
        refuse_stale(
            &project.config,
            folder.path(),
            &ComponentFile::new(&component[..], &named).unwrap(),
        )
        .is_err()
    };
    fuzz(&[stamp.to_string()], |stamp| assert!(is_stale(stamp)));
    fuzz_json(&[stamp], |stamp| assert!(is_stale(stamp.to_string().as_bytes())));
}

#[test]
fn tool_calls_and_their_schemas() {
    let schema = json!({"type": "object", "properties": {"a": {"type": "array", "items": {"$ref": "#/$defs/b"}}},
        "required": ["a"], "$defs": {"b": {"type": "string", "pattern": "^x", "minLength": 1}}});
    let call = json!({"name": "t", "arguments": {"a": ["x"]}});
    let is_allowed = |schema: &Value, body: &[u8]| {
        let tools =
            [Tool { name: "t".into(), description: String::new(), parameters: schema.clone() }];
        let Some((name, arguments)) = tool_call_in(body) else { return false };
        let Ok(Ok(arguments)) = checked_arguments(&tools, &name, &arguments) else { return false };
        assert!(name == "t" && arguments.is_object());
        true
    };
    assert!(is_allowed(&schema, call.to_string().as_bytes()));
    fuzz(&[call.to_string()], |body| _ = is_allowed(&schema, body));
    fuzz_json(&[json!([schema, call])], |pair| {
        is_allowed(&pair[0], pair[1].to_string().as_bytes());
        drop(strict_if_possible(&pair[0]));
    });
}

#[test]
fn expected_states() {
    let samples = [
        json!({"state": {"a": [1.0, {"b": "é"}], "c": null}}),
        json!({"state": "{\"a\": []}"}),
        json!({"actions": [{"name": "a", "arguments": {"b": 1}}]}),
        json!({"actions": "[{'name': 'a'}]"}),
    ];
    fuzz_json(&samples, |expected| {
        let case = json!({"id": "", "input": null, "expected": expected, "metadata": {}});
        drop(Reference::of(&serde_json::from_value(case).unwrap()));
        for (state, is_same) in [(expected.clone(), true), (json!({"other": expected}), false)] {
            let mut found = Vec::new();
            differences("state", Some(expected), Some(&state), &mut found);
            assert_eq!(found.is_empty(), is_same, "{found:?}");
        }
    });
}

#[test]
fn bundles() {
    let modules = serde_json::from_value(json!({"a.ts": 0, "b/\"é.ts": 0})).unwrap();
    fuzz(&["// a.ts\nf(oloproof.ownUrl);\n  // b/\"é.ts\nf(oloproof.ownFolder)"], |bytes| {
        let placed = with_own_places(&String::from_utf8_lossy(bytes), &modules);
        assert!(!placed.contains("oloproof.ownUrl"));
    });
}
