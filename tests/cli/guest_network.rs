//! Hostile guests that have been granted an origin.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::server::{completion, echo, yes};
use crate::support::{CANARY, Project, Reply, Server, answering};

fn fetching(url: impl ToString) -> Value {
    json!({"mode": "fetch", "with": {"url": url.to_string()}})
}

/// Each order is a case, named by its index, and one healthy case follows them.
fn granted(origin: &str, orders: &[Value]) -> Project {
    let orders = orders.iter().cloned().chain([json!({})]);
    let project = Project::new(
        &orders.enumerate().map(|(id, order)| answering(id, order)).collect::<Vec<_>>(),
    );
    project.system(&format!(
        "network: [{{origin: '{origin}', headers: {{Authorization: 'Bearer ${{KEY}}'}}}}]"
    ));
    project.trusted().with_variable(
        "OLOPROOF_RESOLVE",
        "api.test=127.0.0.1,api.test.evil.test=127.0.0.1,evil.test=127.0.0.1",
    )
}

#[test]
fn what_only_looks_like_the_granted_origin_is_denied() {
    let (server, other) = (Server::start(|_| yes()), Server::start(|_| yes()));
    let (port, other_port) = (server.port, other.port);
    let mut orders = [
        format!("http://api.test:{other_port}"),
        format!("https://api.test:{port}"),
        format!("http://api.test.evil.test:{port}"),
        format!("http://api.test:{port}@evil.test:{other_port}"),
        format!("http://me@api.test:{port}"),
        format!("http://2130706433:{port}"),
        format!("http://[::ffff:127.0.0.1]:{port}"),
    ]
    .map(fetching)
    .to_vec();
    orders.push(json!({"mode": "fetch", "with": {"url": format!("http://api.test:{port}"), "method": "TRACE"}}));
    let project = granted(&format!("http://api.test:{port}"), &orders);
    project
        .edit("oloproof.yaml", "headers:", "private: true, headers:")
        .run("run")
        .says("1 / 1 observed · 8 missing");
    (0..8).for_each(|id| project.assert_error(id, "failed", "denied a request to"));
    project.assert_error(
        0,
        "failed",
        &format!("add `network: [\"http://api.test:{other_port}\"]`"),
    );
    assert_eq!(server.connections() + other.connections(), 0);
}

#[test]
fn a_granted_name_that_leads_to_loopback_is_not_contacted() {
    let server = Server::start(|_| yes());
    let origin = format!("http://api.test:{}", server.port);
    let project = granted(&origin, &[fetching(&origin)]);
    project.run("run");
    project.assert_error(0, "failed", "leads to the private address");
    assert_eq!(server.connections(), 0);
}

#[test]
fn a_redirect_is_handed_to_the_guest_and_not_followed() {
    let second = Server::start(|_| yes());
    let onwards = second.origin.clone();
    let server = Server::start(move |_| Reply::text(307, "").header("location", &onwards));
    let project = granted(&server.origin, &[fetching(&server.origin)]);
    project.run("run");
    assert_eq!((&project.output(0)["found"]["status"], second.connections()), (&json!(307), 0));
}

#[test]
fn count_size_and_time_are_capped() {
    let server = Server::start(|request| match request.path.as_str() {
        "/drip" => Reply::Endless(1, Duration::from_millis(100)),
        "/flood" => Reply::Endless(1 << 16, Duration::ZERO),
        _ => {
            std::thread::sleep(Duration::from_millis(20));
            yes()
        }
    });
    let authority = format!("127.0.0.1:{}", server.port);
    let project = granted(
        &server.origin,
        &[
            json!({"mode": "many_requests", "with": authority}),
            json!({"mode": "endless_upload", "with": authority}),
            fetching(format!("{}/flood", server.origin)),
            fetching(format!("{}/drip", server.origin)),
        ],
    );
    project
        .system("timeout_s: 8")
        .setting("concurrency: {system: 1}")
        .run("run")
        .says("1 / 1 observed · 4 missing");
    project.assert_error(0, "resource_limit", "more than 100 requests (`max_requests`)");
    project.assert_error(1, "resource_limit", "a request of more than 16 MB");
    project.assert_error(2, "resource_limit", "more than the limit of 16 MB");
    project.assert_error(3, "timeout", "timed out");
    assert!(server.requests().len() <= 102 && server.peak() <= 16, "{}", server.peak());
}

