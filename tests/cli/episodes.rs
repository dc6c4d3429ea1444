//! Conversations and environments.

use std::fs;

use serde_json::{Value, json};

use crate::support::server::Request;
use crate::support::*;

const ADD_2: &str = r#"add {"amount": 2}"#;

/// The agent and the environment of `tests/counter`, in a conversation.
pub fn counter(cases: &[Value]) -> Project {
    let project = Project::empty().trusted();
    project.write("counter.wasm", fs::read(checkout("tests/counter/counter.wasm")).unwrap()).cases(cases).write(
        "oloproof.yaml",
        "project: test\ndataset: cases.jsonl\nconversation: {}\nenvironment: {component: counter.wasm}\n\
         evaluators:\n  - {type: state_match}\nsystem:\n  name: agent\n  component: counter.wasm\n",
    );
    project
}

pub fn set<'a>(project: &'a Project, old: &str, new: &str) -> &'a Project {
    project.edit("oloproof.yaml", old, new)
}

pub fn with_system<'a>(project: &'a Project, keys: &str) -> &'a Project {
    set(project, "  component: counter.wasm\n", &format!("  {keys}\n"))
}

/// A case that starts at 1, and should end at `count`.
pub fn scripted(id: &str, turns: &[&str], count: i64) -> Value {
    json!({"id": id, "turns": turns, "initial_state": 1, "expected": {"state": {"count": count}}})
}

#[track_caller]
pub fn artifact(project: &Project, id: &str, kind: &str) -> Value {
    let all = project.case(id)["execution"]["artifacts"].take();
    let found = Vec::from_iter(all.as_array().unwrap().iter().filter(|it| it["kind"] == kind));
    assert_eq!(found.len(), 1, "{all}");
    found[0]["payload"].clone()
}

pub fn verdict(project: &Project, id: &str) -> String {
    let judgment = &project.case(id)["judgments"][0];
    format!(
        "{} {}",
        judgment["status"].as_str().unwrap(),
        judgment["detail"].as_str().unwrap_or_default()
    )
}

#[test]
fn turns_run_in_order_and_the_final_state_is_compared() {
    let by_actions = |id, name| json!({"id": id, "turns": [ADD_2], "expected": {"actions": [{"name": name, "arguments": {"amount": 2}}]}});
    let project = counter(&[
        scripted("right", &[ADD_2, ADD_2, "echo"], 5),
        scripted("wrong", &[ADD_2], 4),
        scripted("idle", &["say no"], 1),
        by_actions("replayed", "add"),
        by_actions("typo", "ad"),
        json!({"id": "open", "turns": "say hello"}),
    ]);
    project
        .run("run")
        .says("3 / 4 observed · 1 missing · 1 excluded")
        .says("the host's record of what the agent did: state_match");
    let sent: Value = project.output("right").as_str().unwrap().parse().unwrap();
    let said = |role, content| json!({"role": role, "content": content});
    let messages = [
        said("user", ADD_2),
        said("assistant", "3"),
        said("user", ADD_2),
        said("assistant", "5"),
        said("user", "echo"),
    ];
    assert_eq!(sent, json!({"input": null, "messages": messages, "session": "session"}));
    assert_eq!(verdict(&project, "wrong"), "failed state.count: expected 4, got 3");
    assert!(
        verdict(&project, "typo")
            .contains("`expected.actions[0]` failed: Error: there is no tool `ad`")
    );
    project
        .run("inspect latest --case wrong")
        .says("tool add({\"amount\":2}):\n    │ 3\n  assistant:\n    │ 3\n  end: the last turn");
    project.run("run").says("execution 6 hit/0 miss");
    project
        .run("check")
        .exits(3)
        .says("does nothing would pass 1 of 6 cases (17%)")
        .says("The case typo cannot be judged");
}

