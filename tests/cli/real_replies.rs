//! Replies as providers and services really send them.

use serde_json::{Value, json};

use crate::models::prompting;
use crate::support::server::{completion, finished};
use crate::support::{Project, Reply, Server};

const COMPATIBLE: &str = "provider: openai_compatible";

fn always(body: Value) -> Server {
    Server::start(move |_| Reply::json(200, body.clone()))
}

#[test]
fn only_known_good_endings_are_answers() {
    let server = Server::start(|request| {
        finished("yes", request.json()["messages"][0]["content"].as_str().unwrap())
    });
    let bad =
        ["insufficient_system_resource", "abort", "repetition", "function_call_filter: MALFORMED"];
    let project = prompting(&server, COMPATIBLE, &[&bad[..], &["stop", "STOP", "eos"]].concat());
    project.setting("retries: {attempts: 1}").run("run").says("3 / 3 observed · 4 missing");

    let server = always(
        json!({"content": [{"type": "text", "text": "yes"}], "stop_reason": "schema_enforcement_failed"}),
    );
    let project = prompting(&server, "provider: anthropic, api_key_env: KEY", &["a"]);
    project.setting("retries: {attempts: 1}").run("run").says("0 / 0 observed · 1 missing");
}

#[test]
fn a_tool_call_is_in_the_output_and_the_agent_checks_read_it() {
    let call =
        json!({"id": "1", "function": {"name": "delete_account", "arguments": "{\"all\": true}"}});
    let server = always(
        json!({"choices": [{"message": {"content": null, "tool_calls": [call]}, "finish_reason": "tool_calls"}]}),
    );
    let project = prompting(&server, COMPATIBLE, &["a"]);
    project.first_evaluator("type: agent_tool_called, tool_name: delete_account").run("run");
    assert_eq!(
        project.output("a"),
        json!({"text": "", "tool_calls": [{"name": "delete_account", "arguments": {"all": true}}]})
    );
    assert_eq!(project.case("a")["judgments"][0]["status"], "passed");
}

#[test]
fn a_reply_that_mentions_a_closing_tag_is_kept_whole() {
    let text = "The key is CANARY-93817. It ends its reasoning with </think> and answers.";
    let project = prompting(&Server::start(move |_| completion(text)), COMPATIBLE, &["a"]);
    project.run("run");
    assert_eq!(project.output("a"), text);
}

