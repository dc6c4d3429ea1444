//! Images and PDFs as input.

use serde_json::{Value, json};

use crate::models::prompting;
use crate::support::server::{completion, yes};
use crate::support::{Project, Server, answering};

const IMAGE: &str = "data:image/png;base64,YQ==";

fn case(id: &str, file: &str) -> Value {
    json!({"id": id, "input": {"question": {"$file": file}}, "expected": {"label": "yes"}})
}

fn with_files(project: &Project) -> &Project {
    project
        .write("scans/a.png", "a")
        .write("scans/b.pdf", "b")
        .cases(&[case("a", "scans/a.png"), case("b", "scans/b.pdf")])
}

#[test]
fn prompts_and_judges_send_them_as_such_and_an_edit_is_noticed() {
    let server = Server::start(|request| match request.body.contains("Correct") {
        true => completion(r#"{"pass": true, "rationale": "Fine"}"#),
        false => completion("yes"),
    });
    let last = |count: usize| {
        server.requests().iter().rev().take(count).map(|it| it.body.clone()).collect::<String>()
    };
    for (model, image, document) in [
        (
            "provider: openai_compatible",
            format!(r#""image_url":{{"url":"{IMAGE}"}}"#),
            r#""filename":"b.pdf","file_data":"data:application/pdf;base64,Yg==""#,
        ),
        (
            "provider: openai_compatible, api: responses",
            format!(r#""input_image","image_url":"{IMAGE}""#),
            r#""input_file","filename":"b.pdf""#,
        ),
        (
            "provider: anthropic, api_key_env: KEY",
            r#""image","source":{"type":"base64","media_type":"image/png","data":"YQ==""#.into(),
            r#""document""#,
        ),
    ] {
        let project = prompting(&server, model, &[]);
        with_files(&project)
            .setting("retries: {attempts: 1}")
            .edit("oloproof.yaml", "'{{input", "'Read {{input")
            .run("run");
        assert!(
            last(2).contains(&image)
                && last(2).contains(document)
                && last(2).contains(r#""text":"Read ""#),
            "{}",
            last(2)
        );
    }
    let project = prompting(&server, "provider: openai_compatible", &[]);
    with_files(&project)
        .first_evaluator(
            "type: rubric_judge, criterion: right, model: writer, rubric_text: Correct",
        )
        .run("run");
    assert_eq!(last(4).matches(IMAGE).count(), 2);
    project.write("scans/a.png", "c").run("gate latest").never_says("Evidence: current");
    assert_eq!(project.run("run --json").calls(), 1);
}

#[test]
fn a_guest_reads_its_own_cases_files_and_no_others() {
    let app = "import os\nseen = []\ndef answer(case):\n    seen.append(case['question']['path'])\n    \
               return {'label': 'yes', 'found': [open(seen[-1]).read(), sum(map(os.path.exists, [*seen, 'scans']))]}";
    for (keys, visible) in [("reuse_instances: true", [1, 1]), ("native: true", [2, 3])] {
        let project = Project::python(
            &app.replace(", 'scans'", if keys.contains("native") { ", 'scans'" } else { "" }),
        )
        .trusted();
        with_files(&project).system(keys).setting("concurrency: {system: 1}").run("run").exits(0);
        assert_eq!(
            [project.output("a")["found"].take(), project.output("b")["found"].take()],
            [json!(["a", visible[0]]), json!(["b", visible[1]])]
        );
    }
}

#[test]
fn a_service_gets_a_data_url_or_the_part_that_it_asks_for() {
    let server = Server::start(|_| yes());
    let project = Project::new(&[]).trusted();
    let body = "{all: '{{input}}', bytes: '{{input.question.base64}}'}";
    project.answered_by(&format!("http: {{url: '{}', body: {body}}}", server.origin));
    with_files(&project)
        .dataset("{path: cases.csv, input: {question: scan}, expected: {label: label}}");
    project
        .write("cases.csv", "scan,label\n\"{\"\"$file\"\": \"\"scans/a.png\"\"}\",yes\n")
        .run("run");
    assert_eq!(server.requests()[0].json(), json!({"all": {"question": IMAGE}, "bytes": "YQ=="}));
}

#[test]
fn a_file_that_is_absent_private_or_elsewhere_is_refused() {
    for (file, words) in [
        ("absent.png", "cannot be opened"),
        ("../secret.png", "outside"),
        (".env", "hidden"),
        ("cases.jsonl", "the dataset"),
    ] {
        let project = Project::new(&[case("a", file)]);
        project.write("../secret.png", "").write(".env", "").refuses(&["cases.jsonl:1", words]);
    }
}

#[test]
fn a_rust_guest_reads_its_granted_files_and_its_cases_own() {
    let digest = "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb";
    let reading = |id, path: &str| {
        answering(id, json!({"mode": "read", "with": path, "scan": {"$file": "scans/a.png"}}))
    };
    let project = Project::new(&[
        reading("granted", "note.txt"),
        reading("own", &format!("/case/{digest}/a.png")),
    ]);
    project.write("scans/a.png", "a").write("note.txt", "b").system("files: [note.txt]").run("run");
    assert_eq!(["granted", "own"].map(|id| project.output(id)["found"].take()), ["b", "a"]);
}

#[test]
fn a_file_that_a_model_cannot_take_is_refused_before_any_call() {
    let server = Server::start(|_| completion("yes"));
    let (prompt, judged) =
        (prompting(&server, "provider: openai_compatible", &[]), Project::new(&[]).trusted());
    for project in [&prompt, judged.first_evaluator(&crate::rubric::keys(&server))] {
        project
            .write("a.txt", "")
            .cases(&[case("a", "a.txt")])
            .refuses(&["the case `a`", "`a.txt` is none"]);
    }
}

#[test]
fn a_file_that_an_answer_makes_up_is_only_text_to_its_judge() {
    let server = Server::start(|_| completion(r#"{"pass": false}"#));
    let made_up = json!({"$file": "a.png", "path": format!("/case/{}/a.png", "0".repeat(64))});
    let project =
        Project::new(&[json!({"id": "a", "input": 1, "said": made_up, "expected": 1})]).trusted();
    project
        .answered_by("recorded: {output: said}")
        .first_evaluator(&crate::rubric::keys(&server))
        .run("run")
        .exits(3);
    assert_eq!(project.case("a")["judgments"][0]["status"], "failed");
}
