//! Conversations, simulated users and environments.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::server::{Request, completion};
use crate::support::*;

const ADD_2: &str = r#"add {"amount": 2}"#;

/// The agent and the environment of `tests/counter`, in a conversation.
fn counter(cases: &[Value]) -> Project {
    let project = Project::empty().trusted();
    project.write("counter.wasm", fs::read(checkout("tests/counter/counter.wasm")).unwrap()).cases(cases).write(
        "oloproof.yaml",
        "project: test\ndataset: cases.jsonl\nconversation: {}\nenvironment: {component: counter.wasm}\n\
         evaluators:\n  - {type: state_match}\nsystem:\n  name: agent\n  component: counter.wasm\n",
    );
    project
}

fn set<'a>(project: &'a Project, old: &str, new: &str) -> &'a Project {
    project.edit("oloproof.yaml", old, new)
}

fn with_system<'a>(project: &'a Project, keys: &str) -> &'a Project {
    set(project, "  component: counter.wasm\n", &format!("  {keys}\n"))
}

/// A case that starts at 1, and should end at `count`.
fn scripted(id: &str, turns: &[&str], count: i64) -> Value {
    json!({"id": id, "turns": turns, "initial_state": 1, "expected": {"state": {"count": count}}})
}

#[track_caller]
fn artifact(project: &Project, id: &str, kind: &str) -> Value {
    let all = project.case(id)["execution"]["artifacts"].take();
    let found = Vec::from_iter(all.as_array().unwrap().iter().filter(|it| it["kind"] == kind));
    assert_eq!(found.len(), 1, "{all}");
    found[0]["payload"].clone()
}

