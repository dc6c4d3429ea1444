//! `-v`.

use serde_json::json;

use crate::models::prompting;
use crate::support::server::completion;
use crate::support::{CANARY, Reply, Server};

#[test]
fn diagnostics_go_to_standard_error_when_asked_and_hold_no_secret() {
    let server = Server::start(|request| match request.repeats {
        0 => Reply::json(
            503,
            json!({"error": format!("{} ##[error]\u{1b}[2J", request.header("authorization"))}),
        ),
        _ => completion("yes"),
    });
    let project = prompting(&server, "provider: openai_compatible, api_key_env: KEY", &["a"]);
    let loud = project.run("run --json -vv");
    assert_eq!(loud.calls(), 1);
    for words in ["run started", "retrying", "model call", "status=503", "case finished"] {
        assert!(loud.stderr.contains(words), "no {words:?} in:\n{}", loud.stderr);
    }
    loud.never_says(CANARY).never_says("##[").never_says("\u{1b}");
    project.run("-v run").says("run started").never_says("case finished");
    project.run("run").never_says("run started");
}