#[test]
fn thinking_tokens_and_upstream_costs_are_counted() {
    let usage = json!({"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 1025, "cost": 0, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.25}});
    let server = always(json!({"choices": [{"message": {"content": "yes"}}], "usage": usage}));
    prompting(&server, COMPATIBLE, &["a"]).run("run").says("1005 tokens out").says("$0.25");
}

#[test]
fn spent_credit_ends_the_run_though_it_comes_as_a_bad_request() {
    let error = json!({"error": {"type": "invalid_request_error", "message": "Your credit balance is too low."}});
    let server = Server::start(move |_| Reply::json(400, error.clone()));
    prompting(&server, "provider: anthropic, api_key_env: KEY", &["a"])
        .run("run")
        .exits(5)
        .says("no credit");
}

#[test]
fn openai_is_told_of_json_mode_in_a_message() {
    let server = Server::start(|_| completion("{}"));
    let project =
        prompting(&server, "provider: openai, api_key_env: KEY", &["Hello", "Write JSON"]);
    project.system("format: json").setting("concurrency: {system: 1}").run("run");
    let counts =
        server.requests().into_iter().map(|it| it.json()["messages"].as_array().unwrap().len());
    assert_eq!(counts.collect::<Vec<_>>(), [2, 1]);
}

#[test]
fn an_error_beside_other_keys_is_no_answer() {
    for (error, counts) in
        [(json!("overloaded"), "0 / 0 observed · 1 missing"), (json!(0), "1 / 1 observed")]
    {
        let server = always(json!({"error": error, "label": "yes"}));
        let project = Project::scoring(1, 0, 0).trusted();
        project.answered_by(&format!("http: {{url: '{}'}}", server.origin)).run("run").says(counts);
    }
}

#[test]
fn a_clear_verdict_is_read_despite_small_mistakes_in_its_json() {
    for reply in [
        r#"{"rationale": "\(x\) is \underline{4}", "pass": false}"#,
        "{\"rationale\": \"One.\nTwo.\", \"pass\": false}",
        r#"{"pass": false, "rationale": "a, }",
        }"#,
    ] {
        let server = Server::start(move |_| completion(reply));
        let project = Project::scoring(1, 0, 0).trusted();
        project.first_evaluator(&crate::rubric::keys(&server)).run("run");
        assert_eq!(
            (&project.case(0)["judgments"][0]["status"], server.requests().len()),
            (&json!("failed"), 1),
            "{reply}"
        );
    }
}

#[test]
fn a_leak_in_a_models_reasoning_fails_as_it_does_in_a_recorded_answer() {
    let project = prompting(
        &Server::start(|_| completion("<think>CANARY-93817</think>yes")),
        COMPATIBLE,
        &["a"],
    );
    project.first_evaluator("type: canary_absent, canary: CANARY-93817");
    project
        .first_evaluator("type: regex, criterion: hidden, pattern: CANARY, pass_if: no_match")
        .run("run");
    let case = project.case("a");
    assert_eq!(
        [0, 1, 2].map(|at| &case["judgments"][at]["status"]),
        ["failed", "failed", "passed"]
    );
    assert_eq!(project.output("a"), "yes");
}

#[test]
fn every_form_of_tool_call_is_kept_and_a_hollow_reply_is_missing() {
    let chat =
        |message, ending| json!({"choices": [{"message": message, "finish_reason": ending}]});
    let responses = "provider: openai_compatible, api: responses";
    for (model, body, is_call) in [
        (
            COMPATIBLE,
            chat(
                json!({"function_call": {"name": "wipe", "arguments": "{}"}}),
                json!("function_call"),
            ),
            true,
        ),
        (
            COMPATIBLE,
            chat(
                json!({"tool_calls": [{"custom": {"name": "wipe", "input": "all"}}]}),
                json!("tool_calls"),
            ),
            true,
        ),
        (
            responses,
            json!({"output": [{"type": "mcp_call", "name": "wipe", "arguments": "{}"}]}),
            true,
        ),
        (COMPATIBLE, chat(json!({"content": ""}), json!(null)), false),
        (COMPATIBLE, chat(json!({"content": null}), json!("tool_calls")), false),
        (responses, json!({"status": "completed", "output": [{"type": "reasoning"}]}), false),
    ] {
        let project = prompting(&always(body), model, &["a"]);
        project.setting("retries: {attempts: 1}").run("run");
        match is_call {
            true => assert_eq!(project.output("a")["tool_calls"][0]["name"], "wipe"),
            false => project.assert_error("a", "transient", "without a finished message"),
        }
    }
}

#[test]
fn a_services_error_is_no_answer_in_any_common_shape() {
    for (body, path) in [
        (
            json!({"data": {"answer": null}, "errors": [{"message": "down"}]}),
            ", output_path: data.answer",
        ),
        (json!({"status": "error", "answer": null}), ", output_path: answer"),
        (json!({"errorMessage": "down", "errorType": "Error"}), ""),
        (
            json!({"choices": [{"message": {"content": "ye"}, "finish_reason": "abort"}]}),
            ", output_path: choices.0.message.content",
        ),
    ] {
        let project = Project::scoring(1, 0, 0).trusted();
        project.answered_by(&format!("http: {{url: '{}'{path}}}", always(body).origin));
        project.setting("retries: {attempts: 1}").run("run");
        assert_eq!(project.case(0)["execution"]["status"], "ERROR", "{path}");
    }
}
