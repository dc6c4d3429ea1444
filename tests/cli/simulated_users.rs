//! Conversations in which code or a model plays the user.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use serde_json::json;

use crate::episodes::{artifact, counter, set, verdict, with_system};
use crate::support::server::{Request, completion};
use crate::support::{Output, Project, Reply, Server};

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
fn shards_bring_their_conversations_states_and_model_calls_to_the_merge() {
    let server = Server::start(play);
    let project = played_by(&server);
    let case = |start: u32| json!({"id": start, "user": "Add four.", "initial_state": start, "expected": {"state": {"count": start + 4}}});
    project.cases(&Vec::from_iter((0..8).map(case)));
    for shard in ["1/2", "2/2"]
        .map(|shard| project.command(&format!("run --shard {shard}")).spawn().unwrap())
    {
        Output::from(shard.wait_with_output().unwrap()).exits(0).never_says("8 / 8");
    }
    project.run("merge").says("8 / 8 observed");
    assert_eq!(artifact(&project, "7", "environment_state/v1"), json!({"count": 11}));
    assert_eq!(artifact(&project, "7", "conversation/v1")["messages"].as_array().unwrap().len(), 7);
    assert_eq!(project.case(7)["execution"]["transcript"].as_array().unwrap().len(), 7);
    project.run("run").says("execution 8 hit");
    assert_eq!(server.requests().len(), 8 * 7);
}
