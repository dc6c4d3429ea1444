//! `providers`: an app's own requests to a provider, in the sandbox and outside it.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::server::{completion, events};
use crate::support::{CANARY, Project, Reply, Server, answering, passing};

/// Sends the requests that a case lists, and returns the status and the body of each.
const APP: &str = r#"
import json, os, sys, urllib.error, urllib.request
def answer(case):
    found = []
    for path, body, key in case.get("requests", [["/chat/completions", {"model": "m"}, None]]):
        headers = {"authorization": "Bearer " + (key or os.environ["OPENAI_API_KEY"]), "openai-project": "other"}
        url = path if "://" in path else os.environ["OPENAI_BASE_URL"] + path
        try:
            reply = urllib.request.urlopen(urllib.request.Request(url, body and json.dumps(body).encode(), headers))
        except urllib.error.HTTPError as error:
            reply = error
        found.append([reply.status, reply.read().decode()])
    return {"label": "yes", "found": found, "key": os.environ["KEY"]}
if __name__ == "__main__":
    print(json.dumps(answer(json.load(sys.stdin))))
"#;

const KINDS: [&str; 3] =
    ["callable: app:answer", "callable: app:answer\n  native: true", "command: [python3, app.py]"];

fn app(kind: &str, server: &Server, keys: &str) -> Project {
    let project = Project::python(APP).trusted();
    let provider =
        format!("{{provider: openai, base_url: '{}/v1', api_key_env: KEY, {keys}}}", server.origin);
    project
        .edit("oloproof.yaml", "callable: app:answer", kind)
        .system(&format!("providers: [{provider}]"));
    project
}

fn sending(requests: Value) -> [Value; 1] {
    [answering("a", json!({"requests": requests}))]
}

#[test]
fn calls_are_retried_cached_priced_and_kept_and_the_app_never_holds_the_key() {
    for kind in KINDS {
        let server = Server::start(|request| match request.repeats {
            0 => Reply::json(429, json!({"error": {"message": "Slow down"}})),
            _ => completion("Hello"),
        });
        let project = app(kind, &server, "");
        project.setting("pricing: [{model: m, input_per_mtok: 1000, output_per_mtok: 0}]");
        let run = project.run("run").exits(0).says("2 calls, 10 tokens in").says("$0.01");
        project.assert_no_canary(&run);
        assert_eq!(project.output(0)["found"][0][0], 200);
        assert_eq!(project.case(0)["execution"]["transcript"][0]["text"], "Hello");
        let request = &server.requests()[1];
        assert_eq!(
            (&*request.path, request.header("openai-project")),
            ("/v1/chat/completions", "")
        );
        assert_eq!(request.header("authorization"), format!("Bearer {CANARY}"));

        project
            .write("app.py", format!("{APP}\n# An edit"))
            .run("run")
            .exits(0)
            .says("1 model call reused");
        assert_eq!(server.requests().len(), 2, "{kind}");
    }
}

#[test]
fn an_outage_or_a_spent_budget_leaves_no_answer_whatever_the_app_returns() {
    for kind in KINDS {
        let server = Server::start(|request| match request.body.contains("down") {
            true => Reply::json(500, json!({})),
            false => completion("Hello"),
        });
        let project = app(kind, &server, "");
        let request = |model| json!(["/chat/completions", {"model": model}, null]);
        project
            .cases(&sending(json!([request("down"), request("m")])))
            .setting("retries: {attempts: 1}");
        project.run("run").exits(3).says("0 / 0 observed · 1 missing");
        assert_eq!(server.requests().len(), 1);
        project
            .cases(&sending(json!([request("a"), request("b"), request("c")])))
            .setting("budget: {model_calls: 2}");
        project.run("run").exits(5).says("budget of 2 model calls");
        assert_eq!(server.requests().len(), 3, "{kind}");
    }
}

