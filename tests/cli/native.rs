//! `native: true`.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::server::completion;
use crate::support::{CANARY, Project, Reply, Server, answering, passing};

fn native(app: &str) -> Project {
    let project = Project::python(app).trusted();
    project.system("native: true");
    project
}

/// Asserts that the processes whose ids are in `starts.log` end.
#[track_caller]
pub fn assert_all_ended(project: &Project) {
    let ids = project.read("starts.log").trim().replace('\n', ",");
    let any_runs = || {
        let states = Command::new("ps").args(["-o", "stat=", "-p", &ids]).output().unwrap().stdout;
        String::from_utf8(states).unwrap().lines().any(|state| !state.trim().starts_with('Z'))
    };
    let deadline = Instant::now() + Duration::from_secs(30);
    while any_runs() {
        assert!(Instant::now() < deadline, "one of {ids} was left running");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn it_runs_nothing_without_consent_and_names_a_missing_interpreter() {
    let project = native("open('ran', 'w')").with_variable("OLOPROOF_TRUST", "");
    project.refuses(&["run app:answer outside the sandbox, with all your rights"]);
    assert!(!project.path("ran").exists());
    let project = project.trusted().with_variable("OLOPROOF_PYTHON", "/nonexistent/python");
    project.refuses(&["/nonexistent/python", "install Python 3.11"]);
    project.system("memory_mb: 64").refuses(&["does not go with `native: true`"]);
}

#[test]
fn records_errors_and_prints_carry_over() {
    let orders = [
        ("usage", json!({"mode": "usage", "with": {"input": 12, "output": 5, "usd": 0.25}})),
        ("artifact", json!({"mode": "artifact", "with": "trace/v1"})),
        ("print", json!({"mode": "log", "with": "{\"type\": \"héllo\"}"})),
        ("retried", json!({"fail_times": 1, "retryable": true, "retry_after_ms": 600})),
        ("transient", json!({"fail_times": 1})),
        ("error", json!({"mode": "fail", "with": "no idea"})),
        ("slow", json!({"sleep_ms": 60_000})),
    ];
    let project = native("");
    project
        .copy_in("tests/guest/python", ".")
        .system("timeout_s: 5")
        .cases(&orders.map(|(id, order)| answering(id, order)));
    project
        .write("app.py", project.read("app.py") + "print('on import')\nos.write(1, b'from C')\n");
    let run = project
        .run("run --json")
        .says("] not sandboxed")
        .says("4 / 4 observed · 3 missing")
        .never_says("héllo")
        .never_says("on import");
    assert_eq!(run.events("run_finished")[0]["sandboxed"], false);

    let execution = |id| project.case(id)["execution"].take();
    assert_eq!(execution("usage")["usage"][0]["cost_usd"], 0.25);
    assert_eq!(
        execution("artifact")["artifacts"],
        json!([{"kind": "trace/v1", "payload": {"attempt": 1}}])
    );
    assert_eq!(execution("print")["log"], "{\"type\": \"héllo\"}\n");
    assert_eq!(execution("retried")["retries"][0]["wait_ms"], 600.0);
    project.assert_error("transient", "transient", "provider timed out");
    project.assert_error("error", "failed", "ValueError: no idea");
    project.assert_error("slow", "timeout", "timed out");
}

#[test]
fn every_run_calls_it_afresh_and_leaves_no_process() {
    let project = native(
        "import os\nopen('starts.log', 'a').write(f'{os.getpid()}\\n')\n\
         def answer(case):\n    import lazy\n    return {'label': 'yes', 'found': lazy.word + open('prompt.txt').read()}",
    );
    project.write("lazy.py", "word = 'a'").write("prompt.txt", "1").run("run").exits(0);

    assert_all_ended(&project);

    for (file, contents, found) in
        [("lazy.py", "word = 'b'", "b1"), ("prompt.txt", "2", "b2"), ("prompt.txt", "2", "b2")]
    {
        assert_eq!(project.write(file, contents).run("run --json").calls(), 1);
        assert_eq!(project.output(0)["found"], found);
    }
    project.edit("app.py", "'yes'", "'no'").run("run").exits(1);
}

#[test]
fn a_process_that_dies_is_started_again_and_a_bad_import_is_bad_input() {
    let project = native(
        "import os\ndef answer(case):\n    if case['nonce'] == '1': os._exit(1)\n    return {'label': 'yes'}",
    );
    project
        .cases(&passing(3, json!({})))
        .setting("concurrency: {system: 1}\nretries: {attempts: 2}");
    project.run("run").says("2 / 2 observed · 1 missing").says("the Python process died");
    native("import absent_package").refuses(&[
        "No module named 'absent_package'",
        "app.py\", line 1",
        "OLOPROOF_PYTHON",
    ]);
}

#[test]
#[ignore = "needs PyPI"]
fn an_app_on_the_real_openai_package_runs_and_its_key_is_kept_nowhere() {
    let environment = crate::sdks::environment("openai-environment", &["openai"]);
    let server = Server::start(|request| {
        match request.json()["messages"][0]["content"].as_str().unwrap() {
            "0" => Reply::json(401, json!({"error": {"message": request.header("authorization")}})),
            _ => completion("yes"),
        }
        .header("content-type", "application/json")
    });
    let project = native(
        "from openai import AsyncOpenAI\nfrom oloproof import current_case\nclient = AsyncOpenAI()\n\
         async def answer(case):\n    print(client.api_key)\n    \
         reply = await client.chat.completions.create(model='m', messages=[{'role': 'user', 'content': case['nonce']}])\n    \
         current_case().usage(input_tokens=reply.usage.prompt_tokens)\n    \
         return {'label': reply.choices[0].message.content}",
    );
    let project = (project
        .with_variable("OLOPROOF_PYTHON", environment.join("bin/python").to_str().unwrap()))
    .with_variable("no_proxy", "127.0.0.1");
    project.write(".env", format!("OPENAI_API_KEY={CANARY}\nOPENAI_BASE_URL={}", server.origin));
    let run = project.cases(&passing(20, json!({}))).run("run --json");
    project.assert_no_canary(&run);
    run.says("19 / 19 observed · 1 missing").says("190 tokens in").says("Bearer [secret]");
    assert_eq!(server.requests()[0].header("authorization"), format!("Bearer {CANARY}"));
}

#[test]
fn each_checkout_imports_its_own_src_folder_before_an_installed_copy() {
    let project = native("from bot import answer");
    let answering = |label| format!("def answer(case):\n    return {{'label': '{label}'}}\n");
    project.cases(&passing(10, json!({}))).rule("kind: non_inferiority, margin: 0.1");
    project.write("src/bot.py", answering("no")).write("base/src/bot.py", answering("yes"));
    for file in ["oloproof.yaml", "app.py", "cases.jsonl"] {
        project.write(&format!("base/{file}"), project.read(file));
    }
    // As `pip install -e .` would.
    let installed = project.path("src");
    let project = project.with_variable("PYTHONPATH", installed.to_str().unwrap());
    project.run("run --baseline-config base/oloproof.yaml").exits(1).says("10 cases broke");
}

#[test]
fn an_answer_that_holds_a_password_is_missing_and_the_password_is_kept_nowhere() {
    let project = native(
        "import os\ndef answer(case):\n    return {'label': 'yes', 'found': [os.environ['DB_URL'], os.environ['DB_PASS']]}",
    );
    let run = project
        .write(".env", "DB_URL=postgres://app:sk-canary-one@db/x\nDB_PASS=sk-canary-two")
        .run("run");
    project.assert_no_canary(&run);
    run.exits(3).says("its answer holds a secret");
}

#[test]
fn dotenv_is_read_as_python_dotenv_reads_it_but_never_from_the_environment() {
    let project = native(
        "import os\ndef answer(case):\n    return {'label': 'yes', 'found': [os.environ[name] for name in 'ABCDEF']}",
    );
    let text = "A=one\t# why\r\nexport B = \"two\\n\\\"2\\\"\"\r\nC='three\r\nA=3'\r\nD=${A}/x#y\r\nE=${NONE:-five}\r\nF=${PATH}\r\n";
    project.write(".env", text).run("run");
    assert_eq!(
        project.output(0)["found"],
        json!(["one", "two\n\"2\"", "three\nA=3", "one/x#y", "five", "${PATH}"])
    );
    project
        .write(".env", format!("A=0123456789\n{}", "A=${A}${A}\n".repeat(40)))
        .run("run")
        .exits(2)
        .says("more than 4 MiB");
}

#[test]
fn secrets_are_known_in_lower_case_as_access_tokens_and_in_connection_strings() {
    let project = native(
        "import os\ndef answer(case):\n    raise OSError([os.environ[name] for name in ('openai_api_key', 'GITHUB_PAT', 'DB', 'DB_PWD', 'KEY2', 'MONGO', 'JDBC', 'API_KEYS')], os.environ['API_KEYS'].split(','))",
    );
    let text = "openai_api_key=sk-canary-1\nGITHUB_PAT=sk-canary-two\nDB=Server=db;Password=sk-canary-three;User=app\n\
    DB_PWD=sk-canary-four\nKEY2=sk-canary-5\nMONGO=mongodb://u:sk-canary-six@a:1,b:2/db\nJDBC=jdbc:pg://db/x?user=u&password=sk-canary-seven\n\
    API_KEYS=sk-canary-eight,sk-canary-nine";
    let run = project.write(".env", text).run("run");
    project.assert_no_canary(&run);
    run.says("Server=db;Password=[secret];User=app");
}

/// An app that starts a process of its own, and does what a case's `nonce` says.
const UNRULY: &str = "import atexit, ctypes, os, re, subprocess, threading
threading.Thread(target=threading.Event().wait).start()
child = subprocess.Popen(['sleep', '600'])
open('starts.log', 'a').write(f'{os.getpid()}\\n{child.pid}\\n')
atexit.register(lambda: open('flushed', 'w').close())
def answer(case):
    print('case', case['nonce'])
    if case['nonce'] == '3':
        open('stuck', 'w').close()
        re.match('(a+)+$', 'a' * 60 + 'b')
    if case['nonce'] == '7': ctypes.string_at(0)
    return {'label': 'yes'}
";

#[test]
fn a_runaway_or_a_segfault_costs_its_own_case_and_exit_handlers_run() {
    let project = native(UNRULY);
    project.system("timeout_s: 4").cases(&passing(40, json!({})));
    project.run("run").says("38 / 38 observed · 2 missing");
    project.assert_error(3, "timeout", "timed out");
    project.assert_error(7, "exit", "SIGSEGV");
    for (id, log) in [(3, "case 3\n"), (7, "case 7\nFatal Python error"), (39, "case 39\n")] {
        let execution = project.case(id)["execution"].take();
        assert!(execution["log"].as_str().unwrap().starts_with(log), "{execution}");
        assert_eq!(execution["retries"], json!([]));
    }
    assert!(project.path("flushed").exists());
    assert_all_ended(&project);
}

#[test]
fn no_process_outlives_a_host_that_is_killed() {
    let project = native(UNRULY);
    let mut run = project.cases(&passing(4, json!({}))).command("run").spawn().unwrap();
    while !project.path("stuck").exists() {
        assert!(run.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    run.kill().and_then(|()| run.wait()).unwrap();
    assert_all_ended(&project);
}

#[test]
fn an_app_that_can_be_imported_only_once_gets_one_process() {
    let project = native(
        "import fcntl, time\nlock = open('lock', 'w')\nfcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)\n\
         def answer(case):\n    time.sleep(0.05)\n    return {'label': 'yes'}",
    );
    project.cases(&passing(20, json!({}))).run("run").exits(0).says("20 / 20 observed");
}

#[test]
fn a_budget_or_a_cost_rule_that_cannot_see_the_usage_ends_the_run() {
    let project = native("def answer(case): return {'label': 'yes'}");
    project
        .cases(&passing(20, json!({})))
        .setting("concurrency: {system: 1}\nbudget: {tokens: 9999}");
    project.run("run").exits(5).says("reported no usage");
    let metric = "metrics: [{id: cost, type: quantile, source: cost_usd, quantile: 0.5}]";
    project.edit("oloproof.yaml", "budget: {tokens: 9999}", metric).run("run").exits(0);
    project.policy("  - {id: cheap, metric: cost, max: 1}");
    project.run("run").exits(5).says("a rule is about tokens or cost");
}

#[test]
fn a_short_secret_is_hidden_and_a_password_that_is_a_word_spoils_no_answer() {
    let project = native(
        "import os\ndef answer(case):\n    if case['nonce'] == '1': raise OSError(os.environ['API_TOKEN'], os.environ['DB_PASSWORD'])\n    \
         return {'label': 'yes', 'found': 'Reset your password. My PIN is [secret].'}",
    );
    project.write(".env", "API_TOKEN=hunter2\nDB_PASSWORD=password").cases(&passing(2, json!({})));
    project.run("run").never_says("hunter2");
    assert_eq!(project.output(0)["found"], "Reset your password. My PIN is [secret].");
    project.assert_error(1, "failed", "[Errno [secret]] [secret]");
}