#[test]
fn the_guest_cannot_join_a_key_that_is_echoed_in_pieces() {
    let stream = |shape: &str, [start, end]: [&str; 2]| match shape {
        "/text" => format!(
            "event: token\r\ndata: {start}\r\n\r\nevent: ping\r\ndata: 1\r\n\r\nevent: token\r\ndata: {end}\r\n\r\n"
        ),
        "/lines" => format!(
            "{{\"p\": -Infinity}}\n{}\n{}\n",
            json!({"index": 1, "text": start}),
            json!({"index": 2, "text": end})
        ),
        "/pairs" => format!(
            "data: {}\n\nevent: message\ndata: {}\n\n",
            json!(["token", start]),
            json!(["token", end])
        ),
        "/tokens" => {
            format!(r#"{{"p": -Infinity, "tokens": ["\ud83d", "\"[", "{start}", "{end}"]}}"#)
        }
        "/array" => format!(
            "{:#}",
            json!(
                [start, end].map(|piece| json!({"choices": [{"text": piece}, {"text": "other"}]}))
            )
        ),
        "/strings" => format!("0:{}\n0:{}\ndata: [DONE]\n", json!(start), json!(end)),
        _ => [(0, start), (1, "other"), (0, end)]
            .map(|(index, piece)| {
                format!("data: {}\n\n", json!({"calls": [{"arguments": piece, "index": index}]}))
            })
            .concat(),
    };
    let server = Server::start(move |request| {
        let (shape, is_secret) = request
            .path
            .split_once('?')
            .map_or((&*request.path, true), |(shape, _)| (shape, false));
        Reply::text(
            200,
            &stream(shape, [&CANARY[..5], if is_secret { &CANARY[5..] } else { "fine" }]),
        )
    });
    let paths =
        ["/text", "/lines", "/pairs", "/tokens", "/array", "/strings", "/turns", "/turns?clean"];
    let project =
        granted(&server.origin, &paths.map(|path| fetching(format!("{}{path}", server.origin))));
    project.system("version: one");
    project.run("run").says("2 / 2 observed · 7 missing");
    project.run("run").says("execution 9 hit");
    (0..7).for_each(|id| project.assert_error(id, "malformed", "a secret in pieces"));
    assert_eq!(project.output(7)["found"]["body"], stream("/turns", [&CANARY[..5], "fine"]));
}

#[test]
fn the_guest_never_holds_the_key_even_when_it_is_echoed() {
    let server = Server::start(|request| match request.path.as_str() {
        "/" => echo(request, Reply::text(200, &format!("{:?}", request.headers))),
        _ if request.body.contains("politely") => completion(request.header("authorization")),
        _ => Reply::json(401, json!({"error": {"message": request.header("authorization")}})),
    });
    let headers = json!({"authorization": "mine", "accept-encoding": "gzip", "range": "bytes=0-3"});
    let orders = [
        json!({"mode": "fetch", "with": {"url": server.origin, "headers": headers}}),
        json!({"mode": "ask", "with": "politely"}),
        json!({"mode": "ask", "with": "rudely"}),
        json!({"mode": "surroundings"}),
    ];
    let project = granted(&server.origin, &orders);
    project.system("models: [writer]");
    project.setting(&format!(
        "models: {{writer: {{provider: openai, model: m, base_url: '{}', api_key_env: KEY}}}}",
        server.origin
    ));
    let run = project.run("run --json");
    assert_eq!(
        [&project.output(0)["found"]["echo"], &project.output(1)["found"]],
        ["Bearer [secret]"; 2]
    );
    project.assert_error(2, "failed", "Bearer [secret]");
    project.assert_no_canary(&run);
    for request in server.requests() {
        assert_eq!(request.header("authorization"), format!("Bearer {CANARY}"));
        // The host asks for the encodings that it undoes before it looks for secrets.
        assert_ne!(request.header("accept-encoding"), "gzip");
        assert_eq!(request.header("range"), "");
    }
}

#[test]
fn waiting_for_a_rate_limit_is_not_the_guests_time() {
    let server = Server::start(|_| yes());
    let project = granted(&server.origin, &[fetching(&server.origin), fetching(&server.origin)]);
    project
        .edit("oloproof.yaml", "headers:", "requests_per_minute: 15, headers:")
        .system("timeout_s: 3");
    project.run("run").says("3 / 3 observed · 0 missing");
}

#[test]
fn grants_are_part_of_the_key_and_are_not_lent_to_a_stranger_unasked() {
    let server = Server::start(|_| yes());
    let project = granted(&server.origin, &[]);
    project.run("check").says(&format!("wasi:http {}", server.origin)).says("it may send $KEY to");
    project.system("version: '1'").run("run");
    assert_eq!(project.run("run --json").calls(), 0);
    assert_eq!(project.edit("oloproof.yaml", "Bearer", "Token").run("run --json").calls(), 1);

    let project = project.with_variable("OLOPROOF_TRUST", "");
    project
        .run("run --component system.wasm")
        .exits(2)
        .says("lend the system's network and models to system.wasm");
    project
        .edit("oloproof.yaml", "', headers", "/v1', headers")
        .run("run")
        .exits(2)
        .says("one whole origin");
}

#[test]
#[ignore = "needs Node.js"]
fn a_javascript_request_keeps_its_parts_and_its_signal_however_it_is_passed() {
    let server = Server::start(|request| match request.path.as_str() {
        "/slow" => Reply::Endless(1, std::time::Duration::from_millis(50)),
        _ => Reply::json(200, json!([request.method, request.header("k"), request.body])),
    });
    let app = "const url = process.env.URL;
const post = () => new Request(url, { method: 'POST', body: 'b', headers: { k: 'v' } });
const hasty = () => new Request(`${url}/slow`, { signal: AbortSignal.timeout(100) });
export async function answer() {
  const replies = [await fetch(new Request(url, post())), await fetch(url, post())];
  const late = [await fetch(hasty()).catch(() => 'late'), await fetch(hasty().clone()).catch(() => 'late')];
  return { label: 'yes', found: [...(await Promise.all(replies.map((reply) => reply.json()))), ...late] };
}";
    let project = Project::python("").trusted();
    project.edit("oloproof.yaml", "app:answer", "app.js:answer").write("app.js", app);
    project
        .system(&format!("network: ['{0}']\n  env: {{URL: '{0}'}}\n  timeout_s: 20", server.origin))
        .run("run");
    assert_eq!(
        project.output(0)["found"],
        json!([["POST", "v", "b"], ["POST", "v", "b"], "late", "late"])
    );
}