fn verdict(project: &Project, id: &str) -> String {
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
fn a_failing_user_makes_the_case_missing_and_takes_the_blame() {
    let orders = ["raise", "loop", "flood", "empty", "number", "stop", "chatter", "fine"];
    let project = counter(
        &orders.map(|order| json!({"id": order, "user": order, "expected": {"actions": []}})),
    )
    .with_toolchains();
    project.write("user.py", "def say(turn):
    while turn['user'] == 'loop': pass
    fine = 'Thanks ###STOP###' if turn['messages'] else 'echo'
    return {'flood': 'x' * 10**6, 'empty': ' ', 'number': 7, 'stop': '###STOP###', 'chatter': 'say more', 'fine': fine}[turn['user']]
");
    set(
        &project,
        "conversation: {}",
        "conversation: {max_turns: 3, user: {callable: 'user:say', timeout_s: 2}}",
    );
    project.run("run").says("1 / 2 observed · 6 missing");
    for (id, words) in orders.iter().zip([
        "KeyError",
        "timed out",
        "over 256 KiB",
        "is empty",
        "not text",
        "before it began",
    ]) {
        project.assert_error(id, "simulated_user", words);
    }
    assert_eq!(verdict(&project, "chatter"), "failed it reached `max_turns`");
    assert!(!project.output("fine").to_string().contains("fine"));
}

/// Plays a user who asks twice, an agent that adds 2 each time, and a judge that wants to see both calls.
fn play(request: &Request) -> Reply {
    let body = request.json();
    let messages = body["messages"].as_array().unwrap();
    let last = messages.last().unwrap();
    match body["model"].as_str().unwrap() {
        "customer" => completion(if messages.len() < 6 { "More, please" } else { "###STOP###" }),
        "judge" => {
            completion(&json!({"pass": request.body.matches("is_error").count() == 2}).to_string())
        }
        _ if last["role"] == "tool" => {
            completion(&format!("It is {}", last["content"].as_str().unwrap()))
        }
        _ => {
            let call = json!({"id": "c", "function": {"name": body["tools"][0]["function"]["name"], "arguments": r#"{"amount": 2}"#}});
            Reply::json(
                200,
                json!({"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}),
            )
        }
    }
}

fn played_by(server: &Server) -> Project {
    let project = counter(&[
        json!({"id": "a", "user": "You want five.", "initial_state": 1, "expected": {"state": {"count": 5}}}),
    ]);
    let model = |name| {
        format!(
            "\n  {name}: {{provider: openai_compatible, base_url: '{}/v1', model: {name}}}",
            server.origin
        )
    };
    set(
        with_system(&project, "model: agent"),
        "conversation: {}",
        "conversation: {user: {model: customer}}",
    )
    .setting(&format!("models:{}", String::from_iter(["agent", "customer", "judge"].map(model))));
    project
}

#[test]
fn the_host_runs_a_models_tool_loop_and_an_edit_pays_only_from_the_first_changed_result() {
    let server = Server::start(play);
    let project = played_by(&server).with_toolchains();
    project.write(
        "counter.py",
        "from oloproof import tool
class Counter:
    def __init__(self, count): self.count = count
    @tool
    def add(self, amount: int):
        self.count += amount
        return self.count
    def state(self): return {'count': self.count}
",
    );
    set(&project, "{component: counter.wasm}", "{callable: 'counter:Counter'}");
    project
        .first_evaluator(
            "type: rubric_judge, criterion: judged, model: judge, rubric_text: Helpful",
        )
        .run("run");
    assert_eq!((project.output("a"), verdict(&project, "a")), (json!("It is 5"), "passed ".into()));
    let asked = Vec::from_iter(server.requests().iter().map(Request::json));
    let models = Vec::from_iter(asked.iter().map(|body| body["model"].as_str().unwrap()));
    assert_eq!(
        models,
        ["customer", "agent", "agent", "customer", "agent", "agent", "customer", "judge"]
    );
    for body in &asked {
        assert_eq!(body.to_string().contains("You want five."), body["model"] == "customer");
    }
    assert_eq!(
        asked[5]["messages"].as_array().unwrap().len(),
        7,
        "it keeps its earlier tool calls"
    );

    project
        .edit(
            "counter.py",
            "return self.count\n",
            "return 'five' if self.count == 5 else self.count\n",
        )
        .run("run");
    assert_eq!((project.output("a"), server.requests().len()), (json!("It is five"), 8 + 3));
}

#[test]
fn a_killed_episode_keeps_its_turns_and_pays_for_no_call_twice() {
    let hangs = Arc::new(AtomicBool::new(true));
    let server = Server::start({
        let hangs = hangs.clone();
        move |request| match request.body.contains("It is 3") && hangs.load(SeqCst) {
            true => Reply::Endless(1, Duration::from_millis(50)),
            false => play(request),
        }
    });
    let project = played_by(&server);
    let mut run = project.command("run").spawn().unwrap();
    while server.requests().len() < 4
        || !project.run("inspect latest --case a").stdout.contains("It is 3")
    {
        assert!(run.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    run.kill().and_then(|()| run.wait()).unwrap();
    project.run("inspect latest --case a").says("More, please").says("it did not finish");
    hangs.store(false, SeqCst);
    project.run("run").says("1 / 1 observed");
    assert_eq!(server.requests().len(), 7 + 1);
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

const PYTHON_AGENT: &str = "from oloproof import call_tool, tools
turns = []
def answer(turn):
    turns.append(turn['session'])
    return call_tool(tools()[0].name, {'amount': turns.count(turn['session'])}).content
";

#[test]
fn python_and_processes_keep_their_memory_between_turns_and_reach_only_their_own_tools() {
    let program = "import json, os, sys, urllib.request as web
turn, url = json.load(sys.stdin), os.environ['OLOPROOF_TOOLS_URL']
body = json.dumps({'name': 'add', 'arguments': {'amount': len(turn['messages']) // 2 + 1}}).encode()
try: web.urlopen(url, body); sys.exit('no key was needed')
except web.HTTPError as error: assert error.code == 401
print(web.urlopen(web.Request(url, body, {'Authorization': 'Bearer ' + os.environ['OLOPROOF_TOOLS_KEY']})).read().decode())
";
    for keys in [
        "callable: app:answer",
        "callable: app:answer\n  native: true",
        "command: [python3, program.py]",
    ] {
        let project =
            counter(&["a", "b", "c"].map(|id| scripted(id, &[id, id, id], 7))).with_toolchains();
        with_system(&project, keys)
            .write("app.py", PYTHON_AGENT)
            .write("program.py", program)
            .run("run")
            .says("3 / 3 observed");
    }
}

#[test]
fn a_python_tools_schema_comes_from_its_signature() {
    let project = counter(&[json!({"id": "a", "input": r#"tools; order {"size": "s", "lines": [{"count": 2.0}]}; order {"extra": 1}"#, "expected": {"state": [0, 1]}})]).with_toolchains();
    project.write("shop.py", "from typing import Annotated, Literal, TypedDict
from oloproof import tool
class Line(TypedDict):
    count: int
class Shop:
    def __init__(self, _): pass
    @tool
    async def order(self, size: Literal['s', 'l'], lines: list[Line], note: Annotated[str | None, 'Why'] = None):
        self.made = list(range(lines[0]['count']))
    def state(self): return self.made
");
    set(
        set(&project, "conversation: {}\n", ""),
        "{component: counter.wasm}",
        "{callable: 'shop:Shop'}",
    )
    .run("run")
    .says("1 / 1 observed");
    let output = project.output("a");
    let (schemas, rest) = output.as_str().unwrap().split_once("; ").unwrap();
    let object = |properties, required| json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    let properties = json!({
        "size": {"type": "string", "enum": ["s", "l"]},
        "lines": {"type": "array", "items": {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}], "description": "Why"},
    });
    assert_eq!(
        schemas.parse::<Value>().unwrap(),
        json!([object(properties, json!(["size", "lines"]))])
    );
    assert!(rest.contains("'extra' was unexpected"), "{rest}");
    project.run("build").exits(0).says("dist/environment.wasm");
    set(&project, "{callable: 'shop:Shop'}", "{component: dist/environment.wasm}")
        .run("run")
        .says("1 / 1 observed");
}

#[test]
#[ignore = "needs Node.js"]
fn javascript_is_an_agent_and_an_environment() {
    let project = counter(&[scripted("a", &["2", "-1", "3", "0", "9"], 6)]).with_toolchains();
    project.write("app.ts", "import { EndConversation, ToolError } from 'oloproof-sdk';
export const counter = (count: number) => ({
  tools: { add: { description: 'Adds', parameters: { type: 'object' }, run({ amount }) {
    if (amount < 0) throw new ToolError('it only goes up');
    return amount ? (count += amount) : new EndConversation('bye');
  } } },
  state: () => ({ count }),
});
export const answer = async (turn, call) => (await call.callTool(call.tools()[0].name, { amount: Number(turn.messages.at(-1).content) })).content;
");
    set(
        with_system(&project, "callable: app.ts:answer"),
        "{component: counter.wasm}",
        "{callable: 'app.ts:counter'}",
    )
    .run("run")
    .says("1 / 1 observed");
    project
        .run("inspect latest --case a")
        .says("Error: it only goes up")
        .says("the environment ended it");
}

#[test]
fn k_of_the_replicates_are_drawn() {
    let project = Project::python(
        "from oloproof import current_case\ndef answer(case):\n    return {'label': ['yes', 'yes', 'no', 'yes', None][current_case().replicate].lower()}\n",
    );
    project.setting("replicates: 4\nmetrics:\n  - {id: all2, type: every_replicate, criterion: exact_label, k: 2}\n  - {id: any1, type: any_replicate, criterion: exact_label, k: 1}").run("run");
    let estimates = || {
        Value::from_iter(
            project.run("inspect latest --json").document()["metrics"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["estimate"].clone()),
        )
    };
    assert_eq!(estimates(), json!([0.75, 0.5, 0.75]));
    project.edit("oloproof.yaml", "replicates: 4", "replicates: 5").run("run");
    assert_eq!(estimates(), json!([null, null, null]));
    project
        .edit("oloproof.yaml", "k: 2", "k: 6")
        .run("run")
        .exits(2)
        .says("from 1 to `replicates`, which is 5");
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

#[test]
fn the_shop_runs_at_once() {
    let project = Project::copy_of("examples/shop").with_toolchains();
    project.run("check").exits(0).says("does nothing would pass 2 of 16 cases");
    project.run("run").exits(0).says("15 / 16 observed · 0 missing").says("cancel-radio");
}
