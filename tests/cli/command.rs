//! `command`, and the standard-stream protocol.

use serde_json::json;

use crate::native::assert_all_ended;
use crate::support::{Project, answering, passing};

fn running(script: &str) -> Project {
    let project = Project::new(&passing(1, json!({}))).trusted();
    project.answered_by("command: [sh, answer.sh]").write("answer.sh", script);
    project
}

#[test]
fn it_needs_consent_and_a_program_that_exists() {
    let project = running("touch ran").with_variable("OLOPROOF_TRUST", "");
    project.refuses(&[r#"run ["sh","answer.sh"] outside the sandbox"#]);
    assert!(!project.path("ran").exists());
    project.trusted().edit("oloproof.yaml", "[sh,", "[absent,").refuses(&["cannot be found"]);
}

#[test]
fn it_prints_json_or_text_and_each_failure_costs_one_case() {
    let project = running(
        r#"read -r input; sleep 600 & echo $! >>starts.log; echo "a log" >&2
        case $input in
          *json*) echo "$input";;
          *text*) printf 'two\nlines\n';;
          *fail*) echo "no idea" >&2; exit 3;;
          *again*) [ -e tried ] || { touch tried; exit 75; }; echo '{"label": "yes"}';;
          *hang*) sleep 600;;
          *flood*) yes;;
          *crash*) kill -SEGV $$;;
        esac"#,
    );
    let ids = ["json", "text", "fail", "again", "hang", "flood", "crash", "silent"];
    project.system("timeout_s: 3").cases(&ids.map(|id| answering(id, json!({}))));
    project.run("run").says("not sandboxed").says("2 / 2 observed");
    assert_eq!(
        [project.output("json")["nonce"].take(), project.output("text")],
        ["json", "two\nlines"]
    );
    assert_eq!(project.case("text")["execution"]["log"], "a log\n");
    project.assert_error("fail", "exit", "exit status: 3: no idea");
    project.assert_error("hang", "timeout", "timed out");
    project.assert_error("flood", "output_limit", "output");
    project.assert_error("crash", "exit", "SIGSEGV");
    project.assert_error("silent", "malformed", "printed no answer");
    assert_all_ended(&project);
    assert_eq!(project.cases(&[answering("json", json!({}))]).run("run --json").calls(), 1);
}
