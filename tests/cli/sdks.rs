//! Popular packages from their registries, unchanged, in the sandbox.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::server::{Request, events};
use crate::support::{CANARY, Project, Reply, Server, checkout};

/// Makes a virtual environment, which is kept between test runs, and installs into it.
pub fn environment(name: &str, install: &[&str]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    assert!(Command::new("python3").args(["-m", "venv"]).arg(&folder).status().unwrap().success());
    let mut pip = Command::new(folder.join("bin/pip"));
    assert!(
        pip.args(["install", "--quiet", "--disable-pip-version-check"])
            .args(install)
            .status()
            .unwrap()
            .success()
    );
    folder
}

/// Answers as OpenAI and Anthropic do, and as a service that echoes at any other path.
fn provider(request: &Request) -> Reply {
    if !request.path.starts_with("/v1/") {
        return Reply::json(200, json!([request.method, request.path, request.body]))
            .header("set-cookie", "a=b");
    }
    assert!(format!("{:?}", request.headers).contains(CANARY));
    let (asked, label) = (request.json(), r#"{"label": "delivery", "score": 0.9}"#);
    let usage = json!({"prompt_tokens": 3, "completion_tokens": 1, "total_tokens": 4, "input_tokens": 3, "output_tokens": 1});
    let is_stream = asked["stream"] == true;
    let whole = match request.path.split('?').next().unwrap() {
        _ if asked["model"] == "rejected" => {
            return Reply::json(400, json!({"error": {"message": "Too long"}}));
        }
        "/v1/embeddings" => {
            json!({"data": [{"index": 0, "embedding": [0.5, 0.25]}], "usage": usage})
        }
        "/v1/responses" => {
            let content = json!([{"type": "output_text", "text": "Hello", "annotations": []}]);
            let output =
                json!([{"id": "m", "type": "message", "role": "assistant", "content": content}]);
            let response = json!({"id": "r", "created_at": 1, "model": "m", "status": "completed", "output": output, "usage": usage});
            if is_stream {
                return events(&[
                    json!({"type": "response.output_text.delta", "delta": "Hello"}),
                    json!({"type": "response.completed", "response": response}),
                ]);
            }
            response
        }
        "/v1/messages" if is_stream => {
            return events(&[
                json!({"type": "message_start", "message": {"id": "m", "role": "assistant", "content": [], "usage": usage}}),
                json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
                json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hello"}}),
                json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}}),
                json!({"type": "message_stop"}),
            ]);
        }
        "/v1/messages" => {
            json!({"content": [{"type": "text", "text": "Hello"}], "stop_reason": "end_turn", "usage": usage})
        }
        _ if is_stream => {
            let chunk = |text, ending| json!({"id": "c", "choices": [{"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": ending}]});
            return events(&[chunk("Hel", None), chunk("lo", Some("stop"))]);
        }
        _ => {
            if asked["model"] == "slow" {
                std::thread::sleep(Duration::from_secs(1));
            }
            let mut message = json!({"role": "assistant", "content": if asked["response_format"].is_object() { label } else { "Hello" }});
            if let Some(name) = asked["tools"][0]["function"]["name"].as_str() {
                message["tool_calls"] = json!([{"id": "t", "type": "function", "function": {"name": name, "arguments": label}}]);
            }
            json!({"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": usage})
        }
    };
    Reply::json(200, whole)
}