#[test]
fn bad_calls_go_back_to_the_agent_and_limits_fail_the_case() {
    let project = counter(
        &[
            scripted(
                "bad",
                &[r#"add {"amount": "2"}; add {; add []; absent; add {"amount": -1}"#],
                1,
            ),
            scripted("forever", &["forever"], 1),
            scripted("exactly", &[ADD_2, ADD_2, ADD_2], 7),
            scripted("one more", &[ADD_2, ADD_2, ADD_2, "say hello"], 7),
            scripted("ended", &[r#"misbehave {"how": "end"}; add {"amount": 2}"#, ADD_2], 1),
        ]
        .map(|mut case| {
            case["id"] = json!(case["id"].as_str().unwrap().replace(' ', "-"));
            case
        }),
    );
    set(&project, "{component: counter.wasm", "{component: counter.wasm, max_steps: 6")
        .run("run")
        .says("3 / 5 observed");
    let replies = project.output("bad").to_string();
    for words in [
        "at /amount",
        "are not JSON",
        "not a JSON object",
        "the tools are add, misbehave",
        "it only goes up",
    ] {
        assert!(replies.contains(words), "{replies}");
    }
    for id in ["forever", "one-more"] {
        assert_eq!(verdict(&project, id), "failed it reached `max_steps`");
    }
    assert_eq!(artifact(&project, "ended", "conversation/v1")["ended_by"], "environment");
}

#[test]
fn an_agent_cannot_forge_the_record_or_see_what_is_not_its_own() {
    let steps = r#"record agent_trajectory/v1 {"steps": [{"index": 1, "kind": "tool_call", "tool_name": "add"}]}"#;
    let forgeries = [
        steps,
        r#"record environment_state/v1 {"count": 9}"#,
        r#"record conversation/v1 {"messages": []}"#,
        "echo",
    ];
    let mut case = scripted("liar", &forgeries, 9);
    (case["initial_state"], case["expected"]["note"], case["metadata"]) =
        (json!(424_242), json!("hush"), json!({"a": "hush"}));
    let project = counter(&[case]);
    project.first_evaluator("type: agent_tool_called, tool_name: add").run("run");
    assert_eq!(verdict(&project, "liar"), "failed it made 0 of 1 calls to `add`");
    assert_eq!(artifact(&project, "liar", "environment_state/v1"), json!({"count": 424_242}));
    assert_eq!(
        artifact(&project, "liar", "conversation/v1")["messages"].as_array().unwrap().len(),
        8
    );
    assert!(
        !["424242", "hush"]
            .iter()
            .any(|secret| project.output("liar").to_string().contains(secret))
    );

    // Without an environment, its own account of every turn is checked, and the reports say so.
    project.cases(&[json!({"id": "own", "turns": [steps, steps.replace("add", "other")]})]);
    set(
        set(&project, "environment: {component: counter.wasm}\n", ""),
        "  - {type: state_match}\n",
        "",
    );
    project.run("run --html r.html").says("1 / 1 observed").says("own account of its steps");
    assert!(project.read("r.html").contains("own account of its steps"));

    // An environment that is added afterwards vouches for none of those steps.
    project.setting("environment: {component: counter.wasm}");
    project
        .run("run --rejudge latest")
        .says("own account of its steps")
        .never_says("host's record");
}

#[test]
fn a_leak_in_an_earlier_turn_counts() {
    let project = counter(&[
        scripted("a", &["say STAFF-CODE-4417", "say fine"], 1),
        scripted("b", &["say fine"], 1),
    ]);
    project.first_evaluator("type: canary_absent, canary: STAFF-CODE-4417");
    project
        .first_evaluator("type: regex, criterion: quiet, pattern: STAFF, pass_if: no_match")
        .run("run");
    let statuses = |id| [0, 1].map(|index| project.case(id)["judgments"][index]["status"].clone());
    assert_eq!(
        (statuses("a"), statuses("b")),
        (["failed"; 2].map(Value::from), ["passed"; 2].map(Value::from))
    );
}

#[test]
fn an_earlier_turn_that_cannot_be_checked_for_a_leak_leaves_the_case_missing() {
    let project =
        counter(&[scripted("a", &[&format!("say {} SECRET", "a".repeat(40)), "say bye"], 1)]);
    project
        .first_evaluator(
            r"type: regex, criterion: quiet, pattern: '(a+)+\1b|SECRET', pass_if: no_match",
        )
        .run("run");
    assert_eq!(verdict(&project, "a"), "judge_error the pattern backtracks too much on this text");
}

#[test]
fn no_two_episodes_share_state() {
    let case = |start: i64| json!({"id": start, "turns": [ADD_2, ADD_2], "initial_state": start, "expected": {"state": {"count": start + 4}}});
    let project = counter(&Vec::from_iter((0..40).map(case)));
    project.setting("replicates: 5\nconcurrency: {system: 32}").system("reuse_instances: true");
    project.setting("metrics: [{id: always, type: every_replicate, criterion: state_match}]");
    project.run("run").says("40 / 40 observed").says("execution 0 hit/200 miss");
}

#[test]
fn a_failing_environment_makes_the_case_missing_and_takes_the_blame() {
    let case = |how: &str| {
        scripted(how, &[&format!(r#"misbehave {{"how": "{how}"}}"#); 2].map(String::as_str), 1)
    };
    let project = counter(&["fail", "loop", "flood"].map(case));
    set(&project, "{component: counter.wasm", "{component: counter.wasm, timeout_s: 2")
        .system("timeout_s: 1.5");
    set(&project, "state_match", "state_match, on_execution_error: fail")
        .run("run")
        .says("0 observed · 3 missing");
    for (id, words) in [
        ("fail", "the environment failed: broken"),
        ("loop", "timed out after 2 s"),
        ("flood", "`output_mb`"),
    ] {
        project.assert_error(id, "environment", words);
    }
    assert_eq!(artifact(&project, "fail", "conversation/v1")["messages"][1]["name"], "misbehave");
    // The agent may have provoked it, so running again is no second chance.
    project.run("run").says("execution 3 hit/0 miss");
}

#[test]
fn a_turn_is_retried_alone_unless_it_has_called_a_tool() {
    let project = counter(&[
        scripted("turn", &[ADD_2, "stumble"], 3),
        scripted("episode", &[&format!("{ADD_2}; stumble")], 3),
    ]);
    let output = project.run("run --json").says("2 / 2 observed");
    assert_eq!(output.events("case_retried").len(), 2);
}

#[test]
fn a_service_gets_one_session_for_each_episode() {
    let server = Server::start(|request| match request.repeats {
        0 if request.body.contains("second") => Reply::text(429, "{}"),
        _ => Reply::json(200, json!("heard")),
    });
    let project = counter(&[
        json!({"id": "a", "input": {"plan": "gold"}, "turns": ["first", "second"], "expected": "heard"}),
    ]);
    set(&project, "environment: {component: counter.wasm}", "replicates: 2");
    set(&project, "state_match", "exact_match, criterion: heard");
    let body = "{text: '{{message}}', plan: '{{input.plan}}', count: '{{messages | length}}'}";
    with_system(
        &project,
        &format!("http: {{url: '{}/{{{{session}}}}', body: {body}}}", server.origin),
    )
    .run("run")
    .says("100.0%");
    let requests = server.requests();
    let of_first =
        Vec::from_iter(requests.iter().filter(|it| it.path == requests[0].path).map(Request::json));
    let second = json!({"text": "second", "plan": "gold", "count": 3});
    assert_eq!(
        (of_first, requests.len()),
        (vec![json!({"text": "first", "plan": "gold", "count": 1}), second.clone(), second], 6)
    );
    set(&project, &format!(", body: {body}"), "").run("run");
    assert_eq!(
        server.requests()[6].json()["messages"],
        json!([{"role": "user", "content": "first"}])
    );
}

#[test]
fn mistakes_are_refused_before_any_call() {
    let fine = || counter(&[scripted("a", &["say a", "say b"], 1)]);
    for (old, new, words) in [
        (
            "conversation: {}",
            "conversation: {max_turns: 1}",
            "it has 2 `turns`, and `max_turns` is 1",
        ),
        ("conversation: {}", "conversation: {max_turn: 1}", "did you mean `max_turns`"),
        ("conversation: {}", "conversation: {user: {model: absent}}", "conversation.user.model"),
        ("environment: {component: counter.wasm}\n", "", "the project has no `environment`"),
        (
            "{component: counter.wasm}",
            "{component: counter.wasm, reuse_instances: true}",
            "reuse_instances",
        ),
        ("{component: counter.wasm}", "{component: system.wasm}", "is not an environment"),
        (
            "  component: counter.wasm\n",
            "  recorded: {output: id}\n",
            "recorded answers cannot take part",
        ),
        (
            "  component: counter.wasm\n",
            "  http: {url: 'http://127.0.0.1:1/'}\n",
            "cannot call the tools",
        ),
        (
            "  component: counter.wasm\n",
            "  http: {url: 'http://127.0.0.1:1/', body: '{{input}}'}\n",
            "never hear the user",
        ),
    ] {
        set(
            fine().write("system.wasm", fs::read(checkout("tests/guest/system.wasm")).unwrap()),
            old,
            new,
        )
        .refuses(&[words]);
    }
    for (row, words) in [
        (json!({"input": 1}), "needs `turns` or a `user`"),
        (json!({"user": "Be rude"}), "no `user` to play the part"),
        (
            json!({"turns": [{"role": "assistant", "content": "Hi"}]}),
            "list only the user's messages",
        ),
        (json!({"turns": ["a"], "intial_state": 1}), "did you mean `initial_state`"),
        (
            json!({"turns": ["a"], "expected": {"actions": [{"name": "add", "kwargs": {}}]}}),
            "unknown field `kwargs`",
        ),
    ] {
        fine().cases(&[row]).refuses(&[words]);
    }
}

#[test]
fn a_table_holds_episodes_and_shards_divide_them() {
    let project = counter(&[]);
    let row = |start: i32| format!("\"['say a', 'say b']\",\"{{\"\"count\"\": 0}}\",{start}\n");
    project.write("cases.csv", format!("script,end,note\n{}", String::from_iter((0..8).map(row))));
    project.dataset("{path: cases.csv, input: note, turns: script, expected: {state: end}}");
    project.run("run --shard 1/2").exits(0);
    project.run("run --shard 2/2").exits(0);
    project.run("merge").says("8 / 8 observed");
    assert_eq!(project.output(1), "b");
}
