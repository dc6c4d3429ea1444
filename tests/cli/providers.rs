//! Where providers differ from each other, and from their own documents.

use std::time::Duration;

use serde_json::{Value, json};

use crate::models::prompting;
use crate::support::server::completion;
use crate::support::{CANARY, Project, Reply, Server, passing};

const COMPATIBLE: &str = "provider: openai_compatible";
const ANTHROPIC: &str = "provider: anthropic, api_key_env: KEY";

fn always(status: u16, body: Value) -> Server {
    Server::start(move |_| Reply::json(status, body.clone()))
}

#[test]
fn the_responses_api_is_spoken_and_only_its_good_endings_are_answers() {
    let server = Server::start(|request| {
        let asked = request.json()["input"][0]["content"].take();
        let message = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "yes"}]});
        let (status, reason) = asked.as_str().unwrap().split_once(' ').unwrap();
        let usage = json!({"input_tokens": 7, "output_tokens": 3});
        let output = json!([{"type": "reasoning", "summary": [{"type": "summary_text", "text": "no"}]}, message]);
        Reply::json(
            200,
            json!({"status": status, "incomplete_details": {"reason": reason}, "error": null, "output": output, "usage": usage}),
        )
    });
    let endings =
        ["completed -", "incomplete max_output_tokens", "incomplete other", "cancelled -"];
    let project = prompting(
        &server,
        "provider: openai, api: responses, api_key_env: KEY, max_tokens: 50",
        &endings,
    );
    project
        .setting("retries: {attempts: 1}")
        .run("run")
        .says("2 / 2 observed · 2 missing")
        .says("28 tokens in");
    let request = &server.requests()[0];
    assert!(request.path.ends_with("/responses"));
    assert_eq!(
        (&request.json()["store"], &request.json()["max_output_tokens"]),
        (&json!(false), &json!(50))
    );
    let shown = project.command("inspect latest --case").arg(endings[0]).output().unwrap().stdout;
    assert!(String::from_utf8(shown).unwrap().contains("user:\n    │ completed -"));
    prompting(&server, &format!("{ANTHROPIC}, api: responses"), &["a"])
        .refuses(&["has no such API"]);
}

#[test]
fn a_reply_that_our_own_cap_cut_off_is_missing_on_every_run() {
    let server = always(
        200,
        json!({"content": [{"type": "text", "text": "yes"}], "stop_reason": "max_tokens"}),
    );
    let project = prompting(&server, ANTHROPIC, &["a"]);
    for _ in 0..2 {
        project.run("run").says("0 / 0 observed · 1 missing").says("set `max_tokens`");
    }
    let [request] = server.requests().try_into().unwrap();
    assert_eq!((&*request.path, &request.json()["max_tokens"]), ("/v1/messages", &json!(16_384)));
    prompting(&server, &format!("{ANTHROPIC}, max_tokens: 9"), &["a"])
        .run("run")
        .says("1 / 1 observed");
}

#[test]
fn a_wait_in_the_body_is_kept_to_and_a_filtered_prompt_is_a_refusal() {
    let server = Server::start(|request| match request.repeats {
        0 => Reply::json(
            429,
            json!([{"error": {"code": 429, "details": [{}, {"retryDelay": "1.5s"}]}}]),
        ),
        _ => completion("yes"),
    });
    prompting(&server, COMPATIBLE, &["a"]).run("run").says("1 / 1 observed");
    assert!(server.requests()[1].at - server.requests()[0].at >= Duration::from_millis(1500));

    let server = always(
        400,
        json!({"error": {"code": "content_filter", "status": 400, "message": "Filtered"}}),
    );
    let project = prompting(&server, COMPATIBLE, &["a"]);
    project.run("run").says("0 / 1 observed · 0 missing");
    assert!(project.case("a")["execution"]["log"].as_str().unwrap().contains("refusal"));
}

