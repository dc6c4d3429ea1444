//! The digests that the cache, validations and comparisons rest on. If one of these changes, users
//! lose cached answers or a judge's validation, so it takes a reason and a line in the changelog.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::server::completion;
use crate::support::{Project, Server};

const MODELS: &str = r#"
models:
  writer:
    {provider: openai, base_url: "http://models.test/v1", model: small, api_key_env: KEY,
     temperature: 0.5, max_tokens: 9, extra_body: {seed: 1}, headers: {X-Team: "a ${KEY}"}, params: {v: "1"}}
"#;

/// Runs one case, and returns the store. A proxy stands in for every server, so that no address
/// holds a port that changes.
fn run(system: &str, evaluators: &[&str]) -> (Project, Connection) {
    let proxy = Server::start(|_| completion(r#"{"pass": true}"#));
    let project = Project::empty().with_toolchains().trusted();
    let project = project.with_variable("http_proxy", &proxy.origin).with_variable("no_proxy", "");
    let evaluators: String = (0..)
        .zip(evaluators)
        .map(|(at, keys)| format!("  - {{criterion: c{at}, type: {keys}}}\n"))
        .collect();
    project.write("oloproof.yaml", format!("project: keys\ndataset: cases.jsonl{MODELS}system: {{name: s, version: '1', {system}}}\nevaluators:\n{evaluators}"));
    project.cases(&[
        json!({"id": "a", "input": {"q": "Hi"}, "expected": {"label": "1"}, "said": "1"}),
    ]);
    project
        .write("app.py", "def answer(case):\n    return 1\ndef check(case):\n    return True\n")
        .write("note.txt", "A note");
    project.run("run").says("DECIDED/COMPLETE");
    let store = Connection::open(project.path(".oloproof/evidence.db")).unwrap();
    (project, store)
}

fn texts(store: &Connection, query: &str) -> Vec<String> {
    let mut query = store.prepare(query).unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

const GRANTS: &str = "files: [note.txt], env: {A: b}, config: {z: 1, a: [2]}, timeout_s: 60.5";
const PROMPT: &str =
    "model: writer, prompt: 'Say {{input.q}}', system_prompt: '{{input}}', format: json";

#[test]
fn systems() {
    let systems = [
        ("python", format!("callable: 'app:answer', {GRANTS}, reuse_instances: true, network: [{{origin: 'http://api.test', headers: {{A: '${{KEY}}'}}}}]")),
        ("python with models", format!("callable: 'app:answer', {GRANTS}, models: [writer]")),
        ("native", format!("callable: 'app:answer', native: true, {GRANTS}")),
        ("http", r#"config: {a: 1}, http: {url: "http://api.test/{{input.q}}", method: PUT, body: {z: ["{{input}}", 1], a: "x {{input.q}}"}, output_path: choices.0, artifacts: {k: usage}, usage: {model: m, input_tokens: usage.prompt_tokens}}"#.into()),
        ("prompt", PROMPT.into()),
        ("recorded", "recorded: {output: said, artifacts: {k: expected}}".into()),
    ];
    let keys = systems.map(|(name, system)| {
        let (_project, store) = run(&system, &["exact_match"]);
        let query = "SELECT 'system ' || (manifest ->> 'system_digest') || '\n  answer ' || hex(key) || '\n  limits ' || hex(limits) FROM runs, executions";
        format!("{name}\n  {}\n", texts(&store, query).concat())
    });
    insta::assert_snapshot!(keys.concat());
}

#[test]
fn model_calls() {
    let (_project, store) = run(PROMPT, &["rubric_judge, model: writer, rubric_text: Be kind"]);
    insta::assert_snapshot!(
        texts(&store, "SELECT hex(key) FROM model_calls ORDER BY rowid").join("\n")
    );
}

#[test]
fn evaluators() {
    let evaluators = [
        "exact_match",
        "exact_match, field: a.0, parse_json: true, extract: '(.)', expected_field: label, expected_extract: '(.)', strip: false, casefold: true",
        "exact_match, field: a.0, parse_json: true, extract: '(.)', expected_field: label, expected_extract: '(.)', strip: false, casefold: true, extract_match: first",
        "one_of, value: [1, b]",
        "contains, value: a, casefold: true",
        "numeric_match, expected_field: label, tolerance: 1, relative_tolerance: 0.5",
        "token_f1",
        "regex, pattern: a, pass_if: no_match",
        "json_schema, schema: {type: string}",
        "canary_absent, canary: abcdefgh, tool_calls: true",
        "predictive_absolute_error, target_range: [1, 5]",
        "hit_rate",
        "recall, k: 3",
        "mrr, relevance_unit: chunk",
        "ndcg",
        "citation_validity, require_citations: true",
        "agent_max_steps, max_steps: 3",
        "agent_tool_called, tool_name: a",
        "agent_no_tool_loop",
        "agent_tool_sequence",
        "agent_no_undeclared_tool",
        "agent_constraints_satisfied, constraints: [a]",
        "rubric_judge, model: writer, rubric_text: Be kind",
        "groundedness, model: writer",
        "custom, callable: 'app:check', models: [writer]",
        "custom, callable: 'app:check', on_crash: fail, memory_mb: 200",
        "custom, callable: 'app:check', value_type: score, score_range: [0, 2]",
    ];
    let (_project, store) = run("recorded: {output: said}", &evaluators);
    let criteria: Vec<Value> =
        serde_json::from_str(&texts(&store, "SELECT manifest -> 'criteria' FROM runs")[0]).unwrap();
    let line = |(keys, criterion): (&&str, &Value)| {
        format!("{keys}\n  {} {}\n", criterion["digest"], criterion["label"])
    };
    insta::assert_snapshot!(evaluators.iter().zip(&criteria).map(line).collect::<String>());
}