fn using(project: &Project, uses: &[&str]) {
    let case = |(number, name): (usize, &&str)| json!({"id": number, "input": {"use": name, "n": number}, "expected": {"label": "x"}});
    project.cases(&uses.iter().enumerate().map(case).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs PyPI, and minutes to set up"]
fn python_packages_give_what_they_give_natively() {
    let requirements = checkout("tests/sdks/requirements.txt");
    let folder =
        environment("sdks-environment", &["--requirement", requirements.to_str().unwrap()]);
    let server = Server::start(provider);
    let origin = &server.origin;
    let app = std::fs::read_to_string(checkout("tests/sdks/app.py")).unwrap();
    let names = app.lines().filter_map(|line| {
        line.trim_start_matches("async ").strip_prefix("def ")?.strip_suffix("():")
    });
    let uses: Vec<&str> = names.filter(|name| *name != "chance").collect();
    let outputs =
        |project: &Project, count| Vec::from_iter((0..count).map(|id| project.output(id)));

    // Natively, the SDKs speak to the server themselves.
    let native = Project::python(&app)
        .trusted()
        .with_variable("OLOPROOF_PYTHON", folder.join("bin/python").to_str().unwrap());
    let native = native.with_variable("no_proxy", "127.0.0.1");
    let variables = format!(
        "SERVICE={origin}/echo\nOPENAI_BASE_URL={origin}/v1\nANTHROPIC_BASE_URL={origin}\nOPENAI_API_KEY={CANARY}\nANTHROPIC_API_KEY={CANARY}"
    );
    using(
        native.write(".env", variables).system("native: true").setting("concurrency: {system: 1}"),
        &uses,
    );
    native.run("run");

    let (server, service) = (Server::start(provider), Server::start(provider));
    let grant = |name, path| {
        format!("{{provider: {name}, base_url: '{}{path}', api_key_env: KEY}}", server.origin)
    };
    let project =
        Project::python(&app).trusted().with_variable("VIRTUAL_ENV", folder.to_str().unwrap());
    project.system(&format!("providers: [{}, {}]", grant("openai", "/v1"), grant("anthropic", "")));
    project.system(&format!("network: ['{0}']\n  env: {{SERVICE: '{0}/echo'}}", service.origin));
    using(project.setting("concurrency: {system: 1}"), &uses);
    let run = project.run("run").says("tokens in");
    for ((name, ours), theirs) in
        uses.iter().zip(outputs(&project, uses.len())).zip(outputs(&native, uses.len()))
    {
        assert_eq!(ours, theirs, "{name}");
    }
    assert_eq!(server.peak(), 4, "`gather` overlaps its requests");
    project.assert_no_canary(&run);

    using(&project, &["chance"; 4]);
    project.run("run");
    let values: Vec<Value> =
        outputs(&project, 4).iter().flat_map(|it| it.as_array().unwrap().clone()).collect();
    assert_eq!(
        BTreeSet::from_iter(values.iter().map(Value::to_string)).len(),
        1 + 4 * 4,
        "{values:?}"
    );
}

#[test]
#[ignore = "needs npm"]
fn typescript_packages_give_what_they_give_under_node_with_no_build() {
    let server = Server::start(provider);
    let project = Project::python("").trusted();
    project
        .copy_in("tests/sdks", ".")
        .write("notes/a.txt", "é")
        .shell("npm install --no-audit --no-fund tsx")
        .exits(0);
    project.system(&format!(
        "providers: [{{provider: openai, base_url: '{}/v1', api_key_env: KEY}}]",
        server.origin
    ));
    let uses = [
        "chat", "stream", "parse", "generate", "object", "streamed", "node", "hasty", "decoded",
        "fails",
    ];
    using(project.system("env: {MODE: a}"), &uses);
    let outputs = || Vec::from_iter((0..9).map(|id| project.output(id)));
    let sandboxed = project.read("oloproof.yaml").replace("app:answer", "src/bot.ts:answer");

    let main = "import { answer } from './src/bot.ts'; import fs from 'fs';\nconsole.log(JSON.stringify(await answer(JSON.parse(fs.readFileSync(0, 'utf8')))));";
    project.write("main.ts", main).edit(
        "oloproof.yaml",
        "callable: app:answer",
        "command: [node_modules/.bin/tsx, main.ts]",
    );
    project
        .system("version: '1'")
        .edit("oloproof.yaml", "MODE: a", "MODE: a, DOTENV_CONFIG_QUIET: 'true'")
        .run("run");
    let expected = outputs();

    project.write("oloproof.yaml", sandboxed).run("run").says("add `files: [notes/a.txt]`");
    project.system("files: [notes]").run("run --no-cache").says("tokens in");
    assert_eq!(outputs(), expected);
    let line =
        project.read("src/bot.ts").lines().position(|line| line.contains("RangeError")).unwrap()
            + 1;
    project.assert_error(9, "failed", &format!("RangeError: no idea (at src/bot.ts:{line})"));
    assert_eq!(project.run("run --json").calls(), 0);
    project.run("build").exits(0).says("dist/system.wasm");
    project.run("run --component dist/system.wasm");
    assert_eq!(outputs(), expected);

    let source = project.read("src/bot.ts");
    for (import, words) in [
        ("../cases.jsonl' with {type: 'text'}", "holds answers"),
        ("node:child_process'", "with `command`"),
        ("./absent.js'", r#"Could not resolve "./absent.js""#),
        ("node:fs' +", "src/bot.ts:1:"),
    ] {
        project.write(
            "src/bot.ts",
            format!("import leak from '{import};\nconsole.log(leak);\n{source}"),
        );
        project.run("run").exits(2).says(words);
    }
}

#[test]
#[ignore = "needs PyPI, and a minute to set up"]
fn the_handbook_example_runs_unchanged_and_its_tokens_are_counted() {
    let (server, folder) =
        (Server::start(provider), environment("handbook-environment", &["openai"]));
    let project = Project::copy_of("examples/handbook_bot").with_toolchains().trusted();
    let project = project.with_variable("VIRTUAL_ENV", folder.to_str().unwrap());
    project.edit(
        "oloproof.yaml",
        "openai,",
        &format!("openai, base_url: '{}/v1', api_key_env: KEY,", server.origin),
    );
    project.run("run").exits(1).says("12 / 12 observed").says("12 calls, 36 tokens in");
    assert_eq!(project.output("q1"), json!({"text": "Hello", "page": "returns"}));
    project
        .edit("oloproof.yaml", "  providers:\n    -", "#")
        .run("run")
        .exits(2)
        .says("add `providers: [openai]`");
}