#[test]
fn a_prompt_that_the_server_cut_short_gets_no_answer() {
    for (read, outcome) in [(2048, "dropped a part"), (6500, "1 / 1 observed")] {
        let server = always(
            200,
            json!({"choices": [{"message": {"content": "yes"}}], "usage": {"prompt_tokens": read}}),
        );
        let project = prompting(&server, COMPATIBLE, &["a"]);
        project
            .system(&format!("system_prompt: {}", "word ".repeat(5000)))
            .run("run")
            .says(outcome);
    }
}

#[test]
fn a_judge_asks_for_a_schema_and_does_without_if_that_is_rejected() {
    for takes_schemas in [true, false] {
        let server =
            Server::start(move |request| match request.json()["response_format"].is_object() {
                true if !takes_schemas => {
                    Reply::json(400, json!({"error": {"message": "Unsupported"}}))
                }
                _ => completion(r#"{"pass": true}"#),
            });
        let project = Project::new(&passing(3, json!({}))).trusted();
        let model =
            format!("provider: openai, model: m, api_key_env: KEY, base_url: '{}'", server.origin);
        project.first_evaluator(&format!(
            "type: rubric_judge, criterion: kind, rubric_text: Be kind, {model}"
        ));
        project
            .setting("concurrency: {judge: 1}")
            .run("run")
            .says("kind │ 100.0%")
            .never_says("1 missing");
        assert_eq!(server.requests().len(), if takes_schemas { 3 } else { 4 });
        let format = server.requests()[0].json()["response_format"]["json_schema"].take();
        assert_eq!([&format["strict"], &format["schema"]["additionalProperties"]], [true, false]);
    }
}

#[test]
fn a_reply_is_unpacked_and_decoded_before_secrets_are_looked_for() {
    let server = Server::start(|request| {
        let text =
            if request.body.contains("echo") { CANARY } else { "café. My PIN is [secret]." };
        let reply = json!({"choices": [{"message": {"content": text}}]}).to_string();
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        std::io::Write::write_all(
            &mut packed,
            &Vec::from_iter(reply.chars().map(|letter| letter as u8)),
        )
        .unwrap();
        (Reply::Whole { status: 200, headers: String::new(), body: packed.finish().unwrap() })
            .header("content-encoding", "gzip")
            .header("content-type", "application/json; charset=ISO-8859-1")
    });
    let project = prompting(&server, "provider: openai, api_key_env: KEY", &["a", "echo"]);
    project.system("version: one");
    for version in ["two", "three"] {
        // The second run has the replies from the store.
        let run = project.run("run");
        assert_eq!(project.output("a"), "café. My PIN is [secret].");
        project.assert_error("echo", "malformed", "holds a secret");
        project.assert_no_canary(&run);
        project.edit("oloproof.yaml", "version: one", &format!("version: one-{version}"));
    }
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_mistyped_usage_path_cannot_understate_the_cost() {
    let server = always(200, json!({"label": "yes", "usage": {"in": 5, "out": 9000}}));
    let project = Project::new(&passing(20, json!({}))).trusted();
    let usage = "usage: {input_tokens: usage.in, output_tokens: usage.outt}";
    project.answered_by(&format!("http: {{url: '{}', {usage}}}", server.origin));
    project
        .setting("budget: {tokens: 1000}\nconcurrency: {system: 1}")
        .run("run")
        .exits(5)
        .says("reported no usage");
    assert_eq!(server.requests().len(), 1);
    project.run("inspect latest --case 0").says("no number at `usage.outt`");
}

#[test]
fn a_variable_is_part_of_the_cache_key_unless_it_is_a_credential() {
    let server = Server::start(|_| completion("yes"));
    let project = prompting(
        &server,
        "provider: openai, api_key_env: ACCESS, headers: {x-tenant: '${TENANT}'}",
        &["a"],
    );
    for (variables, calls) in
        [("ACCESS=a\nTENANT=eu", 1), ("ACCESS=b\nTENANT=eu", 1), ("ACCESS=b\nTENANT=us", 2)]
    {
        project.write(".env", variables).run("run").says("1 / 1 observed");
        assert_eq!(server.requests().len(), calls);
    }
}