#[test]
fn the_key_serves_only_for_inference_on_the_listed_models() {
    let server = Server::start(|_| completion("Hello"));
    let image = json!([{"role": "user", "content": [{"type": "input_file", "file_id": "file-1"}]}]);
    let denied = [
        ("/files", json!(null), "only inference"),
        ("/fine_tuning/jobs", json!({"model": "m"}), "only inference"),
        ("/chat/completions", json!(null), "only inference"),
        ("/chat/completions/../../batches", json!({"model": "m"}), "only inference"),
        ("/chat/completions", json!({"model": "large"}), "add it to the provider's `models`"),
        ("/chat/completions", json!({"model": "m", "models": ["large"]}), "not listed"),
        ("/responses", json!({"model": "m", "background": true}), "background"),
        ("/responses", json!({"model": "m", "tools": [{"type": "mcp"}]}), "hosted_tools"),
        ("/responses", json!({"model": "m", "input": image}), "hosted_tools"),
    ];
    for kind in &KINDS[..2] {
        let project = app(kind, &server, "models: [m]");
        project
            .cases(&sending(
                denied.iter().map(|(path, body, _)| json!([path, body, null])).collect(),
            ))
            .run("run");
        for ((path, _, words), found) in
            denied.iter().zip(project.output("a")["found"].as_array().unwrap())
        {
            assert!(
                found[0] == 403 && found[1].as_str().unwrap().contains(words),
                "{path}: {found}"
            );
        }
    }
    let project = app(KINDS[2], &server, "");
    project.cases(&sending(json!([["/chat/completions", {"model": "m"}, "a-guess"]]))).run("run");
    assert_eq!((project.output("a")["found"][0][0].take(), server.connections()), (json!(401), 0));

    // The provider's real address leads through the same checks.
    let project = app(KINDS[0], &server, "");
    let real = |path| json!([format!("{}/v1/{path}", server.origin), {"model": "m"}, null]);
    project
        .cases(&sending(json!([real("files"), real("chat/completions")])))
        .run("run")
        .says("1 call");
    assert_eq!(project.output("a")["found"][0][0], 403);
    project.with_variable("OLOPROOF_TRUST", "").run("run").exits(2).says("send $KEY to");
}

#[test]
fn a_stream_is_passed_on_and_counted_and_one_that_stops_early_is_retried() {
    let server = Server::start(|request| {
        assert_eq!(request.json()["stream_options"]["include_usage"], true);
        let piece = |text, ending| json!({"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": ending}]});
        let usage = json!({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 2}});
        match request.repeats {
            0 => events(&[piece("Hel", None)]),
            1 => events(&[piece("Hel", None), json!({"error": {"message": "Overloaded"}})]),
            _ => events(&[piece("Hel", None), piece("lo", Some("stop")), usage]),
        }
    });
    let project = app(KINDS[0], &server, "");
    project.cases(&sending(json!([["/chat/completions", {"model": "m", "stream": true}, null]])));
    project.run("run").exits(0).says("3 calls, 7 tokens in");
    let body = project.output("a")["found"][0][1].to_string();
    assert!(body.matches("data:").count() == 2 && !body.contains("usage"), "{body}");
    assert_eq!(project.case("a")["execution"]["transcript"][0]["text"], "Hello");
}

#[test]
fn each_concurrent_case_has_its_own_calls() {
    let server = Server::start(|request| completion(request.json()["user"].as_str().unwrap()));
    for kind in &KINDS[1..] {
        let mut cases = passing(12, json!({}));
        for case in &mut cases {
            case["input"]["requests"] =
                json!([["/chat/completions", {"model": "m", "user": case["id"]}, null]]);
        }
        let project = app(kind, &server, "");
        project.cases(&cases).run("run").exits(0);
        for id in 0..12 {
            let [call] = project.case(id)["execution"]["transcript"]
                .as_array()
                .cloned()
                .unwrap()
                .try_into()
                .unwrap();
            assert_eq!(call["text"], id.to_string());
        }
    }
}

