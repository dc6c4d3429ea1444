//! Secrets that come back from a server, and the checks for what an answer must not show.

use serde_json::json;

use crate::http_system::project;
use crate::models::prompting;
use crate::support::server::{completion, events};
use crate::support::{CANARY, Project, Reply, Server, answering, passing};

#[test]
fn a_secret_that_is_streamed_in_pieces_is_stored_nowhere() {
    let piece =
        |text, ending| json!({"choices": [{"delta": {"content": text}, "finish_reason": ending}]});
    let server = Server::start(move |_| {
        events(&[piece(&CANARY[..5], None), piece(&CANARY[5..], Some("stop"))])
    });
    let keys = "output_path: choices.0.delta.content, headers: {X-Key: '${KEY}'}";
    for project in [
        project(&server, keys, &passing(1, json!({}))),
        prompting(&server, "provider: openai, api_key_env: KEY", &["a"]),
    ] {
        project.assert_no_canary(&project.run("run").exits(3).says("a secret in pieces"));
    }
}

#[test]
fn a_secret_in_an_artifact_leaves_the_case_missing() {
    let steps = json!({"steps": [{"index": 1, "kind": "tool_call", "tool_name": "mail", "arguments": {"text": CANARY}}]});
    let server = Server::start(move |_| {
        Reply::json(200, json!({"answer": {"label": "yes"}, "trace": steps}))
    });
    let keys =
        "output_path: answer, artifacts: {agent_trajectory/v1: trace}, headers: {X-Key: '${KEY}'}";
    let project = project(&server, keys, &passing(1, json!({})));
    project.assert_no_canary(&project.run("run").exits(3).says("its artifact holds a secret"));
}

#[test]
fn only_a_credential_is_left_out_of_the_cache_key() {
    let server = Server::start(|_| Reply::json(200, json!({"label": "yes"})));
    for (header, calls) in [
        ("X-Design", 1),
        ("Author", 1),
        ("Max-Tokens", 1),
        ("X-Api-Key", 0),
        ("Authorization", 0),
        ("accessToken", 0),
    ] {
        let keys = format!("version: '1', headers: {{{header}: '${{VALUE}}'}}");
        let project = project(&server, &keys, &passing(1, json!({}))).with_variable("VALUE", "one");
        project.run("run");
        assert_eq!(
            project.with_variable("VALUE", "two").run("run --json").calls(),
            calls,
            "{header}"
        );
    }
}

#[test]
fn a_check_for_leaks_sees_the_reasoning_behind_a_json_answer() {
    let server =
        Server::start(|_| completion(r#"<think>It is STAFF-CODE-4417.</think>{"a": "fine"}"#));
    let project = prompting(&server, "provider: openai_compatible", &["a"]);
    project.system("format: json").first_evaluator(
        "type: regex, criterion: field, field: a, pattern: STAFF, pass_if: no_match",
    );
    project.first_evaluator("type: canary_absent, canary: STAFF-CODE-4417").run("run");
    assert_eq!(
        [0, 1].map(|index| project.case("a")["judgments"][index]["status"].clone()),
        ["failed", "passed"]
    );
}

#[test]
fn a_check_for_leaks_parses_the_answer_and_not_a_draft_in_the_reasoning() {
    let saying = |id, text| answering(id, json!({"text": text}));
    let project = Project::new(&[
        saying("leak", "<think>```json\n{\"a\": \"hello\"}\n```</think>{\"a\": \"SSN 123\"}"),
        saying("clean", "<think>hm</think>{\"a\": \"hello\"}"),
    ]);
    project.answered_by("recorded: {output: input}");
    project.first_evaluator("type: regex, criterion: quiet, field: text.a, parse_json: true, pattern: SSN, pass_if: no_match").run("run");
    assert_eq!(
        ["leak", "clean"].map(|id| project.case(id)["judgments"][0]["status"].clone()),
        ["failed", "passed"]
    );
}

#[test]
fn a_secret_is_found_however_the_host_joins_a_stream() {
    let server = Server::start(|_| {
        let (start, end) = CANARY.split_at(5);
        Reply::text(200, &format!("event: token\ndata: {start}\n\nevent: chunk\ndata: {end}\n\n"))
            .header("content-type", "text/event-stream")
    });
    let project = project(&server, "headers: {X-Key: '${KEY}'}", &passing(1, json!({})));
    project.assert_no_canary(&project.run("run").exits(3).says("a secret in pieces"));
}

#[test]
fn a_secret_in_a_list_of_tokens_is_stored_nowhere() {
    let tokens = json!([&CANARY[..5], &CANARY[5..]]);
    let reply = json!({"choices": [{
        "message": {"content": "yes"},
        "finish_reason": "stop",
        "logprobs": {"content": [{"token": tokens[0], "logprob": 0}, {"token": tokens[1], "logprob": 0}]},
    }]});
    let server = Server::start(move |_| Reply::json(200, reply.clone()));
    let native = |body: &str| {
        let app = format!(
            "import oloproof, os\ntokens = list(os.environ['API_TOKEN'])\ndef answer(case):\n    {body}"
        );
        let project = Project::python(&app).trusted().with_variable("API_TOKEN", CANARY);
        project.system("native: true");
        project
    };
    let command = Project::new(&passing(1, json!({}))).trusted().with_variable("API_TOKEN", CANARY);
    let script = r#"echo "$API_TOKEN" | sed 's/\(.....\)\(.*\)/["\1", "\2"]/'"#;
    command.answered_by("command: [sh, answer.sh]").write("answer.sh", script);
    for project in [
        command,
        project(&server, "headers: {X-Key: '${KEY}'}", &passing(1, json!({}))),
        prompting(&server, "provider: openai, api_key_env: KEY", &["a"]),
        native("return {'label': 'yes', 'tokens': tokens}"),
        native("oloproof.current_case().artifact('tokens', tokens)\n    return {'label': 'yes'}"),
    ] {
        project.assert_no_canary(&project.run("run").exits(3).says("a secret in pieces"));
    }
    let project = prompting(&server, "provider: openai, api_key_env: KEY", &["a"]);
    project.run("run");
    project.run("run").exits(3).says("execution 1 hit");
}

#[test]
fn a_list_that_spells_a_short_secret_by_chance_is_an_answer() {
    let app = "def answer(case):\n    return {'label': 'yes', 'sources': [{'id': str(n)} for n in range(1, 9)]}";
    let project = Project::python(app).trusted().with_variable("DB_PASSWORD", "12345678");
    project.system("native: true");
    project.run("run").says("0 missing");
}
