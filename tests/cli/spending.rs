use serde_json::json;

use crate::models::prompting;
use crate::support::server::completion;
use crate::support::{Project, Reply, Server, passing};

const QUESTIONS: [&str; 10] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"];
/// Each call then costs two cents.
const PRICING: &str = "pricing: [{model: small, input_per_mtok: 1000, output_per_mtok: 2000}]";

fn priced() -> (Server, Project) {
    let server =
        Server::start(|request| match request.json()["messages"][0]["content"].as_str().unwrap() {
            "a" | "b" | "c" => completion("no"),
            text => completion(if text.len() == 1 { "yes" } else { r#"{"pass": true}"# }),
        });
    let project = prompting(&server, "provider: openai_compatible", &QUESTIONS);
    project.setting(PRICING);
    (server, project)
}

#[test]
fn a_run_reports_what_it_spent_and_a_cache_hit_is_not_spent_again() {
    let (_server, project) = priced();
    project.first_evaluator(
        "type: rubric_judge, criterion: kind, model: writer, rubric_text: Be kind",
    );
    let run =
        project.run("run --json").says("Spent: 20 calls, 200 tokens in, 100 tokens out, $0.40");
    assert_eq!(run.events("run_finished")[0]["spent"]["usage"]["input_tokens"], 200);
    project.run("inspect latest").says("Spent: 20 calls");

    project.run("run").never_says("Spent");
    project.run("inspect latest --case a").says("in all: 20 tokens in, 10 tokens out, $0.0400");
    let plan = &project.run("plan latest --json").document()["rules"][0]["estimate"];
    let cases = plan["cases"].as_f64().unwrap();
    assert_eq!(plan["tokens"].as_f64(), Some(30.0 * cases));
    assert!((plan["usd"]["high"].as_f64().unwrap() - 0.04 * cases).abs() < 1e-9, "{plan}");
}

#[test]
fn a_budget_of_calls_is_exact_keeps_what_was_paid_for_and_resumes() {
    let (server, project) = priced();
    project.setting("budget: {model_calls: 6}");
    project
        .run("run")
        .exits(5)
        .says("CANCELLED/PARTIAL")
        .says("the budget of 6 model calls is spent")
        .says(" / 6 observed · 4 missing");
    assert_eq!(server.requests().len(), 6);
    project.run("run").says("7 / 10 observed").says("Spent: 4 calls");
}

#[test]
fn a_budget_of_tokens_or_dollars_stops_the_next_call() {
    for (budget, words) in [("tokens: 40", "budget of 40 tokens"), ("usd: 0.05", "budget of $0.05")]
    {
        let (server, project) = priced();
        project
            .setting(&format!("budget: {{{budget}}}\nconcurrency: {{system: 1}}"))
            .run("run")
            .exits(5)
            .says(words);
        assert_eq!(server.requests().len(), 3);
    }
    let project = Project::new(&passing(9, json!({"mode": "usage", "with": {"usd": 1}})));
    project
        .setting("budget: {usd: 2}\nconcurrency: {system: 1}")
        .run("run")
        .exits(5)
        .says("Spent: $2.00");
}

#[test]
fn a_guest_cannot_talk_its_way_past_the_budget() {
    let server = Server::start(|_| completion("yes"));
    let project = Project::new(&passing(9, json!({"mode": "ask", "with": "Hello"}))).trusted();
    project.setting(&format!(
        "models: {{writer: {{provider: openai_compatible, base_url: '{}', model: small}}}}",
        server.origin
    ));
    project
        .system("models: [writer]")
        .setting("budget: {model_calls: 4}")
        .run("run")
        .exits(5)
        .says("4 / 4 observed")
        .never_says("Error in");
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn a_budget_that_cannot_be_kept_is_not_ignored() {
    let (_server, project) = priced();
    project.edit("oloproof.yaml", "model: small, input", "model: other, input");
    project
        .setting("budget: {usd: 9}\nconcurrency: {system: 1}")
        .run("run")
        .exits(5)
        .says("add their model to `pricing`");

    let silent =
        Server::start(|_| Reply::json(200, json!({"choices": [{"message": {"content": "yes"}}]})));
    let project = prompting(&silent, "provider: openai_compatible", &QUESTIONS);
    project
        .setting("budget: {tokens: 999}\nconcurrency: {system: 1}")
        .run("run")
        .exits(5)
        .says("reported no usage");
}

#[test]
fn an_estimate_calls_nothing_and_counts_only_what_is_not_cached() {
    let (server, project) = priced();
    project.first_evaluator(
        "type: rubric_judge, criterion: kind, model: writer, rubric_text: Be kind",
    );
    project
        .run("run --estimate")
        .exits(0)
        .says("system: 10 calls; no run has reported")
        .never_says("in all");
    assert!(server.connections() == 0 && !project.path(".oloproof").exists());

    project.run("run");
    project.edit("cases.jsonl", r#""question":"a""#, r#""question":"z""#).edit(
        "oloproof.yaml",
        "Be kind",
        "Be firm",
    );
    project
        .run("run --estimate")
        .says("system: 1 call; about 10 tokens in, 5 tokens out, $0.0200")
        .says("judge kind: 10 calls")
        .says("in all: about 110 tokens in, 55 tokens out, $0.22");
    assert_eq!(
        project.run("run --estimate --no-cache --json").document()["callees"][0]["calls"],
        10
    );
    assert_eq!(server.requests().len(), 20);
    project.run("run").says("Spent: 11 calls, 110 tokens in, 55 tokens out, $0.22");
}

#[test]
fn a_replicate_that_was_never_made_is_listed() {
    let server = Server::start(|_| crate::support::server::yes());
    let project = Project::scoring(1, 0, 0).trusted();
    project.answered_by(&format!("http: {{url: '{}'}}", server.origin));
    project
        .setting("replicates: 3\nbudget: {model_calls: 1}\nconcurrency: {system: 1}")
        .run("run")
        .exits(5);
    project.run("inspect latest --failures").says("case 0, replicate 1").says("1 of 1 case");
    assert_eq!(project.run("inspect latest --case 0 --json").lines().len(), 3);
}
