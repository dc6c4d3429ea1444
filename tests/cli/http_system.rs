use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::server::{echo, yes};
use crate::support::{CANARY, Project, Reply, Server, answering, passing};

/// An HTTP system at `server`, with these further keys.
pub fn project(server: &Server, keys: &str, cases: &[Value]) -> Project {
    let project = Project::new(cases).trusted();
    project.answered_by(&format!("http: {{url: '{}/ask', {keys}}}", server.origin));
    project
}

#[test]
fn the_input_is_the_body_and_paths_pick_the_answer_its_artifacts_and_its_usage() {
    let reply =
        json!({"choices": [{"message": {"label": "yes"}}], "trace": {"ids": [7]}, "used": [3, 4]});
    let server = Server::start(move |_| Reply::json(200, reply.clone()));
    let keys = "output_path: choices.0.message, artifacts: {citations/v1: trace, absent/v1: nowhere}, \
                usage: {input_tokens: used.0, output_tokens: used.1}, headers: {X-Key: 'k ${KEY}'}";
    let project = project(
        &server,
        keys,
        &[json!({"id": "a", "input": {"z": "é", "a": 1.0}, "expected": "yes"})],
    );
    project.run("run").says("1 / 1 observed").says("Spent: 1 call, 3 tokens in, 4 tokens out");

    let [request] = server.requests().try_into().unwrap();
    assert_eq!([&request.method, &request.body], ["POST", r#"{"z":"é","a":1.0}"#]);
    assert_eq!(
        [request.header("content-type"), request.header("x-key")],
        ["application/json", &format!("k {CANARY}")]
    );
    assert_eq!(
        project.case("a")["execution"]["artifacts"],
        json!([{"kind": "citations/v1", "payload": {"ids": [7]}}])
    );
}

#[test]
fn a_case_fills_the_templates_as_data() {
    let server = Server::start(|_| yes());
    let text = "a/b?c=d&e #\"{{input.n}}\" ${KEY}";
    let case = json!({"id": "a", "input": {"text": text, "n": [1]}, "expected": "yes"});
    let keys = "method: PUT, params: {q: '{{input.text}}'}, body: {n: '{{input.n}}', said: ['> {{ input.text }}', 2]}";
    let project = project(&server, keys, &[case]);
    project.edit("oloproof.yaml", "/ask", "/ask/{{input.text}}?fixed=1").run("run");
    project.edit("oloproof.yaml", "PUT", "GET").edit("oloproof.yaml", ", body:", "} #").run("run");

    let [put, get] = server.requests().try_into().unwrap();
    let escaped = "a%2Fb%3Fc%3Dd%26e%20%23%22%7B%7Binput.n%7D%7D%22%20%24%7BKEY%7D";
    assert_eq!(put.path, format!("/ask/{escaped}?fixed=1&q={}", escaped.replace("%20", "+")));
    assert_eq!(put.json(), json!({"n": [1], "said": [format!("> {text}"), 2]}));
    assert_eq!([get.method, get.path, get.body], ["GET", &put.path, ""]);

    project.cases(&[json!({"id": "up", "input": {"text": ".."}, "expected": "yes"})]);
    project.run("run").exits(2).says("the case `up`").says("cannot be put in a URL");
}

#[test]
fn the_key_covers_the_request_and_not_the_secret_and_the_report_gives_the_age() {
    let server = Server::start(|_| yes());
    let project = project(
        &server,
        "headers: {A: '${KEY}'}, version: '1', timeout_s: 5, body: {a: 1, b: '{{input}}'}",
        &passing(2, json!({})),
    );
    project.run("run").never_says("Cached answers");
    let project = project.with_variable("KEY", "another-key");
    project.edit("oloproof.yaml", "timeout_s: 5", "timeout_s: 6, requests_per_minute: 6000");
    project
        .run("run")
        .says("execution 2 hit")
        .says(" old. If the service")
        .says("`system.version` or pass --no-cache")
        .never_says("Spent");

    for (old, new) in
        [("/ask", "/other"), ("{A:", "{B:"), ("a: 1", "a: 2"), ("version: '1'", "version: '2'")]
    {
        assert_eq!(project.edit("oloproof.yaml", old, new).run("run --json").calls(), 2, "{new}");
    }
}

#[test]
fn what_is_retried_and_what_is_not() {
    let first = |name: &str| match name {
        "drop" => Reply::Drop,
        "slow" => {
            sleep(Duration::from_secs(3));
            yes()
        }
        "html" => Reply::text(200, "<html>Sign in</html>"),
        "inner" => Reply::json(200, json!({"error": "the index is gone"})),
        "moved" => Reply::text(302, "").header("location", "/new"),
        "told-to" => Reply::text(400, "").header("x-should-retry", "true"),
        "told-not-to" => Reply::text(503, "").header("x-should-retry", "false"),
        "endless" => Reply::Endless(1 << 16, Duration::ZERO),
        status => Reply::text(status.parse().unwrap(), "<h1>Sorry</h1>"),
    };
    let server = Server::start(move |request| match request.repeats {
        0 => first(request.json()["nonce"].as_str().unwrap()),
        _ => yes(),
    });
    let retried = ["408", "409", "429", "500", "503", "529", "drop", "slow", "told-to"];
    let missing = [
        ("400", "answered 400: <h1>Sorry</h1>"),
        ("401", "401"),
        ("422", "422"),
        ("501", "501"),
        ("html", "did not answer with JSON: <html>"),
        ("inner", "answered with an error: the index is gone"),
        ("moved", "redirects to /new"),
        ("told-not-to", "503"),
        ("endless", "more than the limit of 4 MB"),
    ];
    let names = retried.into_iter().chain(missing.map(|(name, _)| name));
    let project = project(
        &server,
        "timeout_s: 2, version: '1'",
        &names.map(|name| answering(name, json!({}))).collect::<Vec<_>>(),
    );
    project.run("run").says("9 / 9 observed · 9 missing");
    for (name, words) in missing {
        assert!(
            project.case(name)["execution"]["error"]["message"].as_str().unwrap().contains(words),
            "{name}"
        );
    }
    // Only the service's own malformed answer and its endless one were kept.
    assert_eq!(project.run("run --json").says("16 / 16 observed · 2 missing").calls(), 7);
}

#[test]
fn one_attempt_means_no_retry() {
    let server = Server::start(|_| Reply::text(503, ""));
    let project = project(&server, "", &passing(1, json!({})));
    project.run("run").says("(attempt 4 of 4)");
    project.setting("retries: {attempts: 1}").run("run");
    assert_eq!(server.requests().len(), 5);
}

#[test]
fn an_echoed_key_is_kept_nowhere() {
    let server = Server::start(|request| {
        let seen = format!("{} {}", request.header("authorization"), request.path);
        let reply = match request.json()["nonce"].as_str().unwrap() {
            "0" => Reply::json(200, json!({"label": seen})),
            "1" => Reply::json(401, json!({"error": {"message": seen}})),
            "2" => Reply::text(200, &json!({"label": seen}).to_string().replace('/', "\\/")),
            "3" => Reply::text(200, &json!({"label": seen}).to_string().replace('+', "\\u002b")),
            "4" => Reply::text(307, "").header("location", &request.path),
            "5" => Reply::text(200, &seen),
            _ => Reply::Drop,
        };
        echo(request, reply)
    });
    let keys = "headers: {Authorization: 'Bearer ${SECRET}'}, params: {key: '${SECRET}'}";
    let project = project(&server, keys, &passing(7, json!({})));
    project.write(
        ".env",
        format!("\u{feff}# Ours\r\nexport SECRET=\"{CANARY}\" # from the vault\r\n"),
    );
    let run = project.run("run --json").says("Bearer [secret] /ask?key=[secret]");
    assert_eq!(server.requests()[0].header("authorization"), format!("Bearer {CANARY}"));
    project.assert_no_canary(&run);
}

#[test]
fn mistakes_are_refused_before_any_request() {
    let server = Server::start(|_| yes());
    for (old, new, words) in [
        ("KEYS", "output_pth: a", "did you mean `output_path`?"),
        ("KEYS", "method: DELETE", "use one of `GET`"),
        ("KEYS", "headers: {A: '${UNSET}'}", "the variable UNSET is not set"),
        ("KEYS", "headers: {'a b': c}", "not an HTTP header"),
        ("KEYS", "headers: {Host: c}", "is set for you"),
        ("KEYS", "body: {q: '{{text}}'}", "write `{{input.text}}`"),
        ("KEYS", "body: {q: fixed}", "every case would send the same"),
        ("KEYS", "body: {q: '{{input.absent}}'}", "its input has no `absent`"),
        ("/ask', KEYS", "/${KEY}'", "a URL takes no variables"),
        ("/ask', KEYS", "{{input.label}}'", "must not choose the server"),
        ("KEYS}", "}\n  files: [a]", "does not go with `http`"),
    ] {
        project(&server, "KEYS", &passing(1, json!({})))
            .edit("oloproof.yaml", old, new)
            .refuses(&[words]);
    }
    let project = project(&server, "", &passing(1, json!({})));
    project
        .edit("oloproof.yaml", "//", "//me:hunter2@")
        .run("run")
        .exits(2)
        .says("user name")
        .never_says("hunter2");
    assert_eq!(server.connections(), 0);
}

#[test]
fn the_example_passes_with_its_service() {
    let project = Project::empty().with_toolchains();
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
        .to_string();
    project.run("init --example http_service").exits(0).says("README.md says");
    project
        .edit("service.py", "8731", &port)
        .edit("oloproof.yaml", "8731", &port)
        .setting("retries: {attempts: 8}");
    let mut service = std::process::Command::new("python3")
        .arg(project.path("service.py"))
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let run = project.run("run --trust");
    service.kill().and_then(|()| service.wait()).unwrap();
    run.exits(0).says("19 / 20 observed");
}

#[test]
fn an_empty_answer_beside_an_error_and_one_that_holds_the_key_are_missing() {
    let server = Server::start(|request| match request.json()["nonce"].as_str().unwrap() {
        "0" => Reply::json(200, json!({"result": "", "error": "upstream failed"})),
        _ => Reply::json(200, json!({"result": {"label": "yes", "seen": request.header("x-key")}})),
    });
    let project =
        project(&server, "output_path: result, headers: {X-Key: '${KEY}'}", &passing(2, json!({})));
    project.run("run").exits(3).says("upstream failed").says("its answer holds a secret");
    project.edit("oloproof.yaml", "${KEY}", "${BLANK}").write(".env", "BLANK= # to be filled in");
    project.run("run").exits(2).says("BLANK is not set");
}

#[test]
fn a_stream_of_events_and_plain_text_are_answers() {
    let stream = "text/event-stream; charset=utf-8";
    let pieces = ": hello\r\n\r\ndata: {\"t\":\"Fa\"}\r\n\r\ndata: {\"t\":\"ro\"}\r\n\r\ndata: {\"used\":9}\r\n\r\ndata: [DONE]\r\n\r\n";
    for (kind, body, keys, outcome) in [
        (stream, pieces, "output_path: t, usage: {input_tokens: used}", Ok("Faro")),
        (stream, "data: Fa\n\nevent: ping\ndata: x\n\ndata:  ro\ndata: 1\n\n", "", Ok("Fa ro\n1")),
        (stream, "data: say\n\ndata:  \"hi\"\n\ndata: {}\n\n", "", Ok("say \"hi\"{}")),
        ("text/plain", "Faro", "", Ok("Faro")),
        (stream, pieces, "", Err("say in `output_path` where the text is")),
        (stream, pieces, "output_path: text", Err("no text at `text`")),
        (
            stream,
            "data: {\"t\":\"Fa\"}\n\nevent: error\ndata: down\n\n",
            "output_path: t",
            Err("down"),
        ),
        (
            stream,
            "data: {\"choices\":[{\"text\":\"Fa\"}]}\n\n",
            "output_path: choices.0.text",
            Err("stopped early"),
        ),
        ("text/html", "<h1>Sign in</h1>", "", Err("did not answer with JSON")),
    ] {
        let server = Server::start(move |_| Reply::text(200, body).header("content-type", kind));
        let project = project(&server, keys, &passing(1, json!({})));
        let run = project.setting("retries: {attempts: 1}").run("run");
        match outcome {
            Ok(answer) => assert_eq!(project.output(0), answer),
            Err(words) => assert!(
                project.case(0)["execution"]["error"].to_string().contains(words),
                "{run:?}"
            ),
        }
        assert_eq!(run.stdout.contains("9 tokens in"), keys.contains("usage"));
    }
}

#[test]
fn a_reply_that_is_too_large_is_not_drawn_again_until_the_limit_changes() {
    let server =
        Server::start(|_| Reply::json(200, json!({"label": "yes", "more": "a".repeat(1 << 20)})));
    let project = project(&server, "version: '1', output_mb: 1", &passing(1, json!({})));
    assert_eq!([(); 2].map(|()| project.run("run --json").calls()), [1, 0]);
    project.edit("oloproof.yaml", "output_mb: 1", "output_mb: 2").run("run").says("1 / 1 observed");
}

#[test]
fn a_merge_of_fresh_shards_does_not_call_their_answers_cached() {
    let server = Server::start(|_| yes());
    let project = project(&server, "version: '1'", &passing(10, json!({})));
    project.run("run --shard 1/2");
    project.run("merge").says("Finish those shards, and merge again").never_says("--resume");
    project.run("run --shard 2/2");
    project
        .run("merge")
        .exits(0)
        .says("The shards' answers are up to")
        .never_says("Cached answers");
    project.run("run").says("Cached answers");
}
