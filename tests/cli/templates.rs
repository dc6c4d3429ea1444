//! Templates with filters and loops, and chat messages.

use serde_json::{Value, json};

use crate::support::server::{completion, yes};
use crate::support::{Project, Server};

fn asking(input: Value, keys: &str) -> (Project, Server) {
    let server = Server::start(|_| completion(r#"{"label": "yes"}"#));
    let project =
        Project::new(&[json!({"id": "a", "input": input, "expected": {"label": "yes"}})]).trusted();
    project.answered_by(&format!("model: m\n  format: json\n  {keys}")).rule("max_failures: 0");
    project.setting(&format!(
        "models: {{m: {{provider: openai_compatible, model: m, base_url: '{}'}}}}",
        server.origin
    ));
    (project, server)
}

fn quiz() -> Value {
    json!({"q": "{{ 7 * 7 }} <b>", "choices": ["x", "y"], "n": 2, "first name": "Al", "none": null, "ok": true, "cell": "['p', 'q']"})
}

#[test]
fn filters_loops_and_indexes_are_filled_and_other_braces_stay_text() {
    let (project, server) = asking(quiz(), "prompt_file: prompt.txt");
    for (template, sent) in [
        ("{{input.choices[0]}} {{input.choices[-1] | upper}}", "x Y"),
        (
            "{% for c in input.choices %}{{ loop.index }}. {{ c }}\n{% endfor %}{{input.q}}",
            "1. x\n2. y\n{{ 7 * 7 }} <b>",
        ),
        ("{{ input.n + 1 }} {{input.choices}} {{input.none}}{{input.ok}}", r#"3 ["x","y"] true"#),
        ("{{ ', '.__class__ is defined }} {{ input.hint | default('none') }}", "false none"),
        ("{{ 'Q: ' ~ input.q }}", "Q: {{ 7 * 7 }} <b>"),
        ("{{ input.q | tojson }}", r#""{{ 7 * 7 }} <b>""#),
        ("{{ 'a' if input.ok else 'b' }}", "a"),
        ("{{input.n}} {{ input.n - 1 }}", "2 1"),
        ("{{input.n}} {{ input.n if true }}", "2 2"),
        ("{{- input.n -}} .", "2."),
        ("{{ input.cell[1] }} {{ input.cell | join('+') }} {{ input.cell }}", "q p+q ['p', 'q']"),
        (
            r#"{{"input": "the input.q"}} {{input: 1}} {{input.n}}"#,
            r#"{{"input": "the input.q"}} {{input: 1}} 2"#,
        ),
        (
            r#"{{"a": {"b": 1}}} {#c} {{{input.first name}}} 5{%}"#,
            r#"{{"a": {"b": 1}}} {#c} {Al} 5{%}"#,
        ),
    ] {
        project.write("prompt.txt", template).run("run").exits(0);
        assert_eq!(server.requests().last().unwrap().json()["messages"][0]["content"], sent);
    }
}

#[test]
fn a_bad_or_boundless_template_is_refused_before_any_call() {
    let (project, server) = asking(quiz(), "prompt_file: prompt.txt");
    let repeating = |step: &str| {
        format!(
            "{{% set v = input.q %}}{}{{{{ v }}}}",
            format!("{{% set v = {step} %}}").repeat(60)
        )
    };
    let chain =
        |link: &str, count| format!("{{{{ input.q ~ {}1 ~ input.absent }}}}", link.repeat(count));
    for (template, words) in [
        ("{{ choices[0] }}", "write `input.choices`"),
        ("{{ choices[:1] }} {{input.q}}", "choices"),
        ("{{ input.choices[5] }}", "is not defined"),
        ("{{ input.absent | tojson }}", "is not defined"),
        ("{% if input.hnit %}x{% endif %}", "is not defined"),
        ("{{ [input] | map(attribute='qq') | join(',') }}", "is not defined"),
        ("{{ input.q | shout }}", "shout"),
        ("{% for c in input.choices %}", "cannot be read"),
        ("{% include '.env' %}{{input}}", "cannot be read"),
        (
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}{{input}}",
            "too much work",
        ),
        (&repeating("v ~ v"), "too much work"),
        (&repeating("[v, v]"), "too much work"),
        (&chain("-", 1980), "is not defined"),
        (&chain("1 ~ ", 990), "is not defined"),
        (&chain("-", 50_000), "over 2000 words and signs"),
        ("{% set n = namespace(v=input.q) %}", "cannot use `namespace`"),
        ("{% for it in input.choices recursive %}{% endfor %}", "cannot use `recursive`"),
        ("{{ input.namespace | upper }}", "is not defined"),
    ] {
        project.write("prompt.txt", template).refuses(&[words]);
    }
    assert_eq!(server.connections(), 0);
}

#[test]
fn chat_messages_keep_their_roles() {
    let chat = json!([
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Hello"},
        {"role": "user", "content": "{{input}}"},
    ]);
    let (project, server) = asking(chat.clone(), "prompt: '{{input}}'");
    project.refuses(&["`system.messages`"]);
    project.edit("oloproof.yaml", "prompt:", "messages:").run("run").exits(0);
    assert_eq!(server.requests()[0].json()["messages"], chat);

    project.edit(
        "oloproof.yaml",
        "'{{input}}'",
        "[{role: system, content: Be brief}, '{{input[:1]}}']",
    );
    project.run("run").exits(0);
    assert_eq!(
        server.requests()[1].json()["messages"],
        json!([{"role": "system", "content": "Be brief"}, chat[0]])
    );
    project
        .edit("oloproof.yaml", "[:1]", "[:2]")
        .run("run")
        .exits(2)
        .says("its last message is the assistant's");
    project.edit("oloproof.yaml", "[:2]", "[0].content").run("run").exits(2).says("needs a `role`");
}

#[test]
fn chat_messages_in_a_cell_are_messages_too() {
    let cell = "[{'role': 'user', 'content': 'Hi'}, {'role': 'assistant', 'content': 'Hello'}]";
    let (project, server) = asking(json!(cell), "prompt: '{{input}}'");
    project.refuses(&["`system.messages`"]);
    project
        .edit("oloproof.yaml", "prompt: '{{input}}'", "messages: '{{input[:-1]}}'")
        .run("run")
        .exits(0);
    assert_eq!(server.requests()[0].json()["messages"], json!([{"role": "user", "content": "Hi"}]));
}

#[test]
fn a_service_gets_the_input_in_its_headers_url_and_body() {
    let server = Server::start(|_| yes());
    let (project, _) = asking(quiz(), "");
    let http = format!(
        "http: {{url: '{}/{{{{input.q[-3:]}}}}', headers: {{x-case: '${{KEY}} {{{{input.n}}}}'}}, body: {{rest: '{{{{input.choices[1:]}}}}'}}}}",
        server.origin
    );
    project.edit("oloproof.yaml", "model: m\n  format: json", &http).run("run").exits(0);
    let request = &server.requests()[0];
    assert!(request.header("x-case").ends_with("bc 2"), "{request:?}");
    assert_eq!((&*request.path, request.json()), ("/%3Cb%3E", json!({"rest": ["y"]})));
    project
        .edit("cases.jsonl", r#""n":2"#, r#""n":"2\r\nx-admin: 1""#)
        .run("run")
        .exits(2)
        .says("line break");

    let (project, _) = asking(quiz(), "prompt: '{{input.q}}'");
    project.edit("oloproof.yaml", "base_url", "headers: {x-case: '{{input.n}}'}, base_url");
    project.refuses(&["only an `http` system"]);
}