#[test]
fn the_apps_own_timeout_holds_on_every_run_and_its_call_is_counted() {
    let server = Server::start(|_| {
        std::thread::sleep(std::time::Duration::from_millis(1500));
        completion("Hello")
    });
    let hasty = APP.replace("headers))", "headers), timeout=0.3)").replace("        except urllib", "        except TimeoutError:\n            return {'label': 'sorry'}\n        except urllib");
    for kind in &KINDS[..2] {
        let project = app(kind, &server, "");
        for edit in ["# One", "# Two"] {
            project.write("app.py", format!("{hasty}\n{edit}")).run("run").exits(1);
            let execution = project.case(0)["execution"].take();
            assert_eq!(execution["usage"][0]["input_tokens"], 10, "{kind}: {execution}");
        }
    }
}

#[test]
fn calls_survive_a_kill_and_come_through_a_merge() {
    for kind in KINDS {
        let server =
            Server::start(|request| match (request.json()["user"] == "last", request.repeats) {
                (true, 0) => Reply::Endless(1, Duration::from_millis(100)),
                _ => completion("yes"),
            });
        let project = app(kind, &server, "");
        let call = |user| json!(["/chat/completions", {"model": "m", "user": user}, null]);
        project.cases(&sending(json!([call("first"), call("last")])));
        let mut run = project.command("run --shard 1/1").spawn().unwrap();
        let stored = || {
            let store =
                rusqlite::Connection::open(project.path(".oloproof/shards/1-of-1/evidence.db"))
                    .unwrap();
            store
                .query_row("SELECT count(*) FROM model_calls", [], |row| row.get::<_, u32>(0))
                .unwrap()
        };
        while server.requests().len() < 2 || stored() == 0 {
            assert!(run.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(20));
        }
        run.kill().and_then(|()| run.wait()).unwrap();
        project.run("run --shard 1/1").exits(0);
        project.run("merge").says("1 / 1 observed");
        let transcript = project.case("a")["execution"]["transcript"].take();
        assert_eq!(
            (&transcript[0]["from_cache"], server.requests().len()),
            (&json!(true), 3),
            "{kind}"
        );
    }
}

#[test]
fn shards_at_once_each_get_their_share_of_the_budget() {
    for kind in KINDS {
        let server = Server::start(|_| completion("Hello"));
        let project = app(kind, &server, "");
        project.cases(&passing(20, json!({}))).setting("budget: {model_calls: 4}");
        for shard in ["1/2", "2/2"]
            .map(|shard| project.command(&format!("run --shard {shard}")).spawn().unwrap())
        {
            assert_eq!(shard.wait_with_output().unwrap().status.code(), Some(5));
        }
        assert_eq!(server.requests().len(), 4, "{kind}");
        project.run("merge").exits(5).says("4 calls");
    }
}

#[test]
fn the_key_of_a_case_that_has_ended_pays_for_nothing() {
    let server = Server::start(|_| completion("Hello"));
    let project = app(KINDS[2], &server, "");
    let keeping = "import os\nif not os.path.exists('key'): open('key', 'w').write(os.environ['OPENAI_API_KEY'])\nos.environ['OPENAI_API_KEY'] = open('key').read()\n";
    project
        .write("app.py", format!("{keeping}{APP}"))
        .cases(&passing(2, json!({})))
        .setting("concurrency: {system: 1}")
        .run("run");
    assert_eq!(
        ([0, 1].map(|id| project.output(id)["found"][0][0].take()), server.requests().len()),
        ([json!(200), json!(401)], 1)
    );
}

#[test]
fn a_later_call_does_not_make_up_for_a_reply_that_held_the_key() {
    let server = Server::start(|request| match request.repeats {
        0 => Reply::json(200, json!({"tokens": [&CANARY[..5], &CANARY[5..]]})),
        _ => completion("Hello"),
    });
    let (project, request) =
        (app(KINDS[0], &server, ""), json!(["/chat/completions", {"model": "m"}, null]));
    project
        .cases(&sending(json!([request, request])))
        .run("run")
        .exits(3)
        .says("a secret in pieces");
    project.run("run").exits(3).says("execution 1 hit");
    assert_eq!(server.requests().len(), 1);
}
