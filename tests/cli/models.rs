//! What is sent to each provider, and how its replies are read.

use serde_json::{Value, json};

use crate::support::server::{completion, finished};
use crate::support::{CANARY, Project, Reply, Server, answering};

/// A prompt on the model `writer`, which has these keys, and one case for each question.
pub fn prompting(server: &Server, model: &str, questions: &[&str]) -> Project {
    let case = |question: &&str| json!({"id": question, "input": {"question": question}, "expected": "yes"});
    let project = Project::new(&questions.iter().map(case).collect::<Vec<_>>()).trusted();
    project.answered_by("model: writer\n  prompt: '{{input.question}}'").edit(
        "oloproof.yaml",
        ", field: label",
        "",
    );
    project.setting(&format!(
        "models: {{writer: {{base_url: '{}/v1/', model: small, {model}}}}}",
        server.origin
    ));
    project
}

/// The second turn of the test guests' `converse`.
pub fn openai_conversation() -> Value {
    let object = json!({"type": "object"});
    json!({
        "model": "small",
        "messages": [
            {"role": "system", "content": "Be brief"},
            {"role": "user", "content": "Add"},
            {"role": "assistant", "content": "", "tool_calls": [
                {"id": "c1", "type": "function", "function": {"name": "add", "arguments": "{\"a\":1}"}},
            ]},
            {"role": "tool", "tool_call_id": "c1", "content": "3"},
        ],
        "tools": [{"type": "function", "function": {"name": "add", "description": "Adds", "parameters": object}}],
        "tool_choice": {"type": "function", "function": {"name": "add"}},
        "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "strict": false, "schema": object}},
        "stop": ["END"],
        "max_tokens": 50,
        "temperature": 0.5,
    })
}

#[test]
fn only_what_was_set_is_sent() {
    let messages = json!([{"role": "user", "content": "{{input}} ${KEY}"}]);
    for (model, extra, key) in [
        ("provider: openai_compatible", json!({}), String::new()),
        (
            "provider: openai_compatible, max_tokens: 9, temperature: 0",
            json!({"max_tokens": 9, "temperature": 0.0}),
            String::new(),
        ),
        (
            "provider: openai, max_tokens: 9, extra_body: {seed: 1}",
            json!({"max_completion_tokens": 9, "seed": 1}),
            format!("Bearer {CANARY}"),
        ),
    ] {
        let server = Server::start(|_| completion("yes"));
        let project = prompting(&server, model, &["{{input}} ${KEY}"])
            .with_variable("OPENAI_API_KEY", CANARY);
        project.run("run").says("1 / 1 observed");
        let [request] = server.requests().try_into().unwrap();
        let mut body = extra;
        (body["model"], body["messages"]) = (json!("small"), messages.clone());
        assert_eq!((request.json(), request.header("authorization")), (body, key.as_str()));
        assert_eq!(request.path, "/v1/chat/completions");
    }
}

#[test]
fn anthropic_gets_its_own_shapes() {
    let server = Server::start(|request| {
        let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 10, "cache_creation_input_tokens": 100, "output_tokens": 5});
        let content = match request.body.contains("tool_result") {
            false => json!([{"type": "tool_use", "id": "c1", "name": "add", "input": {"a": 1}}]),
            true => {
                json!([{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "It is "}, {"type": "text", "text": "3"}])
            }
        };
        Reply::json(200, json!({"content": content, "stop_reason": "end_turn", "usage": usage}))
    });
    let project = Project::new(&[answering("a", json!({"mode": "converse"}))])
        .trusted()
        .with_variable("ANTHROPIC_API_KEY", CANARY);
    project.setting(&format!("models: {{writer: {{provider: anthropic, base_url: '{}/v1', model: small, max_tokens: 30}}}}", server.origin));
    project
        .system("models: [writer]")
        .run("run")
        .says("Spent: 2 calls, 222 tokens in, 10 tokens out");
    assert_eq!(project.output("a")["found"], json!(["{\"a\":1}", "It is 3"]));

    let request = server.requests().pop().unwrap();
    let headers =
        ["x-api-key", "anthropic-version", "authorization"].map(|name| request.header(name));
    assert_eq!((request.path.as_str(), headers), ("/v1/messages", [CANARY, "2023-06-01", ""]));
    let object = json!({"type": "object"});
    let expected = json!({
        "model": "small",
        "system": "Be brief",
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Add"}]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "add", "input": {"a": 1}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "3", "is_error": false}]},
        ],
        "tools": [{"name": "add", "description": "Adds", "input_schema": object}],
        "tool_choice": {"type": "tool", "name": "add"},
        "output_config": {"format": {"type": "json_schema", "schema": object}},
        "stop_sequences": ["END"],
        "max_tokens": 30,
        "temperature": 0.5,
    });
    assert_eq!(request.json(), expected);
}

#[test]
fn an_error_in_any_shape_is_never_an_answer_and_shows_the_providers_words() {
    let server =
        Server::start(|request| match request.json()["messages"][0]["content"].as_str().unwrap() {
            "object" => Reply::json(
                400,
                json!({"error": {"message": "temperature is unsupported", "code": null}}),
            ),
            "text" => Reply::json(400, json!({"error": "no such model"})),
            "array" => {
                Reply::json(400, json!([{"error": {"code": 400, "message": "unknown field"}}]))
            }
            "top" => {
                Reply::json(400, json!({"object": "error", "message": "too long", "code": 400}))
            }
            "inside" => Reply::json(200, json!({"error": {"code": 403, "message": "moderated"}})),
            "passing" if request.repeats == 0 => {
                Reply::json(200, json!({"error": {"code": 502, "message": "down"}}))
            }
            "midway" => finished("yes", "error"),
            "empty" => Reply::json(200, json!({"choices": []})),
            "spent" => finished("<think>Let me", "length"),
            _ => completion("<think>Or no?</think>\n\nyes"),
        });
    let missing = [
        ("object", "answered 400: temperature is unsupported"),
        ("text", "400: no such model"),
        ("array", "400: unknown field"),
        ("top", "400: too long"),
        ("inside", "with an error: moderated"),
        ("midway", "without a finished message"),
        ("empty", "without a finished message"),
        ("spent", "raise `max_tokens`"),
    ];
    let questions = [&missing.map(|(name, _)| name)[..], &["passing", "thinking"]].concat();
    let project = prompting(&server, "provider: openai_compatible", &questions);
    project.setting("retries: {attempts: 2}").run("run").says("2 / 2 observed · 8 missing");
    for (name, words) in missing {
        assert!(
            project.case(name)["execution"]["error"]["message"].as_str().unwrap().contains(words),
            "{name}"
        );
    }
}

#[test]
fn a_prompt_is_cached_on_its_text_and_its_models_settings() {
    let server = Server::start(|_| completion("```json\n\"yes\"\n```"));
    let project = prompting(&server, "provider: openai_compatible, temperature: 1", &["a"]);
    project.edit(
        "oloproof.yaml",
        "prompt: '{{input.question}}'",
        "prompt_file: p.txt\n  system_prompt: Be brief\n  format: json",
    );
    project.write("p.txt", "Q:\n{{input.question}}\n").run("run").says("1 / 1 observed");
    let sent = server.requests()[0].json();
    assert_eq!(
        sent["messages"],
        json!([{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Q:\na"}])
    );
    assert_eq!(sent["response_format"]["type"], "json_object");

    project.write("p.txt", "\u{feff}Q:\r\n{{input.question}}\r\n").edit(
        "oloproof.yaml",
        "small,",
        "small, timeout_s: 9, api_key_env: KEY,",
    );
    assert_eq!(project.run("run --json").calls(), 0);
    for (file, old, new) in [
        ("p.txt", "Q:", "Question:"),
        ("oloproof.yaml", "brief", "kind"),
        ("oloproof.yaml", "temperature: 1", "temperature: 0"),
        ("oloproof.yaml", "small", "large"),
        ("oloproof.yaml", "/v1", "/v2"),
    ] {
        assert_eq!(project.edit(file, old, new).run("run --json").calls(), 1, "{new}");
    }
}

#[test]
fn mistakes_are_refused_before_any_request() {
    let server = Server::start(|_| completion("yes"));
    for (old, new, words) in [
        ("model: writer", "model: writter", "did you mean `writer`?"),
        ("openai_compatible", "openai", "the variable OPENAI_API_KEY is not set"),
        ("small,", "small, temprature: 0,", "did you mean `temperature`?"),
        ("small,", "small, api_key_env: sk-pasted,", "not a variable's name"),
        ("{{input.question}}", "{{question}}", "write `{{input.question}}`"),
        ("{{input.question}}", "Hello", "every case would send the same prompt"),
        ("{{input.question}}", "{{input.other}}", "its input has no `other`"),
        ("prompt: '{{input.question}}'", "prompt_file: .env", "is never sent anywhere"),
        ("prompt: '{{input.question}}'", "prompt_file: .", "not a regular file"),
    ] {
        let project = prompting(&server, "provider: openai_compatible", &["a"]);
        project.write(".env", "A={{input}}").edit("oloproof.yaml", old, new).refuses(&[words]);
    }
    let project = prompting(&server, "provider: openai_compatible", &["a"])
        .with_variable("OLOPROOF_TRUST", "");
    project.write("../p.txt", "{{input}}").edit(
        "oloproof.yaml",
        "prompt: '{{input.question}}'",
        "prompt_file: ../p.txt",
    );
    project.refuses(&["read ", "p.txt (oloproof.yaml:9"]);
    assert_eq!(server.connections(), 0);
}

#[test]
fn the_examples_run_on_a_stand_in() {
    let server = Server::start(|request| {
        let sent = request.json();
        let last = sent["messages"].as_array().unwrap().last().unwrap();
        let text = last["content"].as_str().unwrap();
        let numbers: Vec<u64> = text.split(' ').filter_map(|word| word.parse().ok()).collect();
        if last["role"] == "tool" || sent["tools"].is_null() {
            return completion(if text.contains("Rubric:") { "{\"pass\": true}" } else { text });
        }
        let function = json!({"name": "multiply", "arguments": json!({"a": numbers[0], "b": numbers[1]}).to_string()});
        Reply::json(
            200,
            json!({"choices": [{"message": {"tool_calls": [{"id": "c", "function": function}]}}]}),
        )
    });
    for (example, calls) in [("prompt_rubric", "48 calls"), ("tool_agent", "40 calls")] {
        let project = Project::copy_of(&format!("examples/{example}")).with_toolchains().trusted();
        let local = format!("provider: openai_compatible, base_url: '{}',", server.origin);
        project.write(
            "oloproof.yaml",
            project.read("oloproof.yaml").replace("provider: openai,", &local),
        );
        project.run("run").exits(0).says("100.0%").says(calls);
    }
}
